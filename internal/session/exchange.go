package session

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/wire"
)

// An exchange is the client's messages for one Question. They are held back until it is known whether catproxy or the
// upstream answers them.
//
// It is either a single message, or the Bind and Execute of one portal. Those two may have a Parse before them and a
// Describe between them.
//
// Holding messages back while the rest is awaited cannot hang the client. A client that wants a reply has to send
// Flush or Sync, and either of them ends the exchange.
type exchange struct {
	// script is what is known of the SQL that the messages are about.
	script Script
	// messages are the held messages, one after the other.
	messages []byte
	// lastOffset is where the latest message starts in messages.
	lastOffset int
	// bind is the exchange's Bind message, or nil if it has none.
	bind []byte
	// question is what the catalog is being asked. It is set once the exchange is complete.
	question Question
}

// maxKeptExchangeBuffer is the size of the largest buffer that is kept from one exchange for the next.
const maxKeptExchangeBuffer = 8 << 10

func (x *exchange) empty() bool { return len(x.messages) == 0 }

func (x *exchange) first() []byte { return x.messages[:declaredSize(x.messages)] }

func (x *exchange) last() []byte { return x.messages[x.lastOffset:] }

func (x *exchange) begin(script Script, msg []byte) {
	x.script = script
	x.add(msg)
}

func (x *exchange) add(msg []byte) {
	x.lastOffset = len(x.messages)
	x.messages = append(x.messages, msg...)
	if msg[0] == wire.Bind {
		x.bind = x.last()
	}
}

// endAnswered empties an exchange that was answered locally. A small buffer is kept, to save the next an allocation.
func (x *exchange) endAnswered() {
	buffer := x.messages[:0]
	if cap(buffer) > maxKeptExchangeBuffer {
		buffer = nil
	}
	*x = exchange{messages: buffer}
}

// endForwarded empties an exchange that goes upstream. Its buffer cannot be reused, because an Output points into it.
func (x *exchange) endForwarded() { *x = exchange{} }

// mayBindLocally reports whether the portal that a Bind makes can exist without the upstream knowing of it.
func (m *Machine) mayBindLocally(bind []byte) bool {
	if len(portalOf(bind)) == 0 {
		return true
	}
	if m.rules.sqlSeesNames {
		return false // The client could FETCH from the named portal.
	}
	return len(m.portals.named) < maxPortals/2 && m.hasRoomFor(len(bind))
}

// continuesExchange reports whether a message is the next of the Parse, Bind, Describe and Execute of the read that is
// being held back.
func (m *Machine) continuesExchange(msg []byte) bool {
	x := &m.exchange
	previous := x.last()[0]
	switch {
	case msg[0] == wire.Bind && previous == wire.Parse:
		return m.usedBy(msg) == &m.statements.unnamed && m.mayBindLocally(msg)
	case msg[0] == wire.Describe && previous == wire.Bind:
		kind, name, wellFormed := describedBy(msg)
		return wellFormed && kind == wire.Portal && bytes.Equal(name, portalOf(x.bind))
	case msg[0] == wire.Execute && x.bind != nil:
		_, wellFormed := rowLimit(msg)
		return wellFormed && bytes.Equal(portalOf(msg), portalOf(x.bind))
	}
	return false
}

// continueExchange adds a message to the exchange. An Execute completes it, and the catalog is then asked.
func (m *Machine) continueExchange(msg []byte, out *Output) Next {
	x := &m.exchange
	if msg[0] != wire.Execute {
		x.add(msg)
		return Done
	}
	m.closeReplacedPortal(portalOf(msg), out)

	// The answer depends on the earlier statements, which may begin a transaction, change a setting or run DDL.
	if m.repliesAreDue() {
		return m.waitForAll(out)
	}
	hasDescribe := x.last()[0] == wire.Describe
	x.add(msg)

	st := x.script.statement
	q, wellFormed := boundQuestion(st, x.bind)
	if !m.quiet() || !wellFormed || m.bindsAnotherStatement() {
		m.forwardExchange(m.passedReporter(x.script), out)
		return Done
	}
	volunteered := m.rules.volunteersDescription && !st.described
	q.Described = hasDescribe || volunteered
	q.Status = m.status()
	x.question = q
	return Ask
}

// closeReplacedPortal closes the upstream's portal of the given name if it is suspended. The Bind that is being held
// back would have replaced it. As long as it is left open, duckgres hangs on any statement that the catalog runs.
func (m *Machine) closeReplacedPortal(name []byte, out *Output) {
	old := m.find(&m.portals, name)
	if m.quiet() && old != nil && old.suspendedUpstream {
		m.closeOnBehalf(old, wire.Portal, name, out)
	}
}

// bindsAnotherStatement reports whether the exchange began with a Bind whose statement is not the expected one after
// all. For example, the Parse of that statement may have been in the queue then, and have failed since.
func (m *Machine) bindsAnotherStatement() bool {
	first := m.exchange.first()
	if first[0] != wire.Bind {
		return false
	}
	return m.usedBy(first).expected().statement != m.exchange.script.statement
}

// interruptExchange gets the held messages out of the way of a message that does not belong with them.
// If it could not forward them yet, next says what the caller has to do first.
func (m *Machine) interruptExchange(out *Output) (next Next, forwarded bool) {
	if m.mustWaitToUse(m.usedBy(m.exchange.first())) {
		return m.waitForAll(out), false
	}
	if m.holdsDescribeThatScans() {
		next, asking := m.askAboutHeldDescribe(out)
		if asking {
			return next, false
		}
	}
	m.forwardExchange(nil, out)
	return Done, true
}

// holdsDescribeThatScans reports whether the exchange ends with a Describe for which duckgres may run a read that
// fetches the statistics of every table. Such a Describe is worth a Question even without an Execute.
func (m *Machine) holdsDescribeThatScans() bool {
	x := &m.exchange
	return x.last()[0] == wire.Describe && m.rules.describeRuns && x.script.statement.plan.Reach.Scans
}

// askAboutHeldDescribe forwards the messages before the exchange's final Describe, and raises a Question about the
// Describe alone. asking is false if the Describe has to be forwarded too.
func (m *Machine) askAboutHeldDescribe(out *Output) (next Next, asking bool) {
	x := &m.exchange
	if x.lastOffset > 0 {
		script := x.script
		describe := x.last()
		x.messages = x.messages[:x.lastOffset]
		m.forwardExchange(nil, out)
		x.begin(script, describe)
	}
	if m.repliesAreDue() {
		return m.waitForAll(out), true
	}

	describe := x.messages
	used := m.usedBy(describe)
	x.question, asking = m.questionAbout(describe, used, used.expected())
	if !asking || !m.quiet() {
		return Done, false
	}
	x.question.Status = m.status()
	return AskFirst, true
}
