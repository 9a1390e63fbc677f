package runner

import (
	"errors"
	"fmt"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file opens and closes things on duckgres. A client that is wrong about whether it is in a
// transaction loses writes in silence, so closing goes on after an error or a cancel.

var (
	begin    = wire.Call{SQL: "BEGIN"}
	rollback = wire.Call{SQL: "ROLLBACK"}
)

// ErrStuck reports that the connection is in a state which its client does not know.
var ErrStuck = errors.New("the upstream connection could not be put back as the client left it")

// Stuck reports whether the turn's failure is [ErrStuck].
func (r *Runner) Stuck() bool { return errors.Is(r.failure, ErrStuck) }

// InOwnTransaction calls do in a transaction that is then rolled back. The client must not have a
// transaction open. If BEGIN fails, do is not called.
func (r *Runner) InOwnTransaction(purpose Purpose, do func()) {
	if !r.mayRun() {
		return
	}
	err := r.send(purpose, 0, begin).Err
	if duckerr.AlreadyBegun(err) || duckerr.AlreadyAborted(err) {
		r.Fail(err) // The client has a transaction open after all, and it is now aborted.
		return
	}
	r.note(purpose, err)
	r.begun++
	if err == nil {
		r.inOwn = true
		do()
		r.inOwn = false
	}
	// A denied BEGIN never reaches DuckDB. After any other error, the transaction may have begun all the same.
	if !duckerr.Denied(err) {
		r.insist(r.rollBack)
	}
}

func (r *Runner) rollBack(int) error {
	err := r.send(ForCleanup, 0, rollback).Err
	if duckerr.EndsTransaction(err) {
		// No transaction is open now, but duckgres goes on reporting one until a ROLLBACK succeeds.
		return r.send(ForCleanup, 0, begin, rollback).Err
	}
	return err
}

// With calls do while a temporary object exists. A transaction must be open, so that the object
// is never committed. do is not called if the object cannot be created.
func (r *Runner) With(purpose Purpose, create, drop string, do func()) {
	if !r.mayRun() {
		return
	}
	err := r.Run(purpose, 0, wire.Call{SQL: create}).Err
	if err == nil {
		do()
	}
	if r.inOwn || errors.Is(err, ErrNotRun) || duckerr.AlreadyAborted(err) || duckerr.Denied(err) {
		return
	}
	r.insist(func(tries int) error {
		err := r.send(ForCleanup, 0, wire.Call{SQL: drop}).Err
		if failed(err) {
			r.Fail(err)
		}
		switch {
		case duckerr.AlreadyAborted(err): // An aborted transaction cannot commit the object.
			return nil
		case failed(err) && tries > 0 && !duckerr.Busy(err):
			r.send(ForCleanup, 0, abort)
		}
		return err
	})
}

// insist tries a cleanup until it succeeds, for about 40 seconds. After a cancel, a worker turns
// statements down until the canceled one has stopped.
func (r *Runner) insist(cleanUp func(tries int) error) {
	const (
		firstPause   = 5 * time.Millisecond
		longestPause = time.Second
		mostTries    = 48
	)
	pause := firstPause
	for tries := 0; ; tries++ {
		err := cleanUp(tries)
		switch {
		case !failed(err):
			return
		case wire.SQLState(err) == "": // The connection has ended.
			r.failure = err
			return
		case tries == mostTries:
			r.failure = fmt.Errorf("%w: %s", ErrStuck, duckerr.Message(err))
			r.log.Error("ending a connection", "error", r.failure)
			return
		}
		r.link.Pause(pause)
		pause = min(2*pause, longestPause)
	}
}

// LeaveWith rolls back the client's transaction, if there is one, and then runs create in a new transaction that it
// leaves open. It is for a connection that the client has closed, so the upstream will roll that transaction back.
func (r *Runner) LeaveWith(create string) {
	// An error skips the rest, so create runs only in a transaction that has surely begun.
	calls := []wire.Call{rollback, begin, {SQL: create}}
	if !r.InClientsTransaction() {
		calls = calls[1:]
	}
	r.send(ForClosing, 0, calls...)
}
