package proxy

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// answer has the catalog decide a question, and carries out its decision.
func (r *sessionRelay) answer(q session.Question) error {
	defer r.write()
	if q.Topic == session.Read && q.Plan.Stats {
		if !r.machine.Serve(showStats(r.figures, q.ResultFormats), &r.out) {
			r.machine.Forward(0, &r.out)
		}
		return nil
	}

	r.link.begin()
	began := time.Now()
	d := r.catalog.Decide(q)
	defer d.Release()
	timing := timing{decision: time.Since(began)}
	if d.FoundChange {
		r.machine.NoteChange()
	}

	switch {
	case d.Action == catalog.Fail:
		server, ok := errors.AsType[*wire.ServerError](d.Err)
		if !ok {
			return d.Err
		}
		r.machine.Fail(server, &r.out)
	case d.Action == catalog.Serve:
		if !r.machine.Serve(d.Result, &r.out) {
			d.Report = catalog.Report{Reason: reason.ConnectionMemory}
			r.machine.Forward(0, &r.out)
		}
	case d.RecordLimit == 0:
		r.machine.Forward(0, &r.out)
	default:
		r.machine.Forward(d.RecordLimit, &r.out)
		if err := r.settle(d.Release); err != nil {
			return err
		}
		timing.forward = time.Since(began) - timing.decision
		result, replies, err := r.machine.Recorded()
		d.Report = d.Forwarded(result, err, timing.forward)
		timing.followUp = time.Since(began) - timing.decision - timing.forward
		r.out.Client = append(r.out.Client, replies)
	}
	if q.Topic == session.Read {
		r.count(q.Plan.Label, d.Report, timing)
	}
	return nil
}
