package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// snapshots finds out which version of the lake one connection sees. A method that takes a
// workerCheck lets that ride with its statement, if it runs one.
type snapshots struct {
	*connection
	metadata *metadataReader
	proof    proof

	// nextProof is the earliest time for a statement whose only use is the proof.
	nextProof   time.Time
	transaction transactionSnapshot
	catalog     loadedCatalog
	// pinnedLast is what the latest transaction's pin has confirmed. It serves this connection alone,
	// since another may have loaded its catalog after a restore.
	pinnedLast confirmation
}

// A transactionSnapshot is what is known of the connection's latest transaction.
type transactionSnapshot struct {
	id    runner.TransactionID
	asked time.Time
	pin   ducklake.Pin
	gen   snapshotcache.Generation
	// inMetadata is set once the metadata tables are known to have its snapshot. They are pinned
	// apart from the lake, and may be older.
	inMetadata bool
}

// A loadedCatalog is a catalog that the connection's DuckDB instance has loaded, and whose generation
// is known. A transaction that finds the same one does not have to read the metadata tables.
type loadedCatalog struct {
	oid int64 // as in a Pin
	// instance says where it was. Another instance could give the same OID to another catalog.
	instance session.Worker
	gen      snapshotcache.Generation
}

// A confirmation is a read of a login's newest generation.
type confirmation struct {
	gen   snapshotcache.Generation
	began time.Time
	// ended is how many changes had ended by then.
	ended uint64
}

// findNewest returns the generation for a read outside a transaction. It is a counted one, or even
// the zero one, if the lake's version cannot be had.
func (s *snapshots) findNewest(r *read, can abilities, readScope footprint.Read, afresh bool, check *workerCheck) (g snapshotcache.Generation) {
	if g, ok := s.untouched(s.pinnedLast, readScope); ok && !afresh && !s.proof.wanted() {
		return g
	}
	// The full fingerprint reads the lake, so a read of the metadata tables with it would need the gate.
	// But it is a connection's first statement, which can wait minutes for a worker.
	if check != nil && check.full {
		check = nil
	}
	switch {
	case can.kind < scoped:
	case afresh || check != nil:
		g = s.confirm(can, check)
	default:
		g = s.findRecent(r, can, readScope)
	}
	if !g.Valid() {
		return s.service.cache.Counted()
	}
	return g
}

// findRecent confirms the generation unless some connection of the login has lately done so, or is about to.
func (s *snapshots) findRecent(r *read, can abilities, readScope footprint.Read) snapshotcache.Generation {
	lake := s.login.lake
	if g, ok := lake.Current(); ok {
		return g
	}
	if g, ok := s.untouched(s.login.load().confirmed, readScope); ok {
		return g
	}
	if r.HasRowsPending { // Its statement can hang, so nobody may wait for it.
		return s.confirm(can, nil)
	}
	s.run.Deliver()
	done, release := lake.Join()
	if done == nil {
		defer release()
	} else if s.run.Wait(done, s.service.opts.Cache.MaxStaleness) {
		if g, ok := lake.Current(); ok {
			return g
		}
	}
	return s.confirm(can, nil)
}

// untouched returns the generation of a confirmation, if no newer one is known, it is recent enough,
// and no possible change since can have touched the scope.
func (s *snapshots) untouched(last confirmation, readScope footprint.Read) (snapshotcache.Generation, bool) {
	if !readScope.Narrow() || !last.gen.Same(s.login.load().confirmed.gen) {
		return snapshotcache.Generation{}, false
	}
	g := s.service.cache.Renew(last.gen) // This comes before the look at pending changes, which a flush is among.
	return g, last.gen.Valid() && s.service.now().Sub(last.began) < s.service.opts.Cache.MaxStaleness &&
		s.login.changes.Isolated(g, readScope) && !s.service.pending.Touch(readScope, last.ended)
}

// confirm reads the newest generation from the cheapest source that will do. It returns the zero
// one if there is none.
func (s *snapshots) confirm(can abilities, check *workerCheck) snapshotcache.Generation {
	confirmed := confirmation{began: s.service.now(), ended: s.service.pending.Ended()}
	// Without the watcher this login has a counted generation, which costs nothing.
	// So a proof that keeps failing must not cost each read a statement.
	if can.kind < withMetadata && s.proof.wanted() && !confirmed.began.Before(s.nextProof) {
		s.nextProof = confirmed.began.Add(min(s.service.opts.Cache.MaxStaleness, reproveAfter))
		s.askPin(can, check)
	}
	// Confirm gives the zero generation with its error, which the runner has dealt with.
	if s.proof.trusted() {
		confirmed.gen, _ = s.login.lake.Confirm(s.proof.watcher.History)
	}
	if !confirmed.gen.Valid() && can.kind == withMetadata {
		confirmed.gen, _ = s.login.lake.Confirm(s.history(can, runner.ForGeneration, check))
	}
	if s.login.active.Store(confirmed.began.UnixNano()); confirmed.gen.Valid() {
		s.login.update(func(known *knowledge) {
			if !confirmed.began.Before(known.confirmed.began) {
				known.confirmed = confirmed
			}
		})
	}
	return confirmed.gen
}

