package catalog

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// An answer is a cached result.
type answer struct {
	*wire.Result
	cost time.Duration // of getting it
}

// Size adds what tiny answers were measured to cost beyond their bytes, when
// each new one evicts another.
func (a answer) Size() int {
	const slack = 128
	return a.Result.Size() + slack
}

func hit(value snapshotcache.Value) Decision {
	a := value.(answer)
	d := serve(a.Result, Hit)
	d.Cost = a.cost
	return d
}

// resolve decides a read.
func (t *task) resolve() Decision {
	why := t.admit()
	if why == "" {
		why = t.findGeneration()
	}
	if why != "" {
		return pass(cmp.Or(t.halted, why))
	}

	d := t.fromGeneration()
	if t.expired && d.Action != Serve { // a newer snapshot can still be looked in
		t.claim.release()
		t.expired, t.gen = false, t.confirm()
		d = t.fromGeneration()
	}
	return d
}

// fromGeneration tries each way to an answer that belongs to t.gen, cheapest first.
func (t *task) fromGeneration() (d Decision) {
	t.key = t.answerKey()
	if value, ok := t.cache.Get(t.gen, t.key); ok {
		t.noteHit()
		return hit(value)
	}
	if result := t.fromListing(); result != nil {
		return serve(result, Listed)
	}

	var value snapshotcache.Value
	if value, t.claim = t.getOrClaim(t.gen, t.key); value != nil {
		return hit(value)
	}
	defer func() {
		if d.RecordLimit == 0 {
			t.claim.release()
		}
	}()
	began := t.now()
	if result := t.probe(); result != nil {
		if result.Size() <= t.answerLimit() {
			t.claim.store(answer{result, t.now().Sub(began)})
		}
		return serve(result, Probed)
	}

	switch {
	case !t.gen.Valid():
		return pass(reason.NoGeneration)
	case t.answerLimit() == 0:
		return pass(reason.CacheOff)
	}
	t.surveyInTransaction()
	return Decision{RecordLimit: t.answerLimit()}
}

// admit says why a read has to go upstream untouched, if it does.
func (t *task) admit() reason.Reason {
	switch {
	case t.Transaction == session.Unclear:
		return reason.FailedTransaction
	case t.Transaction == session.Changed:
		return reason.ChangedInTransaction
	case !t.hasStableTypes():
		return reason.ParameterType
	case t.traits.Lake:
		return t.viewLake()
	}
	return t.viewPostgres()
}

// stillHolds reports whether what the upstream has just said belongs to t.gen, and
// is what other connections with the same view would be told.
func (t *task) stillHolds() bool { return t.stillCurrent() && t.sameWorker() }
