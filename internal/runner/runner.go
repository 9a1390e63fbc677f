// Package runner sends catproxy's own statements over a client's connection. It is the only
// code that sends transaction control of catproxy's own, and the only code that decides whether
// the client has to hear of an error.
//
// Invariants:
//
//   - An error in the client's transaction, and a cancel, become the failure of the client's
//     statement. Swallowed, such an error would let COMMIT lose writes in silence. After a
//     failure nothing runs but cleanup. Two errors abort nothing, and so are no failure: a denial
//     on duckgres, and the report that the transaction was aborted already.
//   - Any other error only goes to the caller, which tries another way.
//   - The client's transaction is never ended or begun again while the client can still use it.
//   - Nothing starts a small worker for a client whose own statement would go straight to a standard one.
//   - What is opened is closed again, whatever happens in between. If that cannot be done, the
//     failure is [ErrStuck] and the connection has to end.
package runner

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Turn is one period in which catproxy borrows a client's upstream connection, to handle one of the client's
// statements. Its fields describe the state in which the client has left the connection.
type Turn struct {
	// Transaction is 0 if the client has none, and otherwise differs from one to the next.
	Transaction uint64
	// Watching is set in shadow mode. Nothing then runs in the client's transaction, where it could fail.
	Watching bool
	// Duckgres is set if the upstream is duckgres. There a statement that is denied does not abort a transaction.
	Duckgres bool
	// Simple makes [Runner.Query] use the simple protocol, which is the only one in which duckgres heeds a cancel.
	Simple bool
	// HasCursor is set if the client has a cursor or a suspended portal.
	HasCursor bool
	// Move is set if the client's statement may move the session to a standard worker.
	Move Move
}

// A Runner serves one connection, one turn at a time. It is not safe for concurrent use.
type Runner struct {
	link Link
	log  *slog.Logger
	now  func() time.Time
	// begun counts the transactions that catproxy itself has tried to begin on the connection.
	begun    uint64
	turns    uint64
	hasMoved bool

	turn    Turn
	inOwn   bool
	failure error
	halted  reason.Reason
	denied  bool
	times   Times
}

// New returns the Runner of a connection.
func New(link Link, log *slog.Logger, now func() time.Time) *Runner {
	return &Runner{link: link, log: log, now: now}
}

// Start begins a turn, and forgets what has happened in the last.
func (r *Runner) Start(turn Turn) {
	r.turn = turn
	r.turns++
	r.failure = nil
	r.halted = ""
	r.denied = false
	r.times = Times{}
}

// Turns returns how many turns have begun on the connection.
func (r *Runner) Turns() uint64 { return r.turns }

// A TransactionID differs from one transaction of a connection to the next. The zero value stands for none.
type TransactionID struct{ clients, own uint64 }

// Transaction returns the transaction in which statements now run, the client's or catproxy's.
func (r *Runner) Transaction() TransactionID {
	if r.inOwn {
		return TransactionID{own: r.begun}
	}
	return TransactionID{clients: r.turn.Transaction}
}

// InTransaction reports whether a transaction is open, be it the client's or catproxy's own.
func (r *Runner) InTransaction() bool { return r.Transaction() != TransactionID{} }

// InClientsTransaction reports whether the client has a transaction open.
func (r *Runner) InClientsTransaction() bool { return r.turn.Transaction != 0 }

// InLakeTransaction reports whether a transaction is open on duckgres. Once that has read the lake,
// it holds a connection to the metadata database.
func (r *Runner) InLakeTransaction() bool { return r.turn.Duckgres && r.InTransaction() }

// MayHang reports whether a statement might never return. That can happen on duckgres while the client has a cursor or
// a suspended portal.
func (r *Runner) MayHang() bool { return r.turn.HasCursor }

// Halted returns the reason why catproxy runs no more statements of its own in this turn, or "" if there is none. A
// halt is not a failure: the client's statement can still be forwarded.
func (r *Runner) Halted() reason.Reason { return r.halted }

// Denied reports whether the login's access policy has refused a statement in this turn.
func (r *Runner) Denied() bool { return r.denied }

const queryCanceled = "57014"

var (
	// ErrNotRun reports a statement that was not sent, because the turn has failed or halted.
	ErrNotRun   = errors.New("the statement was not run")
	errCanceled = wire.ParseError(wire.Error(queryCanceled, "canceling statement due to user request"))
)

// SmallResult bounds the results that catproxy reads for itself.
const SmallResult = 256 << 10

