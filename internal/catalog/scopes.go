package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// maxChanges bounds the results that say what has changed. They name every view.
const maxChanges = 4 << 20

// findScope sets what the read's answer depends on. It stays everything unless the
// connection compares names exactly and has no views beside the lake's.
func (t *task) findScope() {
	if !t.traits.Lake || t.view.collates || len(t.Plan.Subjects) == 0 || !t.isPlain() {
		return
	}
	s := scope.OfRead(t.Plan, t.Params)
	if !s.NeedsViews() || t.view.survey != nil && !t.view.survey.HasLeftovers {
		t.scope = s
	}
}

// needsViews reports whether it is worth finding out which names are those of views.
func (t *task) needsViews() bool {
	return t.scope.NeedsViews() && !t.login.viewsFailed.within(t.now(), t.opts.Cache.MaxAge)
}

// lacksChanges reports whether the read could be served better in g, once what has changed is known.
func (t *task) lacksChanges(g snapshotcache.Generation) bool {
	return t.scope.Narrow() && t.answerLimit() > 0 && t.login.changes.Lacks(g, t.needsViews())
}

// follow brings the login's log of changes up to g, outside a transaction.
func (t *task) follow(g snapshotcache.Generation, views bool) {
	log := &t.login.changes
	if !t.can.history || t.inTransaction() || t.answerLimit() == 0 {
		return
	}
	if _, behind := log.Behind(g, views); !behind {
		return
	}
	_, claim := t.getOrClaim(g, t.changesKey()) // only for the wait: the log keeps them
	defer claim.release()
	from, behind := log.Behind(g, views)
	if !behind {
		return
	}
	first, _ := from.Snapshot()
	last, _ := g.Snapshot()
	if from.Same(g) {
		last = first
	}
	step, err := t.metadata.Step(first, last, func(sql string) (*wire.Result, error) {
		return t.run(ForChanges, wire.Call{SQL: sql}, maxChanges)
	})
	switch {
	case t.failure != nil || errors.Is(err, errNotRun): // another connection can still read them
		return
	case err != nil && first == last && !errors.Is(err, ducklake.ErrWideChange):
		t.login.viewsFailed.note(t.now())
	}
	log.Advance(from, g, step)
}

// narrow returns the generation under which the read's answer for g is kept.
func (t *task) narrow(g snapshotcache.Generation) snapshotcache.Generation {
	if _, versioned := g.Snapshot(); !versioned || !t.scope.Narrow() {
		return g
	}
	t.follow(g, t.needsViews())
	return t.cache.Renew(t.login.changes.Since(g, t.scope))
}

// A confirmation is a read of a login's newest generation.
type confirmation struct {
	gen   snapshotcache.Generation
	began time.Time
	// ended is how many changes had ended by then.
	ended uint64
}

// undoubted returns the generation that was confirmed last, if that is recent enough and no
// possible change since can have touched the read.
func (t *task) undoubted() (snapshotcache.Generation, bool) {
	if !t.scope.Narrow() {
		return snapshotcache.Generation{}, false
	}
	last := t.login.loadConfirmation()
	g := t.cache.Renew(last.gen) // before the doubts are looked at, which a flush is among
	return g, last.gen.Valid() && t.now().Sub(last.began) < t.opts.Cache.MaxStaleness &&
		t.login.changes.Isolated(g, t.scope) && !t.doubts.Touch(t.scope, last.ended)
}
