package ahead

import (
	"bytes"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/wire"
)

// A reference is an answer that was read by itself. Every batch asks about its table again, and is used
// only if it gives the same answer. So a statement that duckgres translates differently inside a batch
// is read table by table. The batch's answers also get the reference's description.
type reference struct {
	answers.Rows
	// values are those of the statement's keys.
	values []string
	// place says in which generations the answer holds. It has no audience, since the reference's key has that.
	place answers.Place
	// took is the shortest time that a read of one table has taken.
	took time.Duration
	// hasScanned is set if the last such read could not be spared its scan.
	hasScanned bool
}

// Size returns an estimate of the bytes that the reference keeps alive.
func (ref *reference) Size() int {
	const fixed = 768
	size := fixed + ref.Rows.Size()
	for _, value := range ref.values {
		size += 2 * len(value) // The place's footprint has the names too.
	}
	return size
}

func (s *step) referenceSlot() answers.Slot {
	return s.lastingSlot(answers.Key(answers.KindReference, s.key(), answers.Manner(s.read)))
}

// findReference returns the walk's reference, or nil if it has none that holds in the step's generation.
func (s *step) findReference() *reference {
	ref, found := s.Store.Get(s.referenceSlot()).(*reference)
	if !found || !ref.place.HoldsIn(s.place.Generation) {
		return nil
	}
	return ref
}

// NoteSingle takes the answer to a miss that was read by itself, and has been kept. Among a walk's
// answers, the one with the most rows becomes its reference, since that one proves the most.
func (e *Engine) NoteSingle(
	r *request.Read, place *answers.Place, chosen route.Form, answer answers.Answer, took time.Duration,
) {
	if chosen != route.Batch {
		return
	}
	s := e.stepOf(r, place, chosen)
	if s == nil || !s.walk().hasMoved() {
		return
	}
	next := reference{Rows: answer.Rows, values: s.values, place: s.place}
	next.place.Audience = answers.Audience{}
	last := s.findReference()
	if last != nil {
		took = min(took, last.took)
		if last.Result.Count > next.Result.Count {
			next = *last
		}
	}
	next.took = took
	next.hasScanned = answer.Outcome.Forwards()
	e.Store.Put(s.referenceSlot(), &next)
	// No batch needs to ask about this table.
	e.Store.Put(s.batchedSlot(s.values), batched{span: SpanAt(place.Generation)})
}

// agreesWith reports whether a batch has given the reference's answer again.
func (ref *reference) agreesWith(again *wire.Result, inAnyOrder bool) bool {
	if inAnyOrder {
		return answers.SameInAnyOrder(ref.Result, again)
	}
	return bytes.Equal(ref.Result.Rows, again.Rows) && bytes.Equal(ref.Result.Complete, again.Complete)
}

// vouchesFor reports whether the reference's agreement says anything about another answer of the batch.
// A reference without rows has shown nothing of what the batch's rows look like.
func (ref *reference) vouchesFor(other *wire.Result) bool {
	return ref.Result.Count > 0 || other.Count == 0
}

// namesAColumnAfterValues reports whether the reference's description may not be that of another table's answer.
// duckgres names an expression after its SQL. The only kind of expression that can hold a key is a subquery.
func (ref *reference) namesAColumnAfterValues() bool {
	return bytes.Contains(ref.Result.Description, []byte("SELECT "))
}
