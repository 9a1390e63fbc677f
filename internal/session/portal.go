package session

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/wire"
)

// A portal is a catalog read that has been bound to its arguments.
//
// A local portal is one that catproxy has answered. The upstream does not have it, so when the client comes back for
// more rows or for a description, it is served from the fields here.
type portal struct {
	// described is set once the client has been sent a description of the portal's columns.
	described bool
	// upstreamBind is the Bind message of a portal that the upstream has. It is kept only if the catalog can still
	// answer for that portal.
	upstreamBind []byte

	// localBind is the Bind message of a local portal, and nil for any other.
	localBind []byte
	// description is the RowDescription of a local portal.
	description []byte
	// result has a local portal's rows. It is nil once they have all been sent, so that the answer can be freed.
	result *wire.Result
	// bytesSent is the offset in result.Rows of the first row that the client has not been sent.
	bytesSent int
	// rowsSent counts the rows that the client has been sent.
	rowsSent int

	// size is how many bytes the portal keeps alive.
	size int
}

// bytesPerPortal is roughly the size of a portal, without the messages and rows that it points to.
const bytesPerPortal = 160

// newLocalPortal returns a local portal that serves the rows of result. If result is nil, it has no rows to serve.
func newLocalPortal(bind []byte, result *wire.Result) portal {
	p := portal{localBind: bytes.Clone(bind), result: result, size: bytesPerPortal + len(bind)}
	if result != nil {
		p.description = result.Description
		p.size += len(result.Description) + result.Size()
	}
	return p
}

func (p *portal) isLocal() bool { return p != nil && p.localBind != nil }

func (p *portal) hasRowsLeft() bool { return p != nil && p.result != nil }

// takeOverPortal replaces a portal that the upstream has bound with a local one that serves the rows of result.
func (m *Machine) takeOverPortal(s *slot, result *wire.Result) {
	def := s.current
	replacement := newLocalPortal(def.portal.upstreamBind, result)
	replacement.described = def.portal.described
	def.portal = &replacement
	m.define(s, def, true)
}

// answerFromPortal answers a further Describe or Execute of a local portal. It reports false, and does nothing, if the
// message has to be dealt with in another way.
func (m *Machine) answerFromPortal(used *slot, msg []byte, out *Output) (answered bool) {
	p := used.expected().portal
	if !p.isLocal() || !m.quiet() {
		return false
	}
	if m.rules.atomicBatches && m.transaction.reported == wire.Failed {
		// PostgreSQL refuses to use a portal in a failed transaction, and the client has to get that error.
		return false
	}

	switch msg[0] {
	case wire.Describe:
		if p.description == nil {
			return false
		}
		m.enqueueLocally(msg)
		m.replyLocally(out, p.description)
		return true
	case wire.Execute:
		limit, wellFormed := rowLimit(msg)
		runsAgain := m.rules.portalsRerun && !p.hasRowsLeft()
		if !wellFormed || runsAgain {
			return false
		}
		m.enqueueLocally(msg)
		m.executeLocally(p, limit, out)
		return true
	}
	return false
}

// suspends reports whether an Execute with the given row limit ends in PortalSuspended. Both upstreams suspend a portal
// whenever the limit is reached, even if no row is left.
func suspends(limit, rowsLeft int) bool { return limit > 0 && rowsLeft >= limit }

// executeLocally answers an Execute from rows that catproxy holds, for a portal that the upstream does not know.
// All earlier requests must have had their replies, so that these come in the right order.
func (m *Machine) executeLocally(p *portal, limit int, out *Output) {
	if p.result == nil {
		m.replyLocally(out, noMoreRows)
		return
	}
	resumed := p.rowsSent > 0
	if !resumed && m.rules.volunteersDescription {
		m.replyLocally(out, p.description) // It is dropped if the client has had a description already.
	}

	rows := p.result.Rows[p.bytesSent:]
	rowsLeft := p.result.Count - p.rowsSent
	if suspends(limit, rowsLeft) {
		rows = firstMessages(rows, limit)
		p.bytesSent += len(rows)
		p.rowsSent += limit
		m.replyLocally(out, rows, portalSuspended)
		return
	}

	tag := p.result.Complete
	if resumed && !m.rules.portalsRerun {
		tag = wire.SelectComplete(rowsLeft) // PostgreSQL's tag counts only the rows of the last Execute.
	}
	m.dropRows(p)
	m.replyLocally(out, rows, tag)
}

// firstMessages returns the start of a series of messages that holds the first n of them. n must be above 0.
func firstMessages(messages []byte, n int) []byte {
	size := 0
	for msg := range wire.Messages(messages) {
		size += len(msg)
		n--
		if n == 0 {
			break
		}
	}
	return messages[:size]
}

// dropRows frees the rows of a local portal, which then counts as finished. p may be nil.
func (m *Machine) dropRows(p *portal) {
	if !p.hasRowsLeft() {
		return
	}
	freed := p.result.Size()
	m.keptBytes -= freed
	p.size -= freed
	p.result = nil
}

// hasSuspendedPortal reports whether duckgres has a portal that has stopped at an Execute's row limit.
func (m *Machine) hasSuspendedPortal() bool {
	for _, s := range m.portals.named {
		if s.suspendedUpstream {
			return true
		}
	}
	return m.portals.unnamed.suspendedUpstream
}

// endPortals drops the portals that do not outlive a transaction. It is called when one has ended.
func (m *Machine) endPortals() {
	m.endPortal(&m.portals.unnamed)
	for _, s := range m.portals.named {
		m.endPortal(s)
	}
}

// endPortal applies the end of a transaction to one portal. PostgreSQL drops every portal then, and duckgres only those
// that have been started and not read to their end.
func (m *Machine) endPortal(s *slot) {
	// If the name has since been given to a local portal, the upstream's suspended one is no longer the client's.
	unfinishedUpstream := s.suspendedUpstream && !s.upstreamBehind
	unfinished := s.current.portal.hasRowsLeft() || unfinishedUpstream
	s.suspendedUpstream = false
	if unfinished || !m.rules.portalsRerun {
		m.define(s, undefined, s.upstreamBehind)
	}
}
