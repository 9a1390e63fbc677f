package session

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// The upstream does not see the requests that are answered locally, so it can lack a statement, a portal or a snapshot
// that the client counts on. This file sends it what is missing, just before a message that needs it.

// catchUp makes a name mean the same upstream as it does to the client. msg is the message that is about to use it.
func (m *Machine) catchUp(s *slot, msg []byte, out *Output) {
	def := s.current
	// A named statement is always parsed upstream, so any slot but that of the unnamed statement is a portal's.
	isStatement := s == &m.statements.unnamed
	switch {
	case isStatement && def.statement != nil:
		m.send(&request{kind: wire.Parse, origin: onBehalf, def: def, slot: s}, def.statement.parse, out)
	case isStatement:
		m.closeOnBehalf(s, wire.Statement, nil, out)
	case def.portal.isLocal():
		m.bindOnBehalf(s, out)
	case msg[0] == wire.Describe:
		_, name := wire.Target(wire.Body(msg))
		m.closeOnBehalf(s, wire.Portal, name, out)
	default:
		m.closeOnBehalf(s, wire.Portal, portalOf(msg), out)
	}
}

// closeOnBehalf closes the upstream's statement or portal of the given name, which the client no longer has.
func (m *Machine) closeOnBehalf(s *slot, kind byte, name []byte, out *Output) {
	msg := wire.Encode(&pgproto3.Close{ObjectType: kind, Name: string(name)})
	m.send(&request{kind: wire.Close, origin: onBehalf, def: undefined, slot: s}, msg, out)
}

// bindOnBehalf gives the upstream a portal with the same name, statement and arguments as a local one.
func (m *Machine) bindOnBehalf(s *slot, out *Output) {
	def := s.current
	var bind pgproto3.Bind
	_ = bind.Decode(wire.Body(def.portal.localBind)) // This Bind was decoded without an error when it was answered.
	// The client may have closed or replaced its statement since, so the SQL is parsed again under catproxy's name.
	bind.PreparedStatement = ownName
	parse := wire.Call{SQL: def.statement.plan.SQL, Types: def.statement.types}
	if def.statement.plan.Stats {
		parse.SQL = m.config.StatsQuery()
	}

	// On duckgres a finished portal runs again, so the upstream's portal replaces the local one from now on. In all
	// other cases the local portal stays, and the upstream's only has to be described or to refuse an Execute.
	bindRequest := request{kind: wire.Bind, origin: onBehalf}
	if m.rules.portalsRerun && !def.portal.hasRowsLeft() {
		def.portal = &portal{described: def.portal.described}
		bindRequest.def = def
		bindRequest.slot = s
	}

	m.sendOnBehalf(closeOwnStatement, out)
	m.sendOnBehalf(parseOwn(parse), out)
	m.send(&bindRequest, wire.Encode(&bind), out)
	m.sendOnBehalf(closeOwnStatement, out)
}

// parseEmptySelect is the cheapest message that makes PostgreSQL take a transaction's snapshot.
var parseEmptySelect = parseOwn(wire.Call{SQL: "SELECT"})

// takeOwedSnapshot makes PostgreSQL take the snapshot that it would have taken for a read which was answered locally.
// Without it, PostgreSQL would still let the client set the isolation level, which it refuses after a real read.
//
// It is called before each of the client's requests goes upstream, with that request's type and effect.
func (m *Machine) takeOwedSnapshot(kind byte, effect rewrite.Effect, out *Output) {
	if !m.owesSnapshot {
		return
	}
	m.owesSnapshot = false
	onlyEndsTransaction := effect == rewrite.Ends
	if onlyEndsTransaction || m.transactionState() == Unclear {
		return // A transaction that is about to end, or has failed, has no use for a snapshot.
	}

	// If the Parse below failed, PostgreSQL would skip a Query that followed it without a Sync in between, and the
	// client would wait for ever. In the middle of a batch, skipping is what the client expects after an error.
	needsSync := kind == wire.Query && m.batch == noBatch
	m.sendOnBehalf(closeOwnStatement, out)
	m.sendOnBehalf(parseEmptySelect, out)
	m.sendOnBehalf(closeOwnStatement, out)
	if needsSync {
		m.sendOnBehalf(syncMessage, out)
	}
}

// sendOnBehalf sends a message that changes none of the client's names. The client gets its reply only if it fails.
func (m *Machine) sendOnBehalf(msg []byte, out *Output) {
	m.send(&request{kind: msg[0], origin: onBehalf}, msg, out)
}
