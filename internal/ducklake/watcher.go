package ducklake

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/upstream"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	// readTimeout limits a read for a client. It is short, since the client's own connection can answer instead.
	readTimeout = time.Second
	// checkTimeout limits the statements of one check of the database's health.
	checkTimeout = 5 * time.Second
	// checkInterval is the time from one such check to the next.
	checkInterval = time.Second
)

var errDown = errors.New("the metadata database is down")

// A Watcher reads a lake's snapshots straight from the metadata database, over connections of its own. It does not know
// whether that database belongs to the upstream's lake, so the caller has to prove that before it trusts a result.
//
// The DSN may lead to duckgres's metadata endpoint, which bans an address after a few failed logins. So a read never
// logs in. Only [Watcher.Check] does, one connection at a time, and through the login guard.
type Watcher struct {
	dsn string
	// config is the parsed DSN with its certificates. Reload replaces it as a whole.
	config atomic.Pointer[pgconn.Config]
	// schema is the schema of DuckLake's tables as the operator has given it. If it is empty, each login looks for it.
	schema string
	guard  *loginguard.Guard
	log    *slog.Logger

	// uptime has the open connections. It is nil while the database is down.
	uptime atomic.Pointer[Uptime]
	// closing counts the connections, of this uptime and earlier ones, that have not been closed yet.
	closing sync.WaitGroup

	// logins needs no lock, since only Check uses it, and only one Check runs at a time.
	logins loginState
}

// NewWatcher returns a Watcher that has no connection yet. It counts as down until [Watcher.Run] or [Watcher.Check] has
// reached the database.
//
// If schema is empty, the Watcher looks for the one that holds DuckLake's tables. guard should be the one that the
// clients' logins pass too, since duckgres counts the failures of both together.
func NewWatcher(dsn, schema string, guard *loginguard.Guard, log *slog.Logger) (*Watcher, error) {
	w := &Watcher{dsn: dsn, schema: schema, guard: guard, log: log}
	if err := w.Reload(); err != nil {
		return nil, err
	}
	return w, nil
}

// Reload reads the DSN's certificate files again. Later logins use the new ones, and open connections stay as they are.
// If Reload fails, nothing changes.
func (w *Watcher) Reload() error {
	config, err := upstream.CatalogConfig(w.dsn)
	if err != nil {
		return err
	}
	// This is the only startup parameter that is added, since PgBouncer accepts hardly any other.
	config.RuntimeParams["application_name"] = "catproxy"
	w.config.Store(config)
	return nil
}

// Uptime returns the current period without a fault, or nil while the database is down.
func (w *Watcher) Uptime() *Uptime {
	return w.uptime.Load()
}

// Run calls [Watcher.Check] once a second until ctx ends, and then closes the Watcher.
func (w *Watcher) Run(ctx context.Context) {
	defer w.Close()
	tick := time.Tick(checkInterval)
	for ctx.Err() == nil {
		_ = w.Check(ctx) // Check itself logs the errors that an operator has to know of.
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// Check tests whether the database can be watched, and returns the reason if it cannot. While the database is down,
// it tries to log in and begin an uptime. During an uptime it ends that on a fault, and adds a connection if reads
// have had to wait for one.
//
// It must not be called while [Watcher.Run] or another Check is running.
func (w *Watcher) Check(ctx context.Context) error {
	u := w.Uptime()
	if u == nil {
		return w.connect(ctx, nil)
	}
	err := u.use(ctx, checkTimeout, func(ctx context.Context, conn *pgconn.PgConn) error {
		_, err := inspect(ctx, conn, u.Schema)
		return err
	})
	if ctx.Err() != nil {
		return err // The caller has given up, which says nothing about the database.
	}
	if err != nil {
		w.endUptime(u, err)
		return err
	}
	readsHaveWaited := u.crowded.Swap(false)
	if readsHaveWaited && u.conns < maxConns {
		_ = w.connect(ctx, u) // If this fails, the uptime goes on with the connections that it has.
	}
	return nil
}

// History reads the oldest and the newest snapshot whose IDs lie between from and to, as a [snapshotcache.History]
// does. It fails at once while the database is down. Any error but [snapshotcache.ErrNoSnapshot] ends the uptime.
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
		w.endUptime(u, err)
	}
	return first, last, err
}

// Close closes the Watcher's connections, and does not wait for the database to answer. [Watcher.Run] does this itself,
// so Close is for a caller that has used only [Watcher.Check].
func (w *Watcher) Close() {
	u := w.uptime.Swap(nil)
	if u != nil {
		u.end()
	}
	w.closing.Wait()
}

// endUptime marks the database as down after a fault in the uptime u. Several reads may meet the same fault, and only
// the first of them ends the uptime and logs it.
func (w *Watcher) endUptime(u *Uptime, cause error) {
	wasCurrent := w.uptime.CompareAndSwap(u, nil)
	if wasCurrent {
		u.end()
		w.logDown(cause)
	}
}

func (w *Watcher) logDown(err error) {
	w.log.Warn("metadata database is down; generations are read through the upstream until it is back", "error", err)
}
