package catalog

import (
	"errors"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file has what listings and batches share. Each is one statement of catproxy's own that
// answers questions about many tables, so each answer has to be found valid by itself.

// A span says when such a statement was read.
type span struct {
	// It was read between these two generations, so it holds for a table that is the same in both.
	from, to snapshotcache.Generation
	// tablesOnly is set if its rows for views may change without a commit.
	tablesOnly bool
}

// serves reports whether what was read in a span has the answer for a place.
func (c *Conn) serves(s span, p *place) bool {
	same := func(g snapshotcache.Generation) bool {
		return g.Same(p.gen) || c.changes.Since(g, p.scope).Same(p.since)
	}
	return same(s.from) && same(s.to) && (!s.tablesOnly || c.changes.Isolated(p.gen, p.scope))
}

// homeOf returns the generation under which to keep what serves many of them.
func (c *Conn) homeOf(p *place) snapshotcache.Generation {
	if !isVersioned(p.gen) {
		return p.gen.Within(p.lifetime)
	}
	return c.cache.Renew(c.changes.First(p.gen)).Within(p.lifetime)
}

// ownRead returns the read of a statement of catproxy's own, in the circumstances of r. It gets
// some of r's arguments, by their numbers.
func (c *Conn) ownRead(r *read, plan *planner.Plan, params []int) *read {
	own := &read{
		Question: session.Question{Topic: session.Read, Status: r.Status, Plan: plan, Simple: r.Simple && c.traits.Lake},
		scans:    scans(plan, c.traits), isOwn: true, limit: c.listingLimit(),
	}
	for _, n := range params {
		own.Types, own.Params = append(own.Types, r.Type(n-1)), append(own.Params, r.Params[n-1])
		own.ParamFormats = append(own.ParamFormats, wire.Format(r.ParamFormats, n-1))
	}
	return own
}

// withTextColumns returns result formats for that many more columns. Text is the same bytes in either format.
func withTextColumns(formats []int16, more int) []int16 {
	if len(formats) <= 1 {
		return formats
	}
	return slices.Concat(formats, make([]int16, more))
}

var (
	errOvertaken = errors.New("the catalog has changed during the read")
	errNotLight  = errors.New("the read could not take the light source")
)

// readMany runs such a statement for the read r in the place p. With mayScan, it may do so as it is written.
func (c *Conn) readMany(r *read, p *place, many *read, mayScan bool) (*wire.Result, span, error) {
	many.forMany = true
	examined := c.upstream.examine(many, *p)
	a := c.upstream.try(many, &examined)
	if a.result == nil && a.err == nil {
		if many.scans && (!mayScan || a.whyScanned == reason.LightFailed || a.whyScanned == reason.SnapshotUnknown) {
			return nil, span{}, errNotLight
		}
		reply := c.upstream.runAsIs(many)
		a.result, a.err = reply.Result, reply.Err
	}
	if a.result == nil {
		return nil, span{}, a.err
	}
	if a.state == nil {
		a.state = new(c.upstream.recheck(r, p))
	}
	if a.state.visibility != p.visibility {
		return nil, span{}, errOvertaken
	}
	return a.result, span{from: p.gen, to: a.state.gen, tablesOnly: examined.unshared != ""}, nil
}

// pauseAfter returns how long a shape is read table by table, after a statement for many tables has failed.
func (c *Conn) pauseAfter(err error) time.Duration {
	const lockTimeout = "55P03"
	switch {
	case errors.Is(err, wire.ErrTooLarge), errors.Is(err, planner.ErrNoBatch), duckerr.Refused(err), duckerr.BadValue(err):
		return c.opts.Cache.MaxAge
	case wire.SQLState(err) == lockTimeout:
		return c.opts.Cache.MaxStaleness
	}
	return 0
}

// restAfter is how many times as long as it took a statement rests that has not paid.
const restAfter = 20

// pause has the shape with that key read table by table for a while.
func (c *Conn) pause(r *read, key string, length time.Duration) {
	if length > 0 {
		c.log.Info("reading many tables at once did not pay; the statement is read table by table for now", "statement", r.shortLabel())
		c.store.put(slot{c.cache.Constant().Within(length), key + pausedSuffix}, mark{})
	}
}

func (c *Conn) isPaused(key string) bool {
	return c.store.get(slot{c.cache.Constant(), key + pausedSuffix}) != nil
}

// These end the keys that belong to a shape's. The last is only claimed, for the wait.
const pausedSuffix, controlSuffix, readingSuffix = "\x00paused", "\x00control", "\x00reading"
