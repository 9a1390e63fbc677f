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

// Run sends statements of catproxy's own in one batch, while a Question is open or right
// after its recorded replies. An error skips those after it. The caller waits until the
// Machine has settled, and takes [Machine.Replies]. Rows beyond limit bytes are dropped.
func (m *Machine) Run(calls []wire.Call, limit int, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.batch
	send := func(endsCall bool, messages ...[]byte) {
		for i, msg := range messages {
			m.send(&request{kind: msg[0], origin: own, recorded: true, endsCall: endsCall && i == len(messages)-1}, msg, out)
		}
	}
	m.recording = recording{limit: limit, calls: len(calls)}
	for _, call := range calls {
		send(true, messagesOf(call)...)
	}
	switch {
	case calls[0].Manner == wire.Simple:
	case before == upstreamBatch && m.rules.atomicBatches: // a Sync would commit for the client
		send(false, closeOwnStatement)
		return
	case m.rules.sqlSeesNames: // then not even an error may leave the statement behind
		send(false, syncMessage, closeOwnStatement, syncMessage)
	default:
		send(false, closeOwnStatement, syncMessage)
	}
	if before != noBatch {
		m.batch = localBatch
	}
}

// messagesOf begins with a Close, since an error may have skipped the last one.
func messagesOf(call wire.Call) [][]byte {
	switch {
	case call.Manner == wire.Simple:
		return [][]byte{wire.Encode(&pgproto3.Query{String: call.SQL})}
	case call.Manner == wire.Extended:
		return [][]byte{closeOwnStatement, parseOwn(call), bindOwn(call), executeOwn, closeOwnPortal}
	case len(call.Params) > 0:
		return [][]byte{closeOwnStatement, parseOwn(call), bindOwn(call), describeOwnPortal, closeOwnPortal}
	}
	return [][]byte{closeOwnStatement, parseOwn(call), describeOwn}
}

// A recording keeps the replies to a statement of catproxy's own, or to a forwarded
// exchange.
type recording struct {
	messages   []byte
	limit      int
	overflowed bool
	// spilling is set from the overflow of a client's replies until Settled has said so.
	spilling bool

	// calls is how many statements of catproxy's own were sent, and ended has those that are over.
	calls int
	ended []wire.Reply
}

// take empties the recording, and returns its messages and what they amount to.
func (rec *recording) take() (wire.Reply, []byte) {
	messages, overflowed := rec.messages, rec.overflowed
	rec.messages, rec.overflowed = nil, false
	result, err := wire.ParseResult(messages)
	if _, failed := errors.AsType[*wire.ServerError](err); failed {
		return wire.Reply{Err: err, Partial: result}, messages
	}
	if overflowed {
		return wire.Reply{Err: wire.ErrTooLarge}, nil
	}
	return wire.Reply{Result: result, Err: err}, messages
}

// endCall takes the replies so far for those to the next call.
func (rec *recording) endCall() {
	reply, messages := rec.take()
	if len(messages) == 0 && reply.Err == nil {
		reply = wire.Reply{Err: wire.ErrSkipped}
	}
	rec.ended = append(rec.ended, reply)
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
	if !clients && kind != wire.DataRow && kind != wire.CopyData || !rec.overflowed && len(rec.messages)+size <= rec.limit {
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

// Replies returns one for each call of the last Run. Their errors are [wire.ServerError],
// [wire.ErrTooLarge], [wire.ErrIrregular] and [wire.ErrSkipped].
func (m *Machine) Replies() []wire.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec := m.recording
	m.recording = recording{}
	for len(rec.ended) < rec.calls {
		rec.ended = append(rec.ended, wire.Reply{Err: wire.ErrSkipped})
	}
	if late, _ := rec.take(); late.Err != nil && rec.ended[rec.calls-1].Err == nil { // a Sync can fail to commit
		rec.ended[rec.calls-1] = late
	}
	return rec.ended
}

// Recorded returns the outcome of the last [Machine.Record], and the messages that the caller has
// to write to the client whatever that is.
func (m *Machine) Recorded() (reply wire.Reply, messages []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reply, messages = m.recording.take()
	m.recording = recording{}
	return reply, messages
}
