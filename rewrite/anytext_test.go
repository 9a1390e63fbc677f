package rewrite

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"
	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/tests/testdata"
)

func trivialStandIn(Source) string { return "select 1" }

// useEverything calls every exported function and method on sql. None may panic,
// and whatever a plan writes has to be SQL.
func useEverything(t *testing.T, sql string) {
	var scanner Scanner
	if effect := scanner.Scan([]byte(sql), nil); effect.Has(MentionsCatalog) && effect.Has(DDL|Several) {
		t.Errorf("%q is offered to the parser, but is more than a query", sql)
	}
	Statements(sql)
	Settings(sql)
	Prepared(sql)
	Placeholder(-len(sql))
	normalized, _ := Normalize(nil, []byte(sql))
	for _, text := range slices.Compact([]string{sql, string(normalized)}) {
		p := Parse(text)
		checkPlan(t, p)

		borrowed := *Parse("select 1 from pg_tables where tablename = 'a'")
		borrowed.SQL = text
		for _, handMade := range []*Plan{{SQL: text}, {SQL: text, NamesOnly: true, Question: &Question{Fold: Exists}}, &borrowed} {
			if _, _, err := handMade.Listing(); (err == nil) != (p.Question != nil) {
				t.Errorf("%q: the listing of a hand-made plan has the error %v", text, err)
			}
			_, hasSource := handMade.OnlySource()
			if text != borrowed.located && (handMade.Probeable() || hasSource || handMade.Substitute(trivialStandIn) != text) {
				t.Errorf("%q: a hand-made plan has sources", text)
			}
		}
	}
}

func checkPlan(t *testing.T, p *Plan) {
	if _, hasSource := p.OnlySource(); (hasSource || p.KeysOnly) && !p.Probeable() {
		t.Errorf("%q is not probeable, but has a source or KeysOnly", p.SQL)
	}
	probe := p.Substitute(trivialStandIn)
	if (probe != p.SQL) != p.Probeable() || p.Substitute(nil) != p.SQL {
		t.Errorf("%q: Probeable is %t, and the probe is %q", p.SQL, p.Probeable(), probe)
	}
	listing, _, err := p.Listing()
	if (err == nil) != (p.Question != nil) {
		t.Errorf("%q: the question is %+v, and the listing's error is %v", p.SQL, p.Question, err)
	}
	written := map[string]string{}
	if p.Probeable() {
		written["probe"] = probe
	}
	if p.Question != nil {
		written["shape"], written["listing"] = p.Question.Shape, listing
	}
	for what, sql := range written {
		if _, err := pg.Parse(sql); err != nil {
			t.Errorf("%s %q: %v", what, sql, err)
		}
	}
}

// seedTexts returns real clients' statements, and one for each early exit.
func seedTexts() []string {
	texts := []string{
		"", ";", "SHOW tables", "SHOW catproxy.stats", "DESCRIBE app.orders", "select * from (describe t)", "select", "select 1",
		"select from pg_class", "values (1)", "table pg_tables", "select 1 from pg_class; select 2", "insert into t values (1)",
		"select exists (select from pg_tables where tablename = 'a')", "select 1 from pg_tables union select 2",
		"set local a.b to 'c'", "set", `prepare "`, `deallocate "a""b"`, "select '\x00\xff", "/* /*",
	}
	for _, shape := range testdata.Shapes() {
		texts = append(texts, shape.SQL)
	}
	return texts
}

var fragments = append(strings.Fields(`
	( ) [ ] , ; . * .* :: ::text ::regclass = <> ~ || - ' " $$ $0 $1 $99999999999 'a' E'\\' U&"a" 0 1 -1 -- /* */
	select from where and or not in any all exists distinct union values table with as join using lateral on limit offset
	null case when then end between like is collate array row over () count(*) unnest describe show set prepare only
	pg_tables pg_class information_schema.tables duckdb_tables() tablename table_name relname oid t t.*`),
	"order by", "group by", "rows from", "is distinct from", "(select 1)", "\n", "\x00", "\xff")

// nearSQL makes a few edits to a statement, so that much of it still parses.
func nearSQL(seeds []string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(rapid.SampledFrom(seeds).Draw(t, "seed")))
		for range rapid.IntRange(0, 2).Draw(t, "edits") {
			from := rapid.IntRange(0, len(words)).Draw(t, "from")
			to := rapid.IntRange(from, len(words)).Draw(t, "to")
			words = slices.Replace(words, from, to, rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 3).Draw(t, "words")...)
		}
		return strings.Join(words, " ")
	})
}

func TestAnyTextIsSafeForEveryFunction(t *testing.T) {
	near := nearSQL(seedTexts())
	texts := rapid.OneOf(near, near, near, rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	for seed := range 2000 {
		text := texts.Example(seed)
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Logf("%q", text)
			useEverything(t, text)
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range seedTexts() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, sql string) { useEverything(t, sql) })
}
