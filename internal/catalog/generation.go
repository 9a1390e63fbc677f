package catalog

import (
	"errors"
	"fmt"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// findGeneration sets the generation that the read has to be answered from.
// Outside a snapshot that may be the zero one, which still allows a probe.
func (t *task) findGeneration() reason.Reason {
	switch {
	case t.traits.Lake && t.Plan.UsesOIDs:
		return t.findInstance()
	case t.inSnapshot():
		return t.findPinnedGeneration()
	case t.can.pin:
		t.gen = t.currentGeneration()
	}
	if !t.gen.Valid() {
		t.gen = t.cache.Counted()
	}
	return ""
}

func (t *task) findPinnedGeneration() reason.Reason {
	t.gen = t.pinnedGeneration()
	switch {
	case t.Transaction == session.Changed && (!t.gen.Valid() || !t.login.changes.Isolated(t.gen, t.scope)):
		return reason.ChangedInTransaction
	case !t.gen.Valid():
		return reason.SnapshotUnknown
	}
	return ""
}

// findInstance is findGeneration for an answer with OIDs. That is kept for its connection, under
// the catalog that is loaded there. It may not be stale at all, since a client would take
// such an OID to its next statement, where it means another table or none.
func (t *task) findInstance() reason.Reason {
	if t.can.sight && !t.Plan.Reach.Cheap {
		t.view.instance = t.instance()
	}
	if t.view.instance == "" {
		return reason.PrivateOIDs
	}
	t.gen = t.cache.Constant()
	return ""
}

// instance returns the value for view.instance, or "" if it cannot be had.
func (t *task) instance() string {
	changes := t.Changes()
	if t.view.survey != nil && !t.view.survey.HasLeftovers { // otherwise any DDL may replace one of those
		changes.Ended = 0
	}
	var sight ducklake.Sight
	if t.inTransaction() {
		sight = t.pinned().sight
	} else {
		sight, _ = t.see()
	}
	if sight.Catalog == 0 {
		return ""
	}
	return fmt.Sprint(t.number, t.escalated(), changes, sight.Catalog)
}

func (t *task) currentGeneration() snapshotcache.Generation {
	lake := t.login.lake
	if g, ok := lake.Current(); ok {
		return g
	}
	if g, ok := t.undoubted(); ok {
		return g
	}
	t.link.Deliver()
	done, release := lake.Join()
	if done == nil {
		defer release()
	} else if t.link.Wait(done, t.opts.Cache.MaxStaleness) {
		if g, ok := lake.Current(); ok {
			return g
		}
	}
	return t.confirm()
}

// confirm reads the generation afresh, from the cheapest source that will do.
func (t *task) confirm() (g snapshotcache.Generation) {
	confirmed := confirmation{began: t.now(), ended: t.doubts.Ended()}
	defer func() {
		confirmed.gen = g
		t.login.noteConfirmation(confirmed)
	}()
	// Without the watcher this login has a counted generation, which costs nothing.
	// So a proof that keeps failing must not cost each read a statement.
	if now := t.now(); !t.can.history && t.wantsProof() && !now.Before(t.nextProof) {
		t.nextProof = now.Add(min(t.opts.Cache.MaxStaleness, reproveAfter))
		t.see()
	}
	if t.watcherTrusted() {
		if g, err := t.login.lake.Confirm(t.opts.Watcher.History); err == nil {
			return g
		}
	}
	if !t.can.history {
		return snapshotcache.Generation{}
	}
	g, _ = t.login.lake.Confirm(t.upstreamHistory(ForGeneration)) // the zero one on an error
	return g
}

// runAtSnapshot runs a statement that reads the metadata tables as of a snapshot. Expiry
// deletes the rows that only expired snapshots see, so it then checks that this one is still there.
func (t *task) runAtSnapshot(purpose Purpose, call wire.Call, limit int, snapshot int64) (*wire.Result, error) {
	if !t.mayRun() {
		return nil, errNotRun
	}
	calls, watched := []wire.Call{call}, t.watcherTrusted()
	if !watched {
		calls = append(calls, wire.Call{SQL: t.metadata.History(snapshot, snapshot)})
	}
	replies := t.send(purpose, limit, calls...)
	err := t.ran(purpose, firstError(replies))
	switch {
	case err != nil:
	case !watched:
		_, _, err = ducklake.ParseHistory(replies[1].Result)
	default:
		if _, _, err = t.opts.Watcher.History(snapshot, snapshot); err != nil {
			_, _, err = t.upstreamHistory(ForGeneration)(snapshot, snapshot)
		}
	}
	if t.expired = errors.Is(err, snapshotcache.ErrNoSnapshot); err != nil {
		return nil, err
	}
	return replies[0].Result, nil
}

// see asks what the connection sees of the lake, and compares the watcher with it.
func (t *task) see() (sight ducklake.Sight, ok bool) {
	check := func(int64) {}
	if !t.can.history && t.wantsProof() {
		check = t.beginProofByID(t.inTransaction())
	}
	var err error
	if !t.can.sight {
		sight.Snapshot, err = t.askSnapshot(ForGeneration)
	} else if result, queryErr := t.query(ForGeneration, ducklake.SightQuery); queryErr != nil {
		err = queryErr
	} else {
		sight, err = ducklake.ParseSight(result)
	}
	if err == nil {
		check(sight.Snapshot)
	}
	return sight, err == nil
}

func (t *task) askSnapshot(purpose Purpose) (id int64, err error) {
	result, err := t.query(purpose, ducklake.CurrentSnapshot)
	if err != nil {
		return 0, err
	}
	return ducklake.ParseID(result)
}

// upstreamHistory reads snapshots over the client's own connection.
func (t *task) upstreamHistory(purpose Purpose) snapshotcache.History {
	return func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		result, err := t.query(purpose, t.metadata.History(from, to))
		if err == nil {
			first, last, err = ducklake.ParseHistory(result)
		}
		if err == nil && t.wantsProof() {
			t.proveBySnapshot(last)
		}
		return first, last, err
	}
}

// latest returns the generation as of now, for what has been read since t.gen was found. A
// counted generation needs no check, since any change ends it. Nor does a transaction's, in
// which a statement after the client's own could fail too late to tell it.
func (t *task) latest() snapshotcache.Generation {
	if t.inTransaction() {
		return t.gen
	}
	if t.view.instance != "" && t.instance() != t.view.instance {
		return snapshotcache.Generation{}
	}
	if _, versioned := t.gen.Snapshot(); !versioned {
		return t.gen
	}
	return t.confirm()
}

// stillCurrent reports whether nothing that the read depends on has changed since t.gen was found.
func (t *task) stillCurrent() bool {
	g := t.latest()
	return g.Valid() == t.gen.Valid() && (g.Same(t.gen) || t.narrow(g).Same(t.keptUnder))
}
