package session

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs catproxy's own statements on the client's upstream connection, without the client noticing.

// ownName is the name of the prepared statement and of the portal that catproxy uses for its own statements.
// Using the unnamed ones would destroy the client's.
const ownName = "catproxy.own"

var (
	closeOwnStatement    = wire.Encode(&pgproto3.Close{ObjectType: wire.Statement, Name: ownName})
	closeOwnPortal       = wire.Encode(&pgproto3.Close{ObjectType: wire.Portal, Name: ownName})
	describeOwnStatement = wire.Encode(&pgproto3.Describe{ObjectType: wire.Statement, Name: ownName})
	describeOwnPortal    = wire.Encode(&pgproto3.Describe{ObjectType: wire.Portal, Name: ownName})
	executeOwn           = wire.Encode(&pgproto3.Execute{Portal: ownName})
)

func parseOwn(call wire.Call) []byte {
	return wire.Encode(&pgproto3.Parse{Name: ownName, Query: call.SQL, ParameterOIDs: call.Types})
}

func bindOwn(call wire.Call) []byte {
	return wire.Encode(&pgproto3.Bind{
		DestinationPortal:    ownName,
		PreparedStatement:    ownName,
		ParameterFormatCodes: call.ParamFormats,
		Parameters:           call.Params,
		ResultFormatCodes:    call.ResultFormats,
	})
}

// Run sends statements of catproxy's own in one batch, so an error in one skips those after it. The caller waits for
// [Machine.Settled], and then takes [Machine.Replies]. A result of more than limit bytes is dropped as too large.
//
// Run may be called while a Question is open, right after [Machine.Recorded], or when [Machine.AtRest] allows it.
// On PostgreSQL no call may be [wire.Simple], because a Query would drop the client's unnamed statement.
func (m *Machine) Run(calls []wire.Call, limit int, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	clientsBatch := m.batch
	m.recording = recording{limit: limit, calls: len(calls)}
	for _, call := range calls {
		m.sendCall(messagesOf(call), out)
	}

	switch {
	case calls[0].Manner == wire.Simple:
		// A Query ends its own batch, and leaves no statement to close.
	case clientsBatch == upstreamBatch && m.rules.atomicBatches:
		// A Sync would commit what the client has sent of its batch so far. The batch stays open for the client's Sync.
		m.sendOwn(out, closeOwnStatement)
		return
	case m.rules.sqlSeesNames:
		// The client could see the statement if it were left behind. The Close gets a batch of its own, so that an
		// error cannot skip it.
		m.sendOwn(out, syncMessage, closeOwnStatement, syncMessage)
	default:
		m.sendOwn(out, closeOwnStatement, syncMessage)
	}
	if clientsBatch != noBatch {
		// The upstream's batch has been ended above, but the client's is still open.
		m.batch = localBatch
	}
}

// sendCall sends the messages that make up one of catproxy's own statements.
func (m *Machine) sendCall(messages [][]byte, out *Output) {
	for i, msg := range messages {
		isLast := i == len(messages)-1
		m.send(&request{kind: msg[0], origin: own, recorded: true, endsCall: isLast}, msg, out)
	}
}

// sendOwn sends the messages that clean up after catproxy's own statements.
func (m *Machine) sendOwn(out *Output, messages ...[]byte) {
	for _, msg := range messages {
		m.send(&request{kind: msg[0], origin: own, recorded: true}, msg, out)
	}
}

// messagesOf returns the messages that run or describe one of catproxy's own statements. In the extended protocol they
// begin by closing the previous statement, because an error may have skipped the Close that was meant to do so.
func messagesOf(call wire.Call) [][]byte {
	switch {
	case call.Manner == wire.Simple:
		return [][]byte{wire.Encode(&pgproto3.Query{String: call.SQL})}
	case call.Manner == wire.Extended:
		return [][]byte{closeOwnStatement, parseOwn(call), bindOwn(call), executeOwn, closeOwnPortal}
	case len(call.Params) > 0:
		return [][]byte{closeOwnStatement, parseOwn(call), bindOwn(call), describeOwnPortal, closeOwnPortal}
	}
	return [][]byte{closeOwnStatement, parseOwn(call), describeOwnStatement}
}

// Replies returns a reply for each call of the last [Machine.Run], in order. A reply's error is a [wire.ServerError],
// [wire.ErrTooLarge], [wire.ErrIrregular] or [wire.ErrSkipped].
func (m *Machine) Replies() []wire.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec := m.recording
	m.recording = recording{}
	for len(rec.ended) < rec.calls {
		rec.ended = append(rec.ended, wire.Reply{Err: wire.ErrSkipped})
	}

	// The Sync after the last call can fail too, as when it cannot commit. That counts as a failure of the last call.
	afterLastCall, _ := rec.take()
	if afterLastCall.Err != nil && rec.ended[rec.calls-1].Err == nil {
		rec.ended[rec.calls-1] = afterLastCall
	}
	return rec.ended
}
