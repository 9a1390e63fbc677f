package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

const sessionSetup = `
CREATE OR REPLACE TEMP MACRO current_database() AS 'ducklake';
USE ducklake;
SET search_path = 'main,memory.main';
`

// conflictAttempts bounds the reruns of a conflicting write outside a transaction.
const conflictAttempts = 20

// Session is one client's connection to a lake. It is not safe for concurrent use.
type Session struct {
	lake   *Lake
	worker *worker

	busy          sync.Mutex // keeps Reap away from the fields below
	conn          conn
	tx            *transaction // nil outside one
	holds         metadataConns
	lastUsed      time.Time
	oidOffset     int64 // the value of the connection's variable oid_offset
	oidShift      int64 // what Renumber has added to it
	madeTemporary bool  // It may have made a temporary object.
}

type transaction struct {
	pinned       bool
	snapshot     Snapshot
	failed       bool // a statement failed, which may have aborted the transaction
	readMetadata bool
	// timeoutLifted is set once PostgreSQL would let its metadata transaction idle for any time.
	timeoutLifted bool
	writes        writes
}

// writes is what a transaction may have changed.
type writes struct {
	inserted, deleted [][]string // names of tables whose rows changed
	commented         [][]string // names of relations with a new comment on a column
	catalog           bool
	macros            bool
}

// SessionOptions configures a Session.
type SessionOptions struct {
	Schemas     []string // if any, the only ones that the compatibility views show
	SearchPath  string   // takes the default's place if DuckDB accepts it
	Exploratory bool     // asks for a worker of that tier
}

// Connect opens a session on a worker.
func (l *Lake) Connect(ctx context.Context, opts SessionOptions) (*Session, error) {
	s := &Session{lake: l}
	if spare := l.pool.assign(s, opts.Exploratory); spare != nil {
		s.conn = *spare
	} else {
		var err error
		if s.conn, err = connect(ctx, l.connector); err != nil {
			return nil, errors.Join(err, l.pool.release(s, nil))
		}
	}
	if err := s.setUp(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("set up session: %w", err), s.Close())
	}
	return s, nil
}

func (s *Session) setUp(ctx context.Context, opts SessionOptions) error {
	scope := "NULL"
	if len(opts.Schemas) > 0 {
		quoted := make([]string, len(opts.Schemas))
		for i, schema := range opts.Schemas {
			quoted[i] = sqltext.QuoteString(strings.ToLower(schema))
		}
		scope = "[" + strings.Join(quoted, ", ") + "]"
	}
	sql := fmt.Sprintf("%s; %s SET VARIABLE %s = %s; SET VARIABLE worker_prefix = '%s'",
		strings.Join(s.lake.ownMacros(), ";"), sessionSetup, compat.ScopeVariable, scope, s.worker.prefix)
	if err := s.conn.exec(ctx, sql); err != nil {
		return err
	}
	if opts.SearchPath != "" {
		_ = s.conn.exec(ctx, "SET search_path = "+sqltext.QuoteString(opts.SearchPath+",memory.main"))
	}
	return s.loadCatalog(ctx, s.lake.Head())
}

// Close rolls back an open transaction and drops what ends with the session.
func (s *Session) Close() error {
	s.busy.Lock()
	defer s.busy.Unlock()
	ctx, l := context.Background(), s.lake
	// Closing alone rolls back only once nothing refers to the connection any more.
	_ = s.conn.exec(ctx, "ROLLBACK") // it fails if there is no transaction
	s.tx = nil
	s.returnConns()
	if !l.pool.keep {
		return errors.Join(l.pool.release(s, &s.conn), l.dropPrivate(ctx, s.worker))
	}
	if s.madeTemporary {
		if err := s.conn.dropTemporary(ctx); err != nil {
			return errors.Join(err, s.conn.Close(), l.pool.release(s, nil))
		}
	}
	return l.pool.release(s, &s.conn)
}

