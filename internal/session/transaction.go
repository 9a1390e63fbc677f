package session

import (
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Transaction is a connection's transaction state. In every state but NoTransaction, an error in one of catproxy's own
// statements can affect the client's statements.
type Transaction uint8

// The transaction states.
const (
	// NoTransaction means that no transaction is open.
	NoTransaction Transaction = iota
	// Open is a transaction that has not changed the catalog so far. On PostgreSQL it may be the implicit transaction
	// of a batch. On duckgres it may have had an error, since a transaction there survives most errors.
	Open
	// Changed is a transaction that may have changed the catalog.
	Changed
	// Unclear means that a transaction has failed on PostgreSQL, that the state is not known, or that duckgres reports
	// a transaction which has ended.
	Unclear
)

// A phase says whether the upstream really has an explicit transaction, whatever its ReadyForQuery reports.
type phase uint8

const (
	// outside means that no explicit transaction is open.
	outside phase = iota
	// inside means that an explicit transaction is open.
	inside
	// unknown means that it cannot be told whether a transaction is open, or that one has failed on PostgreSQL.
	unknown
)

// transaction is what is known of the connection's current transaction.
type transaction struct {
	phase phase
	// reported is the status that the upstream would put in a ReadyForQuery now. It can be wrong on duckgres, which
	// goes by the words BEGIN, COMMIT and ROLLBACK and misses synonyms such as END.
	reported byte
	// changed is set while the transaction may hold DDL that is neither committed nor rolled back.
	changed bool
	// footprint says which tables the transaction's DDL may touch. It means something only while changed is set.
	footprint *footprint.Change
	// mayHaveWritten is set once the open transaction has run anything other than reads and settings.
	mayHaveWritten bool
	// number grows with every statement of transaction control, and whenever duckgres may have aborted the transaction.
	number uint64
	// before is a moment no later than the transaction's start. The transaction may not see later changes.
	before Moment
}

const (
	// mayEndTransaction has the effects of the statements that may commit or roll back.
	mayEndTransaction = rewrite.Ends | rewrite.Steers
	// transactionControl has the effects of all statements that begin, end or otherwise steer a transaction.
	transactionControl = rewrite.Begins | mayEndTransaction
)

func (m *Machine) transactionState() Transaction {
	t := &m.transaction
	// After END, duckgres goes on reporting a transaction. If one of catproxy's own statements failed then, the client
	// would see that status turn into "failed".
	misreported := t.phase == outside && t.reported != wire.Idle
	inImplicitTransaction := m.rules.atomicBatches && m.batch == upstreamBatch
	switch {
	case t.phase == unknown, misreported:
		return Unclear
	case t.changed:
		return Changed
	case t.phase == inside, inImplicitTransaction:
		return Open
	}
	return NoTransaction
}

// noteMomentBeforeBegin remembers the present as a moment before the transaction that a request is about to begin.
// If a transaction may be open by the time the request runs, the older moment is kept, which errs on the safe side.
func (m *Machine) noteMomentBeforeBegin() {
	if m.queue.len() == 0 && m.transaction.phase == outside {
		m.transaction.before = Moment{Time: m.config.Now(), Changes: m.config.Catalog.Changes()}
	}
}

// followTransaction updates the transaction for a statement that has ended.
// For an error that belongs to none of the client's statements, effect is 0.
func (m *Machine) followTransaction(effect rewrite.Effect, end ending) {
	t := &m.transaction
	if effect.Has(transactionControl) {
		t.number++
	}
	if m.rules.reportsTransactions {
		m.followPostgresTransaction(effect, end)
	} else {
		m.followDuckgresTransaction(effect, end)
	}

	// Outside an explicit transaction, duckgres commits DDL at once. PostgreSQL waits for the end of the batch.
	commitsLater := t.phase != outside || m.rules.atomicBatches
	if effect.Has(m.config.Traits.Changes) && commitsLater {
		t.changed = true
	}
}

// followPostgresTransaction keeps the phase right between a statement's end and PostgreSQL's next ReadyForQuery,
// which will settle it.
func (m *Machine) followPostgresTransaction(effect rewrite.Effect, end ending) {
	switch {
	case !end.succeeded(), effect.Has(mayEndTransaction):
		m.transaction.phase = unknown
		m.history.transactionMayHaveEnded()
	case effect.Has(rewrite.Begins):
		m.transaction.phase = inside
	}
}

// followDuckgresTransaction works out the phase from a statement that has ended, because duckgres's ReadyForQuery
// cannot be trusted.
func (m *Machine) followDuckgresTransaction(effect rewrite.Effect, end ending) {
	t := &m.transaction
	// Some errors of COMMIT and ROLLBACK, such as a conflict, also leave no transaction open.
	ended := effect.Has(rewrite.Ends) && (end.succeeded() || duckerr.EndsTransaction(end.err))
	switch {
	case ended:
		t.phase = outside
		t.changed = false
		m.endPortals()
	case !end.succeeded():
		// DuckDB may have aborted the transaction. A new number makes the catalog confirm the transaction's snapshot,
		// and it finds out then.
		t.number++
		mayHaveChangedPhase := t.phase == inside || end.unsure
		if effect.Has(transactionControl) && mayHaveChangedPhase {
			t.phase = unknown
		}
	case effect.Has(rewrite.Steers):
		t.phase = unknown
	case effect.Has(rewrite.Begins) && !end.noticed:
		// A BEGIN that comes with a notice has been ignored, because duckgres thinks that a transaction is open.
		t.phase = inside
	}
}

// addFootprint adds the footprint of a DDL statement to that of the transaction. It must be called before the statement
// sets changed, which is how the transaction's first DDL is told from later DDL.
func (t *transaction) addFootprint(change *footprint.Change) {
	if !t.changed {
		t.footprint = footprint.Nothing
	}
	t.footprint = t.footprint.And(change)
}

// followWrites notes whether the open transaction may have written anything, now that one more statement has ended.
func (t *transaction) followWrites(script Script, st step) {
	writesNothing := script.plainRead || st.effect.Has(rewrite.Begins|rewrite.Sets) || st.defers
	switch {
	case t.phase == outside:
		t.mayHaveWritten = false
	case !writesNothing:
		t.mayHaveWritten = true
	}
}

// noteSilentFailure notes that duckgres may have aborted the transaction without sending an error.
// The catalog then confirms the transaction's snapshot before it serves another read. If the transaction is aborted,
// that fails, just as the client's read would.
func (m *Machine) noteSilentFailure() {
	if m.rules.swallowsErrors {
		m.transaction.number++
	}
}

// followExecuteTag takes the body of the CommandComplete that ends an Execute. The next ReadyForQuery may be many
// messages away, and until then only the tag shows that a transaction has begun or ended.
func (m *Machine) followExecuteTag(r *request, body []byte) {
	tag, _ := wire.CString(body)
	if m.rules.reportsTransactions {
		// ROLLBACK is also the tag of a return to a savepoint, which the portals from before the savepoint survive.
		rolledBack := string(tag) == "ROLLBACK" && r.def.effect.Has(rewrite.Ends)
		if string(tag) == "COMMIT" || rolledBack {
			m.endPortals()
		}
		return
	}
	switch string(tag) {
	case "BEGIN":
		m.transaction.reported = wire.InTransaction
	case "COMMIT", "ROLLBACK":
		m.transaction.reported = wire.Idle
	}
}

// followReadyStatus takes the transaction status in a ReadyForQuery. On PostgreSQL it decides the phase.
// On duckgres it is only remembered, to be repeated in the replies that catproxy makes.
func (m *Machine) followReadyStatus(status byte) {
	t := &m.transaction
	t.reported = status
	if !m.rules.reportsTransactions {
		return
	}
	switch status {
	case wire.Idle:
		t.phase = outside
		t.changed = false
		m.history.transactionEnded()
		m.endPortals()
	case wire.InTransaction:
		t.phase = inside
	default:
		t.phase = unknown
	}
}
