package session

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Topic is what a Question is about.
type Topic uint8

// The topics of a Question.
const (
	// Read asks for the result of a catalog read.
	Read Topic = iota
	// Description asks for the answer to a Describe of a catalog read. It is asked because duckgres may run the read
	// in order to describe it.
	Description
	// Preparation lets the catalog run statements of its own just before the client's BEGIN or DDL.
	// It cannot be answered with [Machine.Serve].
	Preparation
	// Opening says that the client's message is about to open a cursor over a catalog read. It cannot be answered with
	// [Machine.Serve], but the catalog may declare the cursor again over other rows before the message is forwarded.
	// The Status's HasCursor is also set by the cursor that is about to be opened.
	Opening
)

// A Question is what the catalog has to decide. The caller may run statements for it with [Machine.Run], and then
// calls one of [Machine.Serve], [Machine.Forward], [Machine.Record] and [Machine.Fail].
type Question struct {
	Topic Topic
	Status
	// Plan is the plan of the catalog read. It is nil for a Preparation.
	Plan *planner.Plan
	// WhyUncached says why the read's answer is never cached. It is empty if the answer may be cached.
	WhyUncached reason.Reason
	// Call holds the read's arguments, but not its SQL. They are valid until the next message is offered.
	wire.Call
	// Declaration is the text of the DECLARE statement up to its query. It is set only for an Opening.
	Declaration string
	// cursor is the cursor that is about to be opened. It is set only for an Opening.
	cursor *cursor
	// Bound is set if the arguments in Call come from a Bind message.
	Bound bool
	// Simple is set if the read is answered as a Query message would be, and not by the extended protocol.
	Simple bool
	// Described is set if the client expects a RowDescription before the rows.
	Described bool
}

// Question returns what the catalog has to decide, after [Machine.Request] has returned Ask or AskFirst.
func (m *Machine) Question() Question {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.exchange.question
}

// askAbout holds a single message back if it raises a Question. If asking is false, the message is left to the caller.
// def is what the message runs or describes, and used is the slot that def comes from. A Query has no slot.
func (m *Machine) askAbout(msg []byte, used *slot, def definition, out *Output) (next Next, asking bool) {
	// A FETCH may be for a cursor whose DECLARE is still in the queue, and is not known until it has been answered.
	mayAwaitDeclare := m.queue.defers > 0 && m.cursorCommandRunBy(msg, def) != nil
	if mayAwaitDeclare && m.repliesAreDue() {
		return m.waitForAll(out), true
	}
	q, raised := m.questionAbout(msg, used, def)
	if !raised {
		return Done, false
	}
	if m.repliesAreDue() {
		return m.waitForAll(out), true
	}
	if !m.quiet() {
		return Done, false
	}
	q.Status = m.status()
	m.exchange.begin(def.Script, msg)
	m.exchange.question = q
	return Ask, true
}

// questionAbout returns the Question that a single message raises, if it raises one. The Status is left empty.
// def is what the message runs or describes, and used is the slot that def comes from. A Query has no slot.
func (m *Machine) questionAbout(msg []byte, used *slot, def definition) (q Question, raised bool) {
	toFill := m.cursorToFill(msg, def)
	if toFill != nil {
		return toFill.openingQuestion(), true
	}
	kind := msg[0]
	runs := kind == wire.Query || kind == wire.Execute
	if runs && def.effect.Has(rewrite.Begins) {
		return Question{Topic: Preparation}, m.config.Catalog.WantsPreparation()
	}
	isSettled := m.history.worker == LastWorker && m.transactionState() == NoTransaction
	if runs && def.effect.Has(rewrite.DDL) && isSettled && m.config.Catalog.WantsPreparationForDDL() {
		return Question{Topic: Preparation}, true
	}

	st := def.statement
	switch {
	case !st.mayRaiseQuestion():
		return q, false
	case kind == wire.Describe && !m.rules.describeRuns:
		return q, false // PostgreSQL describes a read without running it, so there is nothing to save.
	case kind == wire.Query:
		return Question{Topic: Read, Plan: st.plan, WhyUncached: st.whyUncached, Simple: true, Described: true}, true
	case kind == wire.Describe && describesStatement(msg):
		q = Question{Topic: Description, Plan: st.plan, WhyUncached: st.whyUncached, Call: wire.Call{Types: st.types}}
		return q, !st.plan.Stats
	}
	return questionAboutUpstreamPortal(msg, used, def)
}

// questionAboutUpstreamPortal returns the Question for a Describe or Execute of a catalog read whose Bind has gone
// upstream. The catalog can still answer that on duckgres, which starts the read afresh at each Execute unless the
// portal is suspended.
func questionAboutUpstreamPortal(msg []byte, used *slot, def definition) (q Question, raised bool) {
	bindWasKept := def.portal != nil && def.portal.upstreamBind != nil
	if !bindWasKept || used.suspendedUpstream || def.statement.plan.Stats {
		return q, false
	}
	q, bindIsWellFormed := boundQuestion(def.statement, def.portal.upstreamBind)
	if msg[0] == wire.Describe {
		q.Topic = Description
		return q, bindIsWellFormed
	}
	_, executeIsWellFormed := rowLimit(msg)
	q.Described = !def.portal.described
	return q, bindIsWellFormed && executeIsWellFormed && msg[0] == wire.Execute
}

// boundQuestion returns the Question that asks for the result of a statement with the arguments of a Bind message.
func boundQuestion(st *statement, bindMessage []byte) (q Question, wellFormed bool) {
	var bind pgproto3.Bind
	err := bind.Decode(wire.Body(bindMessage))
	return Question{
		Topic:       Read,
		Plan:        st.plan,
		WhyUncached: st.whyUncached,
		Bound:       true,
		Call: wire.Call{
			Types:         st.types,
			Params:        bind.Parameters,
			ParamFormats:  bind.ParameterFormatCodes,
			ResultFormats: bind.ResultFormatCodes,
		},
	}, err == nil
}
