package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/duckserver"
)

// shared is the PostgreSQL server on which tests get their databases.
var shared struct {
	once     sync.Once
	postgres *Postgres
	err      error
}

// Main is a TestMain for packages that use NewPostgres, NewDuckWithCatalog or
// the catproxy binary: it runs the tests and then Cleanup.
func Main(m *testing.M) {
	code := m.Run()
	if err := Cleanup(); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		code = max(code, 1)
	}
	os.Exit(code)
}

// Cleanup stops the shared PostgreSQL server and removes the built binary. Call
// it once, as the program ends.
func Cleanup() error {
	err := os.RemoveAll(build.dir)
	if shared.postgres != nil {
		err = errors.Join(err, shared.postgres.Close())
	}
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closeAfter(t testing.TB, closeIt func() error) {
	t.Cleanup(func() {
		if err := closeIt(); err != nil {
			t.Errorf("clean up: %v", err)
		}
	})
}

// skipInOtherModes is for tests whose upstream is the same in every mode. They run only where none is chosen.
func skipInOtherModes(t testing.TB) {
	t.Helper()
	if os.Getenv(ModeEnv) != "" {
		t.Skipf("%s makes no difference to this upstream", ModeEnv)
	}
}

// NewPostgres is NewDatabase for a test's only upstream.
func NewPostgres(t testing.TB) *Upstream {
	t.Helper()
	skipInOtherModes(t)
	return NewDatabase(t)
}

// NewDatabase returns an empty database on a PostgreSQL server that all tests
// share, with trust login and no TLS. Do not kill that server.
func NewDatabase(t testing.TB) *Upstream {
	t.Helper()
	shared.once.Do(func() { shared.postgres, shared.err = StartPostgres(context.Background(), PostgresOptions{}) })
	check(t, shared.err)
	u, err := shared.postgres.CreateDatabase(t.Context())
	check(t, err)
	closeAfter(t, u.Close)
	return u
}

// NewPostgresServer returns a PostgreSQL server of the test's own.
func NewPostgresServer(t testing.TB, opts PostgresOptions) *Upstream {
	t.Helper()
	skipInOtherModes(t)
	p, err := StartPostgres(t.Context(), opts)
	check(t, err)
	closeAfter(t, p.Close)
	return &Upstream{Endpoint: p.Endpoint, Kind: PostgreSQL, Postgres: p}
}

// NewControlPlane is NewTestServer for a test of a control plane alone.
func NewControlPlane(t testing.TB, config duckserver.Config) *Upstream {
	t.Helper()
	skipInOtherModes(t)
	config.ControlPlane = true
	return NewTestServer(t, config)
}

// NewTestServer returns a DuckDB test server of the test's own.
func NewTestServer(t testing.TB, config duckserver.Config) *Upstream {
	t.Helper()
	u, err := StartTestServer(t.Context(), config)
	check(t, err)
	closeAfter(t, u.Close)
	forbidMoves(t, u)
	return u
}

// NewDuck returns the real duckgres if one is configured, and else a test
// server of the test's own.
func NewDuck(t testing.TB) *Upstream {
	t.Helper()
	u, err := StartDuck(t.Context())
	check(t, err)
	closeAfter(t, u.Close)
	forbidMoves(t, u)
	return u
}

// NewDuckWithCatalog is NewDuck with CatalogDSN set. It skips the test for a
// real duckgres whose metadata database is not configured.
func NewDuckWithCatalog(t testing.TB) *Upstream {
	t.Helper()
	if os.Getenv(DuckgresEnv) == "" {
		return NewTestServer(t, duckserver.Config{MirrorDSN: NewDatabase(t).DSN()})
	}
	if os.Getenv(CatalogEnv) == "" {
		t.Skipf("%s is set but %s is not", DuckgresEnv, CatalogEnv)
	}
	return NewDuck(t)
}

// EachUpstream runs test as two subtests: on NewPostgres and on NewDuck.
func EachUpstream(t *testing.T, test func(*testing.T, *Upstream)) {
	t.Helper()
	t.Run("postgres", func(t *testing.T) { test(t, NewPostgres(t)) })
	t.Run("duck", func(t *testing.T) { test(t, NewDuck(t)) })
}

// NewSchema creates a schema with a name of its own and drops it after the test,
// which keeps tests apart on a real duckgres.
func NewSchema(t testing.TB, u *Upstream) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:10])
	check(t, u.Exec(t.Context(), "CREATE SCHEMA "+name))
	if u.Kind == Duckgres {
		closeAfter(t, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), Timeout)
			defer cancel()
			return u.Exec(ctx, "DROP SCHEMA IF EXISTS "+name+" CASCADE")
		})
	}
	return name
}

// NewTap returns a Tap in front of upstream.
func NewTap(t testing.TB, upstream Endpoint) *Tap {
	t.Helper()
	tap, err := StartTap(t.Context(), upstream)
	check(t, err)
	closeAfter(t, tap.Close)
	return tap
}

// NewProxy returns catproxy in front of upstream. The test fails if catproxy
// reports a data race or crashes, and a failed test shows its log.
func NewProxy(t testing.TB, upstream Endpoint, flags ...string) *Proxy {
	t.Helper()
	p, err := StartProxy(t.Context(), upstream, flags...)
	check(t, err)
	closeAfter(t, func() error {
		err := p.Kill()
		for _, sign := range []string{"\nWARNING: DATA RACE", "\npanic: ", "\nfatal error: ", "\nSIGSEGV: "} {
			if strings.Contains(p.Log(), sign) {
				t.Errorf("catproxy logged %q", strings.TrimSpace(sign))
			}
		}
		if t.Failed() {
			t.Logf("catproxy's log:\n%s", p.Log())
		}
		return err
	})
	return p
}

// NewConn returns a pgx connection as by Endpoint.Connect.
func NewConn(t testing.TB, e Endpoint) *pgx.Conn {
	t.Helper()
	conn, err := e.Connect(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) }) // The test may have broken it.
	return conn
}

// Session is a logged-in Client whose extra methods fail the test when the
// connection does. Use those only from the test's goroutine.
type Session struct {
	*Client
	t testing.TB
}

// NewSession connects to e and logs in.
func NewSession(t testing.TB, e Endpoint) *Session {
	t.Helper()
	c, err := e.Dial(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = c.Close() }) // The test may have closed it.
	return &Session{Client: c, t: t}
}

// Do exchanges messages. An ErrorResponse is just a reply.
func (s *Session) Do(messages ...Message) Replies {
	s.t.Helper()
	replies, err := s.Exchange(messages...)
	check(s.t, err)
	return replies
}

// Try runs sql as a simple query, or with params in the extended protocol.
func (s *Session) Try(sql string, params ...string) Replies {
	s.t.Helper()
	if len(params) == 0 {
		return s.Do(Query(sql))
	}
	return s.Do(Extended(sql, params...)...)
}

// Run is Try for a statement that must succeed.
func (s *Session) Run(sql string, params ...string) Replies {
	s.t.Helper()
	replies := s.Try(sql, params...)
	if err := replies.Err(); err != nil {
		s.t.Fatalf("%.200s: %v", sql, err)
	}
	return replies
}

// Value is Run for a query that must give exactly one value.
func (s *Session) Value(sql string, params ...string) string {
	s.t.Helper()
	rows := s.Run(sql, params...).Rows()
	if len(rows) != 1 || len(rows[0]) != 1 {
		s.t.Fatalf("%.200s: got rows %q, want one value", sql, rows)
	}
	return rows[0][0]
}
