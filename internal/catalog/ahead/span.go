package ahead

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Span says when a statement for many tables was read. DDL may have committed meanwhile, so each
// table's answer has to be found valid by itself.
type Span struct {
	// From and To are the generations before and after the read. It holds for a table that is the same in both.
	From, To snapshotcache.Generation
	// TablesOnly is set if its rows about views may change without DDL, and so must not be served.
	TablesOnly bool
}

// ErrOvertaken reports a read for many tables whose answers cannot be kept, because the lake or the worker
// has changed while it ran.
var ErrOvertaken = errors.New("the catalog has changed during the read")

// SpanAt returns the span of a read during which the generation has not changed.
func SpanAt(g snapshotcache.Generation) Span { return Span{From: g, To: g} }

// serves reports whether what was read in the span has the right answer for a place.
func (s Span) serves(p *answers.Place) bool {
	if !p.HoldsIn(s.From) || !p.HoldsIn(s.To) {
		return false
	}
	return !s.TablesOnly || p.Log.Isolated(p.Generation, p.Footprint)
}

// lastingSlot returns the slot for something that carries a Span. That is found from every later
// generation of the lake, and the Span then says whether it still serves.
func (s *step) lastingSlot(key string) answers.Slot {
	p := &s.place
	generation := p.Generation
	if answers.IsVersioned(generation) {
		generation = s.Store.Cache.Renew(p.Log.First(generation))
	}
	return answers.Slot{Generation: generation.Within(p.Lifetime), Key: key}
}
