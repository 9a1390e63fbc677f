package knowledge

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file reads which tables each generation of the lake has changed, so that the answers about the
// other tables outlive DDL.

// findSince returns the first generation that is known to give a read with some footprint the same answer as g does.
func (c *Conn) findSince(
	r *request.Read, can *facts.Abilities, g snapshotcache.Generation, readFootprint footprint.Read,
) snapshotcache.Generation {
	if !readFootprint.Narrow() || !answers.IsVersioned(g) {
		return g
	}
	if can.CanReadMetadata && !c.flags.CacheIsOff {
		c.follow(r, can, g, readFootprint.NeedsViews() && c.mayListViews())
	}
	return c.store.Cache.Renew(c.lake().log.Since(g, readFootprint))
}

// mayListViews is false for a while after the list of the lake's views has been too large.
func (c *Conn) mayListViews() bool {
	failedAt := c.lake().state.load().tooManyViewsAt
	return failedAt.IsZero() || c.now().Sub(failedAt) >= c.flags.MaxAge
}

// follow brings the lake's log of changes up to generation g. With needsViews, the log also has to know
// which names are those of views.
func (c *Conn) follow(r *request.Read, can *facts.Abilities, g snapshotcache.Generation, needsViews bool) {
	lake := c.lake()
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
		lake.state.update(func(state *lakeState) { state.tooManyViewsAt = c.now() })
		c.noteLoss(lostFootprints, "the lake has too many views to follow")
	case err != nil && !errors.Is(err, ducklake.ErrWideChange):
		// It was a passing fault, so the next read tries again.
		return
	}
	// After either of the other errors the step is nil, which tells the log that anything may have changed.
	lake.log.Advance(from, g, step)
}
