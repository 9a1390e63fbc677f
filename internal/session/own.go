package session

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// ownName names catproxy's own statement and portal, so that the client's unnamed
// ones are left alone.
const ownName = "catproxy.own"

var (
	closeOwnStatement = wire.Encode(&pgproto3.Close{ObjectType: wire.Statement, Name: ownName})
	closeOwnPortal    = wire.Encode(&pgproto3.Close{ObjectType: wire.Portal, Name: ownName})
	executeOwn        = wire.Encode(&pgproto3.Execute{Portal: ownName})
	describeOwnPortal = wire.Encode(&pgproto3.Describe{ObjectType: wire.Portal, Name: ownName})
	describeOwn       = wire.Encode(&pgproto3.Describe{ObjectType: wire.Statement, Name: ownName})
)

func parseOwn(call wire.Call) []byte {
	return wire.Encode(&pgproto3.Parse{Name: ownName, Query: call.SQL, ParameterOIDs: call.Types})
}

func bindOwn(call wire.Call) []byte {
	return wire.Encode(&pgproto3.Bind{
		DestinationPortal: ownName, PreparedStatement: ownName,
		ParameterFormatCodes: call.ParamFormats, Parameters: call.Params, ResultFormatCodes: call.ResultFormats,
	})
}

// Run sends a statement of catproxy's own, while a Question is open or right after
// its recorded replies. The caller waits until the Machine has settled, and takes
// [Machine.Recorded]. Rows beyond limit bytes are dropped.
func (m *Machine) Run(call wire.Call, limit int, out *Output) {
	run := func(call wire.Call) [][]byte {
		return [][]byte{parseOwn(call), bindOwn(call), executeOwn, closeOwnPortal}
	}
	messages := run(call)
	if call.Setup != "" {
		messages = slices.Concat(run(wire.Call{SQL: call.Setup}), [][]byte{closeOwnStatement}, messages)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sendOwn(messages, limit, out)
}

// Describe is Run for a statement that is only to be described. If the call has
// arguments, it is bound to them first.
func (m *Machine) Describe(call wire.Call, out *Output) {
	messages := [][]byte{parseOwn(call), describeOwn}
	if len(call.Params) > 0 {
		messages = [][]byte{parseOwn(call), bindOwn(call), describeOwnPortal, closeOwnPortal}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sendOwn(messages, 0, out)
}

func (m *Machine) sendOwn(messages [][]byte, limit int, out *Output) {
	before := m.batch
	send := func(messages ...[]byte) {
		for _, msg := range messages {
			m.send(&request{kind: msg[0], origin: own, recorded: true}, msg, out)
		}
	}
	m.recording = recording{limit: limit}
	send(closeOwnStatement) // an error may have skipped the last Close
	send(messages...)
	if before == upstreamBatch && m.rules.atomicBatches { // a Sync would commit for the client
		send(closeOwnStatement)
		return
	}
	if m.rules.sqlSeesNames { // then not even an error may leave the statement behind
		send(syncMessage)
	}
	send(closeOwnStatement, syncMessage)
	if before != noBatch {
		m.batch = localBatch
	}
}

// A recording keeps the replies to a statement of catproxy's own, or to a forwarded
// exchange.
type recording struct {
	messages   []byte
	limit      int
	overflowed bool
	// spilling is set from the overflow of a client's replies until Settled has said so.
	spilling bool
}

func (rec *recording) add(b []byte) {
	if len(rec.messages)+len(b) > cap(rec.messages) { // append's smaller steps leave five times the answer as garbage
		rec.messages = slices.Grow(rec.messages, max(len(b), min(len(rec.messages), rec.limit-len(rec.messages))))
	}
	rec.messages = append(rec.messages, b...)
}

// routeRecorded keeps a reply if it fits. If not, the client's replies stream to it
// after all, and the rows of catproxy's own statement are dropped.
func (m *Machine) routeRecorded(r *request, kind byte, size int) Route {
	rec, clients := &m.recording, r.origin != own
	if !clients && kind != wire.DataRow || !rec.overflowed && len(rec.messages)+size <= rec.limit {
		return Route{Keep: true}
	}
	route := Route{Pass: clients}
	if !rec.overflowed {
		if rec.spilling = clients; clients {
			route.Before = rec.messages
			m.wake()
		}
		rec.overflowed, rec.messages = true, nil
	}
	return route
}

// Recorded returns the result of the last Run, Describe or Forward. The error is a
// [wire.ServerError], [wire.ErrTooLarge] or [wire.ErrIrregular]. After Forward the
// caller has to write replies to the client, whatever the error.
func (m *Machine) Recorded() (result *wire.Result, replies []byte, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec := m.recording
	m.recording = recording{}
	result, err = wire.ParseResult(rec.messages)
	if _, failed := errors.AsType[*wire.ServerError](err); rec.overflowed && !failed {
		return nil, nil, wire.ErrTooLarge
	}
	return result, rec.messages, err
}
