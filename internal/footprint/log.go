package footprint

import (
	"sync"

	"github.com/catproxy/catproxy/snapshotcache"
)

// A Relation is a table or view as DuckLake stores its name.
type Relation struct{ Schema, Name string }

// A Step is what was committed after one snapshot, up to and including another.
type Step struct {
	// Relations were created, altered, dropped or renamed, from or to these names.
	Relations []Relation
	// Schemas were created or dropped.
	Schemas []string
	// Views are all that there are after it.
	Views []Relation
}

// maxLogged bounds the names in a Log. Beyond it the Log starts again.
const maxLogged = 50_000

// A Log follows one lake from a first generation to its newest, and knows in which of them
// each name last changed. An answer is stored under the generation in which its footprint last
// changed. So it is found from all later ones without being moved, and nothing has to be
// invalidated. The zero value is ready for use, and safe for concurrent use.
type Log struct {
	mu            sync.RWMutex
	first, newest snapshotcache.Generation
	// changed also has each name with one of its parts left empty. The same goes for views.
	changed map[name]snapshotcache.Generation
	views   map[name]bool // nil if they are not known
}

// before reports whether a is an earlier state of the catalog than b, in one history.
func before(a, b snapshotcache.Generation) bool {
	x, _ := a.Snapshot()
	y, _ := b.Snapshot()
	return x < y && !a.Same(b)
}

// covers reports whether g lies between the first and the newest generation. The caller holds l.mu.
func (l *Log) covers(g snapshotcache.Generation) bool {
	return g.SameHistory(l.newest) && !before(g, l.first) && !before(l.newest, g)
}

// Behind reports whether the Log needs a Step to serve a read in g, and after which
// generation that has to begin. If none leads to g, the Log starts again there.
func (l *Log) Behind(g snapshotcache.Generation, needsViews bool) (from snapshotcache.Generation, behind bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !g.SameHistory(l.newest) {
		l.restart(g)
	}
	known, _ := l.newest.Snapshot()
	if id, _ := g.Snapshot(); g.Same(l.newest) && id > known { // so that the next Step is short, and outlives expiry
		l.newest = g
	}
	return l.newest, before(l.newest, g) || needsViews && l.views == nil && g.Same(l.newest)
}

func (l *Log) restart(g snapshotcache.Generation) {
	l.first, l.newest, l.views, l.changed = g, g, nil, map[name]snapshotcache.Generation{}
}

// Advance takes the Step from one generation to another, or nil if anything may have
// changed. It does nothing if another caller has gone further.
func (l *Log) Advance(from, to snapshotcache.Generation, step *Step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.covers(from) || !to.SameHistory(from) || before(to, l.newest) {
		return
	}
	if !to.Same(l.newest) && (step == nil || len(l.changed) > maxLogged) {
		l.restart(to)
	}
	if step == nil {
		return
	}
	if !to.Same(l.newest) {
		for _, r := range step.Relations {
			for _, n := range widenings(nameOf(r.Schema, r.Name)) {
				l.changed[n] = to
			}
		}
		for _, schema := range step.Schemas {
			l.changed[nameOf(schema, "")] = to
		}
	}
	l.newest, l.views = to, map[name]bool{}
	for _, view := range step.Views {
		for _, n := range widenings(nameOf(view.Schema, view.Name)) {
			l.views[n] = true
		}
	}
}

func widenings(n name) [3]name { return [...]name{n, {schema: n.schema}, {table: n.table}} }

// First returns the generation under which to keep what serves many of the Log's, as seen from g.
func (l *Log) First(g snapshotcache.Generation) snapshotcache.Generation {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if !l.covers(g) {
		return g
	}
	return l.first
}

// Since returns the earliest generation known to give the same answers of footprint r as g does.
func (l *Log) Since(g snapshotcache.Generation, r Read) snapshotcache.Generation {
	l.mu.RLock()
	defer l.mu.RUnlock()
	since, _ := l.since(g, r)
	return since
}

// since also reports whether r has stayed as it is up to the newest generation, and is about no view.
func (l *Log) since(g snapshotcache.Generation, r Read) (since snapshotcache.Generation, lasts bool) {
	if !r.Narrow() || !l.covers(g) {
		return g, false
	}
	since = l.first
	for _, n := range r.names {
		if r.columns && (l.views == nil || l.views[n]) {
			return g, false
		}
		if changed, ok := l.changed[n]; ok && before(since, changed) {
			since = changed
		}
	}
	if before(g, since) {
		return g, false
	}
	return since, true
}

// Isolated reports whether, in g, an answer of footprint r depends on its own names alone,
// which is not so of a view's columns.
func (l *Log) Isolated(g snapshotcache.Generation, r Read) bool {
	if !r.columns {
		return r.Narrow()
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	_, lasts := l.since(g, r)
	return lasts
}
