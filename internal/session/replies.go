package session

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Route says what becomes of a message from the upstream.
type Route struct {
	// Before is to be written to the client first.
	Before []byte
	// Pass is set if the message goes to the client.
	Pass bool
	// Keep is set, by [Machine.Route] alone, if it is to be given to [Machine.Keep].
	Keep bool
}

// Reply takes a whole message from the upstream, or a run of rows, and says where it
// goes. The caller must keep others from writing to the client until it has: once
// the Machine has heard of a reply, it may answer the next request.
//
// A FATAL error must not be given to it. That ends no request, or a read that it
// cut short would pass for a whole one.
func (m *Machine) Reply(msg []byte) Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	route := m.route(msg[0], len(msg))
	if route.Keep {
		m.recording.add(msg)
		route.Keep = false
	}
	m.replied(msg)
	return route
}

// Route is the first half of Reply, for a message that is too long to hold.
func (m *Machine) Route(kind byte, size int) Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.route(kind, size)
}

// Keep takes the next bytes of such a message, if its Route asks for them.
func (m *Machine) Keep(chunk []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recording.add(chunk)
}

// Streamed is the second half of Reply. It is called once all of the message has
// come, for its end may come only on a Flush, which is not sent for a finished request.
func (m *Machine) Streamed(kind byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replied([]byte{kind, 0, 0, 0, 4})
}

func (m *Machine) route(kind byte, size int) Route {
	r := m.queue.head()
	switch unprompted := kind == wire.NotificationResponse || kind == wire.ParameterStatus; {
	case r == nil, unprompted && r.origin != relayed:
		return Route{Pass: true}
	case kind == wire.ReadyForQuery && m.parts != nil && r.origin != own:
		return Route{}
	case kind == wire.RowDescription && r.kind == wire.Execute && r.def.portal != nil && r.def.portal.described:
		return Route{} // it is volunteered by a server that has missed the client's Describe
	case r.recorded:
		return m.routeRecorded(r, kind, size)
	case kind == wire.ErrorResponse && r.refused:
		return Route{Before: wire.Error("54000", fmt.Sprintf(
			"catproxy: too many prepared statements: the limit is %d a connection (--max-prepared-statements)", m.config.MaxStatements))}
	}
	return Route{Pass: r.origin != onBehalf || kind == wire.ErrorResponse}
}

// replied is the transition for one reply, the upstream's or one that is made here.
func (m *Machine) replied(msg []byte) {
	r := m.queue.head()
	if r == nil {
		return
	}
	switch msg[0] {
	case wire.NoticeResponse:
		m.queue.replied.noticed = true
	case wire.CopyInResponse:
		m.flow = copying
		m.wake()
	case wire.ErrorResponse:
		m.failed(r, wire.ParseError(msg))
	case wire.ReadyForQuery:
		for ; r != nil && !r.endsBatch(); r = m.queue.head() { // no server is known to do this
			m.dequeue()
			m.ran(undefined.Script, undefined.step(0), outcome{unsure: true})
		}
		if r != nil {
			m.finish(r, wire.Status(msg))
		}
	case wire.CommandComplete:
		m.completed(r, msg)
	case wire.RowDescription:
		if r.kind == wire.Describe {
			r.def.markDescribed()
			if r.opens != nil {
				m.cursorOpened(r.opens.name)
			}
			m.finish(r, 0)
		}
	case wire.PortalSuspended, wire.ParseComplete, wire.BindComplete, wire.CloseComplete, wire.NoData, wire.EmptyQueryResponse:
		if msg[0] == wire.PortalSuspended && r.slot != nil && r.origin != local {
			r.slot.suspendedUpstream = m.rules.portalsRerun
		}
		if msg[0] == wire.NoData && (r.def.plainRead || r.opens != nil) {
			m.mayHaveFailedSilently()
		}
		if !r.endsBatch() {
			m.finish(r, 0)
		}
	}
}

func (def definition) markDescribed() {
	if def.statement != nil {
		def.statement.described = true
	}
	if def.portal != nil {
		def.portal.described = true
	}
}

// completed takes the tag of one statement.
func (m *Machine) completed(r *request, msg []byte) {
	if m.rules.lazyCursors && r.origin == relayed {
		m.followCursors(r, wire.Body(msg))
	}
	switch replied := &m.queue.replied; r.kind {
	case wire.Execute:
		if r.origin == relayed {
			m.tagged(wire.Body(msg))
		}
		m.portalStopped(r)
		m.finish(r, 0)
	case wire.Query:
		// Of a step that stands for several statements, only the request's end tells.
		if r.origin != own && replied.steps < r.def.stepCount() && !r.def.step(replied.steps).effect.Has(rewrite.Several) {
			m.endStep(r, outcome{})
		}
		m.dropUnnamed(&m.portals, r) // only running a statement replaces the portal
	}
}

