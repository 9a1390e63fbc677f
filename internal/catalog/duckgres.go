package catalog

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/catalog/ways"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A duckgresConn takes the reads of one connection to duckgres through their steps.
type duckgresConn struct {
	*parts
	knowledge *knowledge.Conn
	ways      *ways.Conn

	// isUsed is set once catproxy has done more than relay the connection.
	isUsed bool
	// foreseenIn is the transaction of the last read that shadow mode has foreseen.
	foreseenIn runner.TransactionID
}

func newDuckgresConn(p *parts) *duckgresConn {
	known := p.service.registry.NewConn(knowledge.Client{
		Asker:    p.asker,
		Changes:  p.changes,
		Run:      p.run,
		Store:    p.store,
		Log:      p.log,
		NoteWalk: func(r *request.Read) bool { return p.ahead.NoteUncached(r, route.FormOf(r.Plan)) },
	})
	p.describer.MayRunToDescribe = true
	return &duckgresConn{
		parts:     p,
		knowledge: known,
		ways:      &ways.Conn{Run: p.run, Knowledge: known, Describer: p.describer, InShadow: p.service.opts.Shadow},
	}
}

func (c *duckgresConn) decide(r *request.Read) Decision {
	c.isUsed = true
	c.run.Start(runner.Turn{
		Duckgres:    true,
		Transaction: transactionOf(&r.Status),
		Watching:    c.service.opts.Shadow,
		Simple:      r.Simple,
		HasCursor:   r.HasCursor,
		Move:        c.moveFor(r),
	})

	var d Decision
	switch r.Topic {
	case session.Preparation:
		d = c.prepare(r)
		if !c.run.Stuck() {
			// After any other trouble, the client's BEGIN goes upstream all the same.
			return d
		}
	case session.Description:
		d = c.describe(r)
	case session.Opening:
		d = c.openCursor(r)
	case session.Read:
		d = c.answer(r)
	}
	if d.Action == Serve {
		// The client's statement does not run, but the session has to end up on the same worker as if it had.
		c.run.MoveAhead()
	}
	c.failIfStopped(&d)
	c.addCircumstances(r, &d)
	return d
}

// answer takes a read through the steps of a hit: locate it, and look it up.
func (c *duckgresConn) answer(r *request.Read) Decision {
	if c.service.opts.Shadow && r.InTransaction() {
		return c.foresee(r)
	}
	rt := c.knowledge.Locate(r)
	found, place := c.findKept(&rt)
	if found.Found() {
		return c.serve(&rt, &place, found)
	}
	return c.answerMiss(c.knowledge.Examine(rt))
}

// findKept looks for a read's answer in the places that its route allows. It also returns the last of those.
func (c *duckgresConn) findKept(rt *route.Route) (found answers.Answer, place answers.Place) {
	if rt.UsesShared {
		place = rt.Place()
		found = c.lookUp(rt.Read, &place, rt.Form())
	}
	if !found.Found() && rt.Keep == route.KeepForTransaction {
		place = rt.TransactionPlace()
		found = c.lookUp(rt.Read, &place, route.NoForm)
	}
	return found, place
}

// answerMiss takes a read through the steps of a miss, until one of them has the answer.
func (c *duckgresConn) answerMiss(rt route.Route) (d Decision) {
	r := rt.Read
	began := c.store.Cache.Now()
	place := placeToKeep(&rt)

	// Wait for a connection that is reading the same answer.
	claim, waited := c.store.Claim(r, c.slotIn(&rt, &place))
	defer releaseUnlessRecorded(claim, &d)
	if waited {
		found, place := c.findKept(&rt)
		if found.Found() {
			return c.serve(&rt, &place, found)
		}
	}

	c.knowledge.NoteNumbering(&rt)

	// Read many tables at once, if the client is going from one to the next.
	if rt.MayReadAhead() {
		found := c.ahead.Read(r, &place, rt.Form(), duckgresAhead{c, &rt})
		if found.Found() {
			return c.serve(&rt, &place, found)
		}
	}

	// Try the ways that spare the read its scan.
	attempt := c.ways.Try(&rt)
	if attempt.Result != nil {
		found := answers.Answer{Rows: answers.Rows{Result: attempt.Result}, Outcome: attempt.Way.Outcome()}
		if c.knowledge.FindNumberingKept(&rt) {
			c.keep(&rt, placeToKeep(&rt), found, attempt.ReadIn, began)
		}
		d = c.serve(&rt, &place, found)
		d.Circumstances.IsOverColumns = attempt.Way == route.OverLight && rt.LightIsOverColumns()
		return d
	}

	// Let the upstream answer, and keep what it says.
	d = Decision{Report: c.reportForwarded(&rt, &attempt), Result: attempt.Described, Partial: attempt.Partial}
	if rt.Keep != route.KeepNowhere {
		c.record(&d, claim, func(result *wire.Result) { c.keepForwarded(&rt, result, began) })
	}
	return d
}

