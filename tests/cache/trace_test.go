package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// newLakeWithUnboundView has the view @.v over @.orders, which no statement has bound.
func newLakeWithUnboundView(t *testing.T) *rig.Rig {
	up := harness.NewDuck(t)
	if up.Kind == harness.TestServer {
		up = harness.NewTestServer(t, duckserver.Config{UnboundViews: true})
	}
	r := rig.New(t, up)
	r.Outside("CREATE VIEW @.v AS SELECT * FROM @.orders", "CREATE TABLE @.later (i int)")
	return r
}

// bindsViews matches a statement of catproxy's own for which DuckDB does.
func bindsViews(s harness.Statement) bool {
	return s.SQL[0] < 'a' && s.SQL[0] != '/' && (harness.Containing("duckdb_columns")(s) || rig.ColumnRead(s))
}

func TestReadsOfNamesBindNoView(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithUnboundView(t)
	s := r.Dial(t)
	const widths = "select relname, relnatts" + ownClasses + " where n.nspname = $1 order by 1"
	before := r.Try(s, bypass+widths, "@")
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		r.Run(s, opening)
		r.Flush()
		wantLight(r, s, rig.ExistsSQL, "@", "v")
		wantLight(r, s, rig.ExistsSQL, "public", "absent")
		wantLight(r, s, "select nspname from pg_namespace")
		wantLight(r, s, "select table_name from information_schema.tables t join pg_class c on c.relname = t.table_name")
		r.Equal(widths, wantLight(r, s, widths, "@"), r.Try(s, bypass+widths, "@"))
		wantAsBypassed(r, "SHOW TABLES", r.Try(s, "show tables"), r.Try(s, bypass+"show tables"))
	}
	r.Run(s, "ROLLBACK")
	r.Equal("after all those reads: "+widths, r.Try(s, bypass+widths, "@"), before)
	r.WantSent(0, "statements that bind views", bindsViews)
}

func TestReadAfterRolledBackDDLLeavesViewsAsTheyWere(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithUnboundView(t)
	s := r.Dial(t)
	r.Run(s, "BEGIN", "ALTER TABLE @.orders ADD COLUMN b int")
	for _, sql := range []string{
		"select relname from pg_class", "select oid from pg_class", "select 1 from pg_class where oid = 'absent_@'::regclass",
		"select 1 from information_schema.tables where table_schema = '@' and table_name = 'orders'",
	} {
		wantAsBypassed(r, sql, r.Try(s, sql), r.Try(s, bypass+sql))
	}
	wantLight(r, s, rig.ExistsSQL, "@", "later") // which the DDL has not touched
	r.WantSent(0, "statements that bind views", bindsViews)
	r.Run(s, "ROLLBACK")
	r.WantColumns(s, "v", "id note")
}

func TestDDLThatNoViewCanSeeKeepsTheLightSource(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithUnboundView(t)
	s := r.Dial(t)
	r.Run(s, "BEGIN", "CREATE TABLE @.staging (i int)", "DROP TABLE @.later")
	wantRows(r, "its tables", wantLight(r, s, "select tablename from pg_tables where schemaname = $1 order by 1", "@"), "[[orders] [staging]]")
	r.Run(s, "ROLLBACK")
	r.WantColumns(s, "v", "id note")
}

func TestScopedLoginBindsNoViewUnderItsOwnDDL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Users: scopedUsers}))
	r.Outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)")
	s := connectScoped(r)
	r.Run(s, "BEGIN", "ALTER TABLE mine.t ADD COLUMN b int")
	wantTrue(r, s, rig.ExistsSQL, "mine", "t")
	r.WantSent(0, "statements that bind views", bindsViews)
}

func TestLightSourceIsNotListedAmongTheFunctions(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		r.Run(s, opening)
		r.Flush()
		wantLight(r, s, "select proname, nspname from pg_proc p left join pg_namespace n on n.oid = p.pronamespace where proname like 'duckdb%'")
		wantLight(r, s, "select count(*) from pg_description")
	}
}

func TestStatementWithASideEffectRunsOnce(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	for _, name := range []string{"nx", "abs"} { // The second is the name of a built-in without one.
		s := r.Connect()
		r.Run(s, "CREATE TEMP SEQUENCE s_"+name+"_@", "CREATE TEMP MACRO "+name+"() AS nextval('s_"+name+"_@')")
		if err := r.Try(s, "select ('x' || "+name+"())::int from pg_class where relname = 'orders' limit 1").Err(); err == nil {
			t.Errorf("%s: the cast has succeeded", name)
		}
		r.WantSent(0, "light sources", rig.LightSource)
		r.WantSent(1, "runs of the statement", harness.Containing("'x' ||"))
		r.Run(s, "DROP MACRO temp.main."+name, "DROP SEQUENCE temp.main.s_"+name+"_@") // A worker would keep them.
	}
}

func TestMacroThatReadsRowCountsFailsNoTransaction(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
	s := r.Connect()
	for _, name := range []string{"width_@", "initcap"} {
		create := "CREATE MACRO main." + name + "(n) AS (SELECT max(estimated_size) FROM duckdb_tables() WHERE table_name = n AND schema_name = '@')"
		for _, steps := range [][]string{{"BEGIN", create}, {"BEGIN"}} {
			r.Run(s, steps...)
			wantRows(r, name, r.Try(s, "select "+name+"(tablename) from pg_tables where schemaname = '@'"), "[[1]]")
			r.Run(s, "COMMIT")
			s = r.Connect()
		}
		r.Run(s, "DROP MACRO main."+name)
		s = r.Connect()
	}
}

func TestReleaseThatDerivesAnotherColumnFromRowCountsGetsTrueValues(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Views: map[string]string{
		"pg_class_full": "SELECT * REPLACE (reltuples::INTEGER + 1 AS relpages) FROM @",
	}}))
	r.Outside("INSERT INTO @.orders VALUES (1, 'a')")
	s := r.Connect()
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		r.Run(s, opening)
		wantRows(r, opening, r.Try(s, "select relpages from pg_class where relname = 'orders'"), "[[2]]")
	}
	r.WantLog("reads more of duckdb_tables() than catproxy knows")
}

func TestSurveyLeavesTheTypesAsTheyWere(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	const typed = "select attname from pg_attribute a join pg_type t on t.oid = a.atttypid join pg_class c on c.oid = a.attrelid " +
		"join pg_namespace n on n.oid = c.relnamespace where nspname = '@' order by 1"
	wantRows(r, "before", r.Try(r.Direct, typed), "[[id] [note]]")
	wantRows(r, "through the proxy", r.Try(r.Connect(), typed), "[[id] [note]]")
	wantRows(r, "afterwards", r.Try(r.Direct, typed), "[[id] [note]]")
}