// Query runs a statement that has no arguments and a small result.
func (r *Runner) Query(purpose Purpose, sql string) (*wire.Result, error) {
	call := wire.Call{SQL: sql}
	if r.turn.Simple {
		call.Manner = wire.Simple
	}
	reply := r.Run(purpose, SmallResult, call)
	return reply.Result, reply.Err
}

// Run runs calls in one batch. It returns the reply to the first that fails, or else to the last.
func (r *Runner) Run(purpose Purpose, limit int, calls ...wire.Call) wire.Reply {
	if !r.mayRun() {
		return wire.Reply{Err: ErrNotRun}
	}
	reply := r.send(purpose, limit, calls...)
	r.note(purpose, reply.Err)
	return reply
}

func (r *Runner) send(purpose Purpose, limit int, calls ...wire.Call) (reply wire.Reply) {
	calls = slices.Clone(calls)
	for i := range calls {
		if !calls[i].Verbatim {
			calls[i].SQL = purpose.Comment() + calls[i].SQL
		}
	}
	began := r.now()
	replies := r.link.Run(purpose, limit, calls...)
	r.times.add(purpose, r.now().Sub(began))
	for _, reply = range replies {
		if failed(reply.Err) {
			break
		}
	}
	return reply
}

// failed reports whether a statement has failed. It has not if the error only says that catproxy cannot use the
// result, for example because that is too large.
func failed(err error) bool {
	return err != nil && !errors.Is(err, wire.ErrTooLarge) && !errors.Is(err, wire.ErrIrregular)
}

func (r *Runner) onlyWatches() bool { return r.turn.Watching && r.InClientsTransaction() }

func (r *Runner) mayRun() bool {
	if r.onlyWatches() {
		r.halted = reason.ShadowTransaction
	}
	if r.halted != "" || r.Stopped() {
		return false
	}
	r.MoveAhead()
	return r.halted == "" && !r.Stopped()
}

// note records the error of one of catproxy's own statements. If the client has to hear of it, it becomes the failure
// of the client's statement.
func (r *Runner) note(purpose Purpose, err error) {
	if !failed(err) || r.failure != nil {
		return
	}
	server, fromServer := errors.AsType[*wire.ServerError](err)
	if !fromServer {
		r.failure = err
		return
	}
	// The message is left out: it quotes the statement, and with it the client's literals.
	r.log.Debug("a statement of catproxy's own failed", "purpose", purpose, "sqlstate", server.Code)
	switch {
	case duckerr.Denied(err) && r.turn.Duckgres:
		r.denied = r.denied || purpose != ForAbilities
	case duckerr.AlreadyAborted(err) && !r.inOwn: // The client's own statement will say so too.
		r.halted = reason.FailedTransaction
	case r.InClientsTransaction(), isCancel(server):
		r.failure = server
	}
}

// isCancel reports whether the upstream has canceled a statement on request, and not for a timeout. It goes by the
// error, since the request may have come through another replica of catproxy.
func isCancel(err *wire.ServerError) bool {
	return err.Code == queryCanceled && !strings.Contains(err.Message, "statement timeout")
}

// Stopped reports whether the client's statement has failed, as it has after a cancel request.
func (r *Runner) Stopped() bool {
	if r.failure == nil && !r.onlyWatches() && r.link.Canceled() {
		r.failure = errCanceled
	}
	return r.failure != nil
}

// Fail makes err the failure of the client's statement, unless that has failed already. It is for an error that the
// client's statement would be sure to get too.
func (r *Runner) Fail(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

// abort is a statement that fails, and so aborts the open transaction. It fails at run time, since on duckgres an error
// during planning does not abort a transaction.
var abort = wire.Call{SQL: "SELECT CAST('catproxy: statement canceled' AS integer)"}

// Failure ends a turn that has stopped, and returns the error for the client. That is a
// [wire.ServerError], or else says why the connection has to end.
func (r *Runner) Failure() error {
	// The upstream has to see an error too, or a COMMIT would keep what the client has been told is lost.
	if errors.Is(r.failure, errCanceled) && r.InClientsTransaction() {
		r.send(ForCancel, 0, abort)
	}
	return r.failure
}

// Deliver sends the client the replies to its earlier statements, through [Link.Deliver].
func (r *Runner) Deliver() { r.link.Deliver() }

// Wait waits until done is closed, and reports false if the timeout or a cancel came first. In shadow mode, inside the
// client's transaction, it reports false at once.
func (r *Runner) Wait(done <-chan struct{}, timeout time.Duration) bool {
	return !r.onlyWatches() && r.link.Wait(done, timeout)
}
