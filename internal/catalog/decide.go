package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// An answer is a result that catproxy has, and where it has it from.
type answer struct {
	result  *wire.Result
	outcome Outcome
	// source is where the listing or the batch's answer is kept, for a result that comes from one.
	source slot
	// hasOneOrder is set if the statement is known to allow its rows in no other order.
	hasOneOrder bool
}

// An attempt is what has come of trying to answer a read.
type attempt struct {
	answer
	// route is the way that has given the result, if one has.
	route Route
	// state is set if the result is known to have been read in it.
	state *state

	// overtaken is set if a result was given up, since the lake has changed while it was read.
	overtaken bool
	// Without a result, whyScanned says why the read has not taken the light source, and err what
	// the upstream has last said to the read.
	whyScanned reason.Reason
	err        error
	// The client is to get these before its statement's error, if it gets one.
	described, partial *wire.Result
}

// A keptResult is a result in the cache.
type keptResult struct {
	*wire.Result
	hasOneOrder bool // as for an answer
}

// Size adds what tiny answers were measured to cost beyond their bytes, when
// each new one evicts another.
func (k keptResult) Size() int {
	const slack = 128
	return k.Result.Size() + slack
}

// Decide says what is to become of a question. It may run statements over the link.
func (c *Conn) Decide(q session.Question) Decision {
	c.read = read{Question: q, scans: scans(q.Plan, c.traits), limit: maxAnswer, began: c.now()}
	r := &c.read
	c.run.Start(runner.Turn{
		Transaction: transactionOf(&q.Status), Watching: c.opts.Shadow, Duckgres: c.traits.Lake, HasCursor: q.HasCursor,
		Move:   c.upstream.moveFor(r),
		Simple: q.Simple && c.traits.Lake, // On PostgreSQL a Query would drop the client's unnamed statement.
	})

	var d Decision
	switch q.Topic {
	case session.Preparation:
		// After any other trouble, the client's BEGIN goes upstream all the same.
		if d.OnlyInShadow = c.upstream.prepare(r); !c.run.Stuck() {
			return d
		}
	case session.Description:
		d = c.describe(r)
	case session.Read:
		d = c.resolve(r)
	case session.Opening:
		r.Topic = session.Read
		d = c.openCursor(r)
	}
	if d.Action == Serve {
		c.run.MoveAhead()
	}
	if c.run.Stopped() {
		d.Release()
		failed := Decision{Action: Fail, Err: c.run.Failure(), Report: Report{WhyUncached: cmp.Or(d.WhyUncached, reason.NotAResult)}}
		if d.Action == Forward {
			failed.Result, failed.Partial = d.Result, d.Partial
		}
		return failed
	}
	return d
}

// resolve takes a read through the steps that the package's comment lists.
func (c *Conn) resolve(r *read) Decision {
	if d, foreseen := c.upstream.foresee(r); foreseen {
		return d
	}
	p := c.upstream.locate(r)
	if found := c.lookUp(r, &p); found.result != nil {
		return c.serve(r, &p, found)
	}
	if private, ok := c.keptForTransaction(r, p); ok {
		if found := c.lookUp(r, &private); found.result != nil {
			return c.serve(r, &private, found)
		}
		p = private
	}
	return c.resolveMiss(r, c.upstream.examine(r, p))
}

func (c *Conn) resolveMiss(r *read, p place) Decision {
	claim, waited := c.store.claim(r, p.slot)
	handedOver := false
	defer func() {
		if !handedOver {
			claim.release()
		}
	}()
	if waited {
		if found := c.lookUp(r, &p); found.result != nil {
			return c.serve(r, &p, found)
		}
	}
	for _, readMany := range []func(*read, *place) answer{c.readListing, c.readBatch} {
		if found := readMany(r, &p); found.result != nil {
			return c.serve(r, &p, found)
		}
	}
	a := c.upstream.try(r, &p)
	if a.result != nil {
		c.verifyAndKeep(r, &p, a)
		return c.serve(r, &p, a.answer)
	}

	why := cmp.Or(c.run.Halted(), p.unshared)
	d := Decision{Action: Forward, Result: a.described, Partial: a.partial, Report: Report{WhyUncached: why}}
	d.FoundChange = p.unshared == reason.ChangedInTransaction && r.Transaction != session.Changed
	if r.scans {
		d.Scans = true
		d.WhyScanned = cmp.Or(c.run.Halted(), a.whyScanned, why)
	}
	if p.slot.gen.Valid() {
		d.RecordLimit, d.pending, handedOver = c.answerLimit(), &pending{conn: c, read: *r, place: p, claim: claim}, true
	}
	return d
}

