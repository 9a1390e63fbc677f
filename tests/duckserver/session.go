package duckserver

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/tests/duckserver/internal/dialect"
	"github.com/catproxy/catproxy/tests/duckserver/internal/lake"
	"github.com/catproxy/catproxy/tests/duckserver/internal/pgvalue"
)

// The transaction states of ReadyForQuery.
const (
	idle          = 'I'
	inTransaction = 'T'
	failed        = 'E'
)

// readAhead is how many messages may wait behind a running statement before a
// closed socket goes unnoticed.
const readAhead = 64

// session answers one logged-in client.
type session struct {
	*wire
	server   *Server
	lake     *lake.Lake
	user     User
	userName string
	codec    *pgvalue.Codec
	frames   chan frame // closed when the client is gone

	searchPath string // from the startup message, for a control plane

	db    *lake.Session // on the session's worker; nil while it has none
	index int           // of the session's placement

	// status follows command tags, as in duckgres, so it can disagree with db.
	status     byte
	skipToSync bool
	statements map[string]*statement
	portals    map[string]*portal
	cursors    map[string]*cursor

	interrupt atomic.Pointer[context.CancelFunc] // of the latest message
}

func newSession(server *Server, w *wire, l *lake.Lake, user User) *session {
	return &session{
		wire: w, server: server, lake: l, user: user, codec: pgvalue.NewCodec(), frames: make(chan frame, readAhead),
		status: idle, statements: map[string]*statement{}, portals: map[string]*portal{}, cursors: map[string]*cursor{},
		index: server.placements.add(),
	}
}

// run handles messages until the client leaves, and then frees the session.
func (s *session) run(ctx context.Context) error {
	connected, gone := context.WithCancel(ctx)
	defer gone()
	go s.receive(connected, gone)
	s.ready()
	for f := range s.frames {
		if f.kind == 'X' {
			break
		}
		// Neither a cancel request nor a hang-up stops a statement in the extended protocol.
		messageCtx, interrupt := ctx, context.CancelFunc(func() {})
		if f.kind == 'Q' {
			messageCtx, interrupt = context.WithCancel(connected)
		}
		s.interrupt.Store(&interrupt)
		err := s.handle(messageCtx, f)
		interrupt()
		if s.err != nil {
			break
		}
		if err != nil && connected.Err() != nil {
			break // A COMMIT may wait behind the statement that the hang-up cancelled.
		}
	}
	if s.server.config.ScansAtClose && !s.server.config.ControlPlane {
		s.checkLake(ctx)
	}
	return errors.Join(s.err, s.releaseWorker())
}

// checkLake is how duckgres finds out whether a session that ends can still reach the lake.
func (s *session) checkLake(ctx context.Context) {
	s.closeSuspended()
	if result, err := s.db.Run(ctx, "SELECT count(*) FROM duckdb_tables() WHERE database_name = 'ducklake'", nil, true); err == nil {
		result.Close()
	}
}

// receive reads ahead, so that a closed socket cancels the running simple query.
func (s *session) receive(ctx context.Context, gone context.CancelFunc) {
	defer close(s.frames)
	for {
		f, err := s.read()
		if err != nil {
			gone()
			return
		}
		select {
		case s.frames <- f:
		case <-ctx.Done():
			return
		}
	}
}

// cancel interrupts the running simple query, if any. Any goroutine may call it.
func (s *session) cancel() {
	if interrupt := s.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}

// handle answers one message and returns the error that it reported, if any.
func (s *session) handle(ctx context.Context, f frame) (err error) {
	switch f.kind {
	case 'Q':
		s.skipToSync = false
		err = s.simpleQuery(ctx, f.body)
		s.report(err)
		s.ready()
	case 'S':
		s.skipToSync = false
		s.ready()
	case 'H':
		s.flush()
	case 'P', 'B', 'D', 'E', 'C':
		if !s.skipToSync {
			err = s.extendedQuery(ctx, f)
			s.report(err)
			s.skipToSync = err != nil
		}
	}
	return err
}

func (s *session) ready() {
	s.send(&pgproto3.ReadyForQuery{TxStatus: s.status})
	s.flush()
}

func (s *session) report(err error) {
	if err != nil {
		e := dialect.AsError(err)
		s.send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: e.Code, Message: e.Message})
		s.flush()
	}
}

func (s *session) authorize(sql string) error {
	if len(s.user.Schemas) == 0 {
		return nil
	}
	return dialect.Authorize(sql, s.user.Schemas)
}
