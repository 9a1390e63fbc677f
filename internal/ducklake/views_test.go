package ducklake

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

// someViews returns the views of a made-up release of duckgres. That translates pg_class and pg_tables, and leaves
// other names alone.
func someViews() *Views {
	found := newDefinitions()
	found.views = map[string]string{
		"memory.main.classes": "CREATE VIEW classes AS SELECT shown(table_name), 'duckdb_tables()' " +
			"FROM duckdb_tables() AS t JOIN hidden ON (true);\n",
		"memory.main.pg_tables": "CREATE VIEW pg_tables AS SELECT c.classes FROM duckdb_views, main.classes AS c;",
		"memory.main.pg_index":  "CREATE VIEW pg_index AS SELECT 1 FROM pg_index;",

		"system.pg_catalog.pg_description": "CREATE TEMP VIEW pg_catalog.pg_description AS FROM duckdb_tables();",
		"system.pg_catalog.pg_tables":      "CREATE TEMP VIEW pg_catalog.pg_tables AS FROM duckdb_tables();",
	}
	found.relations = map[string]bool{"classes": true, "pg_tables": true, "pg_index": true, "hidden": true}
	found.macros = map[string]bool{"shown": true}
	found.toRegclass = "rel (SELECT oid FROM classes WHERE relname IN (rel, 'rel') LIMIT 1)"
	const argument = "'" + planner.LookupArgument + "'"
	found.translated = strings.NewReplacer(
		// A survey reads only what stands between these two.
		"catproxy_asked AS (SELECT ", "",
		"1 AS catproxy_asked)", "",
		// These are the translations of the made-up release.
		argument+"::regclass", "(SELECT oid FROM memory.main.classes WHERE relname = "+argument+")",
		"pg_catalog.pg_class", "memory.main.classes",
		"pg_class", "memory.main.classes",
		"pg_catalog.pg_tables", "memory.main.pg_tables",
		"pg_tables", "memory.main.pg_tables",
		"pg_catalog.", "",
	).Replace(askTranslations)
	return newViews(found)
}

var hiddenQuery = regexp.MustCompile(` AS (?:NOT )?MATERIALIZED \([^']*'([0-9a-f]*)'\)\)\)\)`)

// readable writes each WITH query as name=[its query], and leaves out the comments.
func readable(sql string) string {
	sql = hiddenQuery.ReplaceAllStringFunc(sql, func(query string) string {
		decoded, _ := hex.DecodeString(hiddenQuery.FindStringSubmatch(query)[1])
		return "=[" + string(decoded) + "]"
	})
	return strings.Join(strings.Fields(regexp.MustCompile(`/\*.*?\*/`).ReplaceAllString(sql, "")), " ")
}

func TestAStatementGetsTheInstancesOwnViews(t *testing.T) {
	const (
		source  = "WITH catproxy_tables=[SELECT * FROM system.main.duckdb_tables() LIMIT 0]"
		classes = source + `, catproxy_view0=[SELECT memory.main."shown"(table_name), 'duckdb_tables()' ` +
			`FROM catproxy_tables AS t JOIN memory.main."hidden" ON (true)]`
	)
	for sql, want := range map[string]string{
		"select 1 from pg_class, pg_catalog.pg_class c": classes +
			` select 1 from catproxy_view0 AS "classes" , catproxy_view0 c`,
		"select 1 from pg_tables t": classes +
			", catproxy_view1=[SELECT c.classes FROM system.main.duckdb_views, catproxy_view0 AS c]" +
			" select 1 from catproxy_view1 t",
		"select 1 from duckdb_tables() t": source + " select 1 from catproxy_tables t",
		"select 'a'::regclass":            classes + " select (SELECT oid FROM catproxy_view0 WHERE relname = ('a'))",
		"select to_regclass($1)": classes +
			" select (SELECT oid FROM catproxy_view0 WHERE relname IN (($1), 'rel') LIMIT 1)",
		"select 1 order by (select 1 from pg_description d)": source +
			", catproxy_view2=[FROM catproxy_tables] select 1 order by (select 1 from catproxy_view2 d)",

		"select 1 order by (select 1 from pg_tables)": "", // There duckgres may leave the name to DuckDB.
		"select 1 from pg_index":                      "",
		"select 1 from pg_class, pg_namespace":        "",
		"select 7::regclass":                          "",
	} {
		var got string
		if inlining, ok := someViews().Inline(planner.Parse(sql).Outline); ok {
			got = readable(inlining.OverNoTables())
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
	if got := someViews().Unknown(); !slices.Equal(got, []planner.Source{planner.Tables, planner.PGNamespace}) {
		t.Errorf("unknown: got %q", got)
	}
}

func TestALightSourceShowsDuckgresNoneOfItsWordsAndKeepsAReadPlain(t *testing.T) {
	inlining, _ := someViews().Inline(planner.Parse("select 1 from duckdb_tables()").Outline)
	source := Light{Only: "orders", Comments: true, InMemory: []MemoryRelation{{Schema: "main", Name: "it's"}}}
	sql := inlining.Over(source, "")
	if word := regexp.MustCompile(`(?i)limit|decode\(|pg_|public|orders|\w\.\w+\.\w`).FindString(sql); word != "" {
		t.Errorf("duckgres would see %q in %s", word, sql)
	}
	if planner.Parse(sql).Reach.Moves {
		t.Errorf("PostgreSQL's grammar rejects %s", sql)
	}
}

func TestOnlyAStatementWithAJoinByOIDsIsBoundAgain(t *testing.T) {
	inlining, _ := someViews().Inline(planner.Parse("select 1 from duckdb_tables()").Outline)
	marker := hex.EncodeToString([]byte(bindsAgain))
	for _, c := range []struct {
		source Light
		want   bool
	}{
		{Light{}, false},
		{Light{RealOIDs: true}, true},
		{Light{JoinedByOIDs: true}, true},
	} {
		if got := strings.Contains(inlining.Over(c.source, ""), marker); got != c.want {
			t.Errorf("over %+v, the statement is bound again: %v, want %v", c.source, got, c.want)
		}
	}
}
