package catalog

import (
	"cmp"
	"errors"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// An Action is what is to become of the client's messages.
type Action uint8

// The actions.
const (
	// Forward sends them upstream.
	Forward Action = iota
	// Serve answers them with Decision.Result.
	Serve
	// Fail answers them with Decision.Err, after the description in Decision.Result if there is one.
	Fail
)

// An Outcome says where the answer to a read came from.
type Outcome uint8

// The outcomes.
const (
	Passed Outcome = iota // from the upstream, and not shared
	Hit                   // from the cache
	Probed                // worked out from a probe
	Listed                // cut from one shared listing
	Miss                  // from the upstream, and kept
	Light                 // from the upstream, over the light source
)

// String returns the outcome's name.
func (o Outcome) String() string {
	return [...]string{"passed", "hit", "probed", "listed", "miss", "light"}[o]
}

// A Verdict is the result of comparing an answer of catproxy's with the upstream's.
type Verdict uint8

// The verdicts.
const (
	NotCompared Verdict = iota
	Agree
	Stale    // they differ, but staleness explains it
	Mismatch // they differ, and nothing explains it
)

// A Report says how a read was answered, for the operator's figures.
type Report struct {
	Outcome Outcome
	// Reason says why it Passed, or why a Light answer was not shared.
	Reason reason.Reason
	// Scans is set if duckgres would fetch every table's statistics for the statement.
	Scans bool
	// BuiltIn says why such a statement was forwarded, and not run over the light source.
	BuiltIn reason.Reason
	Verdict Verdict
}

// A Decision is the catalog's answer to a [session.Question].
type Decision struct {
	Action Action
	Result *wire.Result
	// Err is a [wire.ServerError], or else says that the connection has ended.
	Err error
	// Partial is what the statement has sent before Err, if anything.
	Partial *wire.Result
	// RecordLimit is set for a Forward whose replies the catalog wants to see, if they have no
	// more bytes than that. The caller must then call [Decision.Forwarded] or
	// [Decision.Release].
	RecordLimit int
	// FoundChange is set if the open transaction has turned out to have changed the catalog.
	FoundChange bool
	// Report is final unless RecordLimit is set.
	Report

	// pending is the task that awaits those replies. It has either a claim on the
	// cache entry, or an answer of its own to compare them with.
	pending *task
}

// Decide says what is to become of a question. It may run statements over the link.
func (c *Conn) Decide(q session.Question) Decision {
	t := task{Conn: c, read: read{q}}
	c.asked = true
	var d Decision
	switch q.Topic {
	case session.Read:
		d = t.resolve()
	case session.Description:
		d = t.describe()
	case session.Preparation:
		t.prepare()
	}
	if d.Scans = q.Topic == session.Read && t.scans() && !t.rejected; d.Scans && d.Action == Forward {
		d.BuiltIn = cmp.Or(t.builtIn, t.lightRefusal(q.Plan.Reach), d.Reason)
	}
	if d.Reason == reason.CheapRead {
		c.cheapReads++
	}
	d.FoundChange = d.Reason == reason.ChangedInTransaction && q.Transaction != session.Changed
	if d.Action == Serve && t.failure == nil && (q.Topic != session.Read || !c.sampled()) {
		return d
	}
	if t.stopped() {
		t.claim.release()
		return t.fail(d.Reason)
	}
	if d.Action == Serve {
		t.ownAnswer, d = d.Result, Decision{RecordLimit: maxAnswer, Report: d.Report}
	}
	if d.RecordLimit > 0 {
		d.pending = new(t)
	}
	return d
}

// Forwarded takes the upstream's replies to a Forward that has RecordLimit set. It may run
// statements over the link, outside a transaction, and the client's replies do not depend on them.
func (d Decision) Forwarded(reply wire.Reply) Report {
	defer d.Release()
	t, result, err := d.pending, reply.Result, reply.Err
	if err == nil && result.Complete == nil { // it was skipped
		err = wire.ErrIrregular
	}
	switch {
	case t.ownAnswer != nil:
		d.Verdict = t.compare(d.Outcome, result, err)
	case errors.Is(err, wire.ErrTooLarge):
		d.Reason = cmp.Or(d.Reason, reason.TooLarge)
	case err != nil:
		d.Reason = cmp.Or(d.Reason, reason.NotAResult)
	case d.Reason != "": // it is kept only for its stretch
		t.claim.store(answer{result})
	default:
		if d.Outcome = Miss; t.stillHolds() {
			t.claim.store(answer{result})
		}
	}
	return d.Report
}

// Release lets other connections stop waiting for the replies. It may be called again.
func (d Decision) Release() {
	if d.pending != nil {
		d.pending.claim.release()
	}
}

func pass(why reason.Reason) Decision { return Decision{Report: Report{Reason: why}} }

func serve(result *wire.Result, from Outcome) Decision {
	return Decision{Action: Serve, Result: result, Report: Report{Outcome: from}}
}
