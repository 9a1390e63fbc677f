package catalog

import (
	"fmt"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// An answer that may show a connection's temporary tables or its uncommitted DDL cannot be
// shared. But a duckgres transaction reads a snapshot of every catalog, so while it runs
// nothing else, a read that it repeats has the same answer. dbt asks for the columns of two
// tables five times in a row.

// A stretch is a part of a transaction in which the client runs only catalog reads.
type stretch struct {
	number uint64
	// It ends when one of these counts moves.
	transaction, statements, workerChanges uint64
	// It also ends after repinAfter, so that the upstream goes on hearing from the transaction.
	began time.Time
}

// currentStretch returns the number of the connection's stretch.
func (t *task) currentStretch() uint64 {
	s, now, workerChanges := &t.stretch, t.now(), t.Changes().InWorkers
	if s.transaction != t.TransactionNumber || s.statements != t.Statements || s.workerChanges != workerChanges || now.Sub(s.began) >= repinAfter {
		*s = stretch{s.number + 1, t.TransactionNumber, t.Statements, workerChanges, now}
	}
	return s.number
}

// keepsForStretch reports whether an answer that is not shared for that reason can be kept
// for the present stretch.
func (t *task) keepsForStretch(why reason.Reason) bool {
	unshared := why == reason.PrivateState || why == reason.ChangedInTransaction || why == reason.SnapshotUnknown
	healthy := t.Transaction == session.Open || t.Transaction == session.Changed
	// A Private connection may have put a volatile macro in the place of any function.
	return unshared && healthy && t.traits.Lake && !t.Private && t.Refusal == "" && t.hasStableTypes() &&
		t.answerLimit() > 0 && t.login.loadAbilities().lake
}

// inStretch decides a read whose answer is kept for the present stretch only.
func (t *task) inStretch(why reason.Reason) Decision {
	t.view.instance = fmt.Sprintf("stretch %d of %d", t.currentStretch(), t.number)
	t.gen = t.cache.Constant()
	t.key, t.keptUnder = t.answerKey(), t.gen
	if value, ok := t.cache.Get(t.keptUnder, t.key); ok {
		return serve(value.(answer).Result, Hit)
	}

	t.claim = claim{cache: t.cache, gen: t.keptUnder, key: t.key}
	d := t.withoutCache(why)
	if d.Action == Serve {
		t.keep(d.Result)
	} else {
		d.RecordLimit = t.answerLimit()
	}
	return d
}
