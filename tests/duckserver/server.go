// Package duckserver is a Postgres-wire server on an in-memory DuckDB, for
// tests. It imitates what catproxy relies on in duckgres: its catalog views,
// DuckLake's metadata tables, its transaction states and its protocol quirks.
// It computes every answer and never waits on purpose.
//
// It has the manner of standalone mode, or with Config.ControlPlane that of
// control-plane mode with process workers. There a cancel request inside TLS is
// a failed login, errors come wrapped, parameters are written into the SQL, a
// query runs once for its columns and once for its rows, and workers outlive
// their sessions. A control plane also follows the exploratory tier of duckgres'
// Kubernetes backend: see [Server.Placements] and Config.LazyWorkers.
//
// Known differences from duckgres:
//   - Listing tables is not slow. [Server.Scans] tells when it would have been.
//     A session's end lists them only with Config.ScansAtClose, and never on a worker.
//   - Where standalone duckgres blocks behind a suspended portal, the statement
//     fails (55006). A control plane's worker is busy with such a portal if more
//     than 10,000 rows remain, whatever their size.
//   - A worker is never still busy with a cancelled statement, and never retired.
//     Among equally busy ones the oldest is chosen, not any.
//   - All workers are one DuckDB. They share its global settings and the
//     compatibility views, which a login does not make anew. The default order and
//     collation are a session's own. Anything else in the memory catalog is found
//     only by a name that starts with memory.
//   - Temporary macros stand in for the duckdb_ functions that list the catalog,
//     so a client's macro of such a name needs OR REPLACE.
//   - Clean workers list the same macros and types. In duckgres the macros uptime
//     and worker_uptime hold start times, and duckdb_types() spells a built-in
//     type as it was first looked up.
//   - The table system.checkpoints always exists, which a control plane with
//     process workers does not make. The view system.query_log never does.
//   - A write conflict fails the statement (40001), not the COMMIT.
//   - Of DuckLake's metadata only the tables of snapshots, their changes, schemas,
//     tables, columns, views, macros, tags and table statistics exist. A column's
//     row has only its table and its snapshots. There is no time
//     travel, inlining or file maintenance, and clients can only expire all
//     snapshots at once.
//   - ducklake_table_stats is a view of the lake's present tables, and of the
//     rows that a test puts into more_table_stats. It is not mirrored. An UPDATE does not raise a table's row count.
//   - A view's columns follow its tables once their change has committed. A broken
//     view has none, but keeps its column_count. Its sql includes its schema. Views are always bound.
//   - postgres_query runs its SQL in DuckDB, and only on the metadata tables.
//   - pg_attrdef lacks DuckLake's NULL defaults, and pg_type has DuckDB's own types.
//   - INSTALL and LOAD do nothing. Secrets are shared between connections and
//     limited to the types built into DuckDB, such as http.
//   - Only common PostgreSQL functions and settings are translated. There is no
//     MOVE, no ON CONFLICT and no writable CTE; pg_stat_activity is empty. A cursor with rows left blocks nothing.
//   - The rollback of idle transactions and project-scoped logins follow duckgres'
//     source; there are no recordings of them.
//   - A read of pg_stat_activity or pg_cursors, and a Describe of EXPLAIN, take a
//     worker. No read runs out of memory, which would move its session.
//   - UUID and BLOB values have PostgreSQL's text forms, COPY TO quotes CSV, and
//     there is no binary COPY TO.
//   - Messages that do not come from DuckDB are worded differently.
package duckserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/harness/selfsigned"
)

