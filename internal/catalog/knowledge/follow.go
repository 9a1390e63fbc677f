package knowledge

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file reads which tables each generation of the lake has changed, so that the answers about the
// other tables outlive DDL.

// followState is for a login that cannot read the metadata tables. It cannot find out what has changed, so
// any DDL ends its answers. But it can list its views, and so know that an answer about columns is about none.
type followState struct {
	// own is the connection's log, or nil if it uses its lake's. Which views a scoped login sees can differ
	// from one session to the next, and from one worker to the next.
	own      *footprint.Log
	instance session.Worker
}

// chooseChangeLog decides which log changeLog returns for a read.
func (c *Conn) chooseChangeLog(r *request.Read, can *facts.Abilities) {
	instance := c.instanceFor(r, can)
	switch {
	case can.CanReadMetadata:
		c.follow = followState{}
	case c.follow.own == nil || c.follow.instance != instance:
		c.follow = followState{own: &footprint.Log{}, instance: instance}
	}
}

// changeLog returns the log that says in which generation each table has last changed, and which are views.
func (c *Conn) changeLog() *footprint.Log {
	if c.follow.own != nil {
		return c.follow.own
	}
	return &c.lake.log
}

// findSince returns the first generation that is known to give a read with some footprint the same answer as g does.
func (c *Conn) findSince(
	r *request.Read, can *facts.Abilities, g snapshotcache.Generation, readFootprint footprint.Read,
) snapshotcache.Generation {
	if !readFootprint.Narrow() || !answers.IsVersioned(g) {
		return g
	}
	needsViews := readFootprint.NeedsViews() && c.mayListViews()
	switch {
	case c.flags.CacheIsOff:
	case can.CanReadMetadata:
		c.followChanges(r, can, g, needsViews)
	case needsViews && !r.FollowsOwnDDL():
		// After the transaction's own DDL, the list would not be that of generation g.
		c.followViews(g)
	}
	return c.store.Cache.Renew(c.changeLog().Since(g, readFootprint))
}

// followViews tells the connection's own log which views there are in generation g.
func (c *Conn) followViews(g snapshotcache.Generation) {
	log := c.follow.own
	from, isBehind := log.Behind(g, true)
	if !isBehind {
		return
	}
	// Without a step, the log takes anything to have changed.
	log.Advance(from, g, nil)
	reply := c.run.Run(runner.ForChanges, viewsLimit, wire.Call{SQL: ducklake.ListedViews})
	if errors.Is(reply.Err, wire.ErrTooLarge) {
		c.noteTooManyViews()
	}
	if reply.Err != nil {
		return
	}
	if views, err := ducklake.ParseListedViews(reply.Result); err == nil {
		log.Advance(g, g, &footprint.Step{Views: views})
	}
}

// viewsLimit bounds the list of views that one connection keeps.
const viewsLimit = 128 << 10

func (c *Conn) noteTooManyViews() {
	c.lake.state.update(func(state *lakeState) { state.tooManyViewsAt = c.now() })
	c.noteLoss(lostFootprints, "the lake has too many views to follow")
}

// mayListViews is false for a while after the list of the lake's views has been too large.
func (c *Conn) mayListViews() bool {
	failedAt := c.lake.state.load().tooManyViewsAt
	return failedAt.IsZero() || c.now().Sub(failedAt) >= c.flags.MaxAge
}

// followChanges brings the lake's log of changes up to generation g. With needsViews, the log also has to know
// which names are those of views.
func (c *Conn) followChanges(r *request.Read, can *facts.Abilities, g snapshotcache.Generation, needsViews bool) {
	lake := c.lake
	if _, isBehind := lake.log.Behind(g, needsViews); !isBehind {
		return
	}
	claim, _ := c.store.Claim(r, answers.Slot{Generation: g, Key: answers.Key(answers.KindChanges)})
	defer claim.Release()
	from, isBehind := lake.log.Behind(g, needsViews)
	if !isBehind {
		return
	}

	first, _ := from.Snapshot()
	last, _ := g.Snapshot()
	if from.Same(g) {
		// Nothing has changed, and only the views are lacking.
		last = first
	}
	step, err := can.Metadata.Step(first, last, func(sql string) (*wire.Result, error) {
		return c.QueryMetadata(can, runner.ForChanges, sql)
	})
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		c.noteTooManyViews()
	case err != nil && !errors.Is(err, ducklake.ErrWideChange):
		// It was a passing fault, so the next read tries again.
		return
	}
	// After either of the other errors the step is nil, which tells the log that anything may have changed.
	lake.log.Advance(from, g, step)
}