// placeToKeep returns the place in which the answer to a miss is kept, if it is.
func placeToKeep(rt *route.Route) answers.Place {
	if rt.Keep == route.KeepForTransaction {
		return rt.TransactionPlace()
	}
	return rt.Place()
}

// slotIn returns the read's slot in a place, or the zero Slot if the route does not use the cache.
func (c *duckgresConn) slotIn(rt *route.Route, place *answers.Place) answers.Slot {
	if rt.Keep == route.KeepNowhere {
		return answers.Slot{}
	}
	return c.store.AnswerSlot(rt.Read, place)
}

// reportForwarded says why a read goes upstream, given what has come of its ways.
func (c *duckgresConn) reportForwarded(rt *route.Route, attempt *ways.Attempt) outcome.Report {
	report := rt.Forwarded()
	report.WhyUncached = cmp.Or(c.run.Halted(), report.WhyUncached)
	if report.Scans {
		report.WhyScanned = cmp.Or(c.run.Halted(), attempt.WhyScanned, report.WhyScanned)
	}
	return report
}

// keepForwarded stores the upstream's own answer to a miss that began at some time.
func (c *duckgresConn) keepForwarded(rt *route.Route, result *wire.Result, began time.Time) {
	place := placeToKeep(rt)
	switch {
	case rt.Read.InTransaction() && rt.MayBeRenumbered():
		// An error in a check could no longer reach the client. So the answer goes unchecked, and is soon read again.
		place.Lifetime = min(place.Lifetime, c.service.flags.MaxStaleness)
	case !c.knowledge.FindNumberingKept(rt):
		return
	}
	c.keep(rt, place, answers.Answer{Rows: answers.Rows{Result: result}}, nil, began)
}

// keep stores the answer to a miss that began at some time, unless the catalog has changed while it was read.
// readIn is the place in which it is known to have been read. If that is nil, it takes a statement to find out.
func (c *duckgresConn) keep(
	rt *route.Route, place answers.Place, answer answers.Answer, readIn *answers.Place, began time.Time,
) {
	if rt.Keep == route.KeepNowhere || answer.Result.Size() > c.store.Cache.AnswerLimit() {
		return
	}
	if readIn == nil {
		readIn = new(c.knowledge.Recheck(rt))
	}
	shared := rt.Place()
	if !shared.Accepts(readIn) || rt.MayHaveTornJoins(readIn.Generation) {
		return
	}
	c.store.Put(c.store.AnswerSlot(rt.Read, &place), answer.Rows)
	if rt.Keep == route.KeepShared {
		c.ahead.NoteSingle(rt.Read, &shared, rt.Form(), answer, c.store.Cache.Now().Sub(began))
	}
}

// serve returns the decision for an answer of catproxy's, which belongs in some place.
func (c *duckgresConn) serve(rt *route.Route, place *answers.Place, answer answers.Answer) Decision {
	report := outcome.Report{Outcome: answer.Outcome, Scans: rt.Read.Scans}
	if answer.Outcome != outcome.Hit && answer.Outcome != outcome.Listed {
		report.WhyUncached = rt.WhyUncached
		if report.WhyUncached == "" && answer.Result.Size() > c.store.Cache.AnswerLimit() {
			report.WhyUncached = reason.TooLarge
		}
	}
	if c.drawComparison() {
		return c.forwardToCompare(report, c.comparisonOf(*rt, c.slotIn(rt, place), answer))
	}
	return Decision{Action: Serve, Result: answer.Result, Report: report}
}

func (c *duckgresConn) comparisonOf(rt route.Route, slot answers.Slot, answer answers.Answer) comparison {
	findChanged := func(failed bool) bool {
		seen := rt.Seen()
		isVersioned := answers.IsVersioned(seen.Generation)
		if failed {
			// Nothing more may be asked. Only a transaction with a known snapshot is sure to have seen no change.
			return !isVersioned || !rt.Read.InTransaction()
		}
		if !isVersioned && seen.Pin.Catalog == 0 {
			return true
		}
		before := rt.Place()
		return !before.Accepts(new(c.knowledge.Recheck(&rt)))
	}
	return comparison{read: rt.Read, own: answer, slot: slot, findChanged: findChanged}
}

// describe decides the Describe of a prepared statement, for which duckgres might run the statement.
func (c *duckgresConn) describe(r *request.Read) Decision {
	if c.service.opts.Shadow || r.Plan.Reach.Cheap() {
		return Decision{}
	}
	rt := c.knowledge.Examine(c.knowledge.Locate(r))
	var described *wire.Result
	switch {
	case c.run.Halted() != "":
	case rt.WhyUncached == "" && r.Plan.Describable:
		described = c.describer.Describe(r, new(rt.Place()))
	default:
		described = describe.InResultFormats(r, c.ways.Try(&rt).Result)
	}
	if described == nil {
		return Decision{}
	}
	return Decision{Action: Serve, Result: described}
}
