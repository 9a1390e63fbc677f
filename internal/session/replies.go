package session

import (
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// This file matches each reply to the oldest request. It works out which of the request's statements has ended, and
// when the request itself is over.

// applyReply updates the Machine for one reply, whether the upstream has sent it or catproxy has made it.
func (m *Machine) applyReply(msg []byte) {
	r := m.queue.head()
	if r == nil {
		return
	}
	switch msg[0] {
	case wire.NoticeResponse:
		m.queue.replied.noticed = true
	case wire.CopyInResponse:
		m.flow = copying
		m.wake() // No more replies come until the client's data is read, so the caller must stop waiting for them.
	case wire.ErrorResponse:
		m.applyError(r, wire.ParseError(msg))
	case wire.ReadyForQuery:
		m.applyReadyForQuery(wire.Status(msg))
	case wire.CommandComplete:
		m.applyCommandComplete(r, wire.Body(msg))
	case wire.RowDescription:
		m.applyRowDescription(r)
	case wire.PortalSuspended:
		if r.slot != nil && r.origin != local {
			r.slot.suspendedUpstream = m.rules.portalsRerun
		}
		m.finishUnlessItEndsBatch(r)
	case wire.NoData:
		// duckgres runs a query in order to describe it. If the query fails, it sends NoData and not the error.
		if r.def.plainRead || r.opens != nil {
			m.noteSilentFailure()
		}
		m.finishUnlessItEndsBatch(r)
	case wire.ParseComplete, wire.BindComplete, wire.CloseComplete, wire.EmptyQueryResponse:
		m.finishUnlessItEndsBatch(r)
	}
}

// applyReadyForQuery ends the oldest batch. status is the transaction status that the upstream has reported.
func (m *Machine) applyReadyForQuery(status byte) {
	// No server is known to end a batch and leave some of its requests unanswered. If one does, each of those is taken
	// for a statement that may have done anything.
	r := m.queue.head()
	for r != nil && !r.endsBatch() {
		m.dequeue()
		m.applyStatement(undefined.Script, undefined.step(0), ending{unsure: true})
		r = m.queue.head()
	}
	if r == nil {
		return
	}
	m.applyRequest(r)
	m.followReadyStatus(status)
	m.dequeue()
}

// applyRowDescription ends a Describe. In reply to any other request, a RowDescription only precedes the rows.
func (m *Machine) applyRowDescription(r *request) {
	if r.kind != wire.Describe {
		return
	}
	r.def.markDescribed()
	if r.opens != nil {
		m.cursorOpened(r.opens.name)
	}
	m.finish(r)
}

// applyCommandComplete takes the body of the message which says that one statement of a request has succeeded.
func (m *Machine) applyCommandComplete(r *request, body []byte) {
	if m.rules.lazyCursors && r.origin == relayed {
		m.followCursors(r, body)
	}
	switch r.kind {
	case wire.Execute:
		if r.origin == relayed {
			m.followExecuteTag(r, body)
		}
		r.markPortalStopped()
		m.finish(r)
	case wire.Query:
		if r.origin != own && m.tagEndsNextStep(r) {
			m.endStep(r, ending{})
		}
		// PostgreSQL drops the unnamed portal when a Query runs a statement. An empty Query leaves the portal alone.
		m.dropUnnamed(&m.portals, r)
	}
}

// tagEndsNextStep reports whether a CommandComplete means that the next step of a Query is over. It does not if that
// step stands for several statements. Such a step ends only with the whole Query.
func (m *Machine) tagEndsNextStep(r *request) bool {
	next := m.queue.replied.steps
	return next < r.def.stepCount() && !r.def.step(next).effect.Has(rewrite.Several)
}

// markPortalStopped notes that the upstream's portal is no longer suspended, if the request is an Execute that the
// upstream has just completed or failed.
func (r *request) markPortalStopped() {
	if r.kind == wire.Execute && r.slot != nil && r.origin != local {
		r.slot.suspendedUpstream = false
	}
}

// applyError takes an error in reply to the oldest request.
func (m *Machine) applyError(r *request, err error) {
	replied := &m.queue.replied
	replied.failed = true
	m.flow = serving // An error ends a COPY.
	r.markPortalStopped()
	if r.stopwatch != nil {
		r.stopwatch.refused = replied.steps == 0 && duckerr.Refused(err)
	}
	if m.parts != nil && r.origin != own {
		m.parts.failed = true
	}
	m.endFailedStatement(r, err)

	// A request that ends a batch still gets its ReadyForQuery. For any other, the error is the last reply.
	if !r.endsBatch() {
		m.finish(r)
		m.skipRestOfBatch()
	}
}

// endFailedStatement applies an error to the statement that has caused it. If none of the client's statements was
// running upstream, the error only affects the transaction.
func (m *Machine) endFailedStatement(r *request, err error) {
	const noEffect = 0
	allStepsEnded := m.queue.replied.steps == r.def.stepCount()
	switch {
	case r.origin == own, r.origin == local, allStepsEnded:
		m.followTransaction(noEffect, ending{err: err})
	case m.mayRun(r) && m.cannotTellWhichStepFailed(r):
		m.endRemainingSteps(r, ending{unsure: true})
	case r.runs():
		m.endStep(r, ending{err: err})
	default:
		m.followTransaction(noEffect, ending{err: err})
	}
}

// cannotTellWhichStepFailed reports whether counting the tags so far does not show which statement of a request an
// error is about.
func (m *Machine) cannotTellWhichStepFailed(r *request) bool {
	stepsEnded := m.queue.replied.steps
	switch {
	case !r.def.effect.Has(rewrite.Several):
		return false
	case r.def.step(stepsEnded).effect.Has(rewrite.Several):
		return true
	case m.rules.runsTextsWhole:
		// Until a first tag has come, duckgres may be running the whole text as one.
		return stepsEnded == 0
	}
	// DDL may define a routine or a rule. The scanner splits its body at each semicolon, and PostgreSQL does not,
	// so there may be more steps than tags.
	return r.def.effect.Has(m.config.Traits.Changes)
}

// skipRestOfBatch drops the queued requests that the upstream ignores after an error in the extended protocol.
// If the client has not ended the batch yet, the requests that it sends next are skipped too.
func (m *Machine) skipRestOfBatch() {
	for m.queue.len() > 0 {
		r := m.queue.head()
		if m.rules.endsSkipping(r.kind) {
			return
		}
		if r.stopwatch != nil {
			r.stopwatch.refused = true
		}
		m.dequeue()
	}
	m.flow = skipping
}

// endStep applies the first statement of the oldest request that has not ended yet.
func (m *Machine) endStep(r *request, end ending) {
	replied := &m.queue.replied
	end.noticed = replied.noticed
	if replied.noticed {
		replied.noticedEarlier = true
		replied.noticed = false
	}
	if r.origin == relayed {
		m.history.worker.follow(r.def.Script, end)
	}
	m.applyStatement(r.def.Script, r.def.step(replied.steps), end)
	replied.steps++
}

// endRemainingSteps applies all statements of the oldest request that have not ended yet, with the same ending.
func (m *Machine) endRemainingSteps(r *request, end ending) {
	for m.queue.replied.steps < r.def.stepCount() {
		m.endStep(r, end)
	}
}

// finishUnlessItEndsBatch finishes the oldest request, unless it is one that still awaits a ReadyForQuery.
func (m *Machine) finishUnlessItEndsBatch(r *request) {
	if !r.endsBatch() {
		m.finish(r)
	}
}

// finish applies the oldest request, whose last reply has come, and takes it off the queue.
func (m *Machine) finish(r *request) {
	m.applyRequest(r)
	m.dequeue()
}

// applyRequest applies whatever the oldest request has done that its earlier replies have not shown.
// It is called at the request's last reply.
func (m *Machine) applyRequest(r *request) {
	failed := m.queue.replied.failed
	if !failed && r.origin != own {
		m.endUntaggedSteps(r)
	}
	parsesUnnamed := r.kind == wire.Parse && r.slot == &m.statements.unnamed
	if failed && parsesUnnamed && r.origin != onBehalf {
		m.dropUnnamed(&m.statements, r)
	}
	if r.runs() && r.def.effect.Has(rewrite.Several) {
		m.noteSilentFailure()
	}
	if !failed && r.redefines() {
		m.applyDefinition(r)
	}
	if r.kind == wire.Query {
		m.dropUnnamed(&m.statements, r)
	}
}

// endUntaggedSteps applies those statements of a successful request that no CommandComplete has ended.
func (m *Machine) endUntaggedSteps(r *request) {
	several := r.def.effect.Has(rewrite.Several)
	switch {
	case r.runs():
		// The statements have run, with one exception. duckgres may ignore a whole text that starts with BEGIN if a
		// transaction is open already, and it then sends a notice.
		replied := &m.queue.replied
		hadNotice := replied.noticed || replied.noticedEarlier
		mayBeIgnored := several && m.rules.runsTextsWhole && hadNotice
		m.endRemainingSteps(r, ending{unsure: mayBeIgnored})
	case several && m.mayRunEarly(r):
		m.endRemainingSteps(r, ending{unsure: true})
	}
}

// applyDefinition gives a name the meaning that a successful Parse, Bind or Close has asked for.
func (m *Machine) applyDefinition(r *request) {
	// A new portal counts as described if its statement has been. A Bind on the client's behalf only repeats an earlier
	// one, so its portal stays as described as it was.
	if r.def.portal != nil && r.origin != onBehalf {
		r.def.portal.described = r.def.statement != nil && r.def.statement.described
	}
	m.define(r.slot, r.def, r.origin == local)
}

// dropUnnamed drops the unnamed statement or the unnamed portal, depending on the table, as a side effect of a request.
// It does nothing on duckgres, which keeps them.
func (m *Machine) dropUnnamed(table *names, r *request) {
	if m.rules.queryDropsUnnamed {
		m.define(&table.unnamed, undefined, r.origin == local)
	}
}
