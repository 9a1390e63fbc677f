package session

import (
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/rewrite"
)

// This file tells the catalog of each request that may commit DDL. That is the DDL itself, and whatever later ends its
// transaction. Without that, another connection could cache an answer from before the commit and serve it afterwards.

// announceChange tells the catalog if a request that is about to be queued may commit DDL.
// It notes in the request what was announced, so that the end can be announced too.
func (m *Machine) announceChange(r *request) {
	r.ddl = m.mayRun(r) && r.def.effect.Has(m.config.Traits.Changes)
	r.announced = r.ddl || m.mayCommitEarlierDDL(r)
	if r.announced {
		r.change = m.footprintOf(r)
		m.config.Catalog.BeginChange(r.change)
	}
}

// announceEndOfChange tells the catalog that a request which may have committed DDL is over.
func (m *Machine) announceEndOfChange(r *request) {
	mayReachOutsideLake := m.history.changedWorker || r.def.effect.Has(rewrite.Shadows) || r.def.attaches
	if mayReachOutsideLake {
		m.config.Catalog.WorkerChanged()
	}
	m.config.Catalog.EndChange(r.change)
}

// mayCommitEarlierDDL reports whether a request may commit DDL that was sent before it.
func (m *Machine) mayCommitEarlierDDL(r *request) bool {
	hasUncommittedDDL := m.transaction.changed || m.queue.ddls > 0
	if r.origin != relayed || !hasUncommittedDDL {
		return false
	}
	if m.mayRun(r) && r.def.effect.Has(mayEndTransaction) {
		return true
	}
	// PostgreSQL also commits at the end of a batch, unless an explicit transaction is open then.
	staysOpen := m.transaction.phase == inside && m.queue.transactionEnds == 0
	return m.rules.atomicBatches && r.endsBatch() && !staysOpen
}

// footprintOf returns the footprint of all the DDL that a request may commit. nil stands for every table.
func (m *Machine) footprintOf(r *request) *footprint.Change {
	if !m.rules.ddlHasFootprint {
		return nil
	}
	change := footprint.Nothing
	if r.ddl {
		change = r.def.footprint()
	}
	if !m.mayCommitEarlierDDL(r) {
		return change
	}

	// The earlier DDL has either run in the open transaction, or is still in the queue.
	if m.transaction.changed {
		change = change.And(m.transaction.footprint)
	}
	queued := m.queue.all()
	for i := range queued {
		if queued[i].ddl {
			change = change.And(queued[i].def.footprint())
		}
	}
	return change
}

// NoteChange tells the Machine that the open transaction has changed the catalog although none of its statements looked
// like DDL, as when a trigger has run some. The transaction's commit is then announced like that of any DDL.
func (m *Machine) NoteChange() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.transaction.changed = m.transactionState() != NoTransaction
}
