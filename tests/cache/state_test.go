package cache

import (
	"errors"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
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
func followState(r *rig.Rig, bystander *harness.Session, reads []string, steps ...string) {
	r.T.Helper()
	s, direct := r.Connect(), harness.NewSession(r.T, r.Upstream.Endpoint)
	// A control plane that runs out of workers would put the next two on the bystander's.
	defer func() { r.Must(errors.Join(s.Terminate(), direct.Terminate())) }()
	var unchanged []harness.Replies
	for _, sql := range reads {
		unchanged = append(unchanged, r.Try(r.Direct, sql))
	}
	for _, step := range steps {
		r.SameAs(direct, s, step)
		for i, sql := range reads {
			r.SameAs(direct, s, sql)
			r.Equal("bystander: "+sql, r.Try(bystander, sql), unchanged[i])
		}
		if r.T.Failed() {
			r.T.Fatalf("after %s in %q", step, steps)
		}
	}
}

func TestPostgreSQLConnectionStateIsFollowed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	r.Outside(`CREATE TABLE @."Ünï" (at timestamptz DEFAULT '2020-01-02 03:04+00')`, "CREATE ROLE @",
		"CREATE FUNCTION @.go() RETURNS text LANGUAGE sql AS $$SELECT set_config('search_path', '@', false)$$")
	bystander := r.Connect()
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
		followState(r, bystander, reads, steps...)
	}
	r.WantMetric(`catproxy_connections_uncached_total{reason="private_state"}`, 0)
}

func TestDuckConnectionStateIsFollowed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.Outside("CREATE TABLE @.zebra (i int)")
	bystander := r.Connect()
	for _, steps := range [][]string{
		{"SET search_path = @", "RESET ALL", "DISCARD ALL", "SET search_path = nope", "SET search_path = main", "USE ducklake.@"},
		{"BEGIN", "SET search_path = @", "ROLLBACK", "SET LOCAL search_path = main", "RESET search_path"},
		{"SET default_order = 'desc'", "SET default_collation = 'nocase'", "RESET default_order", "RESET default_collation"},
		{"SET search_path = @; SELECT 'x'::int"},
		{"CREATE TEMP TABLE tt (i int)", "DISCARD ALL", "DROP TABLE tt"},
		{"USE memory", "CREATE TABLE tt (i int)", "USE ducklake", "DROP TABLE memory.main.tt"}, // a worker would keep it
	} {
		followState(r, bystander, append([]string{"SHOW TABLES"}, stateReads...), steps...)
	}
}

func TestASessionsSettingOutlastsAGlobalOne(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	const sql = "select count(*) * 3 / 2 from pg_tables where schemaname = $1"
	plain, dividing := r.Connect(), r.Connect()
	defer r.Run(dividing, "RESET integer_division") // A worker would keep it.
	r.Run(plain, "SET GLOBAL integer_division = false")
	r.Run(dividing, "SET integer_division = true", "SET GLOBAL integer_division = false")
	wantRows(r, "without the session's setting", r.Try(plain, sql, "@"), "[[1.5]]")
	wantRows(r, "with it", r.Try(dividing, sql, "@"), "[[1]]")
}

func TestStartupOptionsAreFollowed(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	login := func(e harness.Endpoint, params map[string]string) *harness.Client {
		c, err := e.Open(t.Context())
		r.Must(err)
		t.Cleanup(func() { r.Must(c.Close()) })
		r.Must(c.Login(0, params))
		return c
	}
	for _, params := range []map[string]string{nil, {"options": "-c search_path=" + r.Schema}, {"search_path": r.Schema}, {"application_name": "x"}} {
		got, err := login(r.Proxy.Endpoint, params).Query(stateReads[0])
		r.Must(err)
		want, err := login(r.Upstream.Endpoint, params).Query(stateReads[0])
		r.Must(err)
		r.Equal(stateReads[0], got, want)
	}
	r.WantMetric(`catproxy_reads_total{outcome="hit"}`, 1)
}

func TestSearchPathsThatDifferOnlyInFutureSchemasDoNotShareAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	writer, a, b := r.Connect(), r.Connect(), r.Connect()
	const sql = "select current_schema() from pg_namespace limit 1"
	r.Run(a, "SET search_path = a, public", sql)
	r.Run(b, "SET search_path = b, public", sql)
	r.Run(writer, "CREATE SCHEMA a")
	if inA, inB := a.Value(sql), b.Value(sql); inA != "a" || inB != "public" {
		t.Errorf("the current schemas are %s and %s, want a and public", inA, inB)
	}
}

func TestHarmlessOrRejectedStatementsKeepAConnectionOnTheSharedCache(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		first, s := r.Connect(), r.Connect()
		r.WantColumns(first, "orders", "id note")
		r.Run(s, "SET application_name = 'sink'", "SET statement_timeout = 0")
		if up.IsDuck() {
			r.Run(s, "INSTALL ducklake", "LOAD ducklake", "CREATE SECRET @ (TYPE http, BEARER_TOKEN 'x')")
		}
		if r.Try(s, "SET no_such_setting = 1").Err() == nil {
			t.Fatal("the SET was not rejected")
		}
		r.WantColumns(s, "orders", "id note")
		r.WantSent(1, "column reads", rig.ColumnRead)
	})
}

func TestTemporaryTableTakesAConnectionOffTheSharedCacheVisibly(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		r.Run(s, "CREATE TEMP TABLE tt (i int)")
		r.WantColumns(s, "orders", "id note")
		r.WantColumns(s, "orders", "id note")
		r.WantSent(2, "column reads", rig.ColumnRead)
		r.WantLog("connection is off the shared cache")
		r.WantMetric(`catproxy_connections_uncached_total{reason="private_state"}`, 1)
		if got := showStats(s)["passed_private_state"]; got != "2" {
			t.Errorf("passed_private_state is %q, want 2", got)
		}
	})
}
