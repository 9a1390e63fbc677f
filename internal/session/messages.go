package session

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file reads single fields of the client's messages in place, because decoding a whole message would allocate.

// These messages never differ, so they are encoded once.
var (
	flushMessage    = wire.Encode(&pgproto3.Flush{})
	syncMessage     = wire.Encode(&pgproto3.Sync{})
	parseComplete   = wire.Encode(&pgproto3.ParseComplete{})
	bindComplete    = wire.Encode(&pgproto3.BindComplete{})
	noData          = wire.Encode(&pgproto3.NoData{})
	portalSuspended = wire.Encode(&pgproto3.PortalSuspended{})
	noMoreRows      = wire.SelectComplete(0)
)

// hasRequestBody reports whether a client's message of the given type is a request whose body says what to do.
// That holds for every request but Sync.
func hasRequestBody(kind byte) bool {
	switch kind {
	case wire.Query, wire.Parse, wire.Bind, wire.Describe, wire.Execute, wire.Close, wire.FunctionCall:
		return true
	}
	return false
}

func hasSQL(msg []byte) bool { return msg[0] == wire.Query || msg[0] == wire.Parse }

// declaredSize returns the size of a whole message according to its header. msg may be only the message's start.
func declaredSize(msg []byte) int { return 1 + int(binary.BigEndian.Uint32(msg[1:])) }

// sqlOf returns the text of a Query message. wellFormed is set if the text is terminated and nothing follows it.
func sqlOf(query []byte) (sql []byte, wellFormed bool) {
	sql, rest := wire.CString(wire.Body(query))
	return sql, rest != nil && len(rest) == 0
}

// portalOf returns the name of the portal in a Bind or Execute message.
func portalOf(msg []byte) []byte {
	name, _ := wire.CString(wire.Body(msg))
	return name
}

// statementOf returns the name of the prepared statement in a Bind message.
func statementOf(bind []byte) []byte {
	_, afterPortal := wire.CString(wire.Body(bind))
	name, _ := wire.CString(afterPortal)
	return name
}

// describedBy returns what a Describe message is about. kind is [wire.Statement] or [wire.Portal] if it is wellFormed.
func describedBy(describe []byte) (kind byte, name []byte, wellFormed bool) {
	body := wire.Body(describe)
	kind, name = wire.Target(body)
	knownKind := kind == wire.Statement || kind == wire.Portal
	// The body must hold just the kind, the name and the NUL after the name.
	return kind, name, knownKind && len(body) == 1+len(name)+1
}

// describesStatement reports whether a Describe message is about a prepared statement rather than a portal.
func describesStatement(describe []byte) bool { return describe[wire.HeaderSize] == wire.Statement }

// rowLimit returns the most rows that an Execute message asks for. A limit of 0 or less asks for all of them.
func rowLimit(execute []byte) (limit int, wellFormed bool) {
	_, rest := wire.CString(wire.Body(execute))
	if len(rest) != 4 {
		return 0, false
	}
	return int(int32(binary.BigEndian.Uint32(rest))), true
}
