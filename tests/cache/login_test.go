package cache

import (
	"os"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

// newRole returns a PostgreSQL role without privileges, as a login at e.
func (r *rig) newRole(e harness.Endpoint) harness.Endpoint {
	r.outside("CREATE ROLE @ LOGIN")
	return e.As(r.schema, "")
}

func TestLoginsDoNotShareAnswers(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	owner, stranger := r.connect(), r.connectTo(r.newRole(r.proxy.Endpoint))
	for range 2 {
		r.wantColumns(owner, "orders", "id note")
		r.wantColumns(stranger, "orders", "")
	}
	r.wantSent(2, "column reads", columnRead)

	r.run(owner, "GRANT SELECT (id) ON @.orders TO @")
	r.wantColumns(stranger, "orders", "id")
	r.run(owner, "REVOKE SELECT (id) ON @.orders FROM @")
	r.wantColumns(stranger, "orders", "")
}

func TestDatabasesDoNotShareAnswers(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	here, there := r.connect(), r.connectTo(harness.NewPostgres(t).At(r.proxy.Addr))
	r.wantColumns(here, "orders", "id note")
	r.wantColumns(there, "orders", "")
}

func TestTenantsDoNotShareAnswers(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{Tenants: []string{"a.localhost", "b.localhost"}}))
	var tenants []*harness.Session
	for _, name := range []string{"a", "b"} { // the same commits, so the same schema version
		e := r.proxy.Endpoint
		e.ServerName = name + ".localhost"
		s := r.connectTo(e)
		r.run(s, "CREATE SCHEMA @", "CREATE TABLE @."+name+" ("+name+" int)")
		tenants = append(tenants, s)
	}
	for range 2 {
		r.wantColumns(tenants[0], "a", "a")
		r.wantColumns(tenants[1], "a", "")
		r.wantExists(tenants[0], "b", false)
		r.wantExists(tenants[1], "b", true)
	}
	r.wantSent(2, "column reads", columnRead)
}

func TestChangeUnderOneDatabaseNameIsSeenUnderAnother(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t))
	alias, directAlias := r.proxy.Endpoint, r.up.Endpoint
	alias.Database, directAlias.Database = "postgres", "postgres"
	writer, reader, direct := r.connect(), r.connectTo(alias), harness.NewSession(t, directAlias)
	r.sameAs(direct, reader, "select *"+fromTables, "@", "t")
	r.run(writer, "CREATE TABLE @.t (i int)")
	r.sameAs(direct, reader, "select *"+fromTables, "@", "t")
	r.wantSent(0, "scans", scan)
}

// scopedUsers has a login that may use only the schema mine.
var scopedUsers = map[string]duckserver.User{"scoped": {Password: "secret", Schemas: []string{"mine"}}}

func (r *rig) connectScoped() *harness.Session { return r.connectTo(r.proxy.As("scoped", "secret")) }

func TestScopedLoginSeesOnlyItsOwnSchemas(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{Users: scopedUsers}))
	r.outside("CREATE SCHEMA mine", "CREATE TABLE mine.t (i int)")
	admin, scoped, direct := r.connect(), r.connectScoped(), harness.NewSession(t, r.up.As("scoped", "secret"))
	readAll := func() {
		for _, name := range [][]string{{"mine", "t"}, {"mine", "u"}, {"@", "orders"}} {
			for _, sql := range []string{existsSQL, columnsSQL} {
				r.same(admin, sql, name...)
				r.sameAs(direct, scoped, sql, name...)
			}
		}
	}
	readAll()
	r.wantExists(scoped, "orders", false)
	r.wantSent(3, "LIMIT 0 probes", limit0Probe)
	r.wantSent(1, "scans, for the schema that it may not probe", scan)
	r.tap.Reset()
	readAll()
	r.wantSent(0, "warm statements", anything)

	r.run(admin, "CREATE TABLE mine.u (i int)")
	readAll()

	// Without a generation, its transactions are left to the upstream.
	for _, s := range []*harness.Session{scoped, direct} {
		r.run(s, "BEGIN", "SELECT * FROM mine.t")
	}
	r.run(admin, "DROP TABLE mine.u")
	readAll()
	r.wantMetric(`passed_total{reason="snapshot_unknown"}`, 6)
}

// passthroughEnv names the login, since a wrong guess would count towards a ban.
const passthroughEnv = "CATPROXY_TEST_PASSTHROUGH_LOGIN"

func TestPassthroughLoginGetsDuckDBsOwnViews(t *testing.T) {
	parallel(t)
	up := harness.NewDuck(t)
	user, password, named := strings.Cut(os.Getenv(passthroughEnv), ":")
	if up.Kind != harness.Duckgres || !named {
		t.Skipf("needs a real duckgres, and %s set to user:password of one of its passthrough_users", passthroughEnv)
	}
	r := newRig(t, up)
	usual, raw := r.connect(), r.connectTo(r.proxy.As(user, password))
	direct := harness.NewSession(t, up.As(user, password))
	for range 2 {
		for _, sql := range []string{"select *" + fromTables, columnsSQL, "select * from pg_tables where schemaname = $1 and tablename = $2"} {
			r.same(usual, sql, "@", "orders")
			r.sameAs(direct, raw, sql, "@", "orders")
		}
	}
	r.wantMetric(`passed_total{reason="no_lake"}`, 6)
	r.wantExists(usual, "t", false)
	r.run(raw, "CREATE TABLE ducklake.@.t (i int)")
	r.wantExists(usual, "t", true)
}
