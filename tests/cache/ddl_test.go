package cache

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// A change is a statement, and what it does to DuckLake's schema version.
type change struct {
	sql          string
	keepsVersion bool
	duckOnly     bool
}

var changes = []change{
	{sql: "INSERT INTO @.orders VALUES (1, 'a'), (2, 'b')", keepsVersion: true},
	{sql: "UPDATE @.orders SET note = 'c' WHERE id = 1", keepsVersion: true},
	{sql: "MERGE INTO @.orders o USING (SELECT 1 AS id) s ON o.id = s.id WHEN MATCHED THEN UPDATE SET note = 'd'", keepsVersion: true},
	{sql: "DELETE FROM @.orders WHERE id = 1", keepsVersion: true},
	{sql: "TRUNCATE @.orders", keepsVersion: true},
	{sql: "CREATE SCHEMA IF NOT EXISTS @", keepsVersion: true},
	{sql: "CREATE TABLE IF NOT EXISTS @.orders (id bigint)", keepsVersion: true},
	{sql: "DROP TABLE IF EXISTS @.t", keepsVersion: true},
	{sql: "CREATE SCHEMA IF NOT EXISTS @_2"},
	{sql: "CREATE TABLE IF NOT EXISTS @.t (a int, b text)"},
	{sql: "ALTER TABLE @.t ADD COLUMN c int"},
	{sql: "ALTER TABLE @.t ADD COLUMN IF NOT EXISTS c int", keepsVersion: true},
	{sql: "ALTER TABLE @.t RENAME COLUMN c TO d"},
	{sql: "ALTER TABLE @.t ALTER COLUMN d TYPE bigint"},
	{sql: "ALTER TABLE @.t ALTER COLUMN d SET DEFAULT 7", keepsVersion: true},
	{sql: "ALTER TABLE @.t ALTER COLUMN d SET NOT NULL", keepsVersion: true},
	{sql: "ALTER TABLE @.t DROP COLUMN b"},
	{sql: "ALTER TABLE @.t DROP COLUMN IF EXISTS b", keepsVersion: true},
	{sql: "COMMENT ON TABLE @.t IS 'a table'", keepsVersion: true},
	{sql: "CREATE INDEX i ON @.t (a)", keepsVersion: true},
	{sql: "GRANT SELECT ON @.t TO PUBLIC", keepsVersion: true},
	{sql: "ANALYZE @.t", keepsVersion: true},
	{sql: "CREATE OR REPLACE TABLE @.t (z int)", duckOnly: true},
	{sql: "ALTER TABLE @.t RENAME TO u"},
	{sql: "CREATE VIEW @.t AS SELECT id FROM @.orders"},
	{sql: "CREATE OR REPLACE VIEW @.t AS SELECT id, note FROM @.orders"},
	{sql: "ALTER VIEW @.t RENAME TO v"},
	{sql: "DROP VIEW @.v"},
	{sql: "CREATE TABLE @.t AS SELECT 1 AS one"},
	{sql: "DROP TABLE @.t"},
	{sql: "EXPLAIN ANALYZE CREATE TABLE @.t AS SELECT 2 AS two"},
	{sql: "SELECT 1; DROP TABLE @.t"},
	{sql: "CREATE MACRO @.m(x) AS x + 1", duckOnly: true},
	{sql: "DROP MACRO @.m", duckOnly: true},
	{sql: "CREATE OR REPLACE SECRET @ (TYPE http, BEARER_TOKEN 'x')", keepsVersion: true, duckOnly: true},
	{sql: "DROP SECRET @", keepsVersion: true, duckOnly: true},
	{sql: "BEGIN; CREATE TABLE @.t (a int); ROLLBACK", keepsVersion: true},
	{sql: "BEGIN; CREATE TABLE @.t (a int); DROP TABLE @.t; COMMIT", keepsVersion: true},
	{sql: "BEGIN; CREATE TABLE @.t (a int); CREATE TABLE @_2.t (b int); COMMIT"},
	{sql: "DROP SCHEMA @_2 CASCADE"},
}

