package catalog

import (
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/listing"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file serves a connection that asks about one table after another from a listing of them
// all. That also answers for tables which do not exist, but costs as much however short the walk
// is. So on duckgres it is only for reads of names, which are cheap, and batches.go has the others.

// listingLimits are an upstream's.
type listingLimits struct {
	// nameLength is the longest name that a listing has as the client would write it.
	nameLength int
	// outsideTransactions is set if a listing cannot be read in one.
	outsideTransactions bool
	// namesOnly is set if other reads get batches.
	namesOnly bool
}

// A keptListing is a listing in the cache.
type keptListing struct {
	*listing.Listing
	span
}

// A window is the time in which the questions of one walk would share a listing.
type window struct {
	gen  snapshotcache.Generation
	ends time.Time
}

// noteQuestion counts a question that a listing in gen would answer.
func (c *Conn) noteQuestion(r *read, names []string, gen snapshotcache.Generation) {
	q, id, now := r.Plan.Listable, r.questionID(), c.now()
	if w := c.questions.Find(id); w != nil && (!w.Extra.gen.Same(gen) || !now.Before(w.Extra.ends)) {
		c.questions.End(id)
	}
	var table []string
	for i, key := range q.Keys {
		if key.Role != planner.ColumnKey {
			table = append(table, names[i])
		}
	}
	if w := c.questions.Ask(id, table, now); !w.Extra.gen.Valid() {
		w.Extra = window{gen, now.Add(gen.Lifetime())}
	}
}

// listedNames returns the names that a read asks about, if a listing can answer it.
func (c *Conn) listedNames(r *read, p *place) ([]string, bool) {
	if !c.isForListings(r) || p.unshared != "" || !p.gen.Valid() || p.collates {
		return nil, false
	}
	names, ok := r.names()
	return names, ok && !slices.ContainsFunc(names, func(name string) bool { return len(name) > c.upstream.limits().nameLength })
}

func (c *Conn) isForListings(r *read) bool {
	return r.Plan.Listable != nil && (r.Plan.NamesOnly || !c.upstream.limits().namesOnly)
}

// listingSlot returns where the read's listing is kept. If its rows for one table depend on that
// table alone, it serves many generations.
func (c *Conn) listingSlot(r *read, p *place) slot {
	home := p.gen.Within(p.lifetime)
	if p.scope.Narrow() && len(r.Plan.Subjects) == 1 && r.Plan.Subjects[0].Table.Role != 0 {
		home = c.homeOf(p)
	}
	return slot{home, c.store.listingKey(r, p)}
}

// noteHit counts a cached answer towards a listing or a batch, so that connections which walk
// side by side reach their fourth table together.
func (c *Conn) noteHit(r *read, p *place) {
	if c.lastHit.key == p.slot.key && c.lastHit.gen.Same(p.gen) {
		return // It has been counted.
	}
	c.lastHit = slot{p.gen, p.slot.key}
	if names, ok := c.listedNames(r, p); ok {
		c.noteQuestion(r, names, c.listingSlot(r, p).gen)
	}
	c.countTowardsBatch(r, p)
}

// fromListing counts a read towards a listing, and returns its answer if one in the cache has it.
func (c *Conn) fromListing(r *read, p *place) answer {
	names, ok := c.listedNames(r, p)
	if !ok {
		return answer{}
	}
	at := c.listingSlot(r, p)
	c.noteQuestion(r, names, at.gen)
	return c.cut(at, r, p, names)
}

// hasListing reports whether the listing in a slot serves a place.
func (c *Conn) hasListing(at slot, p *place) (keptListing, bool) {
	kept, found := c.store.get(at).(keptListing)
	return kept, found && c.serves(kept.span, p)
}

// cut returns the read's answer if the listing in a slot has it.
func (c *Conn) cut(at slot, r *read, p *place, names []string) answer {
	kept, found := c.hasListing(at, p)
	if !found {
		return answer{}
	}
	result := kept.Cut(r.Plan.Listable, names, r.ResultFormats)
	if result == nil {
		return answer{}
	}
	described := c.describer.describe(r, p)
	if described == nil {
		return answer{}
	}
	result.Description = described.Description
	return answer{result: result, outcome: Listed, source: at}
}

// readListing reads the listing for a read that is past the single questions, and returns its answer.
func (c *Conn) readListing(r *read, p *place) answer {
	names, ok := c.listedNames(r, p)
	if !ok || !p.slot.gen.Valid() || !c.questions.Find(r.questionID()).PastSingles() {
		return answer{}
	}
	at := c.listingSlot(r, p)
	if !c.mayList(at, r, p) || c.describer.describe(r, p) == nil {
		return answer{}
	}
	claim, _ := c.store.claim(r, slot{p.gen, at.key + readingSuffix})
	defer claim.release()
	if _, found := c.hasListing(at, p); found || !c.mayList(at, r, p) {
		return c.cut(at, r, p, names)
	}

	began := c.now()
	kept, err := c.list(r, p)
	if err != nil {
		c.pause(r, at.key, c.pauseAfter(err))
		c.questions.End(r.questionID()) // So it is tried again, but not for every table.
		return answer{}
	}
	if took := c.now().Sub(began); took > at.gen.Lifetime()/2 {
		c.pause(r, at.key, restAfter*took)
	}
	c.store.put(at, kept)
	return c.cut(at, r, p, names)
}

// mayList reports whether the read may read a listing in the place of any that the slot has.
func (c *Conn) mayList(at slot, r *read, p *place) bool {
	if old, found := c.store.get(at).(keptListing); found {
		listed, _ := old.to.Snapshot()
		if own, _ := p.gen.Snapshot(); own < listed && !p.gen.Same(old.to) { // Others have more use for that one.
			return false
		}
	}
	isSafe := !r.inTransaction() || r.Plan.CannotFail && !c.upstream.limits().outsideTransactions
	return isSafe && !c.isPaused(at.key)
}

func (c *Conn) list(r *read, p *place) (kept keptListing, err error) {
	q := r.Plan.Listable
	sql, params, err := r.Plan.Listing()
	if err != nil {
		return kept, err
	}
	all := c.ownRead(r, c.plan(sql), params)
	if all.Plan.WhyUncached != "" { // It is too long to be planned.
		return kept, wire.ErrTooLarge
	}
	if q.Fold == planner.Rows {
		all.ResultFormats = withTextColumns(r.ResultFormats, len(q.Keys))
	}
	result, span, err := c.readMany(r, p, all, true)
	if err != nil {
		return kept, err
	}
	kept.span = span
	if kept.Listing, err = listing.New(r.Plan, result.Rows); err == nil && kept.Size() > c.listingLimit() {
		err = wire.ErrTooLarge
	}
	return kept, err
}
