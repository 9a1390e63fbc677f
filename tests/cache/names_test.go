package cache

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var longName = strings.Repeat("long_name_", 7)

// A name is one that a plain LIMIT 0 would get wrong, or one of its neighbours.
type name struct {
	schema, table string
	listed        bool
	// beyondLimit0 is set if that probe has to leave it to the client's statement.
	beyondLimit0 bool
}

var trickyNames = []name{
	{"@", "orders", true, false}, {"@", "order_view", true, false},
	{"@", "ORDERS", false, false}, {"@_UP", "t", true, false}, {"@_up", "t", false, false},
	{"@", "MixedCase", true, false}, {"@", "mixedcase", false, false},
	{"@", "Ünï", true, false}, {"@", "ünï", false, false},
	{"@", `a"b`, true, false}, {"@", "a'b", true, false}, {"@", "a.b", true, false}, {"@", "sp ace", true, false},
	{"@", "q?m", true, false}, {"@", "$1", true, false}, {"@", "表", true, false},
	{"@", longName, true, false}, {"@", longName[:63], false, false},
	{"@", "", false, true}, {"", "orders", false, true},
	{"@", "no_base", true, true}, {"@", "no_column", true, true}, {"@", "namesake", true, false},
	{"public", "@", true, false}, {"main", "@", false, true}, {"ducklake", "@", false, false},
	{"public", "pg_type", true, true}, {"memory", "pg_type", false, true},
	{"pg_catalog", "pg_class", false, true}, {"information_schema", "tables", false, true},
	{"temp", "@", true, false},
	{"@", "duckdb_x", false, true}, {"@", "duckdbx", false, true}, {"@", "sqlitefoo", false, true},
	{"@", "pragmatic", false, true}, {"@", "pg_namespace", false, true}, {"@", "pg_tables", false, true},
	{"@", "duckdb", true, true}, {"@", "DuckDB_y", true, false}, {"@", "pg_class", true, true},
	{"@", "pg_type", true, true}, {"@", "tables", true, false},
	{"@", "csv", false, true}, {"@", "x.csv", false, true},
	{"@", "orderz", false, false}, {"@", "missing", false, false}, {"@", "schema_migrations", false, false},
	{"@_nope", "orders", false, false},
}

func createTrickyNames(r *rig.Rig) {
	r.Outside("BEGIN", `CREATE SCHEMA "@_UP"`, `CREATE TABLE "@_UP".t (i int)`, "CREATE TABLE public.@ (i int)",
		`CREATE SCHEMA IF NOT EXISTS ducklake."temp"`, `CREATE TABLE ducklake."temp".@ (i int)`)
	r.Afterwards(`DROP SCHEMA "@_UP" CASCADE`, "DROP TABLE ducklake.main.@", `DROP TABLE ducklake."temp".@`)
	for _, table := range []string{
		"MixedCase", "Ünï", `a""b`, "a'b", "a.b", "sp ace", "q?m", "$1", "表", longName, "duckdb_x", "duckdbx", "sqlitefoo",
		"pragmatic", "pg_namespace", "pg_tables", "duckdb", "DuckDB_y", "pg_class", "pg_type", "tables", "base", "narrowed",
	} {
		// Syntax that only DuckDB has keeps duckgres from shortening or mapping the name.
		r.Outside(`CREATE OR REPLACE TABLE @."` + table + `" (i int, j int)`)
	}
	r.Outside(`CREATE TABLE "@_UP".namesake (i int)`, "COMMIT",
		"CREATE VIEW @.order_view AS SELECT id FROM @.orders",
		"CREATE VIEW @.no_base AS SELECT i FROM @.base", "DROP TABLE @.base",
		"CREATE VIEW @.no_column AS SELECT j FROM @.narrowed", "ALTER TABLE @.narrowed DROP COLUMN j",
		`CREATE VIEW @.namesake AS SELECT i FROM "@_UP".namesake`, `DROP TABLE "@_UP".namesake`)
}

func TestEveryProbeAgreesWithTheUpstreamOnTrickyNames(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewDuck(t))
	createTrickyNames(lake)
	for _, probe := range rig.Sample([]string{"lookup", "limit0", "off"}, 2, 0) {
		t.Run(probe, func(t *testing.T) {
			r := lake.WithProxy(t, "--probe", probe, "--light-source=false", "--cache-size", "0") // so that each read is a probe of its own
			s := r.Connect()
			for _, n := range trickyNames {
				r.Tap.Reset()
				if rows := r.Same(s, "select table_type"+fromTables, n.schema, n.table).Rows(); len(rows) == 1 != n.listed {
					t.Errorf("%+v: got %q", n, rows)
				}
				r.Same(s, inline("select exists (select 1 from pg_tables where schemaname = $1 and tablename = $2)", []string{n.schema, n.table}))
				scans := 0
				if probe == "off" || probe == "limit0" && n.beyondLimit0 {
					scans = 2
				}
				r.WantSent(scans, "scans for "+n.schema+"."+n.table, rig.Scan)
				if probe != "lookup" {
					r.WantSent(0, "lookups", rig.LookupProbe)
				}
				if probe != "limit0" {
					r.WantSent(0, "LIMIT 0 probes", rig.Limit0Probe)
				}
			}
		})
	}

	t.Run("listings", func(t *testing.T) {
		r := lake.WithProxy(t)
		s := r.Connect()
		for _, sql := range []string{"select table_type" + fromTables, "select c.relkind" + fromClass + " and c.relname = $2", rig.ColumnsSQL} {
			for _, n := range trickyNames {
				r.Same(s, sql, n.schema, n.table)
			}
		}
		r.WantSent(2, "listings", func(s harness.Statement) bool { return rig.Listing(s) && !rig.Batch(s) })
		if r.Tap.Count(rig.Batch) == 0 {
			t.Error("no columns were read in a batch")
		}
		for _, sql := range []string{
			"select * from information_schema.tables", "select * from pg_tables", "select nspname, nspowner from pg_namespace",
			"select n.nspname, c.relname, c.relkind from pg_class c left join pg_namespace n on n.oid = c.relnamespace",
		} {
			r.Same(s, sql)
		}
		r.WantSent(0, "scans", rig.Scan)
	})
}