// catalogReads has one of each way in which the shapes read the catalog.
var catalogReads = [][]string{
	{rig.ExistsSQL, "@", "t"},
	{rig.ColumnsSQL, "@", "t"},
	{"select exists (select 1 from pg_tables where schemaname = '@_2' and tablename = 't')"},
	{"select table_schema, table_name, table_type from information_schema.tables where table_schema in ('@', '@_2')"},
	{"select table_name, column_name, data_type, is_nullable, column_default from information_schema.columns where table_schema = '@'"},
	{"select c.relname, c.relkind" + fromClass, "@"},
	{"select c.relname, a.attname, format_type(a.atttypid, a.atttypmod), obj_description(c.oid, 'pg_class') from pg_class c " +
		"join pg_namespace n on n.oid = c.relnamespace join pg_attribute a on a.attrelid = c.oid where n.nspname = '@' and a.attnum > 0"},
	{"select viewname, definition from pg_views where schemaname = '@'"},
	{"select schema_name from information_schema.schemata where schema_name like '@%'"},
	{"select nspname from pg_namespace where nspname like '@%'"},
}

func TestReadsFollowEveryKindOfChange(t *testing.T) {
	rig.Parallel(t)
	for _, where := range rig.Sample([]string{"through the proxy", "elsewhere"}, 2, 0) {
		t.Run(where, func(t *testing.T) {
			harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
				r := rig.NewLake(t, up)
				r.Afterwards("DROP SCHEMA IF EXISTS @_2 CASCADE")
				writer := r.Direct
				if where == "elsewhere" {
					r = r.WithProxy(t, "--max-staleness", "0")
				} else {
					r = r.WithProxy(t)
					writer = r.Connect()
				}
				reader := r.Connect()
				readAll := func() (work int) {
					r.Tap.Reset()
					for _, read := range catalogReads {
						r.Same(reader, read[0], read[1:]...)
					}
					return r.Tap.Count(rig.Anything) - r.Tap.Count(rig.GenerationRead)
				}
				readAll()
				for _, c := range changes {
					if c.duckOnly && !up.IsDuck() {
						continue
					}
					r.Run(writer, c.sql)
					if work := readAll(); up.IsDuck() && c.keepsVersion != (work == 0) {
						t.Errorf("%d reads went upstream", work)
					}
					if t.Failed() {
						t.Fatalf("after %s", c.sql)
					}
				}
			})
		})
	}
}

func TestClientShapesFollowChangesToTheirTables(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		loadFixture(r)
		writer, reader := r.Connect(), r.Connect()
		for _, sql := range []string{
			"ALTER TABLE app.orders ADD COLUMN extra int",
			"DROP VIEW app.order_view; ALTER TABLE app.orders RENAME TO missing",
		} {
			r.Run(writer, sql)
			for _, shape := range rig.Sample(readingShapes(), 3, 0) {
				if !slices.Contains(volatileShapes, shape.ID) {
					r.Same(reader, shape.SQL, shape.Params...)
				}
			}
		}
	})
}

func TestInvalidationReadsNothing(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		r.WantExists(reader, "t", false)
		r.WantColumns(reader, "orders", "id note")
		r.Tap.Reset()
		r.Run(writer, "CREATE TABLE @.t (i int)", "BEGIN", "ALTER TABLE @.orders ADD COLUMN x int", "COMMIT")
		r.Run(reader, "SELECT 1")
		r.WantSent(5, "statements", rig.Anything)
	})
}

// With DuckLake d8a1881e, a statement's lists get different OIDs if DDL is committed between its binding and its run.
// The test server never does that, so only a real duckgres can fail this test.
func TestJoinsByOIDsStayWholeBesideDDL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t), "--cache-size", "0")
	r.Run(r.Direct, "CREATE VIEW @.v AS SELECT id FROM @.orders")
	reads := []string{
		"select attname from pg_attribute a join pg_class c on c.oid = a.attrelid " +
			"join pg_namespace n on n.oid = c.relnamespace where nspname = '@' and relname = 'orders' order by 1",
		"select relkind from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = '@' and relname = 'orders'",
		"select count(c.oid) from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = '@' and relname = 'v'",
	}
	const rounds = 5
	reader := r.Connect()
	for _, read := range reads {
		want := r.Try(r.Direct, read)
		for range rounds {
			finishDDL := r.Start(r.Direct, strings.Repeat("CREATE TABLE @.t (i int); DROP TABLE @.t;", 3))
			got := r.Try(reader, read)
			r.Must(finishDDL().Err())
			r.Equal(read, got, want)
		}
	}
	r.WantMetric(`catproxy_reads_total{outcome="light"}`, float64(rounds*len(reads)))
}
