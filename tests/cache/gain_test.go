package cache

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestWorkersOfTheForkShareAnswersThatOutliveOtherDDL(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{Fork: true}))
	// A few long names take as many bytes as thousands of inlined tables. In DuckDB's syntax they are not cut short.
	for i := range 30 {
		r.Outside(fmt.Sprintf("CREATE TABLE __ducklake_metadata_ducklake.public.ducklake_inlined_data_%d_%010000d AS FROM range(0)", i, 1))
	}
	sessions := []*harness.Session{r.Dial(t), r.Dial(t), r.Dial(t), r.Dial(t)}
	for i, s := range sessions {
		r.WantColumns(s, "orders", "id note")
		r.Run(s, fmt.Sprintf("CREATE TABLE @.unrelated%d (i int)", i))
	}
	r.WantSent(1, "reads of the columns", rig.ColumnRead)
	wantLight(r, sessions[0], "select relname from pg_class")
	wantLight(r, sessions[0], "select database_name, table_name from duckdb_tables() where table_name like '%snapshot'")
	wantRows(r, "row counts", r.Try(sessions[0], "select reltuples is null from pg_class where relname = 'orders'"), "[[t]]")
}

func TestANewConnectionToAKnownWorkerNeedsOneStatementForAHit(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{Workers: 1}))
	r.WantColumns(r.Dial(t), "orders", "id note")
	r.Tap.Reset()
	r.WantColumns(r.Dial(t), "orders", "id note")
	r.WantSent(1, "statements", rig.Anything)
	r.WantSent(0, "surveys", rig.Survey)
}

func TestANewConnectionFindsTheMacroThatAnEarlierOneHasLeft(t *testing.T) {
	rig.Parallel(t)
	const sql = "select lower(table_name) from information_schema.tables where table_schema = $1"
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{Workers: 1}))
	wantRows(r, "before", r.Try(r.Dial(t), sql, "@"), "[[orders]]")
	r.Outside("CREATE TEMP MACRO lower(x) AS 'shadowed'")
	r.Must(r.Direct.Close())
	r.Eventually("the worker has its connection back", func() bool { return r.Upstream.Server.Sessions() == 1 })
	wantRows(r, "after", r.Try(r.Dial(t), sql, "@"), "[[shadowed]]")
}

func TestALoginsFirstReadTakesFewStatements(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.WantExists(r.Dial(t), "orders", true)
	// They are the check's four, the survey, the audit, the probe and its verification. A worker adds its fingerprint.
	r.WantSent(map[bool]int{false: 8, true: 9}[r.Upstream.ControlPlane], "statements", rig.Anything)
}

func TestManyExistenceChecksInOneStatementReadTheNamesOnce(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	var checks []string
	for _, table := range []string{"orders", "absent", "ORDERS", "orders"} {
		checks = append(checks, "select table_name from information_schema.tables where table_schema = '@' and table_name = '"+table+"'")
	}
	wantRows(r, "the union", wantLight(r, r.Connect(), strings.Join(checks, " union all ")), "[[orders] [orders]]")
	r.WantSent(1, "lookups that read the names once", func(s harness.Statement) bool {
		return rig.LookupProbe(s) && strings.Count(s.SQL, "catproxy_listed AS") == 1
	})
}

func TestOnASmallLakeOnlyRepeatedReadsCostAnything(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--small-lake", "20")
	s, reads := r.Connect(), []string{"select relname from pg_class", "select rolname from pg_roles", "select nspname from pg_namespace"}
	isClients := func(s harness.Statement) bool { return slices.Contains(reads, s.SQL) }
	for _, opening := range []string{"SELECT 1", "BEGIN"} {
		r.Flush()
		r.Run(s, opening)
		r.Outside(opening)
		for _, sent := range []harness.Matcher{rig.Anything, isClients} {
			r.Tap.Reset()
			for _, sql := range reads {
				r.Same(s, sql)
			}
			r.WantSent(len(reads), opening+": statements, and then the reads themselves", sent)
		}
		hits := rig.Hits(t, r.Proxy)
		for _, sql := range reads {
			r.Same(s, sql)
		}
		if got := rig.Hits(t, r.Proxy) - hits; got != len(reads) {
			t.Errorf("%s: got %d hits", opening, got)
		}
	}
	r.Run(s, "CREATE TABLE @.made (i int)")
	wantTrue(r, s, reads[0])
	r.Run(s, "COMMIT")
	r.Outside("COMMIT")

	r.CreateTables(20)
	for i := range 20 { // catproxy counts the tables again once DDL may have made the lake a large one.
		r.Run(s, fmt.Sprintf("CREATE TABLE IF NOT EXISTS @.t%d (i int)", i))
	}
	wantLight(r, s, "select relname, relkind from pg_class")
}
