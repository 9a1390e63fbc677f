package ducklake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	watchTimeout  = time.Second // for one read; the client's own connection is the fallback
	watchInterval = time.Second // between checks of the connection
	watchConns    = 4
)

// A Watcher reads the lake's snapshots straight from the metadata database. It
// does not know whether that is the upstream's lake.
type Watcher struct {
	pool  *pgxpool.Pool
	query string
	log   *slog.Logger
	stint atomic.Pointer[Stint] // nil while the database is down
}

// A Stint is a stretch of time without a fault. After one, the same address may
// lead to another database.
type Stint struct {
	// First is the newest snapshot at its start.
	First int64
}

// NewWatcher returns a Watcher that is down until Run has reached the database.
func NewWatcher(dsn, schema string, log *slog.Logger) (*Watcher, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, errors.New("the catalog DSN is not valid") // pgx's message may quote it
	}
	config.MaxConns = watchConns
	config.ConnConfig.RuntimeParams["default_transaction_read_only"] = "on"
	config.ConnConfig.RuntimeParams["application_name"] = "catproxy"
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("prepare the catalog connection: %w", err)
	}
	edge := "(SELECT snapshot_id, schema_version, (extract(epoch FROM snapshot_time) * 1000000)::bigint FROM " +
		pgx.Identifier{schema, "ducklake_snapshot"}.Sanitize() + " WHERE snapshot_id BETWEEN $1 AND $2 ORDER BY snapshot_id"
	return &Watcher{pool: pool, log: log, query: "SELECT * FROM " + edge + " LIMIT 1) AS f, " + edge + " DESC LIMIT 1) AS l"}, nil
}

// Stint returns the current stint, or nil while the database is down.
func (w *Watcher) Stint() *Stint { return w.stint.Load() }

// Run keeps the connection checked until ctx ends, and then closes it.
func (w *Watcher) Run(ctx context.Context) {
	defer w.pool.Close()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for first := true; ; first = false {
		err := w.Check(ctx)
		if ctx.Err() != nil {
			w.stint.Store(nil)
			return
		}
		if err != nil {
			w.fail(err, first)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Check begins a stint, unless one is under way, if the database is fit to be watched.
func (w *Watcher) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*watchTimeout)
	defer cancel()
	var replica bool
	if err := w.pool.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&replica); err != nil {
		return err
	}
	if replica {
		return errors.New("it is a replica, which can lag: point --catalog-dsn at the primary")
	}
	_, newest, err := w.read(ctx, 0, math.MaxInt64)
	if err == nil && w.stint.CompareAndSwap(nil, &Stint{First: newest.ID}) {
		w.log.Info("metadata database is up", "snapshot", newest.ID)
	}
	return err
}

// Close releases a Watcher that is not run.
func (w *Watcher) Close() { w.pool.Close() }

// History is a [snapshotcache.History]. A fault ends the stint.
func (w *Watcher) History(from, to int64) (first, last snapshotcache.Snapshot, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), watchTimeout)
	defer cancel()
	first, last, err = w.read(ctx, from, to)
	if err != nil && !errors.Is(err, snapshotcache.ErrNoSnapshot) {
		w.fail(err, false)
	}
	return first, last, err
}

func (w *Watcher) read(ctx context.Context, from, to int64) (first, last snapshotcache.Snapshot, err error) {
	err = w.pool.QueryRow(ctx, w.query, from, to).
		Scan(&first.ID, &first.SchemaVersion, &first.Time, &last.ID, &last.SchemaVersion, &last.Time)
	if errors.Is(err, pgx.ErrNoRows) {
		err = snapshotcache.ErrNoSnapshot
	}
	return first, last, err
}

func (w *Watcher) fail(err error, logAnyway bool) {
	if w.stint.Swap(nil) != nil || logAnyway {
		w.log.Warn("metadata database is down; generations are read through the upstream until it is back", "error", err)
	}
}
