package session

import "github.com/catproxy/catproxy/internal/footprint"

// A Status is all of a connection's state that the answer to a catalog read depends on.
type Status struct {
	Transaction Transaction
	// TransactionNumber differs from one explicit transaction to the next. It also changes within a transaction that
	// may have been aborted, so that the catalog confirms what it knows about that transaction.
	TransactionNumber uint64
	// Statements grows with each statement that could change the catalog. That includes ordinary queries and DML,
	// which could do so through a trigger, a view or a function.
	Statements uint64

	// The fields from here to HasRowsPending are for duckgres, whose state is worked out from the client's statements.

	// SettingsKey is equal for connections that have run the same statements to change their settings.
	SettingsKey string
	// Private is set if the connection may see a catalog that no other connection sees, so it must not share answers.
	Private bool
	// HasObjects is set if the connection may have temporary objects or attached databases. Only its answers about
	// the names of the lake's tables are then the same as those of other connections.
	HasObjects bool
	// Collates is set if the connection may have a collation under which different names compare as equal.
	Collates bool
	// Worker changes whenever a control plane may have moved the connection to another worker.
	Worker Worker
	// Before is a moment no later than the start of the open transaction. The transaction may not see changes that
	// were made after it.
	Before Moment
	// Targets is the footprint of the open transaction's DDL. It means something only if Transaction is Changed.
	Targets *footprint.Change
	// MayHaveWritten is set once the open transaction has run anything other than reads and settings.
	MayHaveWritten bool
	// Writes grows with each INSERT, or like statement, that may have succeeded. It misses the rarer kinds of write.
	Writes uint64
	// RanWideDDL is set once the connection has run DDL whose footprint is not known, and so may be any table.
	RanWideDDL bool
	// HasCursor is set if the upstream may have a cursor or a suspended portal, which a COMMIT or ROLLBACK of
	// catproxy's own would close. Other statements do it no harm, unless HasRowsPending is set too.
	HasCursor bool
	// HasRowsPending is set if a cursor or portal may have been started and not read to its end. Any other statement
	// may then hang on standalone duckgres, and may be refused by a control plane's worker.
	HasRowsPending bool

	// The fields below are for PostgreSQL. The catalog asks it about the connection, and they say when to ask again.

	// SettingChanges grows whenever the connection's settings may have changed.
	SettingChanges uint64
	// RanInTransaction is set if the open transaction has run a statement that counts towards Statements.
	RanInTransaction bool
}

func (m *Machine) status() Status {
	suspended := m.hasSuspendedPortal()
	return Status{
		Transaction:       m.transactionState(),
		TransactionNumber: m.transaction.number,
		Statements:        m.history.statements,

		SettingsKey:    m.history.settings.key,
		Private:        m.history.private,
		HasObjects:     m.history.hasObjects,
		Collates:       m.history.settings.collates,
		Worker:         m.history.worker,
		Before:         m.transaction.before,
		Targets:        m.transaction.footprint,
		MayHaveWritten: m.transaction.mayHaveWritten,
		Writes:         m.history.writes,
		RanWideDDL:     m.history.ranWideDDL,
		HasCursor:      suspended || m.cursors.count() > 0,
		HasRowsPending: suspended || m.cursors.haveRowsLeft(),

		SettingChanges:   m.history.settingChanges,
		RanInTransaction: m.history.ranInTransaction,
	}
}
