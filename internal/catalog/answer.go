package catalog

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// An answer is a cached result.
type answer struct{ *wire.Result }

// Size adds what tiny answers were measured to cost beyond their bytes, when
// each new one evicts another.
func (a answer) Size() int {
	const slack = 128
	return a.Result.Size() + slack
}

// resolve decides a read.
func (t *task) resolve() Decision {
	why := t.admit()
	if why == "" {
		why = t.findGeneration()
	}
	if why != "" {
		return t.withoutSharing(why)
	}

	d := t.fromGeneration()
	if t.expired && d.Action != Serve { // a newer snapshot can still be looked in
		t.expired, t.gen = false, t.confirm()
		t.lastTry = true
		d = t.fromGeneration()
	}
	return d
}

// fromGeneration tries each way to an answer that belongs to t.gen, cheapest first.
func (t *task) fromGeneration() (d Decision) {
	t.key, t.keptUnder = t.answerKey(), t.narrow(t.gen)
	if value, ok := t.cache.Get(t.keptUnder, t.key); ok {
		t.noteHit()
		return serve(value.(answer).Result, Hit)
	}
	if result := t.fromListing(); result != nil {
		return serve(result, Listed)
	}
	if t.Transaction == session.Changed { // nothing that it reads is shared, whatever its scope
		return t.withoutSharing(reason.ChangedInTransaction)
	}

	value, claim := t.getOrClaim(t.keptUnder, t.key)
	if value != nil {
		return serve(value.(answer).Result, Hit)
	}
	t.claim = claim
	defer func() {
		if d.RecordLimit == 0 {
			t.claim.release()
		}
	}()
	if result := t.probe(); result != nil {
		t.keep(result)
		return serve(result, Probed)
	}
	if t.expired && !t.lastTry {
		return Decision{}
	}

	var why reason.Reason
	switch {
	case !t.gen.Valid():
		why = reason.NoGeneration
	case t.answerLimit() == 0:
		why = reason.CacheOff
	}
	if why != "" {
		return t.withoutCache(why)
	}
	t.surveyInTransaction()
	if result, from := t.withoutScan(); result != nil {
		if t.stillHolds() {
			t.keep(result)
		}
		return serve(result, from)
	}
	return Decision{RecordLimit: t.answerLimit()}
}

func (t *task) keep(result *wire.Result) {
	if result.Size() <= t.answerLimit() {
		t.claim.store(answer{result})
	}
}

// withoutSharing decides a read for which no other connection's answer will do.
func (t *task) withoutSharing(why reason.Reason) Decision {
	if t.keepsForStretch(why) {
		return t.inStretch(why)
	}
	return t.withoutCache(why)
}

// withoutCache decides a read whose answer can be neither taken from the cache nor kept.
func (t *task) withoutCache(why reason.Reason) Decision {
	d := pass(cmp.Or(t.halted, why))
	if !t.can.lake || t.view.unknown {
		t.builtIn = d.Reason
		return d
	}
	if d.Result, d.Outcome = t.withoutScan(); d.Result != nil {
		d.Action = Serve
	}
	return d
}

// withoutScan has the upstream work out the answer as of now, in a way that fetches no statistics.
func (t *task) withoutScan() (*wire.Result, Outcome) {
	if result := t.fromLight(); result != nil {
		return result, Light
	}
	if result := t.probeListedNames(); result != nil {
		return result, Probed
	}
	return nil, Passed
}

// admit sets the task's view, and says why the cache is closed to the read, if it is.
func (t *task) admit() reason.Reason {
	var why reason.Reason
	switch {
	case t.Transaction == session.Unclear:
		return reason.FailedTransaction
	case t.Refusal != "":
		why = t.Refusal
	case t.Transaction == session.Changed && (t.Targets == nil || len(t.Plan.Subjects) == 0):
		why = reason.ChangedInTransaction
	case !t.hasStableTypes():
		why = reason.ParameterType
	case !t.traits.Lake:
		return t.viewPostgres()
	case t.Private || t.HasObjects && !t.Plan.NamesOnly:
		why = reason.PrivateState
	}
	if why != "" && !t.scans() {
		return why
	}
	if unseen := t.viewLake(); unseen != "" {
		return unseen
	}
	if why == "" {
		t.findScope()
	}
	if t.catchUp(); why == "" && t.Transaction == session.Changed && t.Targets.Touches(t.scope) {
		return reason.ChangedInTransaction
	}
	return why
}

// stillHolds reports whether what the upstream has just said belongs to the generation
// that it is to be kept under, and is what other connections with the same view would be told.
func (t *task) stillHolds() bool { return t.stillCurrent() && t.sameWorker() }
