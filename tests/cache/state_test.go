package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// stateReads have answers that depend on a connection's state.
var stateReads = []string{
	"select table_name from information_schema.tables where table_schema = current_schema() and table_name in ('orders', 'tt')",
	"select table_name from information_schema.tables where table_schema = '@' order by table_name",
	"select table_name from information_schema.tables where table_schema = '@' and table_name = 'ORDERS'",
	"select table_name, column_name from information_schema.columns where table_schema = '@' or table_name = 'tt'",
	"select to_regclass('orders') is null, to_regclass('tt') is null as no_temp",
}

// followState runs each step on a direct connection and on one through the proxy,
// while a third, which keeps its first state, competes for the cache.
func (r *rig) followState(bystander *harness.Session, reads []string, steps ...string) {
	r.t.Helper()
	s, direct := r.connect(), harness.NewSession(r.t, r.up.Endpoint)
	var unchanged []harness.Replies
	for _, sql := range reads {
		unchanged = append(unchanged, r.try(r.direct, sql))
	}
	for _, step := range steps {
		r.sameAs(direct, s, step)
		for i, sql := range reads {
			r.sameAs(direct, s, sql)
			r.equal("bystander: "+sql, r.try(bystander, sql), unchanged[i])
		}
		if r.t.Failed() {
			r.t.Fatalf("after %s in %q", step, steps)
		}
	}
}

func TestPostgreSQLConnectionStateIsFollowed(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	r.outside(`CREATE TABLE @."Ünï" (at timestamptz DEFAULT '2020-01-02 03:04+00')`, "CREATE ROLE @",
		"CREATE FUNCTION @.go() RETURNS text LANGUAGE sql AS $$SELECT set_config('search_path', '@', false)$$")
	bystander := r.connect()
	reads := append([]string{"select column_default from information_schema.columns where table_schema = '@'"}, stateReads...)
	for _, steps := range [][]string{
		{"SET search_path = @", "RESET search_path", "SET search_path TO @", "RESET ALL", "SET SCHEMA '@'", "DISCARD ALL"},
		{"BEGIN", "SET LOCAL search_path = @", "COMMIT", "BEGIN", "SET search_path = @", "ROLLBACK", "BEGIN", "SET search_path = @", "COMMIT"},
		{"BEGIN", "SAVEPOINT s", "SET search_path = @", "ROLLBACK TO s", "SET search_path = @", "SELECT 1/0", "COMMIT"},
		{"SELECT set_config('search_path', '@', false)", "RESET ALL", "BEGIN", "SELECT set_config('search_path', '@', true)", "END"},
		{"SELECT @.go()", "RESET ALL", "DO $$BEGIN SET search_path = @; END$$"},
		{"SET search_path = @; SELECT 1/0", "SET ROLE nobody", "SET client_encoding = 'nope'"},
		{"SET ROLE @", "RESET ROLE", "SET SESSION AUTHORIZATION @", "DISCARD ALL"},
		{"SET client_encoding = 'LATIN1'", "SET TIME ZONE 'Asia/Tokyo'", "SET DateStyle = 'German'", "RESET ALL"},
	} {
		r.followState(bystander, reads, steps...)
	}
	r.wantMetric(`connections_uncached_total{reason="private_state"}`, 0)
}

func TestDuckConnectionStateIsFollowed(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t))
	r.outside("CREATE TABLE @.zebra (i int)")
	bystander := r.connect()
	for _, steps := range [][]string{
		{"SET search_path = @", "RESET ALL", "DISCARD ALL", "SET search_path = nope", "SET search_path = main", "USE ducklake.@"},
		{"BEGIN", "SET search_path = @", "ROLLBACK", "SET LOCAL search_path = main", "RESET search_path"},
		{"SET default_order = 'desc'", "SET default_collation = 'nocase'", "RESET default_order", "RESET default_collation"},
		{"SET search_path = @; SELECT 'x'::int"},
		{"CREATE TEMP TABLE tt (i int)", "DISCARD ALL", "DROP TABLE tt"},
		{"USE memory", "CREATE TABLE tt (i int)", "USE ducklake"},
	} {
		r.followState(bystander, append([]string{"SHOW TABLES"}, stateReads...), steps...)
	}
}

func TestStartupOptionsAreFollowed(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	login := func(e harness.Endpoint, params map[string]string) *harness.Client {
		c, err := e.Open(t.Context())
		r.must(err)
		t.Cleanup(func() { r.must(c.Close()) })
		r.must(c.Login(0, params))
		return c
	}
	for _, params := range []map[string]string{nil, {"options": "-c search_path=" + r.schema}, {"search_path": r.schema}, {"application_name": "x"}} {
		got, err := login(r.proxy.Endpoint, params).Query(stateReads[0])
		r.must(err)
		want, err := login(r.up.Endpoint, params).Query(stateReads[0])
		r.must(err)
		r.equal(stateReads[0], got, want)
	}
	r.wantMetric(`reads_total{outcome="hit"}`, 1)
}

func TestSearchPathsThatDifferOnlyInFutureSchemasDoNotShareAnswers(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	writer, a, b := r.connect(), r.connect(), r.connect()
	const sql = "select current_schema() from pg_namespace limit 1"
	r.run(a, "SET search_path = a, public", sql)
	r.run(b, "SET search_path = b, public", sql)
	r.run(writer, "CREATE SCHEMA a")
	if inA, inB := a.Value(sql), b.Value(sql); inA != "a" || inB != "public" {
		t.Errorf("the current schemas are %s and %s, want a and public", inA, inB)
	}
}

func TestHarmlessOrRejectedStatementsKeepAConnectionOnTheSharedCache(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		first, s := r.connect(), r.connect()
		r.wantColumns(first, "orders", "id note")
		r.run(s, "SET application_name = 'sink'", "SET statement_timeout = 0")
		if up.IsDuck() {
			r.run(s, "INSTALL ducklake", "LOAD ducklake", "CREATE SECRET @ (TYPE http, BEARER_TOKEN 'x')")
		}
		if r.try(s, "SET no_such_setting = 1").Err() == nil {
			t.Fatal("the SET was not rejected")
		}
		r.wantColumns(s, "orders", "id note")
		r.wantSent(1, "column reads", columnRead)
	})
}

func TestTemporaryTableTakesAConnectionOffTheSharedCacheVisibly(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		r.run(s, "CREATE TEMP TABLE tt (i int)")
		r.wantColumns(s, "orders", "id note")
		r.wantColumns(s, "orders", "id note")
		r.wantSent(2, "column reads", columnRead)
		r.wantLog("connection is off the shared cache")
		r.wantMetric(`connections_uncached_total{reason="private_state"}`, 1)
		if got := showStats(s)["passed_private_state"]; got != "2" {
			t.Errorf("passed_private_state is %q, want 2", got)
		}
	})
}
