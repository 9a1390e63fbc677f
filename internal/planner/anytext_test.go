package planner

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/tests/testdata"
)

func trivialStandIn(Source) string { return "select 1" }

// useEverything calls every exported function and method on sql. None may panic, and whatever a
// plan writes has to be SQL.
func useEverything(t *testing.T, sql string) {
	SyntaxError(sql)
	ReadsFiles(sql, nil)
	checkPlan(t, Parse(sql))
	checkVisit(t, sql)
}

// checkVisit expects the visit to meet every relation and call that reflection finds in a query.
func checkVisit(t *testing.T, sql string) {
	if Parse(sql).WhyUncached == reason.TooComplex || whyNotToParse(sql, sqltext.Split(sql)) != "" {
		return
	}
	tree, err := pg.Parse(sql)
	if err != nil || len(tree.Stmts) != 1 {
		return
	}
	f := collectFacts(new(budget(maxWork)), tree.Stmts[0].Stmt)
	// Range fails only if the function does, and this one never returns an error.
	_ = protorange.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		message, _ := path.Index(-1).Value.Interface().(protoreflect.Message)
		if message == nil || f.mayWrite {
			return nil
		}
		met := true
		switch n := message.Interface().(type) {
		case *pg.RangeVar:
			met = !isCatalogName(n.Schemaname, n.Relname) ||
				slices.ContainsFunc(f.occurrences, func(o occurrence) bool { return o.node == n })
		case *pg.FuncCall:
			met = catalogFunctions[lastName(n.Funcname)] ||
				slices.ContainsFunc(f.expressions, func(node *pg.Node) bool { return node.GetFuncCall() == n })
		case *pg.ColumnRef:
			met = isStar(n) || f.columnNames[lastName(n.Fields)]
		}
		if !met {
			t.Errorf("%q: the visit has missed %v", sql, message.Interface())
		}
		return nil
	})
}

func checkPlan(t *testing.T, p *Plan) {
	probeable := len(p.Sources()) > 0
	if _, hasSource := p.OnlySource(); (hasSource || p.KeysOnly) && !probeable {
		t.Errorf("%q is not probeable, but has a source or KeysOnly", p.SQL)
	}
	probe := p.Substitute(trivialStandIn)
	if (probe != p.SQL) != probeable {
		t.Errorf("%q: probeable is %t, and the probe is %q", p.SQL, probeable, probe)
	}
	listing, _, err := p.Listing()
	if (err == nil) != (p.Listable != nil) {
		t.Errorf("%q: the Listable is %+v, and the listing's error is %v", p.SQL, p.Listable, err)
	}
	written := map[string]string{}
	if probeable {
		written["probe"] = probe
	}
	if p.Listable != nil {
		written["shape"] = p.Listable.Shape
		written["listing"] = listing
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
		"", ";", "SHOW tables", "SHOW catproxy.stats", "DESCRIBE app.orders",
		"select * from (describe t)", "select", "select 1",
		"select from pg_class", "values (1)", "table pg_tables",
		"select 1 from pg_class; select 2", "insert into t values (1)",
		"select exists (select from pg_tables where tablename = 'a')", "select 1 from pg_tables union select 2",
		"set local a.b to 'c'", "set", `prepare "`, `deallocate "a""b"`, "select '\x00\xff", "/* /*",
		"with recursive r as (select f(1) union select g(a) from r, pg_class) " +
			"search depth first by a set b select 1 from r",
		"select count(*) over (rows a preceding), xmlelement(name b, c), d[e:f], lower(x => g) " +
			"from pg_class tablesample system (h) group by rollup (i)",
		"select 1 from rows from (unnest(array[a]), duckdb_tables()), xmltable('' passing b columns c int), " +
			"(pg_class natural join pg_am) j",
		"select 1 from pg_am order by a using <, (b, c) overlaps (d, e) fetch first lower(f) rows with ties",
		"select 1::numeric(a, lower(b))",
	}
	for _, shape := range testdata.Shapes() {
		texts = append(texts, shape.SQL)
	}
	return texts
}

var fragments = append(strings.Fields(`
	( ) [ ] , ; . * .* :: ::text ::regclass = <> ~ || - ' " $$ $0 $1 $99999999999 'a' E'\\' U&"a" 0 1 -1 -- /* */
	select from where and or not in any all exists distinct union values table with as join using lateral
	on limit offset
	null case when then end between like is collate array row over () count(*) unnest describe show set prepare only
	pg_tables pg_class information_schema.tables duckdb_tables() tablename table_name relname oid t t.*`),
	"order by", "group by", "rows from", "is distinct from", "(select 1)", "\n", "\x00", "\xff")

// nearSQL makes a few edits to a statement, so that much of it still parses.
func nearSQL(seeds []string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		seed := rapid.SampledFrom(seeds).Draw(t, "seed")
		words := strings.Fields(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(seed))
		for range rapid.IntRange(0, 2).Draw(t, "edits") {
			from := rapid.IntRange(0, len(words)).Draw(t, "from")
			to := rapid.IntRange(from, len(words)).Draw(t, "to")
			inserted := rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 3).Draw(t, "words")
			words = slices.Replace(words, from, to, inserted...)
		}
		return strings.Join(words, " ")
	})
}

func TestAnyTextIsSafeForEveryFunction(t *testing.T) {
	near := nearSQL(seedTexts())
	anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
	texts := rapid.OneOf(near, near, near, rapid.String(), anyBytes)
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
