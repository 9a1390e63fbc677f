package catalog

import (
	"errors"
	"fmt"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file has all of catproxy's own transaction control. A client that is wrong about
// whether it is in a transaction loses writes in silence. So once a detour has begun it is
// brought to its end whatever has happened, a cancel included, or else the connection ends.

var begin, rollback = wire.Call{SQL: "BEGIN"}, wire.Call{SQL: "ROLLBACK"}

// send runs calls in order until one fails, in as few round trips as their manners allow. It
// leaves their errors to the caller.
func (t *task) send(purpose Purpose, limit int, calls ...wire.Call) (replies []wire.Reply) {
	for len(replies) < len(calls) {
		rest, n := calls[len(replies):], 1
		for n < len(rest) && rest[0].Manner != wire.Simple && rest[n].Manner != wire.Simple {
			n++
		}
		if endsBatch(firstFailure(replies)) {
			replies = append(replies, wire.Reply{Err: wire.ErrSkipped})
		} else {
			replies = append(replies, t.link.Run(purpose, limit, rest[:n]...)...)
		}
	}
	for i, call := range calls {
		t.ranOwnTransaction = t.ranOwnTransaction || call.SQL == begin.SQL && replies[i].Err == nil
	}
	return replies
}

func firstError(replies []wire.Reply) error {
	if err := firstFailure(replies); err != nil {
		return err
	}
	for _, reply := range replies {
		if reply.Err != nil {
			return reply.Err
		}
	}
	return nil
}

// firstFailure is firstError among the errors that end a batch.
func firstFailure(replies []wire.Reply) error {
	for _, reply := range replies {
		if endsBatch(reply.Err) {
			return reply.Err
		}
	}
	return nil
}

// endsBatch is false of an error that only says that a result is of no use.
func endsBatch(err error) bool {
	return err != nil && !errors.Is(err, wire.ErrTooLarge) && !errors.Is(err, wire.ErrIrregular)
}

// insist runs a statement until it succeeds or fails in a way that will do. A worker can
// be busy for a moment after a cancel. If neither comes about, the connection has to end.
func (t *task) insist(call wire.Call, willDo func(error) bool) {
	const firstPause, longestPause = 10 * time.Millisecond, 3 * time.Second
	for pause := firstPause; ; pause *= 2 {
		err := t.link.Run(ForCleanup, 0, call)[0].Err
		if !endsBatch(err) || willDo != nil && willDo(err) {
			return
		}
		if code := wire.SQLState(err); code == "" {
			t.failure = err
			return
		} else if pause > longestPause {
			t.failure = fmt.Errorf("the connection's transaction state could not be restored: %s failed with SQLSTATE %s", call.SQL, code)
			t.log.Error("ending a connection", "error", t.failure)
			return
		}
		t.link.Pause(pause)
	}
}

// rollBack ends a transaction of catproxy's own, whose BEGIN has had the given error.
func (t *task) rollBack(beginErr error) {
	switch {
	case beginErr == nil:
		t.insist(rollback, nil)
	case duckerr.AlreadyBegun(beginErr) || duckerr.AlreadyAborted(beginErr):
		// The client has one after all, which is now aborted. It must hear of that.
		t.failure = beginErr
	default: // it may have begun all the same
		t.insist(rollback, duckerr.EndsTransaction)
	}
}

// escalated reports whether the connection is sure to stay on its DuckDB instance. With the
// exploratory tier, a control plane moves it at the first statement that is not a plain read.
func (t *task) escalated() bool { return !t.can.workers || t.Escalated || t.ranOwnTransaction }

// escalate makes that so, outside a transaction.
func (t *task) escalate() {
	if t.escalated() || t.inTransaction() || t.HasCursor || !t.mayRun() {
		return
	}
	replies := t.send(ForLight, 0, begin, rollback)
	if replies[1].Err != nil {
		t.rollBack(replies[0].Err)
	}
	_ = t.ran(ForLight, firstError(replies))
}

// moveToStandardWorker is escalate for a task that already has a view. Its answer is not
// kept if the new worker looks otherwise, since its key names the old one.
func (t *task) moveToStandardWorker() {
	before := t.view.worker
	if t.escalate(); !t.escalated() || !t.viewWorker() {
		t.view.survey = nil
	}
	t.moved = t.view.worker != before || t.view.instance != ""
}

// stepOutside ends a transaction that has done nothing yet, calls do, and begins it again.
// That lets catproxy read the metadata tables, which it never does in a client's transaction:
// DuckDB would keep a second connection to them idle until the end, and COMMIT fails if
// that is timed out.
func (t *task) stepOutside(do func()) {
	if !t.Untouched || t.HasCursor || t.Transaction != session.Open || !t.mayRun() {
		return
	}
	t.link.Deliver()
	if t.insist(rollback, duckerr.EndsTransaction); t.failure != nil { // a worker may have ended it for being idle
		return
	}
	t.Transaction = session.NoTransaction
	do()
	t.Transaction, t.pin = session.Open, pin{}

	server, failed := errors.AsType[*wire.ServerError](t.failure)
	if t.failure != nil && !failed {
		return
	}
	t.failure = nil
	if t.insist(begin, nil); t.failure == nil && server != nil { // which is a cancel, and has to abort the new transaction
		t.failure = errCanceled
	}
}
