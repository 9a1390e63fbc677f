package session

import "github.com/catproxy/catproxy/rewrite"

// An ending says how one statement has ended. The zero value means that it has succeeded.
type ending struct {
	// err is the statement's error, if it is known to have failed.
	err error
	// unsure is set if the replies do not tell whether the statement has succeeded, has failed or has not run at all.
	unsure bool
	// noticed is set if the upstream has sent a notice with the statement.
	noticed bool
}

func (e ending) succeeded() bool { return e.err == nil && !e.unsure }

func (e ending) mayHaveSucceeded() bool { return e.err == nil }

// applyStatement updates the connection's state for one of the client's statements that has ended.
// st is that statement, and script is the whole text that it belongs to.
func (m *Machine) applyStatement(script Script, st step, end ending) {
	m.history.count(script, st, m.config.Traits.Changes)
	if !m.rules.reportsSettings && end.mayHaveSucceeded() {
		m.history.follow(script, st, end.unsure)
		if st.effect.Has(rewrite.Sets) && setsComparisons.MatchString(st.text) {
			m.config.Catalog.WorkerChanged()
		}
	}
	if st.effect.Has(rewrite.Prepares) && end.mayHaveSucceeded() {
		m.deallocate(st.text)
	}

	if st.effect.Has(rewrite.DDL) {
		m.transaction.addFootprint(script.footprint())
	}
	m.followTransaction(st.effect, end)
	m.transaction.followWrites(script, st)

	if !end.succeeded() {
		m.followCursorsAfterFailure(st, end.err)
	}
	if m.deferred.expected {
		m.followPrepared(st, end)
	}
}

// history is what the client's statements have done to the connection, apart from its transaction, names and cursors.
type history struct {
	settings settings
	// private is set once the connection may see a catalog that no other connection sees. It is never cleared.
	private bool
	// hasObjects is set once the connection may have made a temporary object or attached a database.
	hasObjects bool
	// worker changes whenever a control plane may have moved the connection to another worker.
	worker Worker
	// ranWideDDL is set once the connection has run DDL of which it is not known which tables it touches.
	ranWideDDL bool
	// writes counts the statements that may have changed a table's rows.
	writes uint64
	// changedWorker is set once the connection may have made something outside the lake that the other sessions of its
	// worker can see.
	changedWorker bool

	// settingChanges grows whenever the connection's settings may have changed.
	settingChanges uint64
	// statements counts the statements that could have changed the catalog, if only through a trigger or function.
	statements uint64
	// setInTransaction is set if the open transaction may have changed a setting, which its end may change back.
	setInTransaction bool
	// ranInTransaction is set if the open transaction has run a statement that could have changed the catalog.
	ranInTransaction bool
}

// count advances the counters by which the catalog knows that what it has learned about the connection may be out of
// date. changesCatalog has the effects that may change the catalog on this upstream.
func (h *history) count(script Script, st step, changesCatalog rewrite.Effect) {
	if st.effect.Has(rewrite.Sets | changesCatalog) {
		h.settingChanges++
		h.setInTransaction = true
	}

	// Only a BEGIN, and a read that the catalog is asked about, are known to leave the catalog as it is.
	harmless := script.statement.mayRaiseQuestion() || st.effect.Has(rewrite.Begins)
	if !harmless || st.effect.Has(rewrite.Several) {
		h.statements++
		h.ranInTransaction = true
	}
}

// transactionMayHaveEnded notes that PostgreSQL may have ended the transaction or returned to a savepoint.
// Either can undo the settings that the transaction has made.
func (h *history) transactionMayHaveEnded() {
	if h.setInTransaction {
		h.settingChanges++
	}
}

// transactionEnded notes that PostgreSQL has reported that no transaction is open.
func (h *history) transactionEnded() {
	h.transactionMayHaveEnded()
	h.setInTransaction = false
	h.ranInTransaction = false
}

// follow works out what a statement has done to a duckgres connection, from its effect and its text.
// unsure is set if it is not known whether the statement has succeeded.
func (h *history) follow(script Script, st step, unsure bool) {
	// A step can stand for several statements, and its DDL may have run under any search path that they have set.
	wasEverInMemory := h.settings.inMemory
	if st.effect.Has(rewrite.Sets) {
		if unsure || st.text == "" {
			h.private = true // The connection's settings are no longer known.
		}
		for _, set := range assignmentsIn(st.text) {
			h.settings.apply(set)
			wasEverInMemory = wasEverInMemory || h.settings.inMemory
		}
	}

	if script.writes {
		h.writes++
	}
	isDDL := st.effect.Has(rewrite.DDL)
	if isDDL && script.footprint() == nil {
		h.ranWideDDL = true
	}
	if st.effect.Has(rewrite.AddsPrivate) {
		h.hasObjects = true
	}
	// An object in the memory catalog can hide one of the catalog's views or functions.
	mayShadowCatalog := st.effect.Has(rewrite.Shadows) || (isDDL && wasEverInMemory)
	if mayShadowCatalog || h.settings.unknown {
		h.private = true
	}
	// The search path of a private connection may not be known, so any of its DDL may go to the memory catalog.
	if script.attaches || (isDDL && h.private) {
		h.changedWorker = true
	}
}
