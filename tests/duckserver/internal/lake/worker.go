package lake

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// worker stands for one DuckDB instance of duckgres. In standalone mode each
// session has one to itself. A control plane's workers outlive their sessions.
type worker struct {
	prefix      string // of the made-up names of its catalogs
	exploratory bool

	// The pool's mutex guards these two.
	sessions int
	spare    *conn // an earlier session's, for the next one

	mu       sync.Mutex
	catalogs map[string]bool // by the names that clients use
	loads    map[int64]int64 // for each schema version seen, how many came before
}

// pool hands out workers.
type pool struct {
	keep  bool // workers outlive their sessions
	limit int  // for each tier; 0 for none

	mu       sync.Mutex
	workers  []*worker
	started  int
	sessions map[*Session]bool
}

// assign gives s an idle worker, or else a new one, or else the least busy.
// It returns the connection that the worker has to spare, if any.
func (p *pool) assign(s *Session, exploratory bool) (spare *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var w *worker
	inTier := 0
	for _, other := range p.workers {
		if other.exploratory == exploratory {
			if inTier++; w == nil || other.sessions < w.sessions {
				w = other
			}
		}
	}
	if w == nil || w.sessions > 0 && inTier != p.limit {
		p.started++
		w = &worker{
			prefix: fmt.Sprintf("%s%d_", privatePrefix, p.started), exploratory: exploratory,
			catalogs: map[string]bool{}, loads: map[int64]int64{},
		}
		if p.keep {
			p.workers = append(p.workers, w)
		}
	}
	w.sessions++
	s.worker, p.sessions[s] = w, true
	spare, w.spare = w.spare, nil
	return spare
}

// release frees s's place on its worker, which takes over c if it has no spare
// connection yet. c may be nil.
func (p *pool) release(s *Session, c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s)
	s.worker.sessions--
	switch {
	case c == nil:
	case p.keep && s.worker.spare == nil:
		s.worker.spare = c
	default:
		return c.Close()
	}
	return nil
}

func (p *pool) all() []*Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.sessions))
}

func (p *pool) close() error {
	var errs []error
	for _, w := range p.workers {
		if w.spare != nil {
			errs = append(errs, w.spare.Close())
		}
	}
	return errors.Join(errs...)
}

const listTemporary = `
SELECT 'TABLE', table_name FROM system.main.duckdb_tables() WHERE temporary
UNION ALL SELECT 'VIEW', view_name FROM system.main.duckdb_views() WHERE temporary AND NOT internal`

// dropTemporary drops all that a worker drops between sessions. Temporary
// macros, types and sequences stay, as do variables and settings.
func (c conn) dropTemporary(ctx context.Context) error {
	var sql string
	err := c.each(ctx, listTemporary, func(row []driver.Value) {
		sql += fmt.Sprintf("DROP %s temp.%s;", row[0], sqltext.QuoteName(row[1].(string)))
	})
	if err != nil || sql == "" {
		return err
	}
	return c.exec(ctx, sql)
}

// stride is more than twice the OIDs that a test uses up.
const stride = 1_000_000

// oidOffset returns what the worker adds to the OIDs in the lake at a schema
// version. DuckLake numbers a catalog anew each time that an instance loads
// one, so the numbers depend on the instance's past. Adding the version makes
// a number mean different things to workers that started at different ones.
func (w *worker) oidOffset(version int64) int64 {
	const laps = 2000 // keeps OIDs within 31 bits
	w.mu.Lock()
	defer w.mu.Unlock()
	n, ok := w.loads[version]
	if !ok {
		n = int64(len(w.loads))
		w.loads[version] = n
	}
	return (n%laps+1)*stride + version
}

// Renumber gives the lake's objects OIDs that the session has not seen, as a move to another worker does.
func (s *Session) Renumber() {
	s.busy.Lock()
	defer s.busy.Unlock()
	s.oidShift = stride / 2
}

// Reap rolls back each transaction whose session has run no statement since
// idleSince, and returns how many there were.
func (l *Lake) Reap(idleSince time.Time) int {
	reaped := 0
	for _, s := range l.pool.all() {
		if !s.busy.TryLock() {
			continue
		}
		if s.tx != nil && !s.lastUsed.After(idleSince) && s.conn.exec(context.Background(), "ROLLBACK") == nil {
			s.tx = nil
			s.returnConns()
			reaped++
		}
		s.busy.Unlock()
	}
	return reaped
}

// Sessions returns how many sessions have a worker.
func (l *Lake) Sessions() int { return len(l.pool.all()) }

// MetadataTransactions returns how many sessions are in a transaction that has read the metadata
// tables, and how many of those have not lifted the idle timeout. It waits for statements under way.
func (l *Lake) MetadataTransactions() (open, mayTimeOut int) {
	for _, s := range l.pool.all() {
		s.busy.Lock()
		if s.tx != nil && s.tx.readMetadata {
			if open++; !s.tx.timeoutLifted {
				mayTimeOut++
			}
		}
		s.busy.Unlock()
	}
	return open, mayTimeOut
}
