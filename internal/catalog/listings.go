package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/listing"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// listings serves a connection that asks the same question about one table after another.
type listings struct {
	service   *Service
	log       *slog.Logger
	changes   *scope.Log
	store     *store
	describer describer
	upstream  upstream

	walks   listing.Walks
	lastHit slot
}

// listingLimits are an upstream's.
type listingLimits struct {
	// nameLength is the longest name that a listing has as the client would write it.
	nameLength int
	// outsideTransactions is set if a listing cannot be read in one.
	outsideTransactions bool
}

// A keptListing is a listing in the cache.
type keptListing struct {
	*listing.Listing
	at slot
	// It was read between these two generations, so it holds for a table that is the same in both.
	from, to snapshotcache.Generation
	// tablesOnly is set if its rows for views may change without a commit.
	tablesOnly bool
}

// namesOf returns the names that a read asks about, if a listing can answer it.
func (ls *listings) namesOf(r *read, p *place) ([]string, bool) {
	if r.Plan.TableQuestion == nil || p.unshared != "" || !p.gen.Valid() || p.collates {
		return nil, false
	}
	names, ok := r.names()
	return names, ok && !slices.ContainsFunc(names, func(name string) bool { return len(name) > ls.upstream.limits().nameLength })
}

// homeOf returns the generation under which the read's listing is kept. If its rows for
// one table depend on that table alone, it serves many generations.
func (ls *listings) homeOf(r *read, p *place) snapshotcache.Generation {
	if !isVersioned(p.gen) || !p.scope.Narrow() || len(r.Plan.Subjects) > 1 || r.Plan.Subjects[0].Table.Role == 0 {
		return p.gen.Within(p.lifetime)
	}
	return ls.service.cache.Renew(ls.changes.First(p.gen)).Within(p.lifetime)
}

func (ls *listings) slotOf(r *read, p *place) slot {
	return slot{ls.homeOf(r, p), ls.store.listingKey(r, p)}
}

// noteHit counts a cached answer towards a walk, so that connections which walk
// side by side reach their fourth table together.
func (ls *listings) noteHit(r *read, p *place) {
	if ls.lastHit.key == p.slot.key && ls.lastHit.gen.Same(p.gen) {
		return // It has been counted.
	}
	ls.lastHit = slot{p.gen, p.slot.key}
	if names, ok := ls.namesOf(r, p); ok {
		ls.walks.Note(r.Plan.TableQuestion, names, ls.homeOf(r, p), ls.service.now())
	}
}

// cut counts a read towards a walk, and returns its answer if a listing in the cache has it.
func (ls *listings) cut(r *read, p *place) answer {
	names, ok := ls.namesOf(r, p)
	if !ok {
		return answer{}
	}
	at := ls.slotOf(r, p)
	ls.walks.Note(r.Plan.TableQuestion, names, at.gen, ls.service.now())
	kept, _ := ls.store.get(at).(*keptListing)
	return ls.cutFrom(kept, r, p, names)
}

// cutFrom returns the read's answer if kept, which may be nil, has it.
func (ls *listings) cutFrom(kept *keptListing, r *read, p *place, names []string) answer {
	if !ls.serves(kept, p) {
		return answer{}
	}
	described := ls.describer.describe(r, p)
	if described == nil {
		return answer{}
	}
	result := kept.Cut(r.Plan.TableQuestion, names, r.ResultFormats)
	result.Description = described.Description
	return answer{result: result, outcome: Listed, listing: kept.at}
}

// serves reports whether kept, which may be nil, has the answer for a place.
func (ls *listings) serves(kept *keptListing, p *place) bool {
	same := func(g snapshotcache.Generation) bool {
		return g.Same(p.gen) || ls.changes.Since(g, p.scope).Same(p.since)
	}
	return kept != nil && same(kept.from) && same(kept.to) && (!kept.tablesOnly || ls.changes.Isolated(p.gen, p.scope))
}

// read reads or mends the listing for a read that is past the single questions, and returns its answer.
func (ls *listings) read(r *read, p *place) answer {
	names, ok := ls.namesOf(r, p)
	if !ok || !p.slot.gen.Valid() || !ls.walks.PastSingles(r.Plan.TableQuestion, names) {
		return answer{}
	}
	at := ls.slotOf(r, p)
	old, _ := ls.store.get(at).(*keptListing)
	if !ls.mayReplace(old, at, r, p) || ls.describer.describe(r, p) == nil {
		return answer{}
	}
	claim, _ := ls.store.claim(r, slot{p.gen, at.key + "\x00reading"}) // This is only for the wait.
	defer claim.release()
	if old, _ = ls.store.get(at).(*keptListing); ls.serves(old, p) || !ls.mayReplace(old, at, r, p) {
		return ls.cutFrom(old, r, p, names)
	}

	began := ls.service.now()
	kept, err := ls.list(old, at, r, p)
	if length := pauseAfter(err, ls.service.now().Sub(began), at.gen.Lifetime(), ls.service.opts.Cache); length > 0 {
		ls.log.Info("a listing did not pay; its statement is read table by table for now", "statement", r.shortLabel())
		ls.store.put(slot{ls.service.cache.Constant().Within(length), pauseKey(at)}, mark{})
	}
	if err != nil {
		ls.walks.Restart(r.Plan.TableQuestion) // So it is tried again, but not for every table.
		return answer{}
	}
	ls.store.put(kept.at, kept)
	return ls.cutFrom(kept, r, p, names)
}

