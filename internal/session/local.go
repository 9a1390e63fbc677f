package session

import (
	"bytes"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// This file plays the server for the messages that are answered here. It only makes
// the replies. What they change is left to the transitions in replies.go.

var (
	parseComplete   = wire.Encode(&pgproto3.ParseComplete{})
	bindComplete    = wire.Encode(&pgproto3.BindComplete{})
	noData          = wire.Encode(&pgproto3.NoData{})
	portalSuspended = wire.Encode(&pgproto3.PortalSuspended{})
)

// enqueueHere queues one of the exchange's messages, to be answered here.
func (m *Machine) enqueueHere(msg []byte) request {
	var r request
	if hasSQL(msg) {
		r = m.requestWithSQL(msg)
	} else {
		r = m.requestFor(msg, m.usedBy(msg))
	}
	r.origin = local
	m.enqueue(&r)
	return r
}

// replyHere is Reply for messages that are made here. An empty one is left out.
func (m *Machine) replyHere(out *Output, messages ...[]byte) {
	for _, msg := range messages {
		if len(msg) == 0 {
			continue
		}
		if m.route(msg[0], len(msg)).Pass {
			out.Client = append(out.Client, msg)
		}
		m.replied(msg)
	}
}

// Serve answers the Question with a result. It reports false, and does nothing, if
// the client leaves more rows for later than there is room to keep.
func (m *Machine) Serve(result *wire.Result, out *Output) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	x := &m.exchange
	limit := 0
	if last := x.messages[x.last:]; last[0] == wire.Execute {
		limit, _ = rowLimit(last)
	}
	if suspends(limit, result.Count) && !m.hasRoomFor(result.Size()) {
		return false
	}
	m.playExchange(result, out, func(r request) {
		if r.kind == wire.Execute {
			m.executeHere(r.def.portal, limit, out)
			return
		}
		for ; result != nil; result = result.Next {
			m.replyHere(out, result.Description, result.Rows, result.Complete)
		}
	})
	m.owesSnapshot = m.rules.atomicBatches && (m.batch != noBatch || m.transaction.phase == inside)
	return true
}

var parseNothing = parseOwn(wire.Call{SQL: "SELECT"})

// takeOwedSnapshot comes before a client's message goes upstream. It makes PostgreSQL take the snapshot
// that it would have taken for a read which was answered here, after which the transaction's
// isolation level can no longer be set. That is not needed if the transaction is about to end, or has failed.
func (m *Machine) takeOwedSnapshot(kind byte, effect rewrite.Effect, out *Output) {
	if !m.owesSnapshot {
		return
	}
	if m.owesSnapshot = false; effect == rewrite.Ends || m.transactionState() == Unclear {
		return
	}
	messages := [][]byte{closeOwnStatement, parseNothing, closeOwnStatement}
	if kind == wire.Query && m.batch == noBatch { // After an error, PostgreSQL would skip the Query.
		messages = append(messages, syncMessage)
	}
	for _, msg := range messages {
		m.send(&request{kind: msg[0], origin: onBehalf}, msg, out)
	}
}

// playExchange answers the exchange's messages, and leaves the one that runs the statement
// to run. Without a result the statement cannot be described.
func (m *Machine) playExchange(result *wire.Result, out *Output, run func(request)) {
	x := &m.exchange
	switch first := x.first(); first[0] {
	case wire.Parse:
		x.script.statement.parse = bytes.Clone(first)
		x.script.statement.size += len(first)
	case wire.Execute: // of a portal that the upstream has bound
		used := m.usedBy(first)
		def, local := used.current, newLocalPortal(used.current.portal.bound, result)
		local.described, def.portal = def.portal.described, &local
		m.define(used, def, true)
	}
	for msg := range wire.Messages(x.messages) {
		switch r := m.enqueueHere(msg); {
		case r.kind == wire.Parse:
			m.replyHere(out, parseComplete)
		case r.kind == wire.Bind:
			*r.def.portal = newLocalPortal(msg, result)
			m.replyHere(out, bindComplete)
		case r.kind == wire.Describe && result == nil:
			m.replyHere(out, noData)
		case r.kind == wire.Describe:
			if msg[wire.HeaderSize] == wire.Statement {
				m.replyHere(out, result.Parameters)
			}
			if len(result.Description) == 0 { // duckgres sends no rows for a query that it does not know by its first word
				m.replyHere(out, noData)
			}
			m.replyHere(out, result.Description)
		default:
			if run(r); r.endsBatch() {
				m.readyHere(out)
			}
		}
	}
	x.end(false)
}

// Fail answers the Question with an error. Inside a transaction the upstream must
// have had an error too, or a COMMIT would keep what the client was told is lost.
// described has the statement's description, and partial what it has sent before
// the error. Either may be nil.
func (m *Machine) Fail(err *wire.ServerError, described, partial *wire.Result, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.flow = serving                                               // a statement of catproxy's own may have failed, which the client has yet to hear
	if m.exchange.question.Topic == Read && m.rules.portalsRerun { // such a server finds faults only at Execute
		m.playExchange(described, out, func(r request) {
			m.dropRows(r.def.portal)
			if r.kind == wire.Execute && partial != nil {
				m.replyHere(out, partial.Description)
			}
			for ; r.kind == wire.Query && partial != nil; partial = partial.Next {
				m.replyHere(out, partial.Description, partial.Rows, partial.Complete)
			}
			m.replyHere(out, err.Raw)
		})
		return
	}
	r := m.enqueueHere(m.exchange.first())
	if m.replyHere(out, err.Raw); r.endsBatch() {
		m.readyHere(out)
	}
	m.exchange.end(false)
}

// keepAliveAfter is how long the upstream may hear nothing from a connection whose
// reads are all answered here. It would close it as idle.
const keepAliveAfter = 10 * time.Second

type keepAlive struct {
	// sent is set by each request, so that lastSent need not cost each a look at the clock.
	sent     bool
	lastSent time.Time
}

// readyHere ends a batch of which the upstream has nothing left to finish.
func (m *Machine) readyHere(out *Output) {
	m.replyHere(out, wire.Ready(m.transaction.reported))
	now := m.config.Now()
	if !m.keepAlive.sent && now.Sub(m.keepAlive.lastSent) > keepAliveAfter {
		m.send(&request{kind: wire.Sync, origin: onBehalf}, syncMessage, out)
	}
	if m.keepAlive.sent {
		m.keepAlive = keepAlive{lastSent: now}
	}
}
