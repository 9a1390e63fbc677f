package proxy

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// answer has the catalog decide a question, and carries out its decision.
func (r *sessionRelay) answer(q session.Question) error {
	defer r.write()
	if q.Topic == session.Read && q.Plan.Stats {
		r.answerShowStats(q)
		return nil
	}

	r.link.begin()
	began := time.Now()
	d := r.catalog.Decide(q)
	defer d.Release()
	times := readTimes{decision: time.Since(began) - d.Direct, forward: d.Direct, circumstances: d.Circumstances}
	if q.Topic == session.Preparation || q.Topic == session.Description {
		r.figures.Overhead(times.decision - d.OnlyInShadow - d.Circumstances.Reloading)
	}
	if d.FoundChange {
		r.machine.NoteChange()
	}

	switch {
	case d.Action == catalog.Fail:
		return r.failQuestion(q, d, times)
	case d.Action == catalog.Serve:
		r.serveResult(q, d, times)
	case d.RecordLimit != 0:
		return r.forwardAndRecord(q, d, times, began)
	default:
		r.forward(q, d.Report, times)
	}
	return nil
}

// countsAsRead reports whether a question on this topic appears among the reads in the figures.
func countsAsRead(topic session.Topic) bool {
	return topic == session.Read || topic == session.Opening
}

// answerShowStats answers SHOW catproxy.stats. If the machine has no room for the rows, the statement goes upstream.
func (r *sessionRelay) answerShowStats(q session.Question) {
	served := r.machine.Serve(showStats(r.figures, q.ResultFormats), &r.out)
	if !served {
		r.machine.Forward(nil, &r.out)
	}
}

// failQuestion ends the client's statement with the decision's error. If that is not an error response, the
// connection cannot go on, and failQuestion returns the reason.
func (r *sessionRelay) failQuestion(q session.Question, d catalog.Decision, times readTimes) error {
	if errors.Is(d.Err, runner.ErrStuck) {
		return refuse("", "08006", "%v", d.Err)
	}
	serverErr, ok := errors.AsType[*wire.ServerError](d.Err)
	if !ok {
		return d.Err
	}
	r.machine.Fail(serverErr, d.Result, d.Partial, &r.out)
	if countsAsRead(q.Topic) {
		r.count(q.Plan, d.Report, times)
	}
	return nil
}

// serveResult gives the client the decision's result. If the machine has no room for rows that the client leaves
// for later, the read is forwarded instead.
func (r *sessionRelay) serveResult(q session.Question, d catalog.Decision, times readTimes) {
	served := r.machine.Serve(d.Result, &r.out)
	if !served {
		report := outcome.Report{
			WhyUncached: reason.ConnectionMemory,
			Scans:       d.Scans,
			WhyScanned:  reason.ConnectionMemory,
		}
		r.forward(q, report, times)
		return
	}
	if countsAsRead(q.Topic) {
		r.count(q.Plan, d.Report, times)
	}
}

// forwardAndRecord sends the client's messages upstream and waits for the replies. It shows them to the catalog,
// and then passes them on to the client. began is when the catalog was asked.
func (r *sessionRelay) forwardAndRecord(
	q session.Question, d catalog.Decision, times readTimes, began time.Time,
) error {
	r.machine.Record(d.RecordLimit, &r.out)
	if err := r.settle(d.Release); err != nil {
		return err
	}
	times.forward = time.Since(began) - times.decision
	reply, messages := r.machine.Recorded()
	report := d.Forwarded(reply)
	times.followUp = time.Since(began) - times.decision - times.forward
	r.out.Client = append(r.out.Client, messages)
	if countsAsRead(q.Topic) {
		r.count(q.Plan, report, times)
	}
	return nil
}

// forward lets the upstream's replies stream to the client. A read is counted at the last of them.
func (r *sessionRelay) forward(q session.Question, report outcome.Report, t readTimes) {
	var count func(session.Run)
	if countsAsRead(q.Topic) {
		plan := q.Plan
		count = func(run session.Run) {
			if q.Topic == session.Opening && !report.Outcome.Forwards() {
				// The upstream has not run the client's query.
				t.decision += run.Took
			} else {
				t.forward = run.Took
			}
			r.count(plan, report.After(run), t)
		}
	}
	r.machine.Forward(count, &r.out)
}

// countUnasked counts a statement that mentions the catalog, but that the machine has forwarded without asking the
// catalog about it.
func (r *sessionRelay) countUnasked(passed session.Passed) {
	r.count(passed.Plan, r.catalog.Unasked(passed).After(passed.Run), readTimes{forward: passed.Took})
}
