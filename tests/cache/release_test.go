package cache

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestTheViewsOfAnotherReleaseAreTakenAsTheyAre(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Views: map[string]string{
		"pg_namespace": "SELECT * FROM @ WHERE nspname <> 'system'", "pg_tables": "SELECT * FROM @ WHERE schemaname <> 'system'",
	}}))
	s := r.Connect()
	compare(r, s, comparison{sql: "select nspname from pg_namespace", want: light}, simple)
	compare(r, s, comparison{sql: "select tablename from pg_tables where schemaname = $1", params: []string{"system"}, want: probed}, everyWay...)
}

func TestAnOrdinaryReleaseCostsNoScanAndNoScope(t *testing.T) {
	rig.Parallel(t)
	const tables = "information_schema_tables_compat"
	for name, config := range map[string]duckserver.Config{
		"a new view":            {Views: map[string]string{"information_schema_domains_compat": "SELECT 1 AS n"}},
		"a 13th column":         {Views: map[string]string{tables: "SELECT *, 'x' AS added FROM @"}},
		"a wider duckdb_tables": {ExtraColumn: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, harness.NewTestServer(t, config))
			s, other := r.Dial(t), r.Dial(t)
			for _, opening := range []string{"SELECT 1", "BEGIN"} {
				r.Flush()
				r.Run(s, opening)
				wantLight(r, s, rig.ExistsSQL, "@", "orders")
				wantLight(r, s, "select * from information_schema.tables")
				wantLight(r, s, oidSQL, "@", "orders")
			}
			r.WantColumns(other, "orders", "id note")
			r.Run(other, "CREATE TABLE @.unrelated (i int)")
			r.Tap.Reset()
			r.WantColumns(other, "orders", "id note")
			r.WantSent(0, "reads of an untouched table's columns", rig.ColumnRead)

			if warnings := strings.Count(r.Proxy.Log(), `"WARN"`); warnings > 0 {
				t.Errorf("it has logged %d warnings", warnings)
			}
		})
	}
}

func TestAViewThatReadsANewColumnOfTheBuiltInGetsTrueValues(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{ExtraColumn: true, Views: map[string]string{
		"pg_tables": "SELECT table_name AS tablename, stored_column_count::text AS tableowner FROM duckdb_tables()",
	}}))
	s := r.Connect()
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		r.Flush()
		r.Run(s, opening)
		wantRows(r, opening, r.Try(s, "select tableowner from pg_tables where tablename = 'orders'"), "[[2]]")
		wantRows(r, opening, r.Try(s, "select stored_column_count from duckdb_tables() where table_name = 'orders'"), "[[2]]")
	}
}

func TestAControlPlaneThatBindsArgumentsIsStillOne(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{BindsArguments: true}))
	used, clean := r.Dial(t), r.Dial(t)
	r.Run(used, "CREATE TABLE memory.t (i int)")
	r.Must(used.Close())
	r.Eventually("the worker is free", func() bool { return r.Upstream.Server.Sessions() == 2 })
	if heir := r.Dial(t); wantTrueOf(r, clean, "t") || !wantTrueOf(r, heir, "t") {
		t.Error("the table is not where it was left")
	}
	wantLight(r, clean, "select exists (select 1 from information_schema.tables where table_schema = $1 and table_name = $2)", "@", "orders")
}

func TestAReleaseThatBreaksCatproxysOwnStatementsFailsNoTransaction(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{}))
	lake.Outside("ALTER TABLE __ducklake_metadata_ducklake.public.ducklake_tag RENAME COLUMN value TO tag_value")
	r := lake.WithProxy(t)
	s := r.Dial(t)
	r.Run(s, "BEGIN", "INSERT INTO @.orders VALUES (1, 'a')")
	r.WantExists(s, "orders", true)
	wantTrue(r, s, commentsSQL, "@")
	r.Run(s, "COMMIT")
	wantRows(r, "the write", r.Try(r.Direct, "SELECT id FROM @.orders"), "[[1]]")
	r.WantLog(`Binder Error: Referenced column \"value\"`)
}

func TestTheMetadataSchemaIsFoundUnlessItIsGiven(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{MetadataSchema: "main"}))
	for _, flags := range [][]string{nil, {"--catalog-schema", "main"}} {
		r := lake.WithProxy(t, flags...)
		r.WantExists(r.Connect(), "orders", true)
		r.WantSent(1, "lookups", rig.LookupProbe)
	}
}

func TestWithAWrongMetadataSchemaChecksAreStillProbed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--catalog-schema", "elsewhere")
	s := r.Connect()
	for _, name := range [][]string{{"@", "orders"}, {"@", "absent"}, {"@_absent", "orders"}} {
		compare(r, s, comparison{sql: rig.ExistsSQL, params: name, want: probed}, simple, extended)
	}
}
