package footprint

import (
	"sync"

	"github.com/catproxy/catproxy/snapshotcache"
)

// A Relation is the name of a table or view, as DuckLake stores it.
type Relation struct{ Schema, Name string }

// A Step is what was committed to a lake after one snapshot, up to and including a later one.
type Step struct {
	// Relations are the tables and views that were created, altered or dropped. A renamed one is listed under both its
	// old and its new name.
	Relations []Relation
	// Schemas are the schemas that were created or dropped.
	Schemas []string
	// Views are all the views that the lake has at the end of the step, changed or not.
	Views []Relation
}

// maxLogged limits the memory of a [Log]. One that has more names than this starts again at its next step.
const maxLogged = 50_000

// A Log follows one lake through a range of generations, and knows in which of them each table and schema last changed.
//
// That lets a cached answer outlive DDL on other tables. The caller stores an answer under the generation in which its
// footprint last changed ([Log.Since]). Readers in later generations work out the same one, and so find the answer,
// until the footprint changes again. No answer has to be moved or invalidated.
//
// The zero value is ready for use. A Log is safe for concurrent use.
type Log struct {
	mu sync.RWMutex
	// first is the generation at which the log starts. Nothing is known about the changes that led to it.
	first snapshotcache.Generation
	// newest is the generation up to which the log knows every change.
	newest snapshotcache.Generation
	// changed maps each name that has changed since first to the generation of its last change. A table is entered
	// under all three of its [name.withWildcards].
	changed map[name]snapshotcache.Generation
	// views has the lake's views as of newest, each under all three of its [name.withWildcards]. It is nil until a step
	// has listed them.
	views map[name]bool
}

// snapshotOf returns the ID of a snapshot that belongs to a lake's generation.
func snapshotOf(g snapshotcache.Generation) int64 {
	id, _ := g.Snapshot()
	return id
}

// before reports whether a is an earlier state of the catalog than b. Both must be of the same history. A lower
// snapshot is not enough, since snapshots that only change rows belong to one generation.
func before(a, b snapshotcache.Generation) bool {
	return snapshotOf(a) < snapshotOf(b) && !a.Same(b)
}

// covers reports whether g lies between the log's first and newest generations, inclusive. The caller holds l.mu.
func (l *Log) covers(g snapshotcache.Generation) bool {
	return g.SameHistory(l.newest) && !before(g, l.first) && !before(l.newest, g)
}

// restart forgets all changes and views, and makes g the log's only generation. The caller holds l.mu.
func (l *Log) restart(g snapshotcache.Generation) {
	l.first = g
	l.newest = g
	l.changed = map[name]snapshotcache.Generation{}
	l.views = nil
}

// Behind reports whether the log needs another [Step] before it can serve a read in the generation g. The caller then
// reads the step that leads from the generation from to g, and gives it to [Log.Advance]. With needsViews, the log is
// also behind if it has reached g but does not know the lake's views.
//
// Behind may change the log. If g is of another history, as after a restore or a flush, the log starts again at g.
func (l *Log) Behind(g snapshotcache.Generation, needsViews bool) (from snapshotcache.Generation, behind bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !g.SameHistory(l.newest) {
		l.restart(g)
	}
	hasReachedIt := g.Same(l.newest)
	if hasReachedIt && snapshotOf(g) > snapshotOf(l.newest) {
		// The catalog is the same, but g has a later snapshot. A step from there is shorter, and its snapshots are less
		// likely to have expired.
		l.newest = g
	}
	lacksChanges := before(l.newest, g)
	lacksViews := needsViews && hasReachedIt && l.views == nil
	return l.newest, lacksChanges || lacksViews
}

// Advance adds the step that leads from one generation to another. A nil step means that anything may have changed in
// between, so the log then starts again at to.
//
// It does nothing if the step does not begin within the log, or if another caller has already taken the log beyond to.
func (l *Log) Advance(from, to snapshotcache.Generation, step *Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	continuesLog := l.covers(from) && to.SameHistory(from) && !before(to, l.newest)
	if !continuesLog {
		return
	}
	switch {
	case to.Same(l.newest):
		// The log already has the changes up to here. The step can only add the list of views.
	case step == nil, len(l.changed) > maxLogged:
		l.restart(to)
	default:
		l.noteChanges(step, to)
	}
	if step != nil {
		l.newest = to
		l.views = setOfNames(step.Views)
	}
}

// noteChanges records g as the generation in which a step's tables and schemas last changed. The caller holds l.mu.
func (l *Log) noteChanges(step *Step, g snapshotcache.Generation) {
	for _, relation := range step.Relations {
		for _, n := range nameOf(relation.Schema, relation.Name).withWildcards() {
			l.changed[n] = g
		}
	}
	for _, schema := range step.Schemas {
		l.changed[nameOf(schema, "")] = g
	}
}

// setOfNames returns the set of every name, with or without a wildcard, that covers one of the relations.
func setOfNames(relations []Relation) map[name]bool {
	set := map[name]bool{}
	for _, relation := range relations {
		for _, n := range nameOf(relation.Schema, relation.Name).withWildcards() {
			set[n] = true
		}
	}
	return set
}

// First returns the generation at which the log starts, or g itself if the log does not cover g. All generations in the
// log get the same result, so the caller can store under it what is to serve several of them.
func (l *Log) First(g snapshotcache.Generation) snapshotcache.Generation {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if !l.covers(g) {
		return g
	}
	return l.first
}

// Since returns the earliest generation in which a read with the footprint r is known to have the same answer as in g.
// That is g itself if the log cannot tell.
func (l *Log) Since(g snapshotcache.Generation, r Read) snapshotcache.Generation {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if changed, ok := l.lastChange(g, r); ok {
		return changed
	}
	return g
}

// Isolated reports whether, in the generation g, a read's answer is known to depend only on the names in its footprint.
// That is not so if the answer may have a view's columns, which depend on the tables beneath the view.
func (l *Log) Isolated(g snapshotcache.Generation, r Read) bool {
	if !r.beyondNames {
		return r.Narrow()
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	// The log knows the views only as of its newest generation. They hold for g too if the footprint has not changed
	// in between, which lastChange checks.
	_, ok := l.lastChange(g, r)
	return ok
}

// lastChange returns the generation in which the footprint r last changed, or the log's first if it has not changed
// since. The caller holds l.mu.
//
// It reports false if that says nothing about a read in g: because the log does not cover g, because the answer may
// depend on everything, or because the footprint has changed after g.
func (l *Log) lastChange(g snapshotcache.Generation, r Read) (snapshotcache.Generation, bool) {
	if !r.Narrow() || !l.covers(g) {
		return snapshotcache.Generation{}, false
	}
	last := l.first
	for _, n := range r.names {
		if r.beyondNames && l.mayBeView(n) {
			return snapshotcache.Generation{}, false
		}
		if changed, ok := l.changed[n]; ok && before(last, changed) {
			last = changed
		}
	}
	if before(g, last) {
		return snapshotcache.Generation{}, false
	}
	return last, true
}

// mayBeView reports whether a name may cover a view. Any name may while the log does not know the lake's views. The
// caller holds l.mu.
func (l *Log) mayBeView(n name) bool {
	return l.views == nil || l.views[n]
}
