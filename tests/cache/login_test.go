package cache

import (
	"os"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// newRole returns a PostgreSQL role without privileges, as a login at e.
func newRole(r *rig.Rig, e harness.Endpoint) harness.Endpoint {
	r.Outside("CREATE ROLE @ LOGIN")
	return e.As(r.Schema, "")
}

func TestLoginsDoNotShareAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	owner, stranger := r.Connect(), r.ConnectTo(newRole(r, r.Proxy.Endpoint))
	for range 2 {
		r.WantColumns(owner, "orders", "id note")
		r.WantColumns(stranger, "orders", "")
	}
	r.WantSent(2, "column reads", rig.ColumnRead)

	r.Run(owner, "GRANT SELECT (id) ON @.orders TO @")
	r.WantColumns(stranger, "orders", "id")
	r.Run(owner, "REVOKE SELECT (id) ON @.orders FROM @")
	r.WantColumns(stranger, "orders", "")
}

func TestDatabasesDoNotShareAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	here, there := r.Connect(), r.ConnectTo(harness.NewPostgres(t).At(r.Proxy.Addr))
	r.WantColumns(here, "orders", "id note")
	r.WantColumns(there, "orders", "")
}

func TestTenantsDoNotShareAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Tenants: []string{"a.localhost", "b.localhost"}}))
	var tenants []*harness.Session
	for _, name := range []string{"a", "b"} { // the same commits, so the same schema version
		e := r.Proxy.Endpoint
		e.ServerName = name + ".localhost"
		s := r.ConnectTo(e)
		r.Run(s, "CREATE SCHEMA @", "CREATE TABLE @."+name+" ("+name+" int)")
		tenants = append(tenants, s)
	}
	for range 2 {
		r.WantColumns(tenants[0], "a", "a")
		r.WantColumns(tenants[1], "a", "")
		r.WantExists(tenants[0], "b", false)
		r.WantExists(tenants[1], "b", true)
	}
	r.WantSent(2, "column reads", rig.ColumnRead)
}

func TestChangeUnderOneDatabaseNameIsSeenUnderAnother(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	alias, directAlias := r.Proxy.Endpoint, r.Upstream.Endpoint
	alias.Database, directAlias.Database = "postgres", "postgres"
	writer, reader, direct := r.Connect(), r.ConnectTo(alias), harness.NewSession(t, directAlias)
	r.SameAs(direct, reader, "select *"+fromTables, "@", "t")
	r.Run(writer, "CREATE TABLE @.t (i int)")
	r.SameAs(direct, reader, "select *"+fromTables, "@", "t")
	r.WantSent(0, "scans", rig.Scan)
}

// scopedUsers has a login that may use only the schema mine.
var scopedUsers = map[string]duckserver.User{"scoped": {Password: "secret", Schemas: []string{"mine"}}}

func connectScoped(r *rig.Rig) *harness.Session { return r.ConnectTo(r.Proxy.As("scoped", "secret")) }

func TestScopedLoginSeesOnlyItsOwnSchemas(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{Users: scopedUsers}))
	r.Outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)")
	admin, scoped, direct := r.Connect(), connectScoped(r), harness.NewSession(t, r.Upstream.As("scoped", "secret"))
	readAll := func() {
		for _, name := range [][]string{{"mine", "t"}, {"mine", "u"}, {"@", "orders"}} {
			for _, sql := range []string{rig.ExistsSQL, rig.ColumnsSQL} {
				r.Same(admin, sql, name...)
				r.SameAs(direct, scoped, sql, name...)
			}
		}
	}
	readAll()
	r.WantExists(scoped, "orders", false)
	r.WantSent(3, "LIMIT 0 probes", rig.Limit0Probe)
	r.WantSent(0, "scans", rig.Scan)
	r.Tap.Reset()
	readAll()
	r.WantSent(0, "warm statements", rig.Anything)

	r.Run(admin, "CREATE TABLE mine.u (i int)")
	readAll()

	// Without a generation, nothing is cached in its transactions.
	for _, s := range []*harness.Session{scoped, direct} {
		r.Run(s, "BEGIN", "SELECT * FROM mine.t")
	}
	r.Run(admin, "DROP TABLE mine.u")
	readAll()
	r.WantMetric(`catproxy_passed_total{reason="snapshot_unknown"}`, 3)
	r.WantSent(0, "scans in a transaction", rig.Scan)
}

// passthroughEnv names the login, since a wrong guess would count towards a ban.
const passthroughEnv = "CATPROXY_TEST_PASSTHROUGH_LOGIN"

func TestPassthroughLoginGetsDuckDBsOwnViews(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuck(t)
	user, password, named := strings.Cut(os.Getenv(passthroughEnv), ":")
	if up.Kind != harness.Duckgres || !named {
		t.Skipf("needs a real duckgres, and %s set to user:password of one of its passthrough_users", passthroughEnv)
	}
	if up.ControlPlane {
		t.Skip("a control plane takes its passthrough users from a config store, and ignores passthrough_users")
	}
	r := rig.New(t, up)
	usual, raw := r.Connect(), r.ConnectTo(r.Proxy.As(user, password))
	direct := harness.NewSession(t, up.As(user, password))
	for range 2 {
		for _, sql := range []string{"select *" + fromTables, rig.ColumnsSQL, "select * from pg_tables where schemaname = $1 and tablename = $2"} {
			r.Same(usual, sql, "@", "orders")
			r.SameAs(direct, raw, sql, "@", "orders")
		}
	}
	r.WantMetric(`catproxy_passed_total{reason="no_lake"}`, 6)
	r.WantExists(usual, "t", false)
	r.Run(raw, "CREATE TABLE ducklake.@.t (i int)")
	r.WantExists(usual, "t", true)
}

func TestLoginThatMayNotReadPgClassKeepsItsWritesAndItsAnswers(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	r.Outside("CREATE ROLE @ LOGIN", "GRANT USAGE ON SCHEMA @ TO @", "GRANT ALL ON @.orders TO @", "REVOKE SELECT ON pg_class FROM PUBLIC")
	limited := r.Proxy.Endpoint
	limited.User = r.Schema
	s := r.ConnectTo(limited)
	r.Run(s, "BEGIN", "INSERT INTO @.orders VALUES (1, 'a')")
	r.WantExists(s, "orders", true)
	r.Run(s, "COMMIT")
	wantRows(r, "afterwards", r.Try(r.Direct, "SELECT id FROM @.orders"), "[[1]]")
}
