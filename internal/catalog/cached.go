package catalog

import (
	"cmp"
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file has the two ends of the cache, which are the same for either upstream: to look an answer up,
// and to record one that the upstream gives.

// lookUp returns the answer that is kept for a read in some place, or that has been read ahead in some form.
func (p *parts) lookUp(r *request.Read, place *answers.Place, form route.Form) answers.Answer {
	slot := p.store.AnswerSlot(r, place)
	if rows, found := p.store.Get(slot).(answers.Rows); found {
		p.ahead.NoteHit(r, place, form, slot)
		return answers.Answer{Rows: rows, Outcome: outcome.Hit}
	}
	return p.ahead.Find(r, place, form)
}

// record makes a Forward hand the upstream's result to keep. The Decision takes over the claim.
func (p *parts) record(d *Decision, claim answers.Claim, keep func(*wire.Result)) {
	finish := func(report outcome.Report, reply wire.Reply) outcome.Report {
		if reply.Err != nil {
			return afterError(report, reply.Err)
		}
		keep(reply.Result)
		if report.WhyUncached == "" {
			report.Outcome = outcome.Miss
		}
		return report
	}
	d.RecordLimit = p.store.Cache.AnswerLimit()
	d.recording = &recording{finish: finish, claim: claim}
}

// afterError returns the report of a forwarded read whose replies are of no use to the cache.
func afterError(report outcome.Report, err error) outcome.Report {
	if errors.Is(err, wire.ErrTooLarge) {
		report.WhyUncached = cmp.Or(report.WhyUncached, reason.TooLarge)
		return report
	}
	report.WhyUncached = cmp.Or(report.WhyUncached, reason.NotAResult)
	return report.After(session.Run{Refused: duckerr.Refused(err)})
}

// releaseUnlessRecorded releases a claim that a decision has not taken over. It is to be deferred, so
// that even a panic leaves no connection waiting.
func releaseUnlessRecorded(claim answers.Claim, d *Decision) {
	if d.recording == nil || d.recording.claim == nil {
		claim.Release()
	}
}
