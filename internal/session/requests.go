package session

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Next says what the caller of [Machine.Request] has to do once it has written the Output.
type Next uint8

// The things that the caller may have to do next.
const (
	// Done means that the message has been dealt with. The caller discards it.
	Done Next = iota
	// Wait means that the caller waits for [Machine.Progress], and then offers the same message again.
	Wait
	// Stream means that the caller copies the message to the upstream.
	Stream
	// ScanAndStream means that the caller copies the message to the upstream, and scans its SQL on the way.
	// It must call [Machine.Scanned] before it sends the last byte.
	ScanAndStream
	// Ask means that the caller discards the message, and has the catalog decide [Machine.Question] before it offers
	// the next one.
	Ask
	// AskFirst means that the caller has the catalog decide [Machine.Question], and then offers the same message
	// again. The Question is about earlier messages, or about only a part of this one.
	AskFirst
)

// NeededOf returns how many bytes of a client's message have to be given to [Machine.Request].
func NeededOf(kind byte, size int) int {
	if hasRequestBody(kind) {
		return min(size, wire.MaxWhole)
	}
	return wire.HeaderSize
}

// Request takes the client's next message, which has size bytes. msg is as much of its start as [NeededOf] asks for.
func (m *Machine) Request(msg []byte, size int, out *Output) Next {
	m.mu.Lock()
	defer m.mu.Unlock()
	whole := len(msg) == size

	if !m.exchange.empty() {
		if whole && m.continuesExchange(msg) {
			return m.continueExchange(msg, out)
		}
		next, forwarded := m.interruptExchange(out)
		if !forwarded {
			return next
		}
	}
	if m.queue.full() && m.repliesAreDue() {
		// Letting half of the queue drain saves waking the caller for every reply.
		return m.waitBelow(m.queue.len()/2+1, out)
	}

	kind := msg[0]
	switch {
	case !hasRequestBody(kind):
		return m.takeByType(kind, size, out)
	case m.skips(kind):
		return Done
	case !whole:
		return m.takeLongRequest(msg, out)
	case kind == wire.Query:
		return m.takeQuery(msg, out)
	case kind == wire.Parse:
		return m.takeParse(msg, out)
	}
	return m.takeRequestWithoutSQL(msg, out)
}

// takeByType takes a client's message whose body does not matter to the Machine, such as Sync, Flush or CopyData.
func (m *Machine) takeByType(kind byte, size int, out *Output) Next {
	switch kind {
	case wire.Sync:
		return m.takeSync(size, out)
	case wire.Flush:
		if m.batch == localBatch {
			return Done // The upstream holds no replies to this batch that it could flush.
		}
	case wire.CopyDone, wire.CopyFail:
		return m.takeEndOfCopy(out)
	}
	return Stream
}

// takeSync passes a client's Sync on, or answers it if the upstream has no part of the batch to finish.
func (m *Machine) takeSync(size int, out *Output) Next {
	// The upstream ignores a Sync during COPY FROM STDIN, but answers it if the COPY has just failed. So such a Sync
	// is dropped, which leaves no doubt about which replies will come. If a COPY may be about to start, the Sync is
	// held back until the upstream's reply shows whether it has.
	if m.copyMayStart() {
		return m.waitForOldest(out)
	}
	if m.flow == copying {
		return Done
	}

	wellFormed := size == len(syncMessage)
	if m.batch != localBatch || !wellFormed {
		m.enqueue(&request{kind: wire.Sync})
		return Stream
	}
	if m.repliesAreDue() {
		return m.waitForAll(out)
	}
	m.enqueue(&request{kind: wire.Sync, origin: local})
	m.readyLocally(out)
	return Done
}

// takeEndOfCopy takes a client's CopyDone or CopyFail.
func (m *Machine) takeEndOfCopy(out *Output) Next {
	// A client may send all its data before the upstream has asked for any. The end has to wait for that, or the
	// Machine would take the COPY for running when it is over.
	if m.copyMayStart() {
		return m.waitForOldest(out)
	}
	if m.flow == copying {
		m.flow = serving
		m.unflushed = m.batch == upstreamBatch
	}
	return Stream
}

// takeQuery takes a whole Query message from the client.
func (m *Machine) takeQuery(msg []byte, out *Output) Next {
	if m.parts != nil {
		return m.continueInParts(msg, out)
	}
	sql, wellFormed := sqlOf(msg)
	script := m.scriptOf(sql)

	// A Query in the middle of a batch also ends that batch, so the upstream must get it if it has the batch's start.
	if !wellFormed || m.batch == upstreamBatch {
		m.sendQuery(msg, script, out)
		return Done
	}
	if script.isSeparable() && m.config.Traits.Lake && m.flow == serving {
		return m.continueInParts(msg, out)
	}
	return m.askOrSendQuery(msg, script, out)
}

