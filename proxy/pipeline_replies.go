package proxy

import (
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A route says where a reply goes. The zero route is to the client, unchanged.
type route struct {
	recording   *recording
	drop        bool
	replacement []byte // sent if the reply is dropped
}

// route returns where the upstream's next message goes.
func (p *pipeline) route(kind byte) route {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.queue.head()
	unprompted := kind == wire.NotificationResponse || kind == wire.ParameterStatus
	switch {
	case r == nil, unprompted && (r.own || r.hidden):
		return route{}
	case kind == wire.RowDescription && r.kind == wire.Execute && r.def.portal != nil && r.def.portal.described:
		return route{drop: true} // the client's Describe was answered here, so the upstream volunteers one
	case r.recording != nil:
		return route{recording: r.recording}
	case kind == wire.ErrorResponse:
		return route{drop: r.refusal != nil, replacement: r.refusal}
	}
	return route{drop: r.hidden}
}

// replied takes note of one message from the upstream. body is needed only for
// CommandComplete and ReadyForQuery.
func (p *pipeline) replied(kind byte, body []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.queue.head()
	if r == nil {
		return
	}
	switch kind {
	case wire.NoticeResponse:
		r.noticed = true
	case wire.CopyInResponse:
		p.copying = true
		p.signal()
	case wire.ErrorResponse:
		p.fail(r)
	case wire.ReadyForQuery:
		for ; r != nil && !r.endsBatch(); r = p.queue.head() { // no server is known to do this
			p.drop()
			p.state.Ran(dialect.Outcome{Effect: rewrite.Unknown})
		}
		if r != nil {
			p.finish(r, nil, statusOf(body))
		}
	case wire.CommandComplete:
		if r.completed = true; r.kind == wire.Execute {
			tag, _ := wire.CString(body)
			p.finish(r, tag, 0)
		}
	case wire.RowDescription:
		if r.kind == wire.Describe {
			r.def.markDescribed()
			p.finish(r, nil, 0)
		}
	case wire.PortalSuspended:
		p.suspended = p.traits.PortalsRerun
		fallthrough
	case wire.ParseComplete, wire.BindComplete, wire.CloseComplete, wire.NoData, wire.EmptyQueryResponse:
		if !r.endsBatch() {
			p.finish(r, nil, 0)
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

// fail handles an error. In the extended protocol it ends the request, and the
// upstream skips all others until a Sync.
func (p *pipeline) fail(r *request) {
	r.failed, p.copying = true, false
	if r.endsBatch() {
		return
	}
	p.finish(r, nil, 0)
	for r = p.queue.head(); r != nil && !p.endsSkip(r.kind); r = p.queue.head() {
		p.drop()
	}
	p.skipping = r == nil
}

// finish ends the oldest request, which the upstream has acted on. status is
// that of its ReadyForQuery, if it has one.
func (p *pipeline) finish(r *request, tag []byte, status byte) {
	switch {
	case r.slot == nil:
	case !r.failed:
		if r.def.portal != nil && !r.hidden { // a hidden Bind stands for one that the client sent earlier
			r.def.portal.described = r.def.statement.described
		}
		r.slot.held, r.slot.disowned = r.def, false
	case p.traits.QueryDropsUnnamed && r.slot == &p.statements.unnamed && r.kind == wire.Parse && !r.hidden:
		r.slot.held = undefined
	}

	switch {
	case r.runs() && !r.own:
		p.ran(r, tag)
	case p.mayRunEarly(r) && r.def.effect.Has(rewrite.Several): // some of it may have run
		p.state.Ran(dialect.Outcome{Effect: r.def.effect, Failed: true})
	case r.failed:
		p.state.Ran(dialect.Outcome{Failed: true})
	}
	if r.endsBatch() {
		p.ready(status)
	}

	mayHaveCommitted := r.endsBatch() || !p.traits.AtomicBatches
	p.drop()
	if p.uncommitted && mayHaveCommitted && p.ddls == 0 && p.state.Transaction() == dialect.None {
		p.uncommitted = false
	}
}

// ran applies the effects of a client's statement.
func (p *pipeline) ran(r *request, tag []byte) {
	effect := r.def.effect
	p.state.Ran(dialect.Outcome{Effect: effect, Text: r.def.text, Tag: tag, Failed: r.failed, Noticed: r.noticed})
	if effect.Has(rewrite.Begins | rewrite.Ends | rewrite.Steers) {
		p.transactions++
	}
	if effect.Has(rewrite.Ends) && !r.failed {
		p.portalsEnded++
	}
	if r.kind == wire.Query && p.traits.QueryDropsUnnamed {
		if p.statements.unnamed.held = undefined; r.completed { // only running a statement replaces the portal
			p.portals.unnamed.held = undefined
		}
	}
	if effect.Has(rewrite.Prepares) && (!r.failed || effect.Has(rewrite.Several)) {
		p.deallocate(r.def.text)
	}
}

// deallocate applies SQL that makes or drops prepared statements.
func (p *pipeline) deallocate(sql string) {
	drop := func(s *slot) {
		if s.disowned = true; p.traits.SharedStatementNames {
			s.set(undefined)
		}
	}
	names, all := rewrite.Prepared(sql)
	if all || sql == "" {
		for _, s := range p.statements.named {
			drop(s)
		}
	}
	for _, name := range names {
		if s := p.statements.named[name]; s != nil {
			drop(s)
		}
	}
}

// ready applies a ReadyForQuery, the upstream's or the proxy's own.
func (p *pipeline) ready(status byte) {
	p.status = status
	p.state.Ready(status)
	if status == wire.Idle && p.traits.AtomicBatches {
		p.portalsEnded++
	}
}

// drop takes the oldest request off the queue, whether it ran or not.
func (p *pipeline) drop() {
	r := p.queue.head()
	if r.slot != nil {
		r.slot.pending--
		r.slot.set(r.slot.held)
	}
	if r.changing {
		p.cache.EndChange()
	}
	p.count(r, -1)
	p.queue.pop()
	p.signal()
}

func (p *pipeline) signal() {
	if p.waiting {
		p.waiting = false
		select {
		case p.progress <- struct{}{}:
		default:
		}
	}
}