// Config configures a Server. The zero value is usable.
type Config struct {
	// Listen is the address to listen on; a free loopback port by default.
	Listen string
	// ControlPlane gives the server the manner of duckgres in control-plane
	// mode instead of standalone mode.
	ControlPlane bool
	// Workers is the most workers that a control plane starts for a lake; no
	// limit by default. A session gets the oldest idle worker, or else a new one,
	// or else shares the least busy. All of a worker's sessions have the same
	// memory catalog and OIDs. Temporary macros and variables pass from a session
	// that has ended to the worker's next one.
	Workers int
	// LazyWorkers gives each tier workers of its own, and Workers then limits each tier.
	// A session has no worker until a statement or a Describe needs one, and leaves a
	// small worker for a standard one at its first statement that is not a plain read.
	// Without it a session keeps the worker that it got at its login. The tiers are
	// recorded all the same, but a move only changes the session's OIDs.
	LazyWorkers bool
	// BindsArguments has a control plane pass them to its workers as such, as a later release might.
	BindsArguments bool
	// Fork gives the lake the manner of PostHog's DuckLake v1.0. Its metadata catalog is listed like
	// any other, with types whose OIDs differ between workers, and a table without rows has no row count.
	Fork bool
	// Views adds or replaces compatibility views, as another release of duckgres might. In each
	// query, @ stands for the view as it was.
	Views map[string]string
	// ExtraColumn gives the built-in duckdb_tables() one more column, as a later
	// DuckDB might.
	ExtraColumn bool
	// UnboundViews has duckdb_views() report the lake's views as not bound, as DuckLake does after any DDL.
	UnboundViews bool
	// ScansAtClose has standalone mode read duckdb_tables() as a session ends, before it rolls
	// back. duckgres always does; here it would disturb the tests that count scans.
	ScansAtClose bool
	// MetadataSchema is the schema of the metadata tables; public by default. With main, the
	// metadata is taken to be in DuckDB and not in PostgreSQL.
	MetadataSchema string
	// MetadataPool bounds each lake's connections to its metadata database, as a pooler in transaction
	// mode does; no limit by default. The lake takes one and a read of the metadata tables another, until
	// the statement or its transaction ends. A statement that has waited 20 seconds for one fails.
	MetadataPool int
	// Users are the logins by name; postgres with password postgres by default.
	Users map[string]User
	// Tenants are the TLS server names that each get a lake of their own.
	// Any other name, or none, gets the default lake.
	Tenants []string
	// MaxFailedLogins is how many failed logins in a row ban an address: 5 by
	// default. A negative number never bans.
	MaxFailedLogins int
	// MirrorDSN names a PostgreSQL database in which to keep a copy of the
	// default lake's metadata tables. It is committed before a client hears of
	// the change.
	MirrorDSN string
	// MirrorSchema holds that copy; MetadataSchema by default.
	MirrorSchema string
	// Logger gets what no client can be told. By default that is dropped.
	Logger *slog.Logger
}

// User is a login.
type User struct {
	Password string
	// Schemas, if any, make the login project-scoped: it sees and uses only
	// these, and is refused the metadata tables and DuckDB-only syntax.
	Schemas []string
	// SmallQuota leaves room only for a small worker. A control plane ends a session that needs a standard one.
	SmallQuota bool
	// Disabled ends a session when it first needs a worker. With Config.LazyWorkers that may be long after its login.
	Disabled bool
}

// Snapshot identifies a state of a lake.
type Snapshot = lake.Snapshot

// Server is a running test server.
type Server struct {
	config   Config
	dir      string
	cert     *selfsigned.Certificate
	tls      *tls.Config
	lakes    map[string]*lake.Lake // by tenant; "" is the default
	listener net.Listener
	stop     context.CancelFunc
	serving  sync.WaitGroup
	logins   loginBook
	sessions sync.Map // cancelKey to *session
	users    atomic.Pointer[map[string]User]
	moved    sync.Map // a server name to the tenant whose lake it now gets
	fault    atomic.Pointer[fault]
	acquired atomic.Int64
	close    func() error

	placements placementBook
}

// Start starts a server with empty lakes. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	switch {
	case config.Workers < 0:
		return nil, fmt.Errorf("start test server: Workers is %d, which is negative", config.Workers)
	case !config.ControlPlane && (config.Workers > 0 || config.LazyWorkers):
		return nil, errors.New("start test server: Workers and LazyWorkers need ControlPlane")
	}
	config.MetadataSchema = cmp.Or(config.MetadataSchema, "public")
	if config.Users == nil {
		config.Users = map[string]User{"postgres": {Password: "postgres"}}
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{config: config, lakes: map[string]*lake.Lake{}}
	s.users.Store(&config.Users)
	s.logins.limit = cmp.Or(config.MaxFailedLogins, 5)
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start test server: %w", err), s.release())
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.serving.Go(func() { s.accept(ctx) })
	s.close = sync.OnceValue(func() error {
		s.stop()
		err := s.listener.Close()
		s.serving.Wait()
		return errors.Join(err, s.release())
	})
	return s, nil
}

func (s *Server) open(ctx context.Context) (err error) {
	if s.dir, err = os.MkdirTemp("", "duckserver-"); err != nil {
		return err
	}
	if s.cert, err = selfsigned.New(s.config.Tenants...); err != nil {
		return err
	}
	s.tls = &tls.Config{Certificates: []tls.Certificate{s.cert.TLS}, MinVersion: tls.VersionTLS12}
	for i, tenant := range append([]string{""}, s.config.Tenants...) {
		if s.lakes[tenant] != nil {
			continue
		}
		opts := lake.Options{
			Dir: filepath.Join(s.dir, strconv.Itoa(i)), Logger: s.config.Logger, MetaSchema: s.config.MetadataSchema,
			KeepWorkers: s.config.ControlPlane, MaxWorkers: s.config.Workers, MetadataPool: s.config.MetadataPool,
			Views: s.config.Views, ExtraColumn: s.config.ExtraColumn, UnboundViews: s.config.UnboundViews, Fork: s.config.Fork,
		}
		if tenant == "" {
			opts.MirrorDSN, opts.MirrorSchema = s.config.MirrorDSN, cmp.Or(s.config.MirrorSchema, s.config.MetadataSchema)
		}
		l, err := lake.Open(ctx, opts)
		if err != nil {
			return err
		}
		s.lakes[tenant] = l
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(s.config.Listen, "127.0.0.1:0"))
	return err
}

