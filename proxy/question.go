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
		if !r.machine.Serve(showStats(r.figures, q.ResultFormats), &r.out) {
			r.machine.Forward(nil, &r.out)
		}
		return nil
	}

	r.link.begin()
	began := time.Now()
	d := r.catalog.Decide(q)
	defer d.Release()
	timing := timing{decision: time.Since(began) - d.Direct, forward: d.Direct, circumstances: d.Circumstances}
	if q.Topic == session.Preparation || q.Topic == session.Description {
		r.figures.Overhead(timing.decision - d.OnlyInShadow - d.Circumstances.Reloading)
	}
	if d.FoundChange {
		r.machine.NoteChange()
	}

	switch d.Action {
	case catalog.Fail:
		server, ok := errors.AsType[*wire.ServerError](d.Err)
		if errors.Is(d.Err, runner.ErrStuck) {
			return refuse("", "08006", "%v", d.Err)
		} else if !ok {
			return d.Err
		}
		r.machine.Fail(server, d.Result, d.Partial, &r.out)
	case catalog.Serve:
		if !r.machine.Serve(d.Result, &r.out) {
			report := outcome.Report{WhyUncached: reason.ConnectionMemory, Scans: d.Scans, WhyScanned: reason.ConnectionMemory}
			r.forward(q, report, timing)
			return nil
		}
	case catalog.Forward:
		if d.RecordLimit == 0 {
			r.forward(q, d.Report, timing)
			return nil
		}
		r.machine.Record(d.RecordLimit, &r.out)
		if err := r.settle(d.Release); err != nil {
			return err
		}
		timing.forward = time.Since(began) - timing.decision
		reply, messages := r.machine.Recorded()
		d.Report = d.Forwarded(reply)
		timing.followUp = time.Since(began) - timing.decision - timing.forward
		r.out.Client = append(r.out.Client, messages)
	}
	if q.Topic == session.Read || q.Topic == session.Opening {
		r.count(q.Plan, d.Report, timing)
	}
	return nil
}

// forward lets the upstream's replies stream to the client. A read is counted at the last of them.
func (r *sessionRelay) forward(q session.Question, report outcome.Report, t timing) {
	var count func(session.Run)
	if q.Topic == session.Read || q.Topic == session.Opening {
		plan := q.Plan
		count = func(run session.Run) {
			if q.Topic == session.Opening && !report.Outcome.Forwards() { // The upstream has not run the client's query.
				t.decision += run.Took
			} else {
				t.forward = run.Took
			}
			r.count(plan, report.After(run), t)
		}
	}
	r.machine.Forward(count, &r.out)
}

// countUnasked is for a statement that mentions the catalog and has raised no question.
func (r *sessionRelay) countUnasked(passed session.Passed) {
	r.count(passed.Plan, r.catalog.Unasked(passed).After(passed.Run), timing{forward: passed.Took})
}
