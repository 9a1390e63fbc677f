package catalog

import (
	"hash/maphash"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/wire"
)

// Shadow mode may run nothing in a client's transaction. This file foresees what mode on would have done
// with a read there. The router gives the route, from facts that are assumed, and the rehearsals give its cost.
// Only the operator's figures depend on this.

// untried returns the report of a read about which shadow mode can say nothing.
func untried(scans bool) outcome.Report {
	return outcome.Report{WhyUncached: reason.ShadowTransaction, Scans: scans, WhyScanned: reason.ShadowTransaction}
}

// foresee forwards a read, and reports it as mode on would.
func (c *duckgresConn) foresee(r *request.Read) Decision {
	can := c.knowledge.Abilities()
	if !can.IsKnown() {
		return Decision{Report: untried(r.Scans)}
	}
	assumed := facts.Usual(r, &c.service.flags, can.Value, c.knowledge.CountedTables())
	assumed.Asker = &c.asker
	assumed.ScanSpeedup = c.knowledge.ScanSpeedup(r)
	assumed.Seen.Value.Lake = c.knowledge.LakeID()
	survey := assumed.Seen.Value.Survey
	if survey.IsKnown() && c.knowledge.Rehearsals().LacksLight {
		survey.Value.AllowsLight = false
	}
	rt := route.Choose(r, assumed)
	if rt.Needs == route.NeedsIsRepeat {
		assumed.IsRepeat = facts.Of(c.knowledge.NoteRepeat(r))
		rt = route.Choose(r, assumed)
	}
	if rt.IsDirect {
		return Decision{Report: rt.Forwarded()}
	}

	finish := func(report outcome.Report, reply wire.Reply) outcome.Report {
		if reply.Err != nil {
			return afterError(report, reply.Err)
		}
		return c.foreseenReport(&rt, reply.Result)
	}
	return Decision{
		Report:      outcome.Report{Scans: r.Scans},
		RecordLimit: request.MaxAnswer,
		recording:   &recording{finish: finish},
	}
}

// foreseenReport returns the report that mode on would give of a read that has had some result.
func (c *duckgresConn) foreseenReport(rt *route.Route, result *wire.Result) outcome.Report {
	costs := c.knowledge.Rehearsals()
	report := outcome.Report{WhyUncached: rt.WhyUncached, Scans: rt.Read.Scans}
	var cost time.Duration
	switch {
	case rt.Keep == route.KeepShared && c.noteAnswer(rt, result):
		report.Outcome = outcome.Hit
	case rt.MayReadAhead() && c.ahead.NoteUncached(rt.Read, rt.Form()) && c.wouldReadAhead(rt, result):
		report.Outcome = outcome.Listed
	case rt.FirstWay() != route.NoWay:
		report.Outcome = rt.FirstWay().Outcome()
		cost = costOfFirstWay(rt, &costs)
	default:
		report = rt.Forwarded()
		if report.WhyUncached == "" {
			report.Outcome = outcome.Miss
		}
	}
	if c.foreseenIn != c.run.Transaction() {
		c.foreseenIn = c.run.Transaction()
		cost += costs.Observing
	}
	report.Foreseen = true
	report.Cost = cost
	return report
}

func costOfFirstWay(rt *route.Route, costs *knowledge.Rehearsals) time.Duration {
	switch {
	case rt.FirstWay() != route.OverLight:
		return costs.Probe
	case rt.LightIsOverColumns():
		return costs.LightOverColumns
	}
	return costs.Light
}

// wouldReadAhead reports whether mode on would run the listing or the batch for a read that has had some result.
func (c *duckgresConn) wouldReadAhead(rt *route.Route, result *wire.Result) bool {
	if rt.Form() == route.Listing {
		return true
	}
	if !ahead.MayBeBatched(rt.Read.Plan.Batchable, result) {
		return false
	}
	_, wouldRun := ahead.SampleBatch(rt)
	return wouldRun
}

// A foreseenAnswer stands for an answer that mode on would have kept.
type foreseenAnswer struct {
	digest uint64
	// changes counts the possible DDL so far, if any DDL would end the answer.
	changes uint64
}

func (foreseenAnswer) Size() int { return 0 }

var digestSeed = maphash.MakeSeed()

// noteAnswer remembers a read's result. It reports whether a connection of its audience has lately had the
// same result for the same read, in which case mode on would have had a hit.
func (c *duckgresConn) noteAnswer(rt *route.Route, result *wire.Result) bool {
	var answer foreseenAnswer
	for row := range wire.Messages(result.Rows) {
		// A sum, because the order of the rows may differ from one run to the next.
		answer.digest += maphash.Bytes(digestSeed, row)
	}
	if !rt.Seen().Footprint.Narrow() {
		answer.changes = c.changes.Changes().Ended
	}
	kept := c.store.AnswerSlot(rt.Read, new(rt.Place()))
	at := c.store.Constant(answers.Key(answers.KindForeseen, kept.Key))
	if c.store.Get(at) == answer {
		return true
	}
	c.store.Put(at, answer)
	return false
}
