package session

import (
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Transaction is a connection's transaction state. In any but NoTransaction, an
// error has consequences for the client's other statements.
type Transaction uint8

// The transaction states.
const (
	NoTransaction Transaction = iota
	// Open is a transaction without a possible catalog change so far. It may be the implicit one of
	// an atomic batch. On duckgres it may have had an error, after most of which it goes on.
	Open
	// Changed is one that may have changed the catalog.
	Changed
	// Unclear is one that has failed on PostgreSQL, or a state that is not known or is misreported.
	Unclear
)

// phase says whether the upstream really has an explicit transaction.
type phase uint8

const (
	outside phase = iota
	inside
	unknown // or failed
)

type transaction struct {
	phase phase
	// reported is the status that the upstream would put in a ReadyForQuery. On
	// duckgres it follows the words BEGIN, COMMIT and ROLLBACK, and can be wrong.
	reported byte
	// changed is set while possible DDL has run that is neither committed nor rolled back.
	changed bool
	// targets is the scope of that DDL.
	targets *footprint.Change
	// mayHaveWritten is the value for [Status.MayHaveWritten].
	mayHaveWritten bool
	// number moves with all transaction control, and whenever the transaction may have
	// been aborted without an error being sent.
	number uint64
	// before is the value for [Status.Before].
	before Moment
}

// The effects of transaction control.
const (
	mayEnd  = rewrite.Ends | rewrite.Steers
	control = rewrite.Begins | mayEnd
)

// An outcome is how a statement ended. The zero value is success.
type outcome struct {
	err error
	// unsure is set if it may have succeeded, failed or not run at all.
	unsure  bool
	noticed bool
}

func (m *Machine) transactionState() Transaction {
	switch t := &m.transaction; {
	// After END duckgres goes on reporting a transaction, and a failed probe would show.
	case t.phase == unknown, t.phase == outside && t.reported != wire.Idle:
		return Unclear
	case t.changed:
		return Changed
	case t.phase == inside, m.rules.atomicBatches && m.batch == upstreamBatch:
		return Open
	}
	return NoTransaction
}

// followTransaction applies a statement with the given effect, or an error outside
// of one.
func (m *Machine) followTransaction(effect rewrite.Effect, o outcome) {
	t, succeeded := &m.transaction, o.err == nil && !o.unsure
	if effect.Has(control) {
		t.number++
	}
	ends := effect.Has(rewrite.Ends) && (succeeded || duckerr.EndsTransaction(o.err))
	switch {
	case m.rules.reportsTransactions && (!succeeded || effect.Has(mayEnd)):
		t.phase = unknown // until the ReadyForQuery
		m.history.mayHaveEnded()
	case ends:
		t.phase, t.changed = outside, false
	case !succeeded:
		// DuckDB may have aborted the transaction, which the catalog then finds when it confirms the snapshot.
		if t.number++; effect.Has(control) && (t.phase == inside || o.unsure) {
			t.phase = unknown
		}
	case effect.Has(rewrite.Steers):
		t.phase = unknown
	case effect.Has(rewrite.Begins) && (!o.noticed || m.rules.reportsTransactions): // duckgres ignores a BEGIN with a notice
		t.phase = inside
	}
	if ends && !m.rules.reportsTransactions {
		m.endPortals()
	}
	if effect.Has(m.config.Traits.Changes) && (t.phase != outside || m.rules.atomicBatches) {
		t.changed = true
	}
}

// addTargets notes the scope of DDL that is about to be applied to the transaction.
func (t *transaction) addTargets(targets *footprint.Change) {
	if !t.changed {
		t.targets = footprint.Nothing
	}
	t.targets = t.targets.And(targets)
}

// scopeOf returns the scope of all the DDL that a request may commit.
func (m *Machine) scopeOf(r *request) *footprint.Change {
	change := footprint.Nothing
	if r.ddl {
		change = r.def.targets()
	}
	switch {
	case !m.rules.followsTargets:
		return nil
	case !m.mayCommitChange(r):
		return change
	case m.transaction.changed:
		change = change.And(m.transaction.targets)
	}
	for _, earlier := range m.queue.items[m.queue.next:] {
		if earlier.ddl {
			change = change.And(earlier.def.targets())
		}
	}
	return change
}

// mayHaveFailedSilently makes the catalog confirm the transaction's snapshot before it
// serves it again. If the transaction is aborted that fails, as the client's read would.
func (m *Machine) mayHaveFailedSilently() {
	if m.rules.swallowsErrors {
		m.transaction.number++
	}
}

// tagged takes the body of an Execute's CommandComplete, which shows what the next
// ReadyForQuery would report.
func (m *Machine) tagged(body []byte) {
	switch tag, _ := wire.CString(body); {
	case m.rules.reportsTransactions:
		// ROLLBACK is also the tag of a return to a savepoint, which older portals survive.
		if string(tag) == "COMMIT" || string(tag) == "ROLLBACK" && m.queue.head().def.effect.Has(rewrite.Ends) {
			m.endPortals()
		}
	case string(tag) == "BEGIN":
		m.transaction.reported = wire.InTransaction
	case string(tag) == "COMMIT", string(tag) == "ROLLBACK":
		m.transaction.reported = wire.Idle
	}
}

// ready applies a ReadyForQuery.
func (m *Machine) ready(status byte) {
	t := &m.transaction
	if t.reported = status; !m.rules.reportsTransactions {
		return
	}
	switch status {
	case wire.Idle:
		t.phase, t.changed = outside, false
		m.history.ended()
		m.endPortals()
	case wire.InTransaction:
		t.phase = inside
	default:
		t.phase = unknown
	}
}

// mayCommitChange reports whether a request may commit DDL that was sent before it.
func (m *Machine) mayCommitChange(r *request) bool {
	if r.origin != relayed || !m.transaction.changed && m.queue.ddls == 0 {
		return false
	}
	if (r.runs() || m.mayRunEarly(r)) && r.def.effect.Has(mayEnd) {
		return true
	}
	staysOpen := m.transaction.phase == inside && m.queue.endings == 0
	return m.rules.atomicBatches && r.endsBatch() && !staysOpen
}

// NoteChange tells the Machine that the open transaction has changed the catalog,
// although no statement showed it.
func (m *Machine) NoteChange() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.transaction.changed = m.transactionState() != NoTransaction
}