// Run executes one statement.
func (s *Session) Run(ctx context.Context, sql string, args []any, wantRows bool) (*Result, error) {
	s.busy.Lock()
	defer s.busy.Unlock()
	defer func() { s.lastUsed = time.Now() }()
	defer s.returnConns()
	if err := s.takeConns(ctx, sql); err != nil {
		return nil, err
	}
	sql, err := s.inlineSQL(ctx, sql)
	if err != nil {
		return nil, err
	}
	st, err := s.redirect(ctx, classify(sql))
	if err != nil {
		return nil, err
	}
	s.madeTemporary = s.madeTemporary || st.tokens.Mentions("temp") || st.tokens.Has("TEMPORARY")
	r, err := s.dispatch(ctx, st, args, wantRows)
	if err == nil && st.dropsMacro() {
		err = s.restoreMacro(ctx, st)
	}
	s.lake.Head() // The statement may have seen a commit whose metadata is still being written.
	if err != nil {
		if s.tx != nil {
			s.tx.failed = true
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, publicError(err)
	}
	return r, nil
}

func (s *Session) dispatch(ctx context.Context, st statement, args []any, wantRows bool) (*Result, error) {
	// Transaction control is never interrupted, so that its outcome is known.
	firm := context.WithoutCancel(ctx)
	if st.alters { // nor is an ALTER, which DuckDB's own tables apply in several steps
		ctx = firm
	}
	switch {
	case st.effect == addsExtension:
		// Nothing can be downloaded, and what is built in is loaded already.
		return &Result{}, nil
	case st.effect == expiresAll:
		return &Result{}, s.lake.Expire(firm, s.lake.Head().ID)
	case st.effect == commits && s.tx != nil:
		return &Result{}, s.commit(firm)
	case st.effect == begins, st.effect == commits, st.effect == rollsBack:
		if err := s.conn.exec(firm, st.sql); err != nil {
			return nil, err
		}
		if s.tx = nil; st.effect == begins {
			s.tx = &transaction{}
		}
		return &Result{}, nil
	case s.tx != nil, st.effect == reads:
		return s.execute(ctx, st, args, wantRows)
	}

	if st.effect == changesCatalog {
		s.lake.ddl.Lock()
		defer s.lake.ddl.Unlock()
	}
	for attempt := 1; ; attempt++ {
		r, err := s.autocommit(ctx, st, args, wantRows)
		if err == nil || attempt == conflictAttempts || !isConflict(err) {
			return r, err
		}
	}
}

func isConflict(err error) bool {
	message := strings.ToLower(err.Error())
	return strings.HasPrefix(message, "transactioncontext error") &&
		(strings.Contains(message, "conflict") || strings.Contains(message, "failed to commit"))
}

// autocommit runs a write in a transaction of its own.
func (s *Session) autocommit(ctx context.Context, st statement, args []any, wantRows bool) (*Result, error) {
	firm := context.WithoutCancel(ctx)
	if err := s.conn.exec(firm, "BEGIN"); err != nil {
		return nil, err
	}
	s.tx = &transaction{}
	r, err := s.execute(ctx, st, args, wantRows)
	if err != nil {
		s.tx = nil
		return nil, errors.Join(err, s.conn.exec(firm, "ROLLBACK"))
	}
	if err := s.commit(firm); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// execute runs a statement that neither starts nor ends a transaction.
func (s *Session) execute(ctx context.Context, st statement, args []any, wantRows bool) (*Result, error) {
	touchesLake := st.touchesLake()
	if s.tx != nil && !s.tx.pinned && touchesLake {
		s.pin(ctx)
	}
	s.lake.gate.RLock()
	snapshot := s.lake.head
	if st.readsHistory() || s.tx == nil && st.readsOIDs() {
		defer s.lake.gate.RUnlock()
	} else {
		s.lake.gate.RUnlock()
	}
	if s.tx != nil {
		snapshot = s.tx.snapshot
		s.tx.readMetadata = s.tx.readMetadata || st.tokens.Mentions(metaCatalog)
	}
	if touchesLake {
		if err := s.loadCatalog(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	if st.readsPin() {
		if err := s.conn.exec(ctx, fmt.Sprintf("SET VARIABLE pinned_snapshot = %d", snapshot.ID)); err != nil {
			return nil, err
		}
	}
	r, err := s.conn.run(ctx, st.sql, args, wantRows)
	if err == nil && s.tx != nil {
		s.noteWrite(st, wantRows || r.Changed > 0)
	}
	return r, err
}

// loadCatalog gives the session the OIDs that its worker has for a snapshot.
func (s *Session) loadCatalog(ctx context.Context, snapshot Snapshot) error {
	offset := s.worker.oidOffset(snapshot.SchemaVersion) + s.oidShift
	if offset == s.oidOffset {
		return nil
	}
	err := s.conn.exec(context.WithoutCancel(ctx), fmt.Sprintf("SET VARIABLE oid_offset = %d", offset))
	if err == nil {
		s.oidOffset = offset
	}
	return err
}

// pin starts DuckDB's transaction in the lake at a known snapshot.
func (s *Session) pin(ctx context.Context) {
	s.lake.gate.RLock()
	defer s.lake.gate.RUnlock()
	// Looking the name up is what pins, whether or not it is found.
	_ = s.conn.exec(context.WithoutCancel(ctx), "SELECT 1 FROM ducklake.system.checkpoints LIMIT 0")
	s.tx.pinned, s.tx.snapshot = true, s.lake.head
}

func (s *Session) noteWrite(st statement, changedRows bool) {
	w := &s.tx.writes
	switch {
	case st.effect == writesRows && changedRows:
		if st.inserts {
			w.inserted = append(w.inserted, st.target)
		}
		if st.deletes {
			w.deleted = append(w.deleted, st.target)
		}
	case st.effect != changesCatalog, st.isSecret(), st.isTemporaryMacro():
	case st.commentsOnColumn():
		w.catalog, w.commented = true, append(w.commented, st.target)
	case w.catalog || st.readsHistory() || !s.foundExisting(st):
		w.catalog = true
		w.macros = w.macros || st.tokens.Has("MACRO", "FUNCTION")
	}
}

// foundExisting reports whether st is a CREATE ... IF NOT EXISTS of something
// in the pinned snapshot, which spares the commit a look at the whole catalog.
func (s *Session) foundExisting(st statement) bool {
	l := s.lake
	l.gate.RLock()
	defer l.gate.RUnlock()
	name := withoutCatalog(st.target)
	var key objectKey
	switch {
	case st.schema && len(name) == 1:
		key = objectKey{schema: name[0]}
	case !st.schema && len(name) == 2:
		key = objectKey{schema: name[0], name: name[1]}
	default:
		return false
	}
	o, ok := l.objects[key]
	return ok && o.begin <= s.tx.snapshot.ID
}

func withoutCatalog(name []string) []string {
	if len(name) > 1 && strings.EqualFold(name[0], "ducklake") {
		return name[1:]
	}
	return name
}

// commit ends the transaction, whatever it returns.
func (s *Session) commit(ctx context.Context) error {
	tx := s.tx
	s.tx = nil
	// COMMIT of an aborted transaction succeeds and rolls back.
	aborted := tx.failed && s.conn.exec(ctx, "SELECT 1") != nil
	if aborted || !tx.writes.catalog && len(tx.writes.inserted)+len(tx.writes.deleted) == 0 {
		return s.conn.exec(ctx, "COMMIT")
	}
	s.lake.gate.Lock()
	defer s.lake.gate.Unlock()
	if err := s.conn.exec(ctx, "COMMIT"); err != nil {
		return err
	}
	return s.lake.record(ctx, tx.writes)
}
