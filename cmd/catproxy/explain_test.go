package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func writeSQL(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// valuesOf returns the first line of each value that a report has under a label.
func valuesOf(label, output string) (values []string) {
	for _, match := range regexp.MustCompile(`(?m)^`+label+`: +(.*)$`).FindAllStringSubmatch(output, -1) {
		values = append(values, match[1])
	}
	return values
}

func TestExplainRefusesBadInput(t *testing.T) {
	wantRun(t, []string{"explain", "--dialect", "mysql", "select 1"}, "", exitUsage, "duckgres or postgres")
	wantRun(t, []string{"explain", "none.sql"}, "", exitUsage, "none.sql")
	wantRun(t, []string{"explain", "-f", "none.sql", "-f", "-"}, "select 1", exitUsage, "none.sql")
	wantRun(t, []string{"explain", "-f", "-", "select 1"}, "", exitUsage, "not both")
	wantRun(t, []string{"explain"}, " \n; -- nothing", exitUsage, "no statement")
	wantRun(t, []string{"explain", `\d orders`}, "", exitUsage, "psql -E")
	wantRun(t, []string{"explain"}, "s\x00e\x00", exitUsage, "UTF-16")
}

func TestExplainReadsSQLFromAnywhere(t *testing.T) {
	const sql = "-- a check\nselect 1 from information_schema.tables\nwhere table_schema = 'app' and table_name = $1;"
	file := writeSQL(t, "saved on windows.sql", "\ufeff"+strings.ReplaceAll(sql, "\n", "\r\n"))
	want := wantRun(t, []string{"explain", sql}, "", 0,
		"statement:  -- a check\n", "handling:   probed, cached, listed\n")
	for _, args := range [][]string{{"explain"}, {"explain", "-"}, {"explain", file}, {"explain", "--file", file}} {
		got := strings.Replace(wantRun(t, args, sql, 0), "source:     "+file+":2\n", "", 1)
		if got != want {
			t.Errorf("%q:\n%s\nwant\n%s", args, got, want)
		}
	}

	if strings.Contains(want, "ducklake_table") {
		t.Errorf("the long SQL is shown unasked:\n%s", want)
	}
	wantRun(t, []string{"explain", "--show-sql", sql}, "", 0,
		"ducklake_table", `"ducklake"."app"."$1" LIMIT 0`, "catproxy_key")
}

func TestExplainReadsSeveralFiles(t *testing.T) {
	a := writeSQL(t, "a,1.sql", "select 1;\n\n/* x */\nselect 2")
	b := writeSQL(t, "b.sql", "\\timing\nselect 3")
	for _, args := range [][]string{{"--file", a, "-f", b}, {a, b}, {"--file", a, b}} {
		output := wantRun(t, append([]string{"explain"}, args...), "", 0)
		got := valuesOf("source", output)
		want := []string{a + ":1", a + ":4", b + ":2"}
		if !slices.Equal(got, want) {
			t.Errorf("%q: sources %q, want %q", args, got, want)
		}
	}
}

func TestExplainTakesStatementsAloneOrTogether(t *testing.T) {
	const reads = "select relname from pg_class; select 1 from pg_tables;"
	wantRun(t, []string{"explain", reads}, "", 0, "light, cached", "probed, cached", "as if sent alone")
	wantRun(t, []string{"explain", "--one-message", reads}, "", 0,
		"handling:   light\n", "the other statements in its message")
	wantRun(t, []string{"explain", "--one-message", reads + "drop table s.t"}, "", 0,
		passedThrough, "(may_write)", "about s.t.")
}

func TestExplainSaysWhatAReadCostsAndWhy(t *testing.T) {
	for sql, texts := range map[string][]string{
		"select 1 from pg_tables where schemaname = 'a' and tablename = 't'": {
			"Outside or inside a transaction: a name lookup.", "does not touch a.t.",
		},
		"select 1 from pg_tables where schemaname = 'a' and tablename like 't%'": {
			"does not touch schema a with all in it.",
		},
		"select 1 from pg_tables where tablename like ?": {
			"$1 in any schema", "with % or _",
		},
		"select 1 from pg_tables where tablename ~ ?": {
			"Inside one: one read of all tables' names", "No DDL",
		},
		"select 1 from pg_tables where tablename::int > 0": {
			"Inside one: the statistics scan", "(may_fail)",
		},
		"select sql from duckdb_tables()": {
			"(inexact_column)",
		},
		"select attname from pg_attribute where attrelid = ?": {
			"one pass over the lake's columns", "$1 is an integer", "not shared:", "OIDs change",
		},
		"select reltuples from pg_class": {
			"reason:     statistics", "Nothing",
		},
		"select 1 from pg_tables -- catproxy:bypass": {
			"inside a transaction: the statistics scan", "(bypassed)",
		},
		"select 1 from information_schema.columns where table_name = 't'": {
			"as written", "a view's columns survives none",
		},
		"insert into t select relname from pg_class": {
			passedThrough, "costs the statistics scan",
		},
	} {
		wantRun(t, []string{"explain", sql}, "", 0, texts...)
	}
}

func TestExplainSaysWhatDDLCastsDoubtOn(t *testing.T) {
	for sql, want := range map[string]string{
		`alter table app.a rename to "B"`: "Answers about app.a and app.B.",
		"drop table t, ducklake.u":        "Answers about t in any schema and u in any schema.",
		"create schema s":                 "Answers about schema s itself.",
		"drop schema s cascade":           "Answers about schema s with all in it.",
		`drop table :schema.:"table"`:     "Answers about schema.table.",
		"comment on table t is 'x'": "Every answer: " +
			"its text does not limit what it may change to a few named tables or schemas.",
		"insert into t values (1)": "",
	} {
		got := strings.Join(valuesOf("doubts", wantRun(t, []string{"explain", sql}, "", 0)), "")
		if got != want {
			t.Errorf("%s: %q, want %q", sql, got, want)
		}
	}
	wantRun(t, []string{"explain", "--dialect", "postgres", "drop table s.t"}, "", 0, "doubts:     Every answer.")
}

func TestExplainPlacesSyntaxErrors(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1 from pg_tables where and":                      "line 1, column 31: syntax error",
		"select 'é😀', %(long_name)s, ? from pg_tables where and": "line 1, column 52: syntax error",
		"select 1;\n\\echo x\n/* é */ select 1\n  from pg_class where": "line 4, column 22: " +
			"syntax error at end of input",
		"select 1 from (describe é.t) d, pg_class where and": "line 1, column 48: syntax error",
		"select 1 from pg_class \\; show all tables \\; select +": "line 1, column 54: " +
			"syntax error at end of input",
		"select 1 from pg_tables, %s": "line 1, column 26: syntax error: " +
			"a placeholder can stand only for a value",
		"selct 1 from pg_class":                                     "line 1, column 1: syntax error",
		"select 1 from pg_tables where tablename = 'x;\nselect 2":   "line 1, column 43: unterminated quoted string",
		"select 1 /* from pg_tables":                                "line 1, column 10: unterminated /* comment",
		"create or replace table t as from u":                       "",
		"select 1 from pg_class where " + strings.Repeat("(", 9000): "",
	} {
		got := strings.Join(valuesOf("syntax", wantRun(t, []string{"explain", sql}, "", 0)), "")
		if got != want {
			t.Errorf("%.80s: %q, want %q", sql, got, want)
		}
	}
	wantRun(t, []string{"explain", "select\t?,, 1 from pg_class"}, "", 0,
		"\n            select ?,, 1 from pg_class\n                     ^\n", "reason:     unparsed")
	wantRun(t, []string{"explain", "select " + strings.Repeat("1,", 99) + ", 1 from pg_class"}, "", 0,
		" …"+strings.Repeat("1,", 25)+", 1 from pg_class\n"+strings.Repeat(" ", 12+51)+"^\n")
}

