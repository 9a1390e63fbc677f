package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file finds out about the snapshot of a client's transaction without reading the
// metadata tables in it. What takes those is learnt outside: before the BEGIN, or by
// stepping out of a transaction that has done nothing yet.

// repinAfter is how long a transaction is served before its snapshot is asked for
// again. A worker rolls back, in silence, a transaction that it hears nothing of for
// ten minutes, and only a statement reaches it.
const repinAfter = 5 * time.Second

// maxComments bounds the comments that are written into a light source.
const maxComments = 2 << 20

// A pin is what is known of one transaction's snapshot.
type pin struct {
	transaction uint64
	asked       time.Time
	sight       ducklake.Sight // zero if it could not be had
	gen         snapshotcache.Generation
}

// A landmark lets a connection tell that it still has a catalog whose generation it knows.
type landmark struct {
	catalog int64 // as in a Sight
	gen     snapshotcache.Generation
}

var errInTransaction = errors.New("the metadata tables are not read in a client's transaction")

func noHistory(_, _ int64) (first, last snapshotcache.Snapshot, err error) {
	return first, last, errInTransaction
}

// pinned returns the open transaction's pin.
func (t *task) pinned() pin {
	now, last := t.now(), t.pin
	known := last.sight != ducklake.Sight{} && last.transaction == t.TransactionNumber
	if known && now.Sub(last.asked) < repinAfter {
		return last
	}
	t.pin = pin{transaction: t.TransactionNumber, asked: now}
	if !t.can.pin {
		return t.pin
	}
	switch sight, ok := t.see(); {
	case !ok:
	case known && sight == last.sight && last.gen.Valid():
		t.pin.sight, t.pin.gen = sight, last.gen
	default:
		t.pin.sight, t.pin.gen = sight, t.generationOf(sight)
	}
	return t.pin
}

// generationOf returns the generation of what the connection has just seen, or the zero one.
func (t *task) generationOf(sight ducklake.Sight) (g snapshotcache.Generation) {
	if t.inTransaction() && sight.Catalog != 0 && sight.Catalog == t.landmark.catalog {
		return t.cache.Renew(t.landmark.gen)
	}
	history := snapshotcache.History(noHistory)
	if t.watcherTrusted() {
		history = t.opts.Watcher.History
	}
	g, _ = t.login.lake.Pinned(sight.Snapshot, history)
	if !g.Valid() && t.can.history && !t.inTransaction() {
		g, _ = t.login.lake.Pinned(sight.Snapshot, t.upstreamHistory(ForGeneration))
	}
	if g.Valid() && t.escalated() { // another instance could give the same number to another catalog
		t.landmark = landmark{sight.Catalog, g}
	}
	return g
}

// pinnedGeneration returns the generation of the open transaction's snapshot, or the zero one.
func (t *task) pinnedGeneration() snapshotcache.Generation {
	if !t.can.history && t.opts.Watcher == nil {
		return snapshotcache.Generation{}
	}
	if !t.Untouched {
		t.login.readsLate.note(t.now())
	}
	return t.cache.Renew(t.pinned().gen)
}

// catchUp steps out of a transaction that has done nothing yet, if it would be served better
// after learn. That gives it another snapshot, so it comes before all that depends on one.
func (t *task) catchUp() {
	if !t.Untouched || t.Topic != session.Read || !t.can.history || !t.can.sight || t.answerLimit() == 0 {
		return
	}
	g := t.pinnedGeneration()
	if t.pin.sight.Catalog != 0 && (!g.Valid() || t.lacksChanges(g) || t.inspects() && t.lacksComments(g)) {
		t.stepOutside(t.learn)
	}
}

// inspects reports whether the read is of the kind with which tools begin to inspect tables.
// Those go on to read comments, when it is too late to learn them.
func (t *task) inspects() bool { return t.Plan != nil && t.scans() && !hasStandIns(t.Plan) }

func (t *task) lacksComments(g snapshotcache.Generation) bool {
	return t.can.facts && t.answerLimit() > 0 && t.cachedComments(g) == nil && !t.login.commentsFailed.within(t.now(), t.opts.Cache.MaxAge)
}

// learn finds out, outside a transaction, what the connection's next one may need.
func (t *task) learn() {
	if !t.can.history || !t.can.sight {
		return
	}
	t.escalate() // as the client's BEGIN is about to
	first := t.learnt.began.IsZero() && t.Topic == session.Preparation
	t.learnt = confirmation{began: t.now(), ended: t.doubts.Ended()}
	sight, ok := t.see()
	if !ok {
		return
	}
	g := t.generationOf(sight)
	if !g.Valid() {
		return
	}
	t.follow(g, !t.login.viewsFailed.within(t.now(), t.opts.Cache.MaxAge))
	if t.lacksComments(g) && (first || t.inspects() || t.login.readsComments.within(t.now(), t.opts.Cache.MaxAge)) {
		shared(t, g, t.commentsKey(), func() *ducklake.Comments { return t.readComments(g) })
	}
}

// wantsToLearn reports whether learn should run before the client's next transaction. One
// whose first statement is the read can do without, since catproxy can step out of it.
func (c *Conn) wantsToLearn(can abilities) bool {
	now, lately := c.now(), c.opts.Cache.MaxAge
	if !can.history || !can.sight || !c.login.reads.Load() {
		return false
	}
	late, comments := c.login.readsLate.within(now, lately), c.login.readsComments.within(now, lately)
	switch {
	case c.learnt.began.IsZero(), late && comments: // without the comments such a read would scan
		return true
	case late, comments:
		return now.Sub(c.learnt.began) >= c.opts.Cache.MaxStaleness || c.doubts.Ended() != c.learnt.ended
	}
	return false
}

func (t *task) cachedComments(g snapshotcache.Generation) *ducklake.Comments {
	value, _ := t.cache.Get(g, t.commentsKey())
	comments, _ := value.(*ducklake.Comments)
	return comments
}

func (t *task) readComments(g snapshotcache.Generation) *ducklake.Comments {
	snapshot, _ := g.Snapshot()
	result, err := t.runAtSnapshot(ForComments, wire.Call{SQL: t.metadata.Comments(snapshot)}, min(maxComments, t.answerLimit()), snapshot)
	if errors.Is(err, wire.ErrTooLarge) {
		t.login.commentsFailed.note(t.now())
	}
	if err != nil {
		return nil
	}
	comments, _ := ducklake.ParseComments(result)
	return comments
}

// commentsInTransaction returns those of the lake's tables as the open transaction sees
// them, or nil if they are not known.
func (t *task) commentsInTransaction() *ducklake.Comments {
	comments := t.cachedComments(t.pinnedGeneration())
	if comments == nil || t.Transaction != session.Changed {
		return comments
	}
	if t.Targets == nil { // which may have set one
		return nil
	}
	for _, table := range comments.Tables {
		if t.Targets.TouchesTable(table[0], table[1]) {
			return nil
		}
	}
	return comments
}
