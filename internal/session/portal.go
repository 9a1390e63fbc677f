package session

import (
	"bytes"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// A portal is a bound statement that mentions the catalog.
type portal struct {
	// described is set once the client has seen a description of it.
	described bool
	// bound is the Bind of a portal that the upstream has, if the catalog can still answer for it.
	bound []byte

	// The rest is set for a local portal, one that was answered here. The upstream
	// does not have it, so a client that comes back to it is served from these.
	bind        []byte
	description []byte
	result      *wire.Result // nil once it has finished, so as not to keep the answer alive
	offset      int          // in result.Rows
	sent        int          // rows so far
	size        int          // the bytes that it keeps alive
}

// newLocalPortal returns one that has finished, if result is nil.
func newLocalPortal(bind []byte, result *wire.Result) portal {
	const perPortal = 160
	p := portal{bind: bytes.Clone(bind), result: result, size: perPortal + len(bind)}
	if result != nil {
		p.description = result.Description
		p.size += len(result.Description) + result.Size()
	}
	return p
}

func (p *portal) local() bool { return p != nil && p.bind != nil }

func (p *portal) hasRowsLeft() bool { return p != nil && p.result != nil }

// suspends reports whether an Execute stops at its limit. Both servers do so even
// if that was the last row.
func suspends(limit, rowsLeft int) bool { return limit > 0 && rowsLeft >= limit }

var noMoreRows = wire.SelectComplete(0)

// executeHere makes the reply to the queued Execute of a local portal.
func (m *Machine) executeHere(p *portal, limit int, out *Output) {
	if p.result == nil {
		m.replyHere(out, noMoreRows)
		return
	}
	if p.sent == 0 && m.rules.volunteersDescription {
		m.replyHere(out, p.description)
	}
	rows, left, end := p.result.Rows[p.offset:], p.result.Count-p.sent, p.result.Complete
	if suspends(limit, left) {
		size, n := 0, 0
		for row := range wire.Messages(rows) {
			if size, n = size+len(row), n+1; n == limit {
				break
			}
		}
		p.offset, p.sent = p.offset+size, p.sent+limit
		m.replyHere(out, rows[:size], portalSuspended)
		return
	}
	if p.sent > 0 && !m.rules.portalsRerun {
		end = wire.SelectComplete(left)
	}
	m.dropRows(p)
	m.replyHere(out, rows, end)
}

// dropRows makes a local portal a finished one. p may be nil.
func (m *Machine) dropRows(p *portal) {
	if p.hasRowsLeft() {
		m.keptBytes -= p.result.Size()
		p.size, p.result = p.size-p.result.Size(), nil
	}
}

// answerFromPortal answers another Describe or Execute of a local portal, if it can.
func (m *Machine) answerFromPortal(used *slot, msg []byte, out *Output) bool {
	p := used.expected().portal
	if !p.local() || !m.quiet() || m.rules.atomicBatches && m.transaction.reported == wire.Failed {
		return false
	}
	switch limit, wellFormed := rowLimit(msg); {
	case msg[0] == wire.Describe && p.description != nil:
		m.enqueueHere(msg)
		m.replyHere(out, p.description)
	case msg[0] == wire.Execute && wellFormed && (p.hasRowsLeft() || !m.rules.portalsRerun):
		m.enqueueHere(msg)
		m.executeHere(p, limit, out)
	default:
		return false
	}
	return true
}

// catchUp tells the upstream what it has missed of a name that msg is about to use.
func (m *Machine) catchUp(s *slot, msg []byte, out *Output) {
	switch def := s.current; {
	case s == &m.statements.unnamed && def.statement != nil:
		m.send(&request{kind: wire.Parse, origin: onBehalf, def: def, slot: s}, def.statement.parse, out)
	case s == &m.statements.unnamed:
		m.closeOnBehalf(s, wire.Statement, nil, out)
	case def.portal.local():
		m.bindOnBehalf(s, out)
	case msg[0] == wire.Describe:
		_, name := wire.Target(wire.Body(msg))
		m.closeOnBehalf(s, wire.Portal, name, out)
	default:
		m.closeOnBehalf(s, wire.Portal, portalOf(msg), out)
	}
}

func (m *Machine) closeOnBehalf(s *slot, kind byte, name []byte, out *Output) {
	m.send(&request{kind: wire.Close, origin: onBehalf, def: undefined, slot: s},
		wire.Encode(&pgproto3.Close{ObjectType: kind, Name: string(name)}), out)
}

// bindOnBehalf gives the upstream a portal like the local one. That takes over if
// it would run again. Otherwise it only has to be described, or to refuse an Execute.
func (m *Machine) bindOnBehalf(s *slot, out *Output) {
	def := s.current
	var bind pgproto3.Bind
	_ = bind.Decode(wire.Body(def.portal.bind)) // it has been decoded before
	bind.PreparedStatement = ownName            // the client's name may stand for another by now
	bound := request{kind: wire.Bind, origin: onBehalf}
	if !def.portal.hasRowsLeft() && m.rules.portalsRerun {
		def.portal = &portal{described: def.portal.described}
		bound.def, bound.slot = def, s
	}
	sql := def.statement.plan.SQL
	if def.statement.plan.Stats {
		sql = m.config.StatsQuery()
	}
	m.send(&request{kind: wire.Close, origin: onBehalf}, closeOwnStatement, out)
	m.send(&request{kind: wire.Parse, origin: onBehalf}, wire.Encode(&pgproto3.Parse{Name: ownName, Query: sql, ParameterOIDs: def.statement.types}), out)
	m.send(&bound, wire.Encode(&bind), out)
	m.send(&request{kind: wire.Close, origin: onBehalf}, closeOwnStatement, out)
}
