package ducklake

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/upstream"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	readTimeout  = time.Second // the client's own connection is the fallback
	checkTimeout = 5 * time.Second
	// loginTimeout outlasts the 10 s that duckgres's metadata endpoint may take to give
	// its verdict on a password. A login without one is counted as failed.
	loginTimeout = 15 * time.Second

	checkInterval = time.Second
	longestPause  = 30 * time.Second
	// rejectedPause lets duckgres forget one failed login before the next can come.
	rejectedPause = loginguard.Window + time.Minute
)

var errDown = errors.New("the metadata database is down")

// A Watcher reads the lake's snapshots straight from the metadata database. It
// does not know whether that is the upstream's lake.
//
// The DSN may lead to duckgres's metadata endpoint, where failed logins count towards
// a ban. So only Check logs in, one connection at a time, and through the guard.
type Watcher struct {
	dsn    string
	config atomic.Pointer[pgconn.Config] // replaced whole by Reload
	schema string                        // empty if it has to be found
	guard  *loginguard.Guard
	log    *slog.Logger

	uptime  atomic.Pointer[Uptime] // nil while the database is down
	closing sync.WaitGroup         // of all connections

	// These belong to the caller of Check.
	nextLogin time.Time
	pause     time.Duration // after the last failed login
	loginErr  error         // of that login
}

// NewWatcher returns a Watcher that is down until Run has reached the database. With
// an empty schema it finds the one that holds DuckLake's tables. guard should be the
// one that the clients' logins pass.
func NewWatcher(dsn, schema string, guard *loginguard.Guard, log *slog.Logger) (*Watcher, error) {
	w := &Watcher{dsn: dsn, schema: schema, guard: guard, log: log}
	if err := w.Reload(); err != nil {
		return nil, err
	}
	return w, nil
}

// Reload reads the DSN's certificate files again, for later logins. On failure nothing changes.
func (w *Watcher) Reload() error {
	config, err := upstream.CatalogConfig(w.dsn)
	if err != nil {
		return err
	}
	config.RuntimeParams["application_name"] = "catproxy" // PgBouncer refuses nearly every other parameter
	w.config.Store(config)
	return nil
}

// Uptime returns the current uptime, or nil while the database is down.
func (w *Watcher) Uptime() *Uptime { return w.uptime.Load() }

// Run keeps the database checked until ctx ends, and then closes the Watcher.
func (w *Watcher) Run(ctx context.Context) {
	defer w.Close()
	for tick := time.Tick(checkInterval); ctx.Err() == nil; {
		_ = w.Check(ctx) // it logs what an operator has to know
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// Check begins an uptime, unless one is under way, if the database is fit to be
// watched. It must not be called while Run or another Check runs.
func (w *Watcher) Check(ctx context.Context) error {
	u := w.Uptime()
	if u == nil {
		return w.connect(ctx, nil)
	}
	err := u.use(ctx, checkTimeout, func(ctx context.Context, conn *pgconn.PgConn) error {
		_, _, err := inspect(ctx, conn, u.Schema)
		return err
	})
	switch {
	case ctx.Err() != nil:
	case err != nil:
		w.fail(u, err)
	case u.takeDemand():
		_ = w.connect(ctx, u) // the connections that it has will do
	}
	return err
}

// connect adds a connection to u, or begins an uptime with one if u is nil. After a
// failure it returns the same error until a pause is over.
func (w *Watcher) connect(ctx context.Context, u *Uptime) error {
	if time.Now().Before(w.nextLogin) {
		return w.loginErr
	}
	err := w.join(ctx, u)
	if err == nil {
		w.pause, w.loginErr = 0, nil
	} else if ctx.Err() == nil {
		w.backOff(err)
	}
	return err
}

func (w *Watcher) join(ctx context.Context, u *Uptime) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	conn, err := upstream.Login(ctx, w.config.Load(), w.guard)
	if err != nil {
		return err
	}
	schema, newest, err := inspect(ctx, conn, w.schema)
	if err != nil {
		hangUp(conn)
		return err
	}
	if u != nil {
		u.add(conn, &w.closing)
		return nil
	}
	u = newUptime(schema, newest.ID)
	u.add(conn, &w.closing)
	w.uptime.Store(u)
	w.log.Info("metadata database is up", "schema", schema, "snapshot", newest.ID)
	return nil
}

// backOff puts off the next login, and logs a fault that is news.
func (w *Watcher) backOff(err error) {
	w.pause = min(max(2*w.pause, checkInterval), longestPause)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && loginguard.Refusal(refusal.Code) == loginguard.Rejected:
		w.pause = rejectedPause
		w.log.Warn("metadata database has rejected the password of --catalog-dsn; the next try waits, "+
			"since duckgres bans an address for failed logins", "wait", w.pause.String(), "error", err)
	case w.loginErr != nil && fault(w.loginErr) == fault(err):
	case w.Uptime() == nil:
		w.logDown(err)
	default:
		w.log.Warn("metadata database takes no further connection", "error", err)
	}
	w.nextLogin, w.loginErr = time.Now().Add(w.pause), err
}

// fault tells kinds of error apart. The text of a network error changes with each try.
func fault(err error) string {
	if _, network := errors.AsType[net.Error](err); network {
		return "network"
	}
	return err.Error()
}

// Close releases a Watcher that is not run. It does not wait for the database.
func (w *Watcher) Close() {
	if u := w.uptime.Swap(nil); u != nil {
		u.end()
	}
	w.closing.Wait()
}

// History is a [snapshotcache.History]. A fault ends the uptime.
func (w *Watcher) History(from, to int64) (first, last snapshotcache.Snapshot, err error) {
	u := w.Uptime()
	if u == nil {
		return first, last, errDown
	}
	err = u.use(context.Background(), readTimeout, func(ctx context.Context, conn *pgconn.PgConn) (err error) {
		first, last, err = readHistory(ctx, conn, u.Schema, from, to)
		return err
	})
	if err != nil && !errors.Is(err, snapshotcache.ErrNoSnapshot) {
		w.fail(u, err)
	}
	return first, last, err
}

func (w *Watcher) fail(u *Uptime, err error) {
	if w.uptime.CompareAndSwap(u, nil) {
		u.end()
		w.logDown(err)
	}
}

func (w *Watcher) logDown(err error) {
	w.log.Warn("metadata database is down; generations are read through the upstream until it is back", "error", err)
}