func TestExplainNamesStrayCharacters(t *testing.T) {
	for sql, want := range map[string]string{
		"select\u00a01 from pg_class":                       "line 1, column 7: a no-break space (U+00A0)",
		"select 1 from\u00a0pg_class":                       "line 1, column 14: a no-break space (U+00A0)",
		"select 1\nfrom pg_class where a = %s\u202fand b":   "line 2, column 27: a no-break space (U+202F)",
		"select 1 from pg_\u200bclass":                      "line 1, column 18: a zero-width character (U+200B)",
		"select 1 from pg_class where relname = ‘t’":        "line 1, column 40: a smart quote (U+2018)",
		"select 1 from pg_class where relname = 't’":        "line 1, column 42: a smart quote (U+2019)",
		"select “oid” from pg_class":                        "line 1, column 8: a smart quote (U+201C)",
		"select 1 from pg_class — a note":                   "line 1, column 24: a typographic dash (U+2014)",
		"select 1，2 from pg_class":                          "line 1, column 9: a full-width character (U+FF0C)",
		"select\xa01 from pg_class":                         "line 1, column 7: a byte that is not UTF-8 (0xA0)",
		"select '’\u00a0', \"“\", é from pg_class -- it’s ": "",
	} {
		got := strings.Join(valuesOf("cause", wantRun(t, []string{"explain", sql}, "", 0)), "")
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%q: %q, want %q", sql, got, want)
		}
	}
}