// lookUp returns the answer that is kept in the read's place, or that a listing or a batch has, if any.
func (c *Conn) lookUp(r *read, p *place) answer {
	if !p.slot.gen.Valid() {
		return answer{}
	}
	if kept, found := c.store.get(p.slot).(keptResult); found {
		c.noteHit(r, p)
		return answer{result: kept.Result, outcome: Hit, hasOneOrder: kept.hasOneOrder}
	}
	if c.isForListings(r) {
		return c.fromListing(r, p)
	}
	return c.fromBatch(r, p)
}

// fetch returns the result of a read of catproxy's own, or nil if that would take a slow scan.
func (c *Conn) fetch(r *read) *wire.Result {
	p := c.upstream.locate(r)
	if kept, found := c.store.get(p.slot).(keptResult); found {
		return kept.Result
	}
	p = c.upstream.examine(r, p)
	a := c.upstream.try(r, &p)
	if a.whyScanned == reason.SmallLake {
		a.result = c.upstream.runAsIs(r).Result
	}
	if a.result != nil {
		c.verifyAndKeep(r, &p, a)
	}
	return a.result
}

// keptForTransaction returns the place of an answer that may show a connection's temporary tables or
// its uncommitted DDL, and so cannot be shared. A duckgres transaction reads a snapshot of every
// catalog, so while it runs nothing else, a read that it repeats has the same answer. dbt asks for
// the columns of two tables five times in a row.
func (c *Conn) keptForTransaction(r *read, p place) (place, bool) {
	if p.unshared == "" && r.Transaction == session.Changed {
		p = p.unkept(reason.ChangedInTransaction)
	} else if !mayKeepForTransaction(r, p.unshared) || p.can.kind <= noLake {
		return p, false
	}
	p.owner = fmt.Sprint("transaction ", c.store.conn, r.TransactionNumber, r.Statements, c.Changes().InWorkers)
	p.lifetime = min(p.lifetime, repinAfter)
	return c.store.withSlot(r, p, c.cache.Constant()), true
}

func mayKeepForTransaction(r *read, why reason.Reason) bool {
	unshared := why == reason.PrivateState || why == reason.ChangedInTransaction || why == reason.SnapshotUnknown
	healthy := r.Transaction == session.Open || r.Transaction == session.Changed
	// A Private connection may have put a volatile macro in the place of any function.
	return unshared && healthy && !r.Private
}

// verifyAndKeep stores a result if it belongs to its place. To find that out may take a statement.
func (c *Conn) verifyAndKeep(r *read, p *place, a attempt) {
	if !p.slot.gen.Valid() || a.result.Size() > c.answerLimit() {
		return
	}
	if a.state == nil {
		a.state = new(c.upstream.recheck(r, p))
	}
	if c.upstream.holds(p, *a.state) {
		c.store.put(p.slot, keptResult{Result: a.result})
		c.offerControl(r, p, a.answer)
	}
}

// serve returns the decision for an answer of catproxy's. In shadow mode, and for the share of
// reads that --verify compares, the upstream answers all the same.
func (c *Conn) serve(r *read, p *place, a answer) Decision {
	report := Report{Outcome: a.outcome, Scans: r.scans}
	if a.outcome != Hit && a.outcome != Listed {
		report.WhyUncached = p.unshared
	}
	if c.opts.Shadow || c.opts.Verify > 0 && rand.Float64() < c.opts.Verify {
		return Decision{Action: Forward, RecordLimit: maxAnswer, Report: report, pending: &pending{conn: c, read: *r, place: *p, own: new(a)}}
	}
	return Decision{Action: Serve, Result: a.result, Report: report}
}

// Forwarded takes the upstream's replies to a Forward that has RecordLimit set. It may run
// statements over the link, outside a transaction, and the client's replies do not depend on them.
func (d Decision) Forwarded(reply wire.Reply) Report {
	defer d.Release()
	c, r, p, err := d.pending.conn, &d.pending.read, &d.pending.place, reply.Err
	if err == nil && reply.Result.Complete == nil { // It was skipped.
		err = wire.ErrIrregular
	}
	switch {
	case d.pending.foreseen != nil && err == nil:
		return d.pending.foreseen(reply.Result)
	case d.pending.own != nil:
		d.Verdict = c.compare(r, p, d.pending.own, reply.Result, err)
	case errors.Is(err, wire.ErrTooLarge):
		d.WhyUncached = cmp.Or(d.WhyUncached, reason.TooLarge)
	case err != nil:
		d.WhyUncached = cmp.Or(d.WhyUncached, reason.NotAResult)
		return d.After(session.Run{Refused: duckerr.Refused(err)})
	default:
		if c.verifyAndKeep(r, p, attempt{answer: answer{result: reply.Result}}); d.WhyUncached == "" {
			d.Outcome = Miss
		}
	}
	return d.Report
}
