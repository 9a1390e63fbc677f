// Package rig is the one setup of the end-to-end tests: catproxy in front of a
// tap in front of an upstream, a schema of the test's own, and a direct
// connection that gives the right answers.
//
// In the SQL and the parameters given to a Rig, @ stands for that schema. Every
// function fails the test by itself, so call them from the test's goroutine.
//
// Property tests have a fixed seed. For a long run with new cases:
//
//	go test ./tests/relay -run RandomScripts -rapid.checks 5000 -rapid.seed 0
//	go test ./tests/cache -run RandomHistories -rapid.checks 1000 -rapid.seed 0
//	go test ./tests/cache -run ConcurrentChanges -timeout 1h -model.operations 1000000 -model.seed 2
//	go test ./tests/cache -run RandomTenants -timeout 1h -tenants.steps 10000 -tenants.seed 2
//
// On a real duckgres, CATPROXY_TEST_PASSTHROUGH_LOGIN=user:password adds the tests of such a user.
// Replaying the recordings there needs DUCKGRES_QUERY_LOG_ENABLED=false. Tests of bans, restores,
// disabled users and injected errors always use the test server.
//
// Tests of tenants, service logins and scoped logins need duckgres's Kubernetes backend, with two orgs that have
// the same users and passwords. Beside the variables for any real control plane, set these:
//
//	CATPROXY_TEST_ADMIN_URL     the admin API that mints service logins, such as http://localhost:8080
//	CATPROXY_TEST_ADMIN_SECRET  its internal secret
//	CATPROXY_TEST_OTHER_TENANT  the second org's server name
//	CATPROXY_TEST_TENANT_ALIAS  a second server name of the first org, from its hostname_alias
//	CATPROXY_TEST_SCOPED_LOGIN  user:password:schema of a project user
//
// The first org is the host of CATPROXY_TEST_DUCKGRES_DSN. The first label of an org's server name must be its ID.
//
//	go test ./tests/cache -run 'Tenant|ServiceLogin|Scoped'
package rig

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

// A Rig is catproxy, a tap behind it, and a direct connection to the upstream.
type Rig struct {
	T        *testing.T
	Upstream *harness.Upstream
	Direct   *harness.Session
	Schema   string
	Tap      *harness.Tap
	Proxy    *harness.Proxy

	inShadowMode bool
}

// New returns the rig of [NewLake] with a proxy as by [NewProxy].
func New(t *testing.T, up *harness.Upstream, flags ...string) *Rig {
	t.Helper()
	return NewLake(t, up).WithProxy(t, flags...)
}

// Each runs test on a new rig for each of [harness.EachUpstream]'s upstreams.
func Each(t *testing.T, test func(*testing.T, *Rig), flags ...string) {
	t.Helper()
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) { test(t, New(t, up, flags...)) })
}

// NewLake creates the table @.orders (id, note), and returns a rig that has no
// tap and no proxy yet.
func NewLake(t *testing.T, up *harness.Upstream) *Rig {
	t.Helper()
	return newLakeWithSchema(t, up, SchemaName())
}

func newLakeWithSchema(t *testing.T, up *harness.Upstream, schema string) *Rig {
	t.Helper()
	r := &Rig{T: t, Upstream: up, Direct: harness.NewSession(t, up.Endpoint), Schema: schema}
	if up.Kind == harness.TestServer {
		r.Outside("SET threads = 1") // more only cost time, on a catalog this small
	}
	r.Outside("CREATE SCHEMA @", "CREATE TABLE @.orders (id bigint, note text)")
	r.Afterwards("DROP SCHEMA IF EXISTS @ CASCADE")
	return r
}

// SchemaName returns a name that no other test uses.
func SchemaName() string { return "test_" + strings.ToLower(rand.Text()[:10]) }

// WithProxy returns a copy of the rig with a new tap and a new proxy.
func (r *Rig) WithProxy(t *testing.T, flags ...string) *Rig {
	t.Helper()
	next := *r
	next.T, next.Tap = t, harness.NewTap(t, r.Upstream.Endpoint)
	next.Proxy = NewProxy(t, next.Tap.Endpoint, flags...)
	next.inShadowMode = slices.Contains(flags, "shadow") || slices.Contains(flags, "--mode=shadow")
	return &next
}

// NewProxy starts a catproxy. Unless flags say otherwise nothing expires there,
// so counts do not depend on the machine's speed, and only catproxy's own
// invalidation can make a client see a change. It also treats the lake as large, which no test's is,
// and times no scan when a client leaves.
func NewProxy(t testing.TB, upstream harness.Endpoint, flags ...string) *harness.Proxy {
	t.Helper()
	steady := []string{"--max-staleness", "1h", "--max-age", "1h", "--small-lake", "0", "--time-scans=false"}
	return harness.NewProxy(t, upstream, append(steady, flags...)...)
}

// Afterwards tidies up a real duckgres, which outlives the test.
func (r *Rig) Afterwards(sql ...string) {
	if r.Upstream.Kind != harness.Duckgres {
		return
	}
	r.T.Cleanup(func() {
		// The direct connection may be in a transaction, or closed for being idle.
		_ = r.Direct.Close()
		ctx, cancel := context.WithTimeout(context.Background(), harness.Timeout)
		defer cancel()
		r.Must(r.Upstream.Exec(ctx, r.ExpandAll(sql)...))
	})
}

// Dial logs in through the proxy and sends nothing more.
func (r *Rig) Dial(t testing.TB) *harness.Session {
	t.Helper()
	return harness.NewSession(t, r.Proxy.Endpoint)
}

// DialDirect opens another direct connection.
func (r *Rig) DialDirect(t testing.TB) *harness.Session {
	t.Helper()
	return harness.NewSession(t, r.Upstream.Endpoint)
}

// Connect logs in through the proxy, and has the tap forget the traffic so far.
func (r *Rig) Connect() *harness.Session {
	r.T.Helper()
	return r.ConnectTo(r.Proxy.Endpoint)
}

// ConnectTo is [Rig.Connect] with another login.
func (r *Rig) ConnectTo(e harness.Endpoint) *harness.Session {
	r.T.Helper()
	s := harness.NewSession(r.T, e)
	r.WarmUp(s)
	r.Tap.Reset()
	return s
}

// WarmUp has the proxy do what it does only once for a login or a connection, without
// a catalog read that would show in its figures.
func (r *Rig) WarmUp(s *harness.Session) {
	r.T.Helper()
	if r.inShadowMode { // Only a BEGIN makes it find out what the login may run. That also moves the session.
		r.Run(s, "BEGIN", "ROLLBACK")
	}
	if r.Upstream.IsDuck() { // It finds out what the login may run, and what the connection's DuckDB instance holds.
		r.Must(s.Do(&pgproto3.Parse{Name: "warm", Query: "SELECT 'warm-up' FROM information_schema.columns"},
			&pgproto3.Describe{ObjectType: 'S', Name: "warm"}, &pgproto3.Close{ObjectType: 'S', Name: "warm"}, &pgproto3.Sync{}).Err())
	}
}

// Parallel is t.Parallel, except on a real duckgres, where all tests share one
// lake and so one generation.
func Parallel(t *testing.T) {
	if os.Getenv(harness.DuckgresEnv) == "" {
		t.Parallel()
	}
}
