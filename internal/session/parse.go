package session

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// takeParse takes a whole Parse message from the client.
func (m *Machine) takeParse(msg []byte, out *Output) Next {
	name, rest := wire.CString(wire.Body(msg))
	admitted := m.admitParse(name)
	if !admitted {
		return m.failParseOverLimit(out)
	}
	sql, _ := wire.CString(rest)
	script := m.fitInMemory(name, m.scriptOf(sql))
	if script.statement.mayRaiseQuestion() {
		msg = m.decodeCatalogParse(msg, script)
	}

	// Only the unnamed statement is held back. A named one goes upstream, which knows whether the name is free.
	if len(name) == 0 && script.statement.mayRaiseQuestion() {
		m.exchange.begin(script, msg)
		return Done
	}
	r := m.parseRequest(name, script)
	m.send(&r, msg, out)
	return Done
}

// decodeCatalogParse notes the parameter types of a catalog read in its script. If the Parse is malformed or may be a
// COPY, it also notes that the read is left to the upstream. It returns the message to use in place of msg.
func (m *Machine) decodeCatalogParse(msg []byte, script Script) []byte {
	st := script.statement
	var parse pgproto3.Parse
	err := parse.Decode(wire.Body(msg))
	switch {
	case err != nil, script.effect.Has(rewrite.Copies):
		st.whyUncached = reason.MessageOrder
		st.wanted = false
	case st.plan.Stats:
		// The upstream would refuse SHOW catproxy.stats, so it gets a query that it can prepare.
		parse.Query = m.config.StatsQuery()
		msg = wire.Encode(&parse)
	}
	const bytesPerType = 4
	st.types = parse.ParameterOIDs
	st.size += bytesPerType * len(st.types)
	return msg
}

// fitInMemory returns the script to keep for the prepared statement of the given name.
// If the connection has no room for all of it, its plan and texts are left out.
func (m *Machine) fitInMemory(name []byte, script Script) Script {
	size := script.size()
	if len(name) == 0 {
		size -= reservedForUnnamed
	}
	if !m.hasRoomFor(size) {
		return script.effectOnly()
	}
	return script
}

// parseRequest returns the request for a Parse. It has no slot if the connection has too many statements to follow
// another name.
func (m *Machine) parseRequest(name []byte, script Script) request {
	r := request{kind: wire.Parse, def: definition{Script: script}}
	hasRoom := m.makeRoomForStatement(name)
	if hasRoom {
		r.slot = m.findOrAdd(&m.statements, name)
	}
	return r
}

// admitParse makes room for a prepared statement of the given name if it has to, and reports whether the Parse may
// go ahead.
func (m *Machine) admitParse(name []byte) bool {
	if m.config.PassOverLimit {
		return true
	}
	return m.makeRoomForStatement(name)
}

// describeMissingStatement is a message that the upstream is sure to refuse, since it has no statement of that name.
var describeMissingStatement = wire.Encode(&pgproto3.Describe{ObjectType: wire.Statement, Name: "catproxy.refused"})

// failParseOverLimit fails a Parse that would exceed [Config.MaxStatements].
//
// An error that catproxy merely made up would leave the upstream's transaction alive while the client takes it for
// failed. So the upstream is sent a message that it refuses, and the client gets catproxy's error in place of that one.
func (m *Machine) failParseOverLimit(out *Output) Next {
	if m.repliesAreDue() {
		return m.waitForAll(out) // One of the queued requests may be a Close that makes room.
	}
	m.send(&request{kind: wire.Describe, overLimit: true}, describeMissingStatement, out)
	return Done
}

// tooManyStatements returns the ErrorResponse that the client gets for a Parse beyond [Config.MaxStatements].
func (m *Machine) tooManyStatements() []byte {
	const (
		programLimitExceeded = "54000"

		format = "catproxy: too many prepared statements: the limit is %d a connection (--max-prepared-statements)"
	)
	return wire.Error(programLimitExceeded, fmt.Sprintf(format, m.config.MaxStatements))
}