// history reads snapshots over the connection itself.
func (s *snapshots) history(can abilities, purpose runner.Purpose, check *workerCheck) snapshotcache.History {
	return func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		reply := s.metadata.readAlone(can, func() wire.Reply {
			result, err := check.rideWith(s.run, purpose, can.metadata.History(from, to))
			return wire.Reply{Result: result, Err: err}
		})
		if reply.Err != nil {
			return first, last, reply.Err
		}
		first, last, err = ducklake.ParseHistory(reply.Result)
		if err != nil {
			return first, last, err
		}
		if t := &s.transaction; s.run.InTransaction() {
			t.inMetadata = t.inMetadata || first.ID == t.pin.Snapshot || last.ID == t.pin.Snapshot
		}
		if s.proof.wanted() {
			s.proof.bySnapshot(last)
		}
		return first, last, nil
	}
}

// reachPin makes sure that a transaction finds its snapshot in the metadata tables, and reports whether
// it does. Outside a transaction it does nothing, and the caller has to verify the place afterwards.
func (s *snapshots) reachPin(can abilities) bool {
	if t := &s.transaction; s.run.InTransaction() && !t.inMetadata {
		_, _, err := s.history(can, runner.ForGeneration, nil)(t.pin.Snapshot, t.pin.Snapshot)
		return err == nil
	}
	return true
}

// askPin asks what the connection sees of the lake, and compares the watcher with it.
func (s *snapshots) askPin(can abilities, check *workerCheck) (pin ducklake.Pin, ok bool) {
	query, finishProof := ducklake.PinQuery, func(int64) {}
	if can.kind < withoutMetadata {
		query = ducklake.SnapshotQuery
	}
	if can.kind < withMetadata && s.proof.wanted() {
		finishProof = s.proof.byID(s.run.InTransaction())
	}
	result, err := check.rideWith(s.run, runner.ForGeneration, query)
	if err == nil {
		pin, err = ducklake.ParsePin(result)
	}
	if err == nil {
		finishProof(pin.Snapshot)
	}
	return pin, err == nil
}

// findLoaded returns the catalog that the connection sees outside a transaction, and its generation
// if that can be had. Both are zero on a fault.
func (s *snapshots) findLoaded(
	can abilities, instance session.Worker, check *workerCheck,
) (pin ducklake.Pin, g snapshotcache.Generation) {
	if can.kind < withoutMetadata {
		return pin, g
	}
	if pin, ok := s.askPin(can, check); ok {
		return pin, s.findGeneration(can, pin, instance)
	}
	return pin, g
}

// repinAfter is how long a transaction is served before its snapshot is asked for
// again. A worker rolls back, in silence, a transaction that it hears nothing of for
// ten minutes, and only a statement reaches it.
const repinAfter = 5 * time.Second

// findPinned returns the open transaction's pin and its generation. Both are zero on a fault.
func (s *snapshots) findPinned(
	r *read, can abilities, instance session.Worker, check *workerCheck,
) (ducklake.Pin, snapshotcache.Generation) {
	t, now := &s.transaction, s.service.now()
	same := t.id == s.run.Transaction()
	if !same || now.Sub(t.asked) >= repinAfter {
		if can.kind < scoped {
			return ducklake.Pin{}, snapshotcache.Generation{}
		}
		pin, ok := s.askPin(can, check)
		if !ok {
			*t = transactionSnapshot{}
			return pin, t.gen
		}
		if !same || pin != t.pin {
			*t = transactionSnapshot{id: s.run.Transaction(), pin: pin}
			s.metadata.forgetTransaction()
		}
		if !t.gen.Valid() {
			t.gen = s.findGeneration(can, pin, instance)
		}
		if !s.metadata.gaveUp() { // Otherwise the next read asks again.
			t.asked = now
		}
		if r.inTransaction() {
			s.pinnedLast = confirmation{gen: t.gen, began: r.Before.Time, ended: r.Before.Ended}
		}
	}
	return t.pin, s.service.cache.Renew(t.gen)
}

// findGeneration returns the generation of a pin, or the zero one. It reads the metadata tables only
// if neither the connection, nor its login, nor the watcher knows.
func (s *snapshots) findGeneration(can abilities, pin ducklake.Pin, instance session.Worker) snapshotcache.Generation {
	if pin.Catalog != 0 && pin.Catalog == s.catalog.oid && instance == s.catalog.instance {
		return s.service.cache.Renew(s.catalog.gen)
	}
	g, _ := s.login.lake.Pinned(pin.Snapshot, func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		if err = snapshotcache.ErrNoSnapshot; s.proof.trusted() {
			first, last, err = s.proof.watcher.History(from, to)
		}
		if err != nil && can.kind == withMetadata {
			return s.history(can, runner.ForGeneration, nil)(from, to)
		}
		return first, last, err
	})
	if g.Valid() {
		s.catalog = loadedCatalog{pin.Catalog, instance, g}
	}
	return g
}