func (m *Machine) portalStopped(r *request) {
	if r.kind == wire.Execute && r.slot != nil && r.origin != local {
		r.slot.suspendedUpstream = false
	}
}

// failed takes an error. In the extended protocol it ends the request, and the
// upstream skips all others until a Sync.
func (m *Machine) failed(r *request, err error) {
	replied := &m.queue.replied
	replied.failed, m.flow = true, serving
	m.portalStopped(r)
	if r.stopwatch != nil {
		r.stopwatch.refused = replied.steps == 0 && duckerr.Refused(err)
	}
	if m.parts != nil && r.origin != own {
		m.parts.failed = true
	}
	switch {
	case r.origin == own, r.origin == local, replied.steps == r.def.stepCount():
		m.followTransaction(0, outcome{err: err})
	case (r.runs() || m.mayRunEarly(r)) && m.lostCount(r):
		m.endRemainingSteps(r, outcome{unsure: true})
	case r.runs():
		m.endStep(r, outcome{err: err})
	default:
		m.followTransaction(0, outcome{err: err})
	}
	if r.endsBatch() {
		return
	}

	m.finish(r, 0)
	for r = m.queue.head(); r != nil && !m.rules.endsSkipping(r.kind); r = m.queue.head() {
		if r.stopwatch != nil {
			r.stopwatch.refused = true
		}
		m.dequeue()
	}
	if r == nil {
		m.flow = skipping
	}
}

// lostCount reports whether the tags so far do not tell which of a request's
// statements an error is about.
func (m *Machine) lostCount(r *request) bool {
	switch steps := m.queue.replied.steps; {
	case !r.def.effect.Has(rewrite.Several):
		return false
	case r.def.step(steps).effect.Has(rewrite.Several):
		return true
	case m.rules.runsTextsWhole:
		return steps == 0
	}
	// The scanner splits the body of a routine or rule, which PostgreSQL does not.
	return r.def.effect.Has(m.config.Traits.Changes)
}

// endStep applies the outcome to the request's next statement.
func (m *Machine) endStep(r *request, o outcome) {
	replied := &m.queue.replied
	o.noticed, replied.noticed = replied.noticed, false
	replied.anyNoticed = replied.anyNoticed || o.noticed
	if r.origin == relayed {
		m.history.worker.follow(r.def.Script, o)
	}
	m.ran(r.def.Script, r.def.step(replied.steps), o)
	replied.steps++
}

func (m *Machine) endRemainingSteps(r *request, o outcome) {
	for m.queue.replied.steps < r.def.stepCount() {
		m.endStep(r, o)
	}
}

// finish ends the oldest request, which has been acted on. status is that of its
// ReadyForQuery, if it has one.
func (m *Machine) finish(r *request, status byte) {
	replied, several := &m.queue.replied, r.def.effect.Has(rewrite.Several)
	switch {
	case replied.failed:
		if r.kind == wire.Parse && r.slot == &m.statements.unnamed && r.origin != onBehalf {
			m.dropUnnamed(&m.statements, r)
		}
	case r.origin == own:
	case r.runs():
		// Statements without a tag of their own have run too, unless duckgres has
		// ignored the whole text for its BEGIN, which it says in a notice.
		m.endRemainingSteps(r, outcome{unsure: several && m.rules.runsTextsWhole && (replied.noticed || replied.anyNoticed)})
	case several && m.mayRunEarly(r):
		m.endRemainingSteps(r, outcome{unsure: true})
	}
	if several && r.runs() {
		m.mayHaveFailedSilently()
	}
	if r.redefines() && !replied.failed {
		if r.def.portal != nil && r.origin != onBehalf { // one on the client's behalf stands for an earlier Bind
			r.def.portal.described = r.def.statement != nil && r.def.statement.described
		}
		m.define(r.slot, r.def, r.origin == local)
	}
	if r.kind == wire.Query {
		m.dropUnnamed(&m.statements, r)
	}
	if r.endsBatch() {
		m.ready(status)
	}
	m.dequeue()
}

// dropUnnamed drops the unnamed statement or portal, if the upstream does so on r.
func (m *Machine) dropUnnamed(table *names, r *request) {
	if m.rules.queryDropsUnnamed {
		m.define(&table.unnamed, undefined, r.origin == local)
	}
}