func TestTheNamesThatARewrittenStatementAddsChangeNoAnswer(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	statements := []string{
		"select row_to_json(t) from (select (select count(*) from pg_tables where schemaname = '@')) t",
		"select t::text from (select exists (select 1 from pg_class)) t",
		"select columns('pg_tables|one') from (select (select count(*) > 0 from pg_tables), 1 as one) t",
		"select count(*) > 1 from (with catproxy_tables as (select 1) select * from duckdb_tables(), range(2)) t",
		"select table_name from duckdb_tables() where schema_name = '@' fetch first 9 rows only",
	}
	if r.Upstream.Kind == harness.Duckgres { // Unlike the test server, it folds the case of names among several statements.
		statements = append(statements, "select 1; select exists (select 1 from duckdb_tables() where Table_Name = 'a')")
	}
	for _, sql := range statements {
		sql = r.Expand(sql)
		r.Equal(sql, s.Do(harness.Query(sql)), r.DialDirect(t).Do(harness.Query(sql)))
	}
}

func TestATableNamedLikeACatalogRelationShowsItsWrites(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	allowList, err := os.ReadFile("../../internal/planner/relations.txt")
	r.Must(err)
	s, direct := r.Connect(), harness.NewSession(t, r.Upstream.Endpoint)
	// The CREATE and the INSERT have syntax that only DuckDB knows, which keeps duckgres from mapping the name.
	r.Outside("BEGIN")
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^pg_catalog\.(\w+)`).FindAllStringSubmatch(string(allowList), -1) {
		names = append(names, match[1])
		r.Outside("CREATE OR REPLACE TABLE @." + match[1] + " (i int)")
	}
	r.Outside("COMMIT")
	r.Run(s, "SET search_path = @")
	r.Run(direct, "SET search_path = @")

	var hidden []string
	for _, name := range names {
		count := "select count(*) from " + name
		before := r.Try(s, count)
		if before.Err() != nil {
			t.Errorf("%s: %v", count, before.Err())
		}
		r.Run(s, "INSERT INTO @."+name+" VALUES (1) LIMIT 100%")
		if after := r.SameAs(direct, s, count); fmt.Sprint(after.Rows()) != fmt.Sprint(before.Rows()) {
			hidden = append(hidden, name)
		}
	}
	const want = "pg_am pg_attrdef pg_depend pg_description pg_policies pg_proc pg_publication_namespace pg_sequence pg_tablespace"
	if slices.Sort(hidden); strings.Join(hidden, " ") != want {
		t.Errorf("the tables have hidden %q, want %s", hidden, want)
	}
}

func TestEveryProbeAgreesWithTheUpstreamBesidePrivateObjects(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewDuck(t))
	lake.Outside("CREATE TABLE public.@ (i int)")
	lake.Afterwards("DROP TABLE ducklake.main.@")
	direct := harness.NewSession(t, lake.Upstream.Endpoint)
	var rigs []*rig.Rig
	var sessions []*harness.Session
	for _, probe := range []string{"lookup", "limit0", "off"} {
		r := lake.WithProxy(t, "--probe", probe)
		rigs, sessions = append(rigs, r), append(sessions, r.Connect())
	}
	for _, step := range [][]string{
		{"USE memory"},
		{"USE ducklake", "CREATE TEMP TABLE tt (i int)", "CREATE TEMP TABLE @ (j int)"},
		{"ATTACH ':memory:' AS ext", "CREATE SCHEMA ext.zz", "CREATE TABLE ext.zz.e2 (i int)", "CREATE TABLE ext.main.e1 (i int)"},
		{"USE ext"},
		{"USE ducklake", "CREATE SCHEMA memory.@", "CREATE TABLE memory.@.monly (i int)", "CREATE TABLE memory.@.orders (i int)"},
		{"DETACH ext", "DROP SCHEMA memory.@ CASCADE"}, // a worker would keep them
	} {
		lake.Run(direct, step...)
		for i, r := range rigs {
			r.Run(sessions[i], step...)
			for _, n := range [][]string{{"@", "orders"}, {"main", "tt"}, {"public", "tt"}, {"public", "@"}, {"zz", "e2"}, {"ext", "e1"}, {"@", "monly"}} {
				r.SameAs(direct, sessions[i], "select *"+fromTables, n...)
			}
			r.SameAs(direct, sessions[i], "select * from pg_tables where schemaname in ('@', 'public', 'zz')")
			r.SameAs(direct, sessions[i], rig.ColumnsSQL, "@", "orders")
		}
	}
}
