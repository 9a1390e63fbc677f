package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
)

// sent returns the statements that a text is read as, without their white space.
func sent(text string) (statements []string) {
	for _, st := range readScript(newInput("", text), false).statements {
		statements = append(statements, squeeze(st.sql))
	}
	return statements
}

func squeeze(sql string) string { return strings.Join(strings.Fields(sql), "") }

func TestPlaceholdersBecomeWhatIsSent(t *testing.T) {
	for written, want := range map[string]string{
		"select %s, %b where a=%s limit %s":        "select $1, $2 where a=$3 limit $4",
		"select %(a)s, %(b c)s, %(a)s::text":       "select $1, $2, $1::text",
		"select a %% %s, a %%s, '%%'":              "select a % $1, a %s, '%%'",
		"select ?, ?||'x' where a like ? limit?":   "select $1, $2||'x' where a like $3 limit $4",
		"select j ? ?, j ?? ?, j ?| ?, j @? ?":     "select j ? $1, j ? $2, j ?| $3, j @? $4",
		"select ?2, ?1, ?2":                        "select $1, $2, $1",
		"select $2, ?":                             "select $2, $3",
		"select a operator(pg_catalog.~) %s":       "select a operator(pg_catalog.~) $1",
		"select a at time zone ? fetch first ? x":  "select a at time zone $1 fetch first $2 x",
		"select :a, :b::text, x=:a":                "select $1, $2::text, x=$1",
		"select array[:a, :b], x[1 + :c], x[1: ?]": "select array[$1, $2], x[1 + $3], x[1: $4]",
		`select interval :'a', 1 as :"b", :'a'::x`: `select interval 'a', 1 as "b", 'a'::x`,
		"where a in %s and b in :c and d in (?)":   "where a in ($1, $2) and b in ($3, $4) and d in ($5)",
		"alter table :t rename to x.:u":            "alter table t rename to x.u",
		"select :a\u00a0é":                         "select $1\u00a0é",
	} {
		got := sent(written)
		if !slices.Equal(got, []string{squeeze(want)}) {
			t.Errorf("%s: %q, want %s", written, got, want)
		}
	}
}

func TestWhatLooksLikeAPlaceholderIsLeftAlone(t *testing.T) {
	for _, sql := range []string{
		`select '%s ? :a', 'it''s ?;', E'\' ?', "%s ?"" :a", $$ ?; $$, $x$ $$ :a \g $x$`,
		"select 1 /* ? /* :a */ %s; */ -- ? :a \\g\n, 2",
		"select a::text, a :: text, f(a := 1), {'k':v, 'l' :w}",
		"select a[1:n], a[:n], a[m : n], a[m :n], (f(x))[f(y):n], a[1][:n]",
		"select a % s, a %s, a%s, 5 %s, (a) %s, count(*) %s, a[1]%b, t.limit %s, a % size",
		`select j ? 'k', j?'k', j ?| x, j ?& x, "j" ? k, '{}'::jsonb ? k, (j -> 'a') ? k, j @? p`,
	} {
		got := sent(sql)
		if !slices.Equal(got, []string{squeeze(sql)}) {
			t.Errorf("%s: %q", sql, got)
		}
	}
}

func TestScriptsAreSplitAsPsqlDoes(t *testing.T) {
	for text, want := range map[string]string{
		"\\timing on\na;\n\\echo it's; ?\nb":                     "a | b",
		"a \\g\nb \\gset x_\nc\n\\gx (format=csv) out\nd;\\g":    "a | b | c | d",
		"a\n\\echo '\\g'\nb;":                                    "a b",
		"\\x \\\\ a; \\! ls \\g ;\nb":                            "a | b",
		"a $1 \\bind 'x' \\g\nb":                                 "a $1 | b",
		"a \\r\nb \\; c;":                                        "b; c",
		"copy t from stdin;\nit's\t\\N;\n\\.\nb":                 "copy t from stdin | b",
		"copy t from stdin;\nit's\n\\. \nb":                      "copy t from stdin | b",
		"\\set v 1\r-- note\r:v;\rb\r":                           "-- note 1 | b",
		"\\copy t from stdin\nit's\n\\.\nb":                      "b",
		"\\set v 'it''s'\n\\set w pg_class\n:'v' :\"v\" from :w": `'it''s' "it's" from pg_class`,
		"\\set v 1\n:v;\n\\set v `date`\n:v":                     "1 | $1",
	} {
		got := strings.Join(sent(text), "|")
		if got != squeeze(want) {
			t.Errorf("%q: %s, want %s", text, got, want)
		}
	}
}

func TestAnyTextIsExplainedOrRefused(t *testing.T) {
	pieces := strings.Split("select | from pg_class | where |describe |drop table |"+
		"(|)|[|]|{|}|'|\"|$$|$1|e|%s|%(|%%|?|1|:|a|.|;|\n|"+
		"\\|\\g|\\;|\\set a |/*|*/|--|\u00a0|’|\xa0|😀| in |\r", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text strings.Builder
		for range 1 + random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		in := newInput("", text.String())
		for _, st := range readScript(in, random.IntN(2) == 0).statements {
			if len(st.origins) != len(st.sql) || !slices.IsSorted(st.origins) {
				t.Fatalf("%q is sent as %q, from %v", in.text, st.sql, st.origins)
			}
			for _, traits := range []*dialect.Traits{dialect.Duckgres, dialect.Postgres} {
				output := (explainOptions{traits: traits}).report(st, true)
				if !strings.Contains(output, "\nhandling: ") {
					t.Fatalf("%q:\n%s", in.text, output)
				}
			}
		}
	}
}
