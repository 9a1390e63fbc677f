// Package harness holds what the end-to-end tests, the demo and the benchmarks
// share: upstreams to put behind catproxy, the catproxy binary as a process, a
// Tap that watches and holds traffic, and a raw wire Client.
//
// Functions named Start... take a context and return errors. Those named New...
// wrap them for tests: they fail the test and clean up after it. Everything
// listens on free loopback ports, and every wait has a deadline.
package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/duckserver"
)

// Timeout bounds each wait that has no other deadline. It only turns a hang
// into a failure, so it is generous.
const Timeout = time.Minute

// The environment variables that name a real duckgres and its metadata database.
const (
	DuckgresEnv = "CATPROXY_TEST_DUCKGRES_DSN"
	CatalogEnv  = "CATPROXY_TEST_CATALOG_DSN"
)

// ModeEnv names the environment variable that says in which mode duckgres runs:
// standalone, the default, or control-plane. Every test server takes that
// manner, and a real duckgres must have been started in it.
const ModeEnv = "CATPROXY_TEST_MODE"

// inControlPlaneMode reads ModeEnv.
func inControlPlaneMode() (bool, error) {
	switch mode := os.Getenv(ModeEnv); mode {
	case "", "standalone":
		return false, nil
	case "control-plane":
		return true, nil
	default:
		return false, fmt.Errorf("%s is %q: want standalone or control-plane", ModeEnv, mode)
	}
}

// Endpoint is a place to connect to and a login for it.
type Endpoint struct {
	Addr       string // host:port
	User       string
	Password   string
	Database   string
	TLS        bool   // required if set, else unused; certificates are not verified
	ServerName string // the SNI to send; a DSN cannot carry it
	// PlainCancel makes a Client send cancel requests without TLS, as libpq did
	// before version 17. It is set for a control plane, which takes no others.
	PlainCancel bool
}

// At returns the same login at another address, such as a proxy's.
func (e Endpoint) At(addr string) Endpoint {
	e.Addr = addr
	return e
}

// As returns the same place with another login.
func (e Endpoint) As(user, password string) Endpoint {
	e.User, e.Password = user, password
	return e
}

// DSN returns the endpoint as a URL that ends in a query string.
func (e Endpoint) DSN() string {
	u := url.URL{Scheme: "postgres", Host: e.Addr, Path: "/" + e.Database, RawQuery: "sslmode=disable"}
	if e.TLS {
		u.RawQuery = "sslmode=require"
	}
	if e.Password != "" {
		u.User = url.UserPassword(e.User, e.Password)
	} else if e.User != "" {
		u.User = url.User(e.User)
	}
	return u.String()
}

// UpstreamDSN returns the endpoint without login and database, for --upstream.
func (e Endpoint) UpstreamDSN() string { return Endpoint{Addr: e.Addr, TLS: e.TLS}.DSN() }

// Connect opens a pgx connection that, like psycopg, sends each statement
// unnamed and without describing it first.
func (e Endpoint) Connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(e.DSN())
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout, config.DefaultQueryExecMode = Timeout, pgx.QueryExecModeExec
	if e.TLS && e.ServerName != "" {
		config.TLSConfig.ServerName = e.ServerName
	}
	return pgx.ConnectConfig(ctx, config)
}

// Exec runs each piece of SQL as a simple query, on a connection of its own.
func (e Endpoint) Exec(ctx context.Context, sql ...string) error {
	conn, err := e.Connect(ctx)
	if err != nil {
		return err
	}
	for _, query := range sql {
		if err = conn.PgConn().Exec(ctx, query).Close(); err != nil {
			err = fmt.Errorf("%.200s: %w", query, err)
			break
		}
	}
	return errors.Join(err, conn.Close(ctx))
}

// Kind says what an Upstream is.
type Kind string

// The kinds of upstream.
const (
	PostgreSQL Kind = "postgres"
	TestServer Kind = "duckserver"
	Duckgres   Kind = "duckgres" // a real one, shared with whoever else uses it
)

// Upstream is a database to put behind catproxy.
type Upstream struct {
	Endpoint
	Kind Kind
	// ControlPlane is set for duckgres, or a test server, in control-plane mode.
	ControlPlane bool
	// CatalogDSN names the lake's metadata database, if it has one.
	CatalogDSN string
	// Server is set for a TestServer, and Postgres for PostgreSQL.
	Server   *duckserver.Server
	Postgres *Postgres
	// Tenancy is set by NewMultiTenant.
	Tenancy Tenancy

	close func() error
}

// IsDuck reports whether the upstream speaks duckgres' dialect.
func (u *Upstream) IsDuck() bool { return u.Kind != PostgreSQL }

// Scans returns how often the built-in duckdb_tables() has run. Only the test server can tell:
// for any other upstream it is 0.
func (u *Upstream) Scans() int {
	if u.Server == nil {
		return 0
	}
	return u.Server.Scans()
}

// Close stops a test server or drops a PostgreSQL database. It leaves a real
// duckgres alone.
func (u *Upstream) Close() error {
	if u.close == nil {
		return nil
	}
	return u.close()
}

// Comment returns a simple query that sets a comment, as in Comment("TABLE s.t",
// "text"). duckgres ignores COMMENT ON except in a batch with DuckDB's own
// syntax, and runs such a batch more than once.
func (u *Upstream) Comment(object, text string) string {
	sql := "COMMENT ON " + object + " IS '" + strings.ReplaceAll(text, "'", "''") + "'"
	if u.IsDuck() {
		return "SELECT 1; " + sql + "; FROM (SELECT 1)"
	}
	return sql
}

// StartTestServer starts the DuckDB test server. The endpoint's login is
// postgres, which is added to config.Users if it is missing. It is a control
// plane if either config or ModeEnv says so.
func StartTestServer(ctx context.Context, config duckserver.Config) (*Upstream, error) {
	controlPlane, err := inControlPlaneMode()
	if err != nil {
		return nil, err
	}
	config.ControlPlane = config.ControlPlane || controlPlane
	users := map[string]duckserver.User{"postgres": {Password: "postgres"}}
	for name, user := range config.Users {
		users[name] = user
	}
	config.Users = users
	server, err := duckserver.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Upstream{
		Endpoint: Endpoint{
			Addr: server.Addr(), User: "postgres", Password: users["postgres"].Password, Database: "ducklake",
			TLS: true, PlainCancel: config.ControlPlane,
		},
		Kind: TestServer, ControlPlane: config.ControlPlane, CatalogDSN: config.MirrorDSN, Server: server, close: server.Close,
	}, nil
}

// StartDuck returns the real duckgres that DuckgresEnv names, or else starts
// the test server. A host name in that DSN is also the TLS server name, which selects a tenant.
func StartDuck(ctx context.Context) (*Upstream, error) {
	dsn := os.Getenv(DuckgresEnv)
	if dsn == "" {
		return StartTestServer(ctx, duckserver.Config{})
	}
	controlPlane, err := inControlPlaneMode()
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", DuckgresEnv, err)
	}
	serverName := config.Host
	if net.ParseIP(serverName) != nil {
		serverName = ""
	}
	return &Upstream{
		Endpoint: Endpoint{
			Addr: net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))),
			User: config.User, Password: config.Password, Database: cmp.Or(config.Database, "ducklake"),
			TLS: true, ServerName: serverName, PlainCancel: controlPlane,
		},
		Kind: Duckgres, ControlPlane: controlPlane, CatalogDSN: os.Getenv(CatalogEnv),
	}, nil
}
