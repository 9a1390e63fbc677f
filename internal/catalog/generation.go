package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/snapshotcache"
)

// findGeneration sets the generation that the read has to be answered from.
// Outside a snapshot that may be the zero one, which still allows a probe.
func (c *Conn) findGeneration(t *task) Reason {
	if t.inTx && t.view.Isolated {
		if t.gen = c.pinnedGeneration(t); !t.gen.Valid() {
			return SnapshotUnknown
		}
		return ""
	}
	if t.can.pin {
		t.gen = c.currentGeneration(t.can)
	}
	if !t.gen.Valid() {
		t.gen = c.cache.Counted()
	}
	return ""
}

func (c *Conn) currentGeneration(can abilities) snapshotcache.Generation {
	lake := c.login.lake
	if g, ok := lake.Current(); ok {
		return g
	}
	c.link.Deliver()
	done, release := lake.Join()
	if done == nil {
		defer release()
	} else if c.link.Wait(done, c.opts.Cache.MaxStaleness) {
		if g, ok := lake.Current(); ok {
			return g
		}
	}
	return c.confirm(can)
}

// confirm reads the generation afresh, from the cheapest source that will do.
func (c *Conn) confirm(can abilities) snapshotcache.Generation {
	// Without the watcher this login has a counted generation, which costs nothing.
	// So a proof that keeps failing must not cost each read a statement.
	if now := c.now(); !can.history && c.wantsProof() && !now.Before(c.nextProof) {
		c.nextProof = now.Add(min(c.opts.Cache.MaxStaleness, reproveAfter))
		c.currentSnapshot(can)
	}
	if c.watcherTrusted() {
		if g, err := c.login.lake.Confirm(c.opts.Watcher.History); err == nil {
			return g
		}
	}
	if !can.history {
		return snapshotcache.Generation{}
	}
	g, _ := c.login.lake.Confirm(c.upstreamHistory(forGeneration)) // the zero one on an error
	return g
}

// A pin is what is known of one transaction's snapshot.
type pin struct {
	transaction uint64
	gen         snapshotcache.Generation
	// inMetadata is set once the transaction has seen the snapshot's row.
	inMetadata bool
}

// pinnedGeneration returns the generation of the open transaction's snapshot.
func (c *Conn) pinnedGeneration(t *task) snapshotcache.Generation {
	if c.pin.gen.Valid() && c.pin.transaction == t.Transaction.Number {
		return c.cache.Renew(c.pin.gen)
	}
	c.pin = pin{transaction: t.Transaction.Number}
	if !t.can.pin || !t.can.history && c.opts.Watcher == nil {
		return c.pin.gen
	}
	id, ok := c.currentSnapshot(t.can)
	if ok && c.watcherTrusted() {
		c.pin.gen, _ = c.login.lake.Pinned(id, c.opts.Watcher.History)
	}
	if ok && !c.pin.gen.Valid() && t.can.history {
		c.pin.gen, _ = c.login.lake.Pinned(id, c.upstreamHistory(forGeneration))
	}
	return c.pin.gen
}

// metadataHas reports whether the metadata tables, as the connection sees them,
// go as far as the given snapshot. A transaction pins them apart from the lake,
// and earlier if the client has read them itself.
func (c *Conn) metadataHas(t *task, snapshot int64) bool {
	if t.inTx && !c.pin.inMetadata {
		_, _, err := c.upstreamHistory(forGeneration)(snapshot, snapshot)
		c.pin.inMetadata = err == nil
	}
	return !t.inTx || c.pin.inMetadata
}

// currentSnapshot asks which snapshot the connection sees.
func (c *Conn) currentSnapshot(can abilities) (id int64, ok bool) {
	check := func(int64) {}
	if !can.history && c.wantsProof() {
		check = c.beginProofByID()
	}
	result, err := c.query(forGeneration, ducklake.CurrentSnapshot)
	if err == nil {
		id, err = ducklake.ParseID(result)
	}
	if err == nil {
		check(id)
	}
	return id, err == nil
}

// upstreamHistory reads snapshots over the client's own connection.
func (c *Conn) upstreamHistory(purpose string) snapshotcache.History {
	return func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		result, err := c.query(purpose, c.metadata.History(from, to))
		if err == nil {
			first, last, err = ducklake.ParseHistory(result)
		}
		if err == nil && c.wantsProof() {
			c.proveBySnapshot(last)
		}
		return first, last, err
	}
}

// stillCurrent reports whether what has been read since t.gen was found belongs
// to it. A counted generation needs no check, since any change ends it.
func (c *Conn) stillCurrent(t *task) bool {
	if _, versioned := t.gen.Snapshot(); !versioned || t.inTx {
		return true
	}
	return c.confirm(t.can).Same(t.gen)
}
