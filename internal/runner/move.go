package runner

import (
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

// duckgres's exploratory tier runs a session on a small worker until its first statement that is not a
// SELECT or SHOW in PostgreSQL's grammar. That statement moves the session to a standard worker. If it is the session's
// very first statement, no small worker is started at all.

// A Move is a statement that does nothing, but moves a session just as the client's statement would.
// The zero value is for a client's statement that leaves the session where it is.
type Move struct {
	sql    string
	manner wire.Manner
	// orBegin is set if the client's statement is a BEGIN, which no access policy denies.
	orBegin bool
}

const inDuckDBsSyntax = "FROM (VALUES (1))"

// The moves for a BEGIN, and for another statement that always moves a session, such as a COPY.
var (
	MoveAsBegin = Move{sql: inDuckDBsSyntax, orBegin: true}
	MoveAlways  = Move{sql: inDuckDBsSyntax}
)

// MoveAsQuery returns the move for a query that is not in PostgreSQL's grammar. duckgres may find such a
// query to be invalid before it moves the session, so this has that very query described.
func MoveAsQuery(sql string) Move {
	return Move{sql: "SELECT * FROM (" + sql + ") AS q LIMIT 0", manner: wire.Described}
}

// MoveAhead moves the session to a standard worker now, if the client's statement would do so. Otherwise catproxy's own
// statements could start a small worker that the client never needed. If the move fails, nothing more runs in the turn.
//
// The Runner calls MoveAhead itself before a turn's first statement. A caller needs it only when it answers the
// client's statement without running anything.
func (r *Runner) MoveAhead() {
	move := r.turn.Move
	if move.sql == "" || r.hasMoved {
		return
	}
	r.turn.Move = Move{}
	err := r.send(ForMove, SmallResult, wire.Call{SQL: move.sql, Manner: move.manner}).Err
	switch {
	case !duckerr.Denied(err):
		r.note(ForMove, err)
		r.hasMoved = !failed(err)
	case move.orBegin:
		r.InOwnTransaction(ForMove, func() { r.hasMoved = true })
	}
	if !r.hasMoved {
		r.halted = reason.WouldMove
	}
}

// HasMoved reports whether [Runner.MoveAhead] has taken the session to a standard worker.
func (r *Runner) HasMoved() bool { return r.hasMoved }
