package knowledge

import (
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file asks the connection itself which snapshot it sees, and finds the generation of that. A
// transaction needs this because its snapshot need not be the newest. A read of OIDs needs it because
// those belong to the catalog that the instance has loaded.

// A pinnedTransaction is what is known of the connection's latest transaction.
type pinnedTransaction struct {
	id         runner.TransactionID
	pin        ducklake.Pin
	generation snapshotcache.Generation
	// asked is when the pin was last asked for.
	asked time.Time
	// isInMetadata is set once the metadata tables are known to have the pin's snapshot. A transaction
	// gets its snapshot of those tables apart from that of the lake, and it may be an older one.
	isInMetadata bool
}

// noteFoundInMetadata takes the IDs of snapshots that the transaction has read from the metadata tables.
func (t *pinnedTransaction) noteFoundInMetadata(ids ...int64) {
	if slices.Contains(ids, t.pin.Snapshot) {
		t.isInMetadata = true
	}
}

// A loadedCatalog is a version of the catalog that the connection's DuckDB instance has loaded, and whose
// generation is known. A transaction that finds the same one need not read the metadata tables.
type loadedCatalog struct {
	// oid is as in [ducklake.Pin.Catalog]. Another instance could give the same OID to another version.
	oid        int64
	instance   session.Worker
	generation snapshotcache.Generation
}

// findPinned returns the open transaction's pin and its generation. Both are zero on a fault.
func (c *Conn) findPinned(
	r *request.Read, can *facts.Abilities, check *workerCheck,
) (ducklake.Pin, snapshotcache.Generation) {
	if !can.CanAskSnapshot {
		return ducklake.Pin{}, snapshotcache.Generation{}
	}
	t := &c.snapshots.transaction
	isRecent := t.id == c.run.Transaction() && c.now().Sub(t.asked) < route.TransactionLifetime
	if !isRecent {
		c.pinTransaction(r, can, check)
	}
	return t.pin, c.store.Cache.Renew(t.generation)
}

// pinTransaction asks for the open transaction's pin, and finds its generation.
func (c *Conn) pinTransaction(r *request.Read, can *facts.Abilities, check *workerCheck) {
	t := &c.snapshots.transaction
	asked := c.now()
	pin, ok := c.askPin(can, check)
	if !ok {
		*t = pinnedTransaction{}
		return
	}
	// Within one transaction of the client's the pin differs if the worker has ended that in silence.
	if t.id != c.run.Transaction() || t.pin != pin {
		*t = pinnedTransaction{id: c.run.Transaction(), pin: pin}
		c.forgetMetadataConnection()
	}
	if !t.generation.Valid() {
		t.generation = c.findGeneration(r, can, pin)
	}
	if !c.MetadataIsBusy() {
		// Otherwise the generation may be lacking for that reason alone, so the next read asks again.
		t.asked = asked
	}
	if r.InTransaction() {
		c.snapshots.pinned = confirmation{generation: t.generation, began: r.Before}
	}
}

// findLoaded returns the catalog that the connection sees outside a transaction, and its generation.
// Both are zero on a fault, and for a login that may not ask.
func (c *Conn) findLoaded(
	r *request.Read, can *facts.Abilities, check *workerCheck,
) (ducklake.Pin, snapshotcache.Generation) {
	if !can.CanUseDuckDB {
		return ducklake.Pin{}, snapshotcache.Generation{}
	}
	pin, ok := c.askPin(can, check)
	if !ok {
		return ducklake.Pin{}, snapshotcache.Generation{}
	}
	return pin, c.findGeneration(r, can, pin)
}

// askPin asks what the connection sees of the lake. For a login that can read nothing else of the
// lake's history, the answer also serves to compare the watcher with the upstream.
func (c *Conn) askPin(can *facts.Abilities, check *workerCheck) (pin ducklake.Pin, ok bool) {
	query := ducklake.SnapshotQuery
	if can.CanUseDuckDB {
		query = ducklake.PinQuery
	}
	finishProof := func(int64) {}
	if !can.CanReadMetadata && c.wantsProof() {
		finishProof = c.beginProofByID()
	}
	result, err := check.rideWith(c.run, runner.ForGeneration, query)
	if err != nil {
		return ducklake.Pin{}, false
	}
	pin, err = ducklake.ParsePin(result)
	if err != nil {
		return ducklake.Pin{}, false
	}
	finishProof(pin.Snapshot)
	return pin, true
}

// findGeneration returns the generation of a pin, or the zero one. It reads the metadata tables only
// if neither the connection, nor its lake, nor the watcher knows.
func (c *Conn) findGeneration(r *request.Read, can *facts.Abilities, pin ducklake.Pin) snapshotcache.Generation {
	loaded := &c.snapshots.loaded
	instance := c.instanceFor(r, can)
	if pin.Catalog != 0 && pin.Catalog == loaded.oid && instance == loaded.instance {
		return c.store.Cache.Renew(loaded.generation)
	}

	history := func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		err = snapshotcache.ErrNoSnapshot
		if c.trustsWatcher() {
			first, last, err = c.registry.opts.Watcher.History(from, to)
		}
		if err != nil && can.CanReadMetadata {
			return c.history(can, runner.ForGeneration, nil)(from, to)
		}
		return first, last, err
	}
	generation, err := c.lake.versions.Pinned(pin.Snapshot, history)
	if err == nil {
		*loaded = loadedCatalog{oid: pin.Catalog, instance: instance, generation: generation}
	}
	return generation
}

// ReachPin makes sure that the open transaction finds its snapshot in the metadata tables, and reports
// whether it does. Outside a transaction it does nothing, and the caller has to use Recheck after its read.
func (c *Conn) ReachPin(can *facts.Abilities) bool {
	t := &c.snapshots.transaction
	if !c.run.InTransaction() || t.isInMetadata {
		return true
	}
	_, _, err := c.history(can, runner.ForGeneration, nil)(t.pin.Snapshot, t.pin.Snapshot)
	return err == nil
}
