package knowledge

import (
	"errors"
	"math"
	"time"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/snapshotcache"
)

// The watcher reads snapshots straight from the database of --catalog-dsn, which costs a client's
// connection nothing. But the operator may have named the wrong database. This file proves that it
// is the right one before the watcher may supply a generation.
//
// To agree on one snapshot is not enough, since a copy of the database agrees until the next commit.
// The watcher and the upstream have to agree on a snapshot that was made while catproxy watched.
// Each new connection then compares them once more, because a duckgres that is pointed at another
// database has been restarted.

// reproveAfter is how often a trusted watcher is compared with the upstream again.
const reproveAfter = 10 * time.Second

// trust is the evidence that the watcher's database is one lake's.
type trust struct {
	// uptime stands for an unbroken time in which the watcher has been connected. The rest holds only during that.
	uptime *ducklake.Uptime
	// hasAgreed is set if all comparisons so far have agreed, and there has been one.
	hasAgreed bool
	// isProven is set once both sides have had a whole snapshot that no earlier copy of the database could have.
	isProven bool
	// cannotProve is set if the upstream refuses to show the login a whole snapshot.
	cannotProve bool
	// compared is the time of the last comparison.
	compared time.Time
	// hasWarned is set once the log has been told of a disagreement.
	hasWarned bool
}

// trustState is one connection's part in the proof.
type trustState struct {
	// comparedDuring is the watcher's uptime in which this connection has last made a comparison.
	comparedDuring *ducklake.Uptime
	// nextProof is the earliest time for a statement whose only use is a comparison.
	nextProof time.Time
}

// watcherUptime returns nil if there is no watcher, or it is not connected.
func (c *Conn) watcherUptime() *ducklake.Uptime {
	if c.registry.opts.Watcher == nil {
		return nil
	}
	return c.registry.opts.Watcher.Uptime()
}

// trustsWatcher reports whether the watcher may supply this connection's generation.
func (c *Conn) trustsWatcher() bool {
	uptime := c.watcherUptime()
	if uptime == nil || c.trust.comparedDuring != uptime {
		return false
	}
	evidence := &c.lake.state.load().trust
	return evidence.uptime == uptime && evidence.isProven && c.now().Sub(evidence.compared) < reproveAfter
}

// wantsProof reports whether a comparison could make the watcher trusted.
func (c *Conn) wantsProof() bool { return c.watcherUptime() != nil && !c.trustsWatcher() }

// WatcherHasAgreed reports whether the watcher's database has had the snapshots that the upstream has shown.
func (c *Conn) WatcherHasAgreed() bool { return c.lake.state.load().trust.hasAgreed }

// takeTurnToProve reports whether the connection should run a statement just for a comparison, and if so
// puts the next one off. Without it, a watcher of the wrong database would cost each read a statement.
func (c *Conn) takeTurnToProve(now time.Time) bool {
	if !c.wantsProof() || now.Before(c.trust.nextProof) {
		return false
	}
	c.trust.nextProof = now.Add(min(c.flags.MaxStaleness, reproveAfter))
	return true
}

// proveBySnapshot looks in the watcher's database for a snapshot that the upstream has shown in full.
func (c *Conn) proveBySnapshot(shown snapshotcache.Snapshot) {
	uptime := c.watcherUptime()
	if uptime == nil {
		return
	}
	found, _, err := c.registry.opts.Watcher.History(shown.ID, shown.ID)
	switch {
	case errors.Is(err, snapshotcache.ErrNoSnapshot), err == nil && found != shown:
		c.noteDisagreement(uptime, shown.ID)
	case err == nil:
		c.noteAgreement(uptime, shown.ID > uptime.First)
	}
}

// beginProofByID serves a login that cannot read the metadata tables. The caller asks the upstream for the ID of
// its snapshot, and passes that to finish. It has to lie between the watcher's newest IDs before and after.
// That keeps a proof alive, but does not make one: the IDs of two young lakes can go in step for a while.
func (c *Conn) beginProofByID() (finish func(id int64)) {
	watcher := c.registry.opts.Watcher
	uptime := c.watcherUptime()
	_, before, err := watcher.History(0, math.MaxInt64)
	if uptime == nil || err != nil {
		return func(int64) {}
	}
	return func(id int64) {
		if id < before.ID && c.run.InTransaction() {
			// The transaction may have pinned its snapshot earlier, so this shows nothing either way.
			return
		}
		_, after, err := watcher.History(0, math.MaxInt64)
		switch {
		case err != nil:
		case before.ID <= id && id <= after.ID:
			c.noteAgreement(uptime, false)
			if id > uptime.First {
				c.proveByListedSnapshot(uptime, id)
			}
		default:
			c.noteDisagreement(uptime, id)
		}
	}
}

// proveByListedSnapshot has DuckLake list one snapshot in full, unless there is a proof already. That reads all
// snapshots, which takes a second or two on a large lake.
func (c *Conn) proveByListedSnapshot(uptime *ducklake.Uptime, id int64) {
	evidence := c.lake.state.load().trust
	if evidence.isProven || evidence.cannotProve {
		return
	}
	result, err := c.run.Query(runner.ForAbilities, ducklake.ListedSnapshot(id))
	if duckerr.Refused(err) {
		c.noteLoss(lostWatcher, duckerr.Cause(err))
		c.updateTrust(uptime, func(evidence *trust) { evidence.cannotProve = true })
	}
	if err != nil {
		return
	}
	if shown, err := ducklake.ParseListedSnapshot(result); err == nil {
		c.proveBySnapshot(shown)
	}
}

// noteAgreement records that both sides have a snapshot, and whether that is a proof.
func (c *Conn) noteAgreement(uptime *ducklake.Uptime, isProof bool) {
	c.trust.comparedDuring = uptime
	c.updateTrust(uptime, func(evidence *trust) {
		evidence.hasAgreed = true
		if isProof && !evidence.isProven {
			evidence.isProven = true
			c.log.Info("--catalog-dsn follows this upstream's lake, and now supplies its generation")
		}
		evidence.compared = c.now()
	})
}

// noteDisagreement makes the proof begin again.
func (c *Conn) noteDisagreement(uptime *ducklake.Uptime, snapshot int64) {
	c.updateTrust(uptime, func(evidence *trust) {
		if !evidence.hasWarned {
			c.log.Warn("--catalog-dsn is not this upstream's lake, and is not used for it: "+
				"check the database and --catalog-schema", "upstream_snapshot", snapshot)
		}
		*evidence = trust{uptime: uptime, hasWarned: true}
	})
}

// updateTrust changes the lake's evidence. Evidence from another uptime is dropped first, since the
// watcher may have reconnected to another database.
func (c *Conn) updateTrust(uptime *ducklake.Uptime, change func(*trust)) {
	c.lake.state.update(func(state *lakeState) {
		if state.trust.uptime != uptime {
			state.trust = trust{uptime: uptime}
		}
		change(&state.trust)
	})
}