// askOrSendQuery raises a Question about a Query if the catalog wants one, and otherwise sends the Query upstream.
func (m *Machine) askOrSendQuery(msg []byte, script Script, out *Output) Next {
	next, asking := m.askAbout(msg, nil, definition{Script: script}, out)
	if asking {
		return next
	}
	m.sendQuery(msg, script, out)
	return Done
}

// sendQuery sends a client's Query upstream without asking the catalog.
func (m *Machine) sendQuery(msg []byte, script Script, out *Output) {
	r := request{kind: wire.Query, def: definition{Script: script}}
	r.stopwatch = m.startTiming(m.passedReporter(script))
	m.send(&r, msg, out)
}

// takeRequestWithoutSQL takes a whole Bind, Describe, Execute, Close or FunctionCall from the client.
func (m *Machine) takeRequestWithoutSQL(msg []byte, out *Output) Next {
	used := m.usedBy(msg)
	if msg[0] == wire.Bind {
		def := used.expected()
		if def.statement.mayRaiseQuestion() && m.mayBindLocally(msg) {
			m.exchange.begin(def.Script, msg)
			return Done
		}
	}
	if m.mustWaitToUse(used) {
		return m.waitForAll(out)
	}
	answered := m.answerFromPortal(used, msg, out)
	if answered {
		return Done
	}
	next, asking := m.askAbout(msg, used, used.expected(), out)
	if asking {
		return next
	}

	r := m.prepareToRelay(msg, out)
	switch {
	case r.kind == wire.Execute:
		r.stopwatch = m.startTiming(m.passedReporter(r.def.Script))
	case r.opens != nil && m.deferred.expected:
		r.stopwatch = m.startTiming(m.reportResumed)
	}
	m.send(&r, msg, out)
	return Done
}

// usedBy returns the slot of the statement that a Bind binds, or of whatever a Describe or Execute names.
// It returns nil for other messages, and for a name that is not followed.
func (m *Machine) usedBy(msg []byte) *slot {
	switch msg[0] {
	case wire.Bind:
		return m.find(&m.statements, statementOf(msg))
	case wire.Describe:
		kind, name, wellFormed := describedBy(msg)
		if !wellFormed {
			return nil // The message goes upstream, which will tell the client what is wrong with it.
		}
		return m.find(m.namesOf(kind), name)
	case wire.Execute:
		return m.find(&m.portals, portalOf(msg))
	}
	return nil
}

// prepareToRelay returns the request for a message without SQL that is about to go upstream. msg may be only its start.
// If the message uses a name that was defined locally, the upstream is first sent what it has missed.
func (m *Machine) prepareToRelay(msg []byte, out *Output) request {
	used := m.usedBy(msg)
	if used != nil && used.upstreamBehind && used.redefining == 0 {
		m.catchUp(used, msg, out)
	}
	r := m.requestWithoutSQL(msg, used)

	// duckgres runs nothing at Bind. If the arguments are kept, the catalog can still answer the portal's Execute.
	mayBeAnsweredLater := r.kind == wire.Bind && m.rules.portalsRerun && r.def.statement.mayRaiseQuestion()
	whole := len(msg) == declaredSize(msg)
	if mayBeAnsweredLater && whole && m.hasRoomFor(len(msg)) {
		*r.def.portal = portal{upstreamBind: bytes.Clone(msg), size: len(msg)}
	}
	return r
}

// requestWithoutSQL returns the request for a Bind, Describe, Execute, Close or FunctionCall.
// used is the slot that [Machine.usedBy] gives for the message.
func (m *Machine) requestWithoutSQL(msg []byte, used *slot) request {
	r := request{kind: msg[0], def: used.expected()}
	switch r.kind {
	case wire.Bind:
		r.slot = m.findOrAdd(&m.portals, portalOf(msg))
		if r.def.mentionsCatalog {
			r.def.portal = &portal{}
		}
	case wire.Describe:
		r.opens = m.cursorCommandRunBy(msg, r.def)
	case wire.Execute:
		r.slot = used
	case wire.Close:
		kind, name := wire.Target(wire.Body(msg))
		r.slot = m.find(m.namesOf(kind), name)
	case wire.FunctionCall:
		r.def = definition{Script: Script{effect: rewrite.Opaque}}
	}
	return r
}
