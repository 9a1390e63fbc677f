package session

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file plays the server's part for the requests that are answered locally. It only makes the replies. They then go
// through replies.go as the upstream's do, so that they change the connection's state in the same way.

// Serve answers the Question with a result. If the client's Execute leaves rows for later and there is no room to keep
// them, Serve does nothing and reports false.
func (m *Machine) Serve(result *wire.Result, out *Output) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	limit := 0
	last := m.exchange.last()
	if last[0] == wire.Execute {
		limit, _ = rowLimit(last)
	}
	if suspends(limit, result.Count) && !m.hasRoomFor(result.Size()) {
		return false
	}

	m.answerExchange(result, out, func(r request) {
		if r.kind == wire.Execute {
			m.executeLocally(r.def.portal, limit, out)
		} else {
			m.replyWithResults(result, out)
		}
	})
	inTransaction := m.batch != noBatch || m.transaction.phase == inside
	m.owesSnapshot = m.rules.atomicBatches && inTransaction
	return true
}

// Fail answers the Question with an error.
//
// Inside a transaction, the upstream must have had an error too. Otherwise a COMMIT would keep writes that the client
// takes for lost.
//
// described has the statement's description, and partial has what the statement sent before it failed.
// Either may be nil.
func (m *Machine) Fail(err *wire.ServerError, described, partial *wire.Result, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// If one of catproxy's own statements has failed, the Machine may be skipping requests. The client has not been
	// told of any error yet, so its held messages must still be queued and answered.
	m.flow = serving

	// duckgres accepts the Parse, Bind and Describe of a faulty read, and reports the fault only when the read runs.
	failsWhenRun := m.exchange.question.Topic == Read && m.rules.portalsRerun
	if failsWhenRun {
		m.failWhenRun(err, described, partial, out)
	} else {
		m.failAtFirstMessage(err, out)
	}
}

// failWhenRun lets the exchange's messages succeed up to its Query or Execute, which gets the error.
func (m *Machine) failWhenRun(err *wire.ServerError, described, partial *wire.Result, out *Output) {
	m.answerExchange(described, out, func(r request) {
		m.dropRows(r.def.portal)
		switch {
		case r.kind == wire.Query:
			m.replyWithResults(partial, out)
		case r.kind == wire.Execute && partial != nil:
			m.replyLocally(out, partial.Description)
		}
		m.replyLocally(out, err.Raw)
	})
}

// failAtFirstMessage answers the exchange's first message with the error. The others are skipped, as after any error.
func (m *Machine) failAtFirstMessage(err *wire.ServerError, out *Output) {
	r := m.enqueueLocally(m.exchange.first())
	m.replyLocally(out, err.Raw)
	if r.endsBatch() {
		m.readyLocally(out)
	}
	m.exchange.endAnswered()
}

// answerExchange answers each of the held messages. It calls run to make the replies to the Query or Execute.
// If result is nil, a Describe is answered with NoData.
func (m *Machine) answerExchange(result *wire.Result, out *Output, run func(request)) {
	x := &m.exchange
	first := x.first()
	switch first[0] {
	case wire.Parse:
		// The upstream will need this Parse if the client later uses the statement in a message that is forwarded.
		x.script.statement.parse = bytes.Clone(first)
		x.script.statement.size += len(first)
	case wire.Execute:
		// An exchange starts with Execute only if the portal's Bind has gone upstream.
		m.takeOverPortal(m.usedBy(first), result)
	}

	for msg := range wire.Messages(x.messages) {
		r := m.enqueueLocally(msg)
		switch r.kind {
		case wire.Parse:
			m.replyLocally(out, parseComplete)
		case wire.Bind:
			*r.def.portal = newLocalPortal(msg, result)
			m.replyLocally(out, bindComplete)
		case wire.Describe:
			m.describeLocally(msg, result, out)
		default:
			run(r)
			if r.endsBatch() {
				m.readyLocally(out)
			}
		}
	}
	x.endAnswered()
}

// describeLocally makes the replies to a Describe from the description in result, which may be nil.
func (m *Machine) describeLocally(describe []byte, result *wire.Result, out *Output) {
	if result == nil {
		m.replyLocally(out, noData)
		return
	}
	if describesStatement(describe) {
		m.replyLocally(out, result.Parameters)
	}
	if len(result.Description) == 0 {
		// duckgres tells by a statement's first word whether it returns rows, and so some queries have no description.
		m.replyLocally(out, noData)
		return
	}
	m.replyLocally(out, result.Description)
}

// replyWithResults makes the replies to each statement of a Query, from a chain of results. The chain may be empty.
func (m *Machine) replyWithResults(first *wire.Result, out *Output) {
	for result := first; result != nil; result = result.Next {
		m.replyLocally(out, result.Description, result.Rows, result.Complete)
	}
}

// readyLocally makes the ReadyForQuery for a batch of which the upstream has nothing left to finish.
func (m *Machine) readyLocally(out *Output) {
	m.replyLocally(out, wire.Ready(m.transaction.reported))
	m.keepUpstreamAlive(out)
}

// enqueueLocally queues a client's message that is about to be answered locally, and returns its request.
func (m *Machine) enqueueLocally(msg []byte) request {
	var r request
	if hasSQL(msg) {
		r = m.requestWithSQL(msg)
	} else {
		r = m.requestWithoutSQL(msg, m.usedBy(msg))
	}
	r.origin = local
	m.enqueue(&r)
	return r
}

// replyLocally treats messages that catproxy has made as replies to the oldest request, and adds those that the client
// should get to the Output. Empty messages are left out.
func (m *Machine) replyLocally(out *Output, messages ...[]byte) {
	for _, msg := range messages {
		if len(msg) == 0 {
			continue
		}
		delivery := m.deliveryOf(msg[0], len(msg))
		if delivery.Pass {
			out.Client = append(out.Client, msg)
		}
		m.applyReply(msg)
	}
}
