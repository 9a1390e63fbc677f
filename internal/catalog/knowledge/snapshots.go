package knowledge

import (
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file finds the newest generation of the lake, which is what a read outside a transaction sees.
// pin.go finds that of a transaction. A function that takes a workerCheck lets it ride with the
// function's own statement, if it runs one.

type snapshotsState struct {
	transaction pinnedTransaction
	loaded      loadedCatalog
	numbering   numbering
	// pinned is what the pin of the last transaction has confirmed. It serves this connection alone,
	// since another may have loaded its catalog after a restore.
	pinned confirmation
}

// A confirmation says that a generation was the lake's newest, by a read that began at some moment.
type confirmation struct {
	generation snapshotcache.Generation
	began      session.Moment
}

// findNewest returns the generation for a read outside a transaction. If the lake's version cannot be had,
// that is a generation which only counts DDL. While DDL is under way, it is then the zero Generation.
func (c *Conn) findNewest(
	r *request.Read, can *facts.Abilities, readFootprint footprint.Read, afresh bool, check *workerCheck,
) snapshotcache.Generation {
	if !afresh && !c.wantsProof() {
		if generation, holds := c.stillHolds(&c.snapshots.pinned, readFootprint); holds {
			return generation
		}
	}
	// The full fingerprint reads the lake. With it, a read of the metadata tables would take two
	// connections, and so need the gate. But that check is a connection's first statement, which
	// can wait minutes for a worker, and must not keep the gate shut meanwhile.
	if check != nil && check.isFull {
		check = nil
	}

	var generation snapshotcache.Generation
	switch {
	case !can.CanAskSnapshot:
	case afresh || check != nil:
		generation = c.confirm(can, check)
	default:
		generation = c.findRecent(r, can, readFootprint)
	}
	if !generation.Valid() {
		return c.changes.Counted()
	}
	return generation
}

// findRecent confirms the generation, unless another connection has lately done so or is about to.
func (c *Conn) findRecent(
	r *request.Read, can *facts.Abilities, readFootprint footprint.Read,
) snapshotcache.Generation {
	lake := c.lake
	if generation, isCurrent := lake.versions.Current(); isCurrent {
		return generation
	}
	if generation, holds := c.stillHolds(&lake.state.load().confirmed, readFootprint); holds {
		return generation
	}
	if r.HasRowsPending {
		// This connection's statement can hang, so no other may wait for it.
		return c.confirm(can, nil)
	}

	c.run.Deliver()
	confirmed, release := lake.versions.Join()
	if confirmed == nil {
		defer release()
		return c.confirm(can, nil)
	}
	if c.run.Wait(confirmed, c.flags.MaxStaleness) {
		if generation, isCurrent := lake.versions.Current(); isCurrent {
			return generation
		}
	}
	return c.confirm(can, nil)
}

// stillHolds returns the generation of an earlier confirmation, and whether it serves a read with some
// footprint. It does if it is recent, no newer generation is known, and no DDL since can have touched the footprint.
func (c *Conn) stillHolds(earlier *confirmation, readFootprint footprint.Read) (snapshotcache.Generation, bool) {
	lake := c.lake
	isNewest := earlier.generation.Valid() && earlier.generation.Same(lake.state.load().confirmed.generation)
	if !isNewest || !readFootprint.Narrow() {
		return snapshotcache.Generation{}, false
	}
	// This has to come before the look at the pending changes. A flush in between is then seen there.
	generation := c.store.Cache.Renew(earlier.generation)
	holds := c.now().Sub(earlier.began.Time) < c.flags.MaxStaleness &&
		c.changeLog().Isolated(generation, readFootprint) &&
		!c.tenant.pending.Touches(readFootprint, earlier.began.Ended)
	return generation, holds
}

// confirm reads the newest generation from the cheapest source that will do: the watcher, or else the
// client's connection. It returns the zero Generation if neither can tell. The runner has then dealt with any error.
func (c *Conn) confirm(can *facts.Abilities, check *workerCheck) snapshotcache.Generation {
	lake := c.lake
	began := c.changes.now()
	if !can.CanReadMetadata && c.takeTurnToProve(began.Time) {
		c.askPin(can, check)
	}

	var generation snapshotcache.Generation
	if c.trustsWatcher() {
		generation, _ = lake.versions.Confirm(c.registry.opts.Watcher.History)
	}
	if !generation.Valid() && can.CanReadMetadata {
		generation, _ = lake.versions.Confirm(c.history(can, runner.ForGeneration, check))
	}

	c.login.noteActivity(began.Time)
	if generation.Valid() {
		lake.noteConfirmation(confirmation{generation, began})
	}
	return generation
}

// noteConfirmation keeps the confirmation that has begun last, whichever has ended last.
func (l *lake) noteConfirmation(confirmed confirmation) {
	l.state.update(func(state *lakeState) {
		if !confirmed.began.Time.Before(state.confirmed.began.Time) {
			state.confirmed = confirmed
		}
	})
}

// history returns a function that reads the lake's snapshots over the client's connection.
func (c *Conn) history(can *facts.Abilities, purpose runner.Purpose, check *workerCheck) snapshotcache.History {
	return func(from, to int64) (first, last snapshotcache.Snapshot, err error) {
		result, err := c.readHistory(can, purpose, check, from, to)
		if err != nil {
			return first, last, err
		}
		first, last, err = ducklake.ParseHistory(result)
		if err != nil {
			return first, last, err
		}
		if c.run.InTransaction() {
			c.snapshots.transaction.noteFoundInMetadata(first.ID, last.ID)
		}
		if c.wantsProof() {
			c.proveBySnapshot(last)
		}
		return first, last, nil
	}
}

// readHistory runs the statement that reads the snapshots. For a lake that logins share, the same statement
// makes sure that the connection still sees that lake, and not a copy or a restore of it.
func (c *Conn) readHistory(
	can *facts.Abilities, purpose runner.Purpose, check *workerCheck, from, to int64,
) (*wire.Result, error) {
	isShared := c.lake.identity.IsKnown()
	query := can.Metadata.History(from, to)
	if isShared {
		query = can.Metadata.IdentifiedHistory(from, to)
	}
	reply := c.readOnlyMetadata(can, func() wire.Reply {
		result, err := check.rideWith(c.run, purpose, query)
		return wire.Reply{Result: result, Err: err}
	})
	if reply.Err != nil || !isShared {
		return reply.Result, reply.Err
	}
	identity, err := ducklake.ParseIdentity(reply.Result)
	if err != nil {
		return nil, err
	}
	if identity != c.lake.identity {
		c.seesOtherLake = true
		return nil, errOtherLake
	}
	return reply.Result, nil
}
