package planner

import (
	"strings"
	"testing"
)

func TestLabelHidesEveryKindOfConstant(t *testing.T) {
	for _, constant := range []string{
		"7", "1.5", "1.", ".5", "1.5e3", "1e3", "1E+30", ".5e-3", "1.e3", "1_000", "1_000.000_1e-1_0",
		"0xABCDEF", "0Xdead_beef", "0x1e", "0o17", "0b1010_1010", "true", "FALSE",
		"'secret'", "'it''s'", `'c:\\'`, `E'it\'s'`, "$$secret$$", "$tag$ $$ $tag$",
		"B'1010'", "x'1F'", "N'secret'", `U&'\0061'`,
	} {
		sql := strings.ReplaceAll("select §,§+§ from pg_class where (§)=§", "§", constant)
		got := Parse(sql).Label
		want := "select ?,?+? from pg_class where (?)=?"
		if got != want {
			t.Errorf("%s: got %q, want %q", constant, got, want)
		}
	}
}

func TestLabelKeepsTheRest(t *testing.T) {
	long := "select " + strings.Repeat("relname, ", 1000) + "relkind from pg_class"
	for _, c := range [][2]string{
		{
			"select 1\n  from /* secret */ pg_class where relname in ('a', $1)",
			"select ? from pg_class where relname in (?, $1)",
		},
		{"select 1from t1, 2e3as", "select ?from t1, ?as"},
		{`select x, b 'a', u & 'b', "0x1F".e3`, `select x, b ?, u & ?, "0x1F".e3`},
		{"select a is true, b is not false, not true, null", "select a is true, b is not false, not ?, null"},
		{`select a like 'b' escape '\' from t`, "select a like ? escape ? from t"},
		{long, long},

		{`select 'it\'s secret' from t`, "select ? …"},
		{"select E'a'\n'b\\'secret' from t", "select ? ? …"},
		{`select "a from t where b = 'secret'`, "select ? …"},
		{"select 'secret", "select ?"},
	} {
		got := Parse(c[0]).Label
		if got != c[1] {
			t.Errorf("%q: got %q, want %q", c[0], got, c[1])
		}
	}
}
