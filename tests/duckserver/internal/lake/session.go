package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/compat"
	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Temporary macros are found whatever the search path is.
const sessionSetup = `
CREATE TEMP MACRO current_database() AS 'ducklake';
CREATE TEMP MACRO ducklake_current_snapshot(lake) AS TABLE SELECT getvariable('pinned_snapshot')::UBIGINT AS id;
CREATE TEMP MACRO ducklake_snapshots(lake) AS TABLE
	SELECT snapshot_id, snapshot_time, schema_version FROM ` + metaSchema + `.ducklake_snapshot;
USE ducklake;
SET search_path = 'main,memory.main';
`

// conflictAttempts bounds the reruns of a conflicting write outside a transaction.
const conflictAttempts = 20

// Session is one client's connection to a lake. It is not safe for concurrent use.
type Session struct {
	lake    *Lake
	conn    conn
	tx      *transaction // nil outside one
	private private
}

type transaction struct {
	pinned   bool
	snapshot int64
	failed   bool // a statement failed, which may have aborted the transaction
	writes   writes
}

// writes is what a transaction may have changed.
type writes struct {
	tables   [][]string // names of tables whose rows changed
	catalog  bool
	recreate bool // some catalog change was not an ALTER
	macros   bool
}

// Connect opens a session. If schemas is not empty, the compatibility views
// show only those.
func (l *Lake) Connect(ctx context.Context, schemas []string) (*Session, error) {
	c, err := connect(ctx, l.connector)
	if err != nil {
		return nil, err
	}
	sql := sessionSetup
	if len(schemas) > 0 {
		quoted := make([]string, len(schemas))
		for i, schema := range schemas {
			quoted[i] = sqltext.QuoteString(strings.ToLower(schema))
		}
		sql += "SET VARIABLE " + compat.ScopeVariable + " = [" + strings.Join(quoted, ", ") + "]"
	}
	if err := c.exec(ctx, sql); err != nil {
		return nil, errors.Join(fmt.Errorf("set up session: %w", err), c.Close())
	}
	return &Session{lake: l, conn: c}, nil
}

// Close rolls back an open transaction and drops what only this session saw.
func (s *Session) Close() error {
	// Closing alone rolls back only once nothing refers to the connection any more.
	_ = s.conn.exec(context.Background(), "ROLLBACK") // it fails if there is no transaction
	return errors.Join(s.conn.Close(), s.dropPrivate())
}

// Run executes one statement.
func (s *Session) Run(ctx context.Context, sql string, args []any, wantRows bool) (*Result, error) {
	st, err := s.redirect(ctx, classify(sql))
	if err != nil {
		return nil, err
	}
	r, err := s.dispatch(ctx, st, args, wantRows)
	s.lake.Head() // The statement may have seen a commit whose metadata is still being written.
	if err != nil {
		if s.tx != nil {
			s.tx.failed = true
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, s.publicError(err)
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
	if s.tx != nil && !s.tx.pinned && st.touchesLake() {
		s.pin(ctx)
	}
	if st.readsHistory() {
		s.lake.gate.RLock()
		defer s.lake.gate.RUnlock()
	}
	if st.readsPin() {
		id := s.lake.head.ID
		if s.tx != nil {
			id = s.tx.snapshot
		}
		if err := s.conn.exec(ctx, fmt.Sprintf("SET VARIABLE pinned_snapshot = %d", id)); err != nil {
			return nil, err
		}
	}
	r, err := s.conn.run(ctx, st.sql, args, wantRows)
	if err == nil && s.tx != nil {
		s.noteWrite(st, wantRows || r.Changed > 0)
	}
	return r, err
}

// pin starts DuckDB's transaction in the lake at a known snapshot.
func (s *Session) pin(ctx context.Context) {
	s.lake.gate.RLock()
	defer s.lake.gate.RUnlock()
	// Looking the name up is what pins, whether or not it is found.
	_ = s.conn.exec(context.WithoutCancel(ctx), "SELECT 1 FROM ducklake.system.checkpoints LIMIT 0")
	s.tx.pinned, s.tx.snapshot = true, s.lake.head.ID
}

func (s *Session) noteWrite(st statement, changedRows bool) {
	w := &s.tx.writes
	switch {
	case st.effect == writesRows && changedRows:
		w.tables = append(w.tables, st.target)
	case st.effect == changesCatalog && !st.isSecret() && (w.catalog || st.readsHistory() || !s.foundExisting(st)):
		w.catalog = true
		w.recreate = w.recreate || !st.alters
		w.macros = w.macros || st.tokens.Has("MACRO", "FUNCTION", "CASCADE")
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
	return ok && o.begin <= s.tx.snapshot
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
	if aborted || !tx.writes.catalog && len(tx.writes.tables) == 0 {
		return s.conn.exec(ctx, "COMMIT")
	}
	s.lake.gate.Lock()
	defer s.lake.gate.Unlock()
	if err := s.conn.exec(ctx, "COMMIT"); err != nil {
		return err
	}
	return s.lake.record(ctx, tx.writes)
}
