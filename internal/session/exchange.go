package session

import (
	"bytes"
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Topic is what a Question is about.
type Topic uint8

// The topics.
const (
	// Read asks for the result of a catalog statement.
	Read Topic = iota
	// Description asks for the answer to a Describe of one, for which the upstream
	// might run it.
	Description
	// Preparation is the catalog's chance to run statements before the client's
	// transaction begins. It cannot be served.
	Preparation
	// Opening is a Read whose rows go into a cursor that the client's message is about to open. It cannot
	// be served, but the cursor may be declared again. HasCursor is about the connection's other cursors.
	Opening
)

// A Question is what the catalog has to decide. The caller then calls one of
// [Machine.Serve], [Machine.Forward], [Machine.Record] and [Machine.Fail]. Until then
// it may run statements of its own.
type Question struct {
	Topic Topic
	Status
	// Plan is nil for a Preparation.
	Plan *planner.Plan
	// WhyUncached says why the answer is never kept, if it is not.
	WhyUncached reason.Reason
	// Call holds the arguments, until the next message is offered. Its SQL is not used.
	wire.Call
	// Declaration and cursor are set for an Opening. The first is the DECLARE, up to its query.
	Declaration string
	cursor      *cursor
	// Bound is set if Call has the arguments of a Bind.
	Bound bool
	// Simple is set for a Query message.
	Simple bool
	// Described is set if the reply has a RowDescription.
	Described bool
}

// An exchange is the client's messages for one Question, held back until it is known
// who answers them. It is a single message, or else Bind and Execute of one portal,
// perhaps with a Parse before and a Describe between them.
//
// Waiting for the rest of one is safe: a client that wants a reply sends Flush or
// Sync, which ends the wait.
type exchange struct {
	script   Script
	messages []byte
	last     int // the offset of the last message
	bind     []byte
	question Question
}

func (x *exchange) empty() bool { return len(x.messages) == 0 }

func (x *exchange) first() []byte {
	return x.messages[:1+binary.BigEndian.Uint32(x.messages[1:])]
}

func (x *exchange) begin(script Script, msg []byte) {
	x.script = script
	x.add(msg)
}

func (x *exchange) add(msg []byte) {
	x.last, x.messages = len(x.messages), append(x.messages, msg...)
	if msg[0] == wire.Bind {
		x.bind = x.messages[x.last:]
	}
}

// end empties the exchange. Its buffer is used again unless an Output refers to it.
func (x *exchange) end(inOutput bool) {
	const keptBuffer = 8 << 10
	buffer := x.messages[:0]
	if inOutput || cap(buffer) > keptBuffer {
		buffer = nil
	}
	*x = exchange{messages: buffer}
}

func portalOf(msg []byte) []byte {
	name, _ := wire.CString(wire.Body(msg))
	return name
}

// mayBindHere reports whether the portal of a Bind can exist without the upstream
// knowing of it.
func (m *Machine) mayBindHere(bind []byte) bool {
	return len(portalOf(bind)) == 0 ||
		!m.rules.sqlSeesNames && len(m.portals.named) < maxPortals/2 && m.hasRoomFor(len(bind))
}

func (m *Machine) continuesExchange(msg []byte) bool {
	x, body := &m.exchange, wire.Body(msg)
	switch last := x.messages[x.last]; {
	case msg[0] == wire.Bind && last == wire.Parse:
		return m.usedBy(msg) == &m.statements.unnamed && m.mayBindHere(msg)
	case msg[0] == wire.Describe && last == wire.Bind:
		kind, name := wire.Target(body)
		return kind == wire.Portal && bytes.Equal(name, portalOf(x.bind)) && len(body) == len(name)+2
	case msg[0] == wire.Execute && x.bind != nil:
		_, wellFormed := rowLimit(msg)
		return wellFormed && bytes.Equal(portalOf(msg), portalOf(x.bind))
	}
	return false
}

// rowLimit returns the most rows that an Execute asks for; 0 or less means all.
func rowLimit(execute []byte) (limit int, wellFormed bool) {
	_, rest := wire.CString(wire.Body(execute))
	if len(rest) != 4 {
		return 0, false
	}
	return int(int32(binary.BigEndian.Uint32(rest))), true
}

// hold takes the next message of an exchange, and asks once the Execute has come.
func (m *Machine) hold(msg []byte, out *Output) Next {
	x := &m.exchange
	if msg[0] != wire.Execute {
		x.add(msg)
		return Done
	}
	// The Bind that is being held back would end a suspended portal of its name.
	// While there is one, duckgres hangs on any other statement.
	if old := m.find(&m.portals, portalOf(msg)); m.quiet() && old != nil && old.suspendedUpstream {
		m.closeOnBehalf(old, wire.Portal, portalOf(msg), out)
	}
	// An earlier statement may begin a transaction, change a setting or run DDL.
	if m.waitForAll(out) {
		return Wait
	}
	described := x.messages[x.last] == wire.Describe
	x.add(msg)

	st, first := x.script.statement, x.first()
	// Until the replies had come, what a Bind's statement stands for was a guess.
	q, wellFormed := boundQuestion(st, x.bind)
	if !m.quiet() || !wellFormed || first[0] == wire.Bind && m.usedBy(first).expected().statement != st {
		m.release(false, m.reportPassed(x.script), out)
		return Done
	}
	q.Status, q.Described = m.status(), described || m.rules.volunteersDescription && !st.described
	x.question = q
	return Ask
}

// boundQuestion returns the Read of a statement with the arguments of a Bind.
func boundQuestion(st *statement, msg []byte) (q Question, wellFormed bool) {
	var bind pgproto3.Bind
	wellFormed = bind.Decode(wire.Body(msg)) == nil
	return Question{
		Plan: st.plan, WhyUncached: st.whyUncached, Bound: true,
		Call: wire.Call{Types: st.types, Params: bind.Parameters, ParamFormats: bind.ParameterFormatCodes, ResultFormats: bind.ResultFormatCodes},
	}, wellFormed
}

// questionAbout returns the Question that a single message raises, if the catalog may want
// a say in it. The message uses def, from the slot used unless it is a Query.
func (m *Machine) questionAbout(msg []byte, used *slot, def definition) (q Question, raised bool) {
	st, kind := def.statement, msg[0]
	switch toFill := m.cursorToFill(msg, def); {
	case toFill != nil:
		return toFill.opening(), true
	case (kind == wire.Query || kind == wire.Execute) && def.effect.Has(rewrite.Begins):
		return Question{Topic: Preparation}, m.config.Catalog.WantsPreparation()
	case !st.asks(), kind == wire.Describe && !m.rules.describeRuns:
		return q, false
	case kind == wire.Query:
		return Question{Topic: Read, Plan: st.plan, WhyUncached: st.whyUncached, Simple: true, Described: true}, true
	case kind == wire.Describe && msg[wire.HeaderSize] == wire.Statement:
		return Question{Topic: Description, Plan: st.plan, WhyUncached: st.whyUncached, Call: wire.Call{Types: st.types}}, !st.plan.Stats
	case def.portal == nil || def.portal.bound == nil || used.suspendedUpstream || st.plan.Stats:
		return q, false
	}
	// The upstream has the portal, but has done nothing for it that it would not do again.
	q, raised = boundQuestion(st, def.portal.bound)
	if kind == wire.Describe {
		q.Topic = Description
		return q, raised
	}
	_, wellFormed := rowLimit(msg)
	q.Described = !def.portal.described
	return q, raised && wellFormed && kind == wire.Execute
}

// askAbout makes an exchange of a single message, if it raises a Question.
func (m *Machine) askAbout(msg []byte, used *slot, def definition, out *Output) (next Next, asking bool) {
	mayAwaitDeclare := m.queue.defers > 0 && m.commandRunBy(msg, def) != nil
	if mayAwaitDeclare && m.waitForAll(out) {
		return Wait, true
	}
	q, raised := m.questionAbout(msg, used, def)
	if !raised {
		return Done, false
	}
	if m.waitForAll(out) {
		return Wait, true
	}
	if !m.quiet() {
		return Done, false
	}
	q.Status = m.status()
	m.exchange.begin(def.Script, msg)
	m.exchange.question = q
	return Ask, true
}

// askAboutHeldDescribe is for an exchange that has ended with a Describe, for which the
// upstream might scan. It forwards what comes before that, and asks about the rest.
func (m *Machine) askAboutHeldDescribe(out *Output) (next Next, asking bool) {
	x := &m.exchange
	if x.messages[x.last] != wire.Describe || !m.rules.describeRuns || !x.script.statement.plan.Reach.Scans {
		return Done, false
	}
	if script, describe := x.script, x.messages[x.last:]; x.last > 0 {
		x.messages = x.messages[:x.last]
		m.release(false, nil, out)
		x.begin(script, describe)
	}
	if m.waitForAll(out) {
		return Wait, true
	}
	used := m.usedBy(x.messages)
	if x.question, asking = m.questionAbout(x.messages, used, used.expected()); !asking || !m.quiet() {
		return Done, false
	}
	x.question.Status = m.status()
	return AskFirst, true
}

// Question returns what is to be decided, after Request has said Ask.
func (m *Machine) Question() Question {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.exchange.question
}

// Forward sends the exchange upstream as the client wrote it. Unless done is nil, it is
// called at a read's last reply, like a method of [Catalog].
func (m *Machine) Forward(done func(Run), out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.exchange.question.Topic {
	case Preparation: // The text may have more than its BEGIN.
		done = m.reportPassed(m.exchange.script)
	case Opening: // It is for done to count the cursor's read.
		m.exchange.question.cursor.read = nil
	}
	m.release(false, done, out)
}

// Record is Forward with the replies recorded instead of passed on, unless they have more
// bytes than limit. The caller then waits until the Machine has settled, and takes [Machine.Recorded].
func (m *Machine) Record(limit int, out *Output) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recording = recording{limit: limit}
	m.release(true, nil, out)
}

func (m *Machine) release(recorded bool, done func(Run), out *Output) {
	for msg := range wire.Messages(m.exchange.messages) {
		var r request
		if hasSQL(msg) {
			r = m.requestWithSQL(msg)
		} else {
			r = m.relay(msg, out)
		}
		r.recorded = recorded
		if r.runs() || r.opens != nil {
			r.stopwatch = m.startTiming(done)
		}
		m.send(&r, msg, out)
	}
	m.exchange.end(true)
}

func hasSQL(msg []byte) bool { return msg[0] == wire.Query || msg[0] == wire.Parse }

// requestWithSQL returns the request for the exchange's Query or Parse.
func (m *Machine) requestWithSQL(msg []byte) request {
	if msg[0] == wire.Parse {
		return m.parseRequest(nil, m.exchange.script)
	}
	return request{kind: wire.Query, def: definition{Script: m.exchange.script}}
}