// pauseAfter returns how long a shape is not listed again, after a listing that has taken so long.
func pauseAfter(err error, took, lifetime time.Duration, limits snapshotcache.Options) time.Duration {
	const lockTimeout = "55P03"
	switch {
	case errors.Is(err, wire.ErrTooLarge), duckerr.Refused(err), duckerr.BadValue(err):
		return limits.MaxAge
	case wire.SQLState(err) == lockTimeout:
		return limits.MaxStaleness
	case took > lifetime/2:
		return 20 * took
	}
	return 0
}

// pauseKey is that of the mark for a shape that is read table by table for a while.
func pauseKey(at slot) string { return at.key + "\x00paused" }

// mayReplace reports whether the read may read a listing in the place of old, which may be nil.
func (ls *listings) mayReplace(old *keptListing, at slot, r *read, p *place) bool {
	if old != nil {
		listed, _ := old.to.Snapshot()
		if own, _ := p.gen.Snapshot(); own < listed && !p.gen.Same(old.to) { // Others have more use for that one.
			return false
		}
	}
	if r.inTransaction() && (!r.Plan.CannotFail || ls.upstream.limits().outsideTransactions) {
		return false
	}
	return ls.store.get(slot{ls.service.cache.Constant(), pauseKey(at)}) == nil
}

var (
	errOvertaken = errors.New("the catalog has changed during the listing")
	errNotLight  = errors.New("a fault has kept the listing from the light source")
)

// list reads a listing. Of an old one, which may be nil, it reads only the tables that have changed.
func (ls *listings) list(old *keptListing, at slot, r *read, p *place) (*keptListing, error) {
	changed := ls.changedIn(old, r, p)
	all, err := ls.listingRead(r, changed)
	if err == nil && changed != nil && all.Plan.Refusal != "" { // With that many names, it is too long to be planned.
		changed = nil
		all, err = ls.listingRead(r, nil)
	}
	if err == nil && all.Plan.Refusal != "" {
		err = wire.ErrTooLarge
	}
	if err != nil {
		return nil, err
	}
	examined := ls.upstream.examine(all, *p)
	a := ls.upstream.try(all, &examined)
	if a.result == nil && a.err == nil {
		if a.whyScanned == reason.LightFailed || a.whyScanned == reason.SnapshotUnknown {
			return nil, errNotLight
		}
		reply := ls.upstream.list(all)
		a.result, a.err = reply.Result, reply.Err
	}
	if a.result == nil {
		return nil, a.err
	}
	if a.state == nil {
		a.state = new(ls.upstream.recheck(r, p))
	}

	kept := &keptListing{at: at, from: p.gen, to: a.state.gen, tablesOnly: examined.unshared != ""}
	if a.state.visibility != p.visibility || !kept.to.Same(kept.from) && !ls.changes.First(kept.to).Same(at.gen) {
		return nil, errOvertaken
	}
	if changed == nil {
		kept.Listing, err = listing.New(r.Plan.TableQuestion, a.result.Rows)
	} else {
		kept.at = old.at // Mending does not put off the expiry of the other tables' rows.
		kept.Listing, err = old.Mended(r.Plan.TableQuestion, changed, a.result.Rows)
	}
	if err == nil && kept.Size() > ls.service.listingLimit() {
		err = wire.ErrTooLarge
	}
	return kept, err
}

// maxMended is the most tables that a listing is mended for. Beyond it, it is read again.
const maxMended = 2000

// changedIn returns the tables for which old may not hold any more, in order, or nil if it is not worth mending.
func (ls *listings) changedIn(old *keptListing, r *read, p *place) []string {
	// A lookup of all names costs no more than one of a few.
	if old == nil || r.Plan.NamesOnly && imitates(r.Plan, p) || len(r.Plan.Subjects) != 1 || !p.scope.Narrow() {
		return nil
	}
	changed, known := ls.changes.ChangedAfter(old.from, p.scope)
	misread := func(name string) bool { return strings.Contains(name, `\`) }
	if !known || len(changed) > maxMended || slices.ContainsFunc(changed, misread) {
		return nil
	}
	return changed
}

// listingRead returns the read that asks r's question about some tables, or with none about all.
func (ls *listings) listingRead(r *read, tables []string) (*read, error) {
	q := r.Plan.TableQuestion
	sql, params, err := r.Plan.Listing()
	if err != nil {
		return nil, err
	}
	if tables != nil {
		sql = fmt.Sprintf("SELECT * FROM (%s) AS listing WHERE catproxy_key%d IN (%s)", sql, listing.TableKey(q), sqltext.QuoteAll(tables))
	}
	all := &read{
		Question: session.Question{Topic: session.Read, Status: r.Status, Plan: ls.service.plan(sql)},
		scans:    r.scans, isListing: true, limit: ls.service.listingLimit(),
	}
	for _, n := range params {
		all.Types, all.Params = append(all.Types, r.Type(n-1)), append(all.Params, r.Params[n-1])
	}
	if q.Fold == planner.Rows {
		// A name is the same bytes in either format, so the keys take any.
		if all.ResultFormats = r.ResultFormats; len(r.ResultFormats) > 1 {
			all.ResultFormats = slices.Concat(r.ResultFormats, make([]int16, len(q.Keys)))
		}
	}
	return all, nil
}
