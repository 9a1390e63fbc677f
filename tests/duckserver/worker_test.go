package duckserver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

// newControlPlane returns a lake whose sessions have had no worker yet.
func newControlPlane(t *testing.T, config duckserver.Config) *lake {
	t.Helper()
	config.ControlPlane = true
	return &lake{Upstream: harness.NewTestServer(t, config), t: t}
}

// leftovers returns the tables in the memory catalog that tests have made.
func leftovers(s *harness.Session) string {
	return s.Value(`select coalesce(string_agg(table_name, ' ' order by table_name), '') from information_schema.tables
		where table_schema = 'public' and table_name like 'left%'`)
}

// survey returns all that a session's worker has besides the lake, without OIDs.
func survey(s *harness.Session) string {
	var out strings.Builder
	for _, kind := range strings.Fields("columns views schemas functions types sequences indexes databases") {
		fmt.Fprintln(&out, s.Run(`select columns(lambda c: c not like '%oid')::text from duckdb_`+kind+`()
			where database_name not in ('ducklake', 'system') order by all`).Rows())
	}
	fmt.Fprintln(&out, s.Run("select name, value from duckdb_settings() order by 1").Rows())
	return out.String()
}

func TestWorkersAreReusedStartedAndThenShared(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{Workers: 2})
	must(t, l.session("create table memory.main.left_a (i int)").Terminate())
	first := l.session()
	expect(t, "on the idle worker", leftovers(first), "left_a")
	second := l.session("create table memory.main.left_b (i int)")
	expect(t, "on a new worker", leftovers(second), "left_b")
	third, fourth := l.session(), l.session()
	expect(t, "on shared workers", leftovers(third)+" "+leftovers(fourth), "left_a left_b")
	third.Run("drop table memory.main.left_a")
	expect(t, "after a drop by the worker's other session", leftovers(first), "")
	expect(t, "workers acquired", l.Server.WorkersAcquired(), 5)
}

func TestWhatReachesAWorkersNextSession(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{Workers: 1})
	first := l.session("create temp macro m() as 1", "set variable v = 2", "create temp table tt (i int)",
		"create temp view tv as select 1", "attach ':memory:' as ext", "create table ext.e (i int)", "use memory")
	beside := l.session()
	expect(t, "macro beside the session", beside.Try("select m()").Err() == nil, false)
	expect(t, "variable beside the session", beside.Value("select getvariable('v')"), harness.Null)
	expect(t, "attached beside the session", beside.Value("select count(*) from ext.e"), "0")
	first.Run("BEGIN; create table ducklake.main.uncommitted (i int)")
	must(t, first.Terminate())

	next := l.session()
	expect(t, "macro and variable", next.Value("select m() + getvariable('v')"), "3")
	expect(t, "relations", next.Value("select count(*) from duckdb_columns() where table_name in ('tt', 'tv', 'uncommitted')"), "0")
	expect(t, "search path", next.Value("show search_path"), beside.Value("show search_path"))
}

func TestSessionsSeeOnlyTheirWorkersObjects(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{})
	clean, s := l.session(), l.session()
	before := survey(clean)
	for _, c := range [][2]string{
		{"create table memory.main.t (i int)", "drop table memory.main.t"},
		{"create view memory.main.v as select 1", "drop view memory.main.v"},
		{"create schema memory.s", "drop schema memory.s"},
		{"create macro memory.main.m() as 1", "drop macro memory.main.m"},
		{"create type memory.main.e as enum ('a')", "drop type memory.main.e"},
		{"create sequence memory.main.q", "drop sequence memory.main.q"},
		{"attach ':memory:' as ext", "detach ext"},
		{"create or replace temp macro duckdb_tables() as table from system.main.duckdb_tables()", "drop macro table duckdb_tables"},
	} {
		s.Run(c[0])
		changed := survey(s)
		expect(t, c[0]+" shows", changed != before, true)
		expect(t, c[0]+" shows made-up names", strings.Contains(changed, "__private") || strings.Contains(changed, "__builtin"), false)
		expect(t, c[0]+" shows on another worker", survey(clean) != before, false)
		s.Run(c[1])
		expect(t, c[1]+" leaves a trace", survey(s) != before, false)
	}
	expect(t, "temporary macros", s.Value("select function_name from duckdb_functions() where database_name = 'temp'"), "current_database")

	s.Run("create table memory.main.left_a (i int)")
	for _, source := range []string{"duckdb_tables()", "system.main.duckdb_tables()"} {
		sql := "select coalesce(max(database_name), '') from " + source + " where table_name = 'left_a'"
		expect(t, source+" on both workers", s.Value(sql)+","+clean.Value(sql), "memory,")
	}
}

const ordersOID = "select oid from pg_class where relname = 'orders'"

func TestSessionsOfAWorkerShareItsOIDs(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{Workers: 1})
	old := l.session("create table orders (i int)")
	before := old.Value(ordersOID)
	old.Run("create table other (i int)")
	after := old.Value(ordersOID)
	expect(t, "same after DDL", after == before, false)
	expect(t, "on a later session", l.session().Value(ordersOID), after)
}

func TestReapedTransactionEndsInSilence(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{})
	idle := l.session("create table t (i int)", "BEGIN", "insert into t values (1)")
	busy := l.session("BEGIN", "insert into t values (2)")
	since := time.Now()
	idle.Do(&pgproto3.Parse{Query: "select 1"}, &pgproto3.Bind{}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{})
	busy.Run("select 1")
	expect(t, "reaped", l.Server.ReapTransactions(since), 1)
	expect(t, "status afterwards", idle.Run("insert into t values (4)").Status(), 'T')
	expect(t, "its COMMIT", idle.Try("COMMIT").Code(), "25000")
	busy.Run("COMMIT")
	expect(t, "rows kept", busy.Value("select sum(i) from t"), "6")
}

func TestLazyWorkers(t *testing.T) {
	l := newControlPlane(t, duckserver.Config{LazyWorkers: true})
	s := l.session("set application_name = 'x'")
	s.Do(&pgproto3.Parse{Query: "select 1"}, &pgproto3.Bind{}, &pgproto3.Sync{})
	expect(t, "before any statement", l.Server.WorkersAcquired(), 0)
	s.Do(&pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Sync{})
	expect(t, "after a Describe", l.Server.WorkersAcquired(), 1)
	for _, sql := range []string{"select * from pg_class", "show search_path", "explain select 1"} {
		s.Run(sql)
		expect(t, "after "+sql, l.Server.WorkersAcquired(), 1)
	}
	s.Run("create table memory.main.left_a (i int); select 1; create table t (i int)")
	expect(t, "after writes", l.Server.WorkersAcquired(), 2)
	must(t, s.Terminate())

	for _, sql := range []string{"BEGIN", "set search_path = main", "from t", "insert into t values (1)", "copy t to stdout"} {
		s := l.session()
		expect(t, "before "+sql, leftovers(s), "")
		s.Run(sql)
		expect(t, "after "+sql, leftovers(s), "left_a")
		must(t, s.Terminate())
	}
}

func TestWorkersNeedAControlPlane(t *testing.T) {
	for _, config := range []duckserver.Config{{Workers: 1}, {LazyWorkers: true}, {ControlPlane: true, Workers: -1}} {
		if _, err := duckserver.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "Workers") {
			t.Errorf("%+v: got %v, want an error that names the field", config, err)
		}
	}
}