func (s *Server) release() error {
	var errs []error
	for _, l := range s.lakes {
		errs = append(errs, l.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(s.dir))...)
}

func (s *Server) accept(ctx context.Context) {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				s.config.Logger.Error("stopped accepting connections", "error", err)
			}
			return
		}
		s.serving.Go(func() {
			ctx, hangUp := context.WithCancel(ctx)
			defer hangUp()
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			if err := s.serve(ctx, conn); err != nil {
				s.config.Logger.Debug("connection ended", "client", conn.RemoteAddr(), "error", err)
			}
		})
	}
}

// Close drops all connections and discards the lakes. It may be called again.
func (s *Server) Close() error { return s.close() }

// Addr returns the host and port that the server listens on.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// CertPEM returns the server's self-signed certificate, which is valid for
// localhost, the loopback addresses and the tenants.
func (s *Server) CertPEM() []byte { return s.cert.CertPEM }

// SetUser changes a login for the connections that are made from now on. Only User.Disabled also reaches open ones.
func (s *Server) SetUser(name string, user User) {
	users := maps.Clone(*s.users.Load())
	users[name] = user
	s.users.Store(&users)
}

// MoveTenant gives the later sessions of a server name another tenant's lake, as if its own had been
// replaced by a copy or a restore. Its open sessions stay where they are.
func (s *Server) MoveTenant(serverName, toLakeOf string) { s.moved.Store(serverName, toLakeOf) }

// lakeOf returns the lake for a new session.
func (s *Server) lakeOf(serverName string) *lake.Lake {
	if tenant, isMoved := s.moved.Load(serverName); isMoved {
		return s.lakes[tenant.(string)]
	}
	return cmp.Or(s.lakes[serverName], s.lakes[""])
}

// Snapshot returns the default lake's newest snapshot.
func (s *Server) Snapshot() Snapshot { return s.lakes[""].Head() }

// ExpireSnapshots deletes the default lake's snapshots before id, but never
// the newest, and the history that only they could see. Clients can expire all
// with CALL ducklake_expire_snapshots('ducklake', older_than => now()).
func (s *Server) ExpireSnapshots(ctx context.Context, id int64) error {
	return s.lakes[""].Expire(ctx, id)
}

// Restore imitates a restore of the default lake from another history. The
// tables stay as they are now, but the newest snapshot takes the numbers of an
// earlier one and a new time, and later commits use the numbers after it again.
func (s *Server) Restore(ctx context.Context, to Snapshot) error {
	return s.lakes[""].Restore(ctx, to)
}

// Scans returns how often the built-in duckdb_tables() has been executed in the
// default lake, which is when duckgres fetches every table's statistics. A call
// that is only bound, as under LIMIT 0 or in a branch that the optimizer drops,
// does not count. A statement that calls it twice counts twice.
func (s *Server) Scans() int { return s.lakes[""].Scans() }

// MetadataTransactions returns how many open transactions have read the default lake's metadata
// tables. In duckgres each holds a second metadata connection. It also returns how many of them
// would fail to commit once PostgreSQL's idle_in_transaction_session_timeout has passed.
func (s *Server) MetadataTransactions() (open, mayTimeOut int) {
	return s.lakes[""].MetadataTransactions()
}

// Sessions returns how many sessions hold a worker of the default lake. Once it
// has fallen, the worker is ready for its next session.
func (s *Server) Sessions() int { return s.lakes[""].Sessions() }

// WorkersAcquired returns how often a session has been given a worker, new or not.
func (s *Server) WorkersAcquired() int { return int(s.acquired.Load()) }

// ReapTransactions does at once what a control plane's workers do after ten
// minutes. It rolls back, without telling its client, each transaction that has
// had no statement after idleSince, and returns how many there were. Sync, Bind,
// Close and most Parses do not reach a worker. In standalone mode it does nothing.
func (s *Server) ReapTransactions(idleSince time.Time) int {
	if !s.config.ControlPlane {
		return 0
	}
	reaped := 0
	for _, l := range s.lakes {
		reaped += l.Reap(idleSince)
	}
	return reaped
}
