package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/snapshotcache"
)

// findGeneration sets the generation that the read has to be answered from.
// Outside a snapshot that may be the zero one, which still allows a probe.
func (t *task) findGeneration() reason.Reason {
	if t.inSnapshot() {
		if t.gen = t.pinnedGeneration(); !t.gen.Valid() {
			return reason.SnapshotUnknown
		}
		return ""
	}
	if t.can.pin {
		t.gen = t.currentGeneration()
	}
	if !t.gen.Valid() {
		t.gen = t.cache.Counted()
	}
	return ""
}

func (t *task) currentGeneration() snapshotcache.Generation {
	lake := t.login.lake
	if g, ok := lake.Current(); ok {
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
func (t *task) confirm() snapshotcache.Generation {
	// Without the watcher this login has a counted generation, which costs nothing.
	// So a proof that keeps failing must not cost each read a statement.
	if now := t.now(); !t.can.history && t.wantsProof() && !now.Before(t.nextProof) {
		t.nextProof = now.Add(min(t.opts.Cache.MaxStaleness, reproveAfter))
		t.currentSnapshot()
	}
	if t.watcherTrusted() {
		if g, err := t.login.lake.Confirm(t.opts.Watcher.History); err == nil {
			return g
		}
	}
	if !t.can.history {
		return snapshotcache.Generation{}
	}
	g, _ := t.login.lake.Confirm(t.upstreamHistory(ForGeneration)) // the zero one on an error
	return g
}

// repinAfter is how long a transaction is served before its snapshot is asked for
// again. A worker rolls back, in silence, a transaction that it hears nothing of for
// ten minutes, and only a statement reaches it.
const repinAfter = 5 * time.Second

// A pin is what is known of one transaction's snapshot.
type pin struct {
	transaction uint64
	asked       time.Time
	gen         snapshotcache.Generation
	// inMetadata is set once the transaction has seen the snapshot's row.
	inMetadata bool
}

// pinnedGeneration returns the generation of the open transaction's snapshot.
func (t *task) pinnedGeneration() snapshotcache.Generation {
	now, last := t.now(), t.pin
	known := last.gen.Valid() && last.transaction == t.TransactionNumber
	if known && now.Sub(last.asked) < repinAfter {
		return t.cache.Renew(last.gen)
	}
	t.pin = pin{transaction: t.TransactionNumber, asked: now}
	if !t.can.pin || !t.can.history && t.opts.Watcher == nil {
		return t.pin.gen
	}
	id, ok := t.currentSnapshot()
	if before, _ := last.gen.Snapshot(); ok && known && id == before {
		t.pin.gen = t.cache.Renew(last.gen)
		return t.pin.gen
	}
	if ok && t.watcherTrusted() {
		t.pin.gen, _ = t.login.lake.Pinned(id, t.opts.Watcher.History)
	}
	if ok && !t.pin.gen.Valid() && t.can.history {
		t.pin.gen, _ = t.login.lake.Pinned(id, t.upstreamHistory(ForGeneration))
	}
	return t.pin.gen
}

// transactionHas reports whether the metadata tables, as the open transaction sees
// them, have the given snapshot. It pins them apart from the lake: earlier if the
// client has read them itself, and otherwise perhaps after the snapshot has expired.
func (t *task) transactionHas(snapshot int64) bool {
	if !t.pin.inMetadata {
		_, _, err := t.upstreamHistory(ForGeneration)(snapshot, snapshot)
		t.pin.inMetadata = err == nil
	}
	return t.pin.inMetadata
}

// lakeKeeps reports whether a snapshot is still there, outside a transaction.
func (t *task) lakeKeeps(snapshot int64) bool {
	if t.watcherTrusted() {
		if _, _, err := t.opts.Watcher.History(snapshot, snapshot); err == nil {
			return true
		}
	}
	_, _, err := t.upstreamHistory(ForExpiry)(snapshot, snapshot)
	t.expired = errors.Is(err, snapshotcache.ErrNoSnapshot)
	return err == nil
}

// currentSnapshot asks which snapshot the connection sees, and compares the watcher with it.
func (t *task) currentSnapshot() (id int64, ok bool) {
	check := func(int64) {}
	if !t.can.history && t.wantsProof() {
		check = t.beginProofByID(t.inTransaction())
	}
	id, err := t.askSnapshot(ForGeneration)
	if err == nil {
		check(id)
	}
	return id, err == nil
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

// stillCurrent reports whether what has been read since t.gen was found belongs
// to it. A counted generation needs no check, since any change ends it.
func (t *task) stillCurrent() bool {
	if _, versioned := t.gen.Snapshot(); !versioned || t.inTransaction() {
		return true
	}
	return t.confirm().Same(t.gen)
}
