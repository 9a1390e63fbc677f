package ahead

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// listing is the form that asks about all tables at once: the client's statement without the conditions
// that name the table.
type listing struct{}

// A keptListing is a listing in the cache.
type keptListing struct {
	*groups
	span Span
}

func (listing) template(r *request.Read) *planner.Template {
	if r.Plan.Listable == nil || !r.IsPlain() {
		return nil
	}
	return &r.Plan.Listable.Template
}

// slot returns where the step's listing is kept.
func (l listing) slot(s *step) answers.Slot {
	at := l.home(s)
	at.Key = answers.Key(answers.KindListing, s.key())
	return at
}

// home returns the listing's slot without its key. If the rows about one table depend on that table
// alone, the listing outlives DDL on other tables.
func (listing) home(s *step) answers.Slot {
	subjects := s.read.Plan.Subjects
	if s.place.Footprint.Narrow() && len(subjects) == 1 && subjects[0].Table.Role != 0 {
		return s.lastingSlot("")
	}
	return answers.Slot{Generation: s.place.Generation.Within(s.place.Lifetime)}
}

// count counts only the tables that one listing would have answered. A client that asks about a new
// table now and then, while listings keep expiring, gains nothing from one.
func (l listing) count(s *step) {
	generation := l.home(s).Generation
	now := s.Store.Cache.Now()
	previous := s.walk()
	if previous != nil && previous.window.hasEnded(generation, now) {
		s.walks.end(s.walkID)
	}
	w := s.addToWalk()
	if !w.window.generation.Valid() {
		w.window = window{generation: generation, ends: now.Add(generation.Lifetime())}
	}
}

func (l listing) find(s *step) (found answers.Answer, isCovered bool) {
	at := l.slot(s)
	kept, isKept := s.Store.Get(at).(keptListing)
	if !isKept || !kept.span.serves(&s.place) {
		return answers.Answer{}, false
	}
	result := kept.cut(s.read.Plan.Listable, s.values, s.read.ResultFormats)
	if result == nil {
		return answers.Answer{}, true
	}
	described := s.Describer.Describe(s.read, &s.place)
	if described == nil {
		return answers.Answer{}, true
	}
	result.Description = described.Description
	return answers.Answer{Rows: answers.Rows{Result: result}, Outcome: outcome.Listed, Source: at}, true
}

func (l listing) prepare(s *step) bool {
	// A transaction with an old snapshot must not replace a newer listing, which others have more use for.
	if kept, isKept := s.Store.Get(l.slot(s)).(keptListing); isKept {
		listed, _ := kept.span.To.Snapshot()
		own, _ := s.place.Generation.Snapshot()
		if own < listed && !s.place.Generation.Same(kept.span.To) {
			return false
		}
	}
	// The answers need a description, which also shows that the statement binds.
	return s.Describer.Describe(s.read, &s.place) != nil
}

func (l listing) read(s *step, upstream Upstream) (pause time.Duration, err error) {
	at := l.slot(s)
	limit := s.Store.Cache.EntryLimit()
	all, err := listingOf(s.read, s.Plan, limit)
	if err != nil {
		return 0, err
	}
	began := s.Store.Cache.Now()
	result, span, err := upstream.ReadMany(all, true)
	if err != nil {
		return 0, err
	}
	byTable, err := groupRows(s.read.Plan, result.Rows)
	if err != nil {
		return 0, err
	}
	if byTable.Size() > limit {
		return 0, wire.ErrTooLarge
	}
	s.Store.Put(at, keptListing{groups: byTable, span: span})

	// A listing that has used up most of its life by the time that it is there does not pay.
	took := s.Store.Cache.Now().Sub(began)
	if took > at.Generation.Lifetime()/2 {
		return pauseFactor * took, nil
	}
	return 0, nil
}

// listingOf returns the read that asks about all tables what r asks about one. plan returns the plan of a text.
func listingOf(r *request.Read, plan func(string) *planner.Plan, limit int) (*request.Read, error) {
	sql, params, err := r.Plan.Listing()
	if err != nil {
		return nil, err
	}
	all := r.Derive(request.Ahead, plan(sql), params, limit)
	if all.Plan.WhyUncached != "" {
		// Written out again, the text has become too long to be planned.
		return nil, wire.ErrTooLarge
	}
	listable := r.Plan.Listable
	if listable.Fold == planner.Rows {
		all.ResultFormats = withTextColumns(r.ResultFormats, len(listable.Keys))
	}
	return all, nil
}
