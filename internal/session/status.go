package session

import (
	"math"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/rewrite"
)

// A Status is all of a connection's state that a catalog read depends on.
type Status struct {
	Transaction Transaction
	// TransactionNumber differs from one explicit transaction to the next. It also moves
	// when what is known of the open one has to be confirmed.
	TransactionNumber uint64
	// Statements moves with each statement that could change the catalog, also by way of a
	// trigger, view or function.
	Statements uint64

	// The fields below are for duckgres, whose state is followed by the statements.

	// SettingsKey is equal for connections that have run the same settings.
	SettingsKey string
	// Private is set if the connection's answers may be like no other's.
	Private bool
	// HasObjects is set if it has temporary objects or attached databases, which
	// leave only the names of the lake's tables as others see them.
	HasObjects bool
	// Collates is set if names that differ may compare as equal.
	Collates bool
	// Worker says on which of a control plane's workers the connection may be.
	Worker Worker
	// Before is a moment no later than the start of the open transaction, which may not see
	// what has changed since.
	Before Moment
	// Targets is the scope of a Changed transaction's DDL.
	Targets *footprint.Change
	// MayHaveWritten is set once the open transaction has run more than reads and settings.
	MayHaveWritten bool
	// RanWideDDL is set once it has run DDL whose targets are not known.
	RanWideDDL bool
	// HasCursor is set if a cursor or a suspended portal may exist upstream. A COMMIT or ROLLBACK of
	// catproxy's would close it. Other statements are harmless, unless HasRowsPending is set too.
	HasCursor bool
	// HasRowsPending is set if one of those may have been started, and not read to its end. Any
	// statement may then hang on standalone duckgres, and be turned down by a control plane's worker.
	HasRowsPending bool

	// The fields below are for PostgreSQL, which is asked. They say when to ask again.

	// SettingChanges moves whenever the settings may have changed.
	SettingChanges uint64
	// RanInTransaction is set if Statements has moved in the open transaction.
	RanInTransaction bool
}

// A Worker follows a connection through duckgres's exploratory tier. That moves it from a small worker to
// a standard one, for good, at its first statement that is not a plain read. The value changes whenever
// the connection may have moved.
type Worker uint64

// LastWorker is that of a connection which has surely moved, or cannot.
const LastWorker Worker = math.MaxUint64

func (w *Worker) follow(script Script, o outcome) {
	switch {
	case *w == LastWorker, script.plainRead:
	case script.moves && o.err == nil && !o.unsure:
		*w = LastWorker
	default: // duckgres ignores some statements, such as most SETs.
		*w++
	}
}

// history is what the statements so far have left, beside the transaction.
type history struct {
	settings            settings
	private, hasObjects bool
	worker              Worker
	ranWideDDL          bool
	// changedWorker is set once the connection may have made something outside the
	// lake that other sessions of its worker can see.
	changedWorker bool

	settingChanges, statements uint64
	// These are set if the open transaction has had a statement that moved the counter.
	setInTransaction, ranInTransaction bool
}

func (m *Machine) status() Status {
	h, suspended := &m.history, m.hasSuspendedPortal()
	return Status{
		Transaction: m.transactionState(), TransactionNumber: m.transaction.number,
		SettingsKey: h.settings.key, Private: h.private, HasObjects: h.hasObjects, Collates: h.settings.collates,
		Worker: h.worker, Before: m.transaction.before, MayHaveWritten: m.transaction.mayHaveWritten,
		Targets: m.transaction.targets, RanWideDDL: h.ranWideDDL,
		HasCursor: suspended || m.cursors.count() > 0, HasRowsPending: suspended || m.cursors.haveRowsLeft(),
		SettingChanges: h.settingChanges, Statements: h.statements, RanInTransaction: h.ranInTransaction,
	}
}

// ran applies one of the client's statements, which is part of script.
func (m *Machine) ran(script Script, st step, o outcome) {
	m.history.count(script, st, m.config.Traits.Changes)
	if !m.rules.reportsSettings && o.err == nil {
		m.history.follow(script, st, o.unsure)
		if st.effect.Has(rewrite.Sets) && setsComparisons.MatchString(st.text) {
			m.config.Catalog.WorkerChanged()
		}
	}
	if st.effect.Has(rewrite.Prepares) && o.err == nil {
		m.deallocate(st.text)
	}
	if st.effect.Has(rewrite.DDL) {
		m.transaction.addTargets(script.targets())
	}
	m.followTransaction(st.effect, o)
	t, reads := &m.transaction, script.plainRead || st.effect.Has(rewrite.Begins|rewrite.Sets) || st.defers
	t.mayHaveWritten = t.phase != outside && (t.mayHaveWritten || !reads)
	if o.err != nil || o.unsure {
		m.followCursorsAfterFailure(st, o.err)
	}
	if m.deferred.expected {
		m.followPrepared(st, o)
	}
}

// count notes that the upstream's answer about the connection may have changed.
func (h *history) count(script Script, st step, changes rewrite.Effect) {
	if st.effect.Has(rewrite.Sets | changes) {
		h.settingChanges++
		h.setInTransaction = true
	}
	if !script.statement.asks() && !st.effect.Has(rewrite.Begins) || st.effect.Has(rewrite.Several) {
		h.statements++
		h.ranInTransaction = true
	}
}

// mayHaveEnded notes that the transaction, or a part of it, may have ended and
// taken its settings back.
func (h *history) mayHaveEnded() {
	if h.setInTransaction {
		h.settingChanges++
	}
}

func (h *history) ended() {
	h.mayHaveEnded()
	h.setInTransaction, h.ranInTransaction = false, false
}

// follow works out what a statement that may have succeeded has done.
func (h *history) follow(script Script, st step, unsure bool) {
	inMemory := h.settings.inMemory
	if st.effect.Has(rewrite.Sets) {
		h.private = h.private || unsure || st.text == ""
		for _, s := range assignmentsIn(st.text) {
			h.settings.apply(s)
			inMemory = inMemory || h.settings.inMemory
		}
	}
	shadows := st.effect.Has(rewrite.Shadows) || inMemory && st.effect.Has(rewrite.DDL)
	h.ranWideDDL = h.ranWideDDL || st.effect.Has(rewrite.DDL) && script.targets() == nil
	h.hasObjects = h.hasObjects || st.effect.Has(rewrite.AddsPrivate)
	h.private = h.private || h.settings.unknown || shadows
	// With settings that were not followed, any DDL may go to the memory catalog.
	h.changedWorker = h.changedWorker || script.attaches || h.private && st.effect.Has(rewrite.DDL)
}
