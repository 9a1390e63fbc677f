package knowledge

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
)

// This file finds out what a login may run, by trying. A try that fails would abort a transaction,
// so a check runs only outside one. It sends only plain queries, which cannot change the connection's state.

// Abilities returns what the login may run, as far as that is known already.
func (c *Conn) Abilities() facts.Fact[facts.Abilities] { return c.login.state.load().can }

// CheckIsDue reports whether the login should be checked at the next chance.
func (c *Conn) CheckIsDue() bool { return !c.now().Before(c.login.state.load().nextCheck) }

// FindAbilities returns what the login may run. It first checks that, if a check is due and can be made now.
func (c *Conn) FindAbilities(r *request.Read) facts.Fact[facts.Abilities] {
	c.followLogin()
	if !r.InTransaction() && !r.HasCursor && c.CheckIsDue() {
		c.checkOnce(r)
		c.followLogin()
	}
	can := c.Abilities()
	if can.IsKnown() {
		return can
	}
	return facts.Without[facts.Abilities](facts.Failed)
}

// checkOnce checks the login, unless another of its connections is doing so.
func (c *Conn) checkOnce(r *request.Read) {
	claim, _ := c.store.Claim(r, c.store.Constant(c.login.own.key(answers.KindCheck)))
	defer claim.Release()
	if !c.CheckIsDue() {
		return
	}
	before := c.lake
	can, hasJoined, err := c.join(r)
	if !hasJoined && err == nil {
		can, err = c.check()
	}
	wasInterrupted := err != nil && c.run.Stopped()
	// A connection's own objects can make a check find too little, but never too much.
	mayBeTooLow := r.Private && !can.CanReadMetadata
	switch {
	case wasInterrupted || mayBeTooLow:
		c.enterLake(before)
	case err != nil:
		c.enterLake(before)
		c.log.Warn("could not find out what this login may run; catalog reads may be slow for now", "error", err)
		c.noteFailedCheck()
	default:
		c.noteAbilities(can, c.lastingAge())
	}
}

// CheckNow checks the login whether or not that is due, and trusts the result for an hour.
func (c *Conn) CheckNow() (facts.Abilities, error) {
	can, err := c.check()
	if err == nil {
		c.noteAbilities(can, time.Hour)
	}
	return can, err
}

func (c *Conn) noteAbilities(can facts.Abilities, holdFor time.Duration) {
	c.login.state.update(func(state *loginState) {
		state.can = facts.Of(can)
		state.lake = c.lake
		state.nextCheck = c.now().Add(holdFor)
		state.lastCheckFailed = false
	})
}

// noteFailedCheck lets the next read try again at once. Only a second failure in a row causes a pause.
func (c *Conn) noteFailedCheck() {
	c.login.state.update(func(state *loginState) {
		if state.lastCheckFailed {
			state.nextCheck = c.now().Add(retryAfter)
		}
		state.lastCheckFailed = true
	})
}

func (c *Conn) forgetAbilities() {
	c.login.state.update(func(state *loginState) {
		state.can = facts.Without[facts.Abilities](facts.NotFetched)
		state.nextCheck = c.now()
	})
}

// check tries what the login may run, from the least to the most. An error says that this cannot be told now.
// It leaves the connection with the lake that the login has proved to see, or else with the login's own.
func (c *Conn) check() (facts.Abilities, error) {
	c.enterLake(c.login.own)
	greeting, snapshotErr := c.greet(true)
	err := snapshotErr
	if duckerr.Denied(snapshotErr) {
		// The login has an access policy. Only a duckgres with a lake has those.
		greeting, err = c.greet(false)
	}
	if err != nil {
		return facts.Abilities{}, c.noteIfRefused(lostEverything, err)
	}
	if greeting.Passthrough {
		c.noteLoss(lostEverything, "it is a passthrough user, who sees DuckDB's own catalog views")
		return facts.Abilities{}, nil
	}

	can := facts.Abilities{SeesLake: true, HasWorkers: greeting.Workers, InlinesArguments: greeting.InlinesArguments}
	if snapshotErr != nil {
		return c.checkStandIns(can, snapshotErr)
	}
	can.CanAskSnapshot = true
	if _, err := c.run.Query(runner.ForAbilities, ducklake.InstanceRehearsal); err != nil {
		return c.checkStandIns(can, err)
	}
	can.CanUseDuckDB = true
	return c.checkMetadata(can, greeting.Snapshot)
}

func (c *Conn) greet(withSnapshot bool) (ducklake.Greeting, error) {
	reply := c.run.Run(runner.ForAbilities, runner.SmallResult, ducklake.Greet(withSnapshot))
	if reply.Err != nil {
		return ducklake.Greeting{}, reply.Err
	}
	return ducklake.ParseGreeting(reply.Result)
}

// checkStandIns ends the check of a login that could not use DuckDB's functions, for some cause. Its
// probes run over imitations of duckgres's views, so this compares those with the real ones.
func (c *Conn) checkStandIns(can facts.Abilities, cause error) (facts.Abilities, error) {
	if err := c.noteIfRefused(lostInstance, cause); err != nil {
		return can, err
	}
	if c.flags.Probe == facts.ProbeOff {
		return can, nil
	}
	unusual, err := c.run.Query(runner.ForAbilities, ducklake.UnusualTables)
	if err != nil {
		return can, c.noteIfRefused(lostConstantColumns, err)
	}
	can.HasUsualTables = unusual.Count == 0
	return can, nil
}

// checkMetadata finds out whether the login can read the metadata tables. One database can hold the
// tables of several lakes, so they also have to agree with the snapshot that the connection has just seen.
func (c *Conn) checkMetadata(without facts.Abilities, seenSnapshot int64) (facts.Abilities, error) {
	with := without
	with.CanReadMetadata = true
	inventory, err := c.takeInventory(&with)
	if err != nil {
		return without, c.noteIfRefused(lostMetadata, err)
	}
	with.ShowsMetadata = inventory.ShowsMetadata

	if inventory.Identity.IsKnown() {
		c.enterLake(c.lakeWith(inventory.Identity))
	}
	isSameLake, err := c.findSnapshotInMetadata(&with, seenSnapshot)
	if err != nil || !isSameLake {
		c.enterLake(c.login.own)
	}
	if err != nil {
		return without, c.noteIfRefused(lostMetadata, err)
	}
	if !isSameLake {
		c.noteLoss(lostMetadata, "the metadata tables that catproxy has found are another lake's: set --catalog-schema")
		return without, nil
	}
	c.noteProof()
	c.noteTables(inventory.Tables)
	c.lake.state.update(func(state *lakeState) { state.lastWholeCheck = wholeCheck{at: c.now(), can: with} })
	return with, nil
}

// takeInventory finds the metadata tables, and sets can.Metadata to where they are.
func (c *Conn) takeInventory(can *facts.Abilities) (ducklake.Inventory, error) {
	can.Metadata = ducklake.Metadata{Schema: c.registry.opts.MetadataSchema, InPostgres: true}
	result, firstErr := c.QueryMetadata(can, runner.ForAbilities, can.Metadata.Inventory(true))
	if firstErr == nil {
		return ducklake.ParseInventory(result)
	}
	if !duckerr.Refused(firstErr) && !ducklake.DeniedByPostgres(firstErr) {
		return ducklake.Inventory{}, firstErr
	}

	// Either the tables are not in PostgreSQL, or it may only have refused to say which lake this is.
	can.Metadata.InPostgres = !ducklake.NotInPostgres(firstErr)
	result, err := c.QueryMetadata(can, runner.ForAbilities, can.Metadata.Inventory(false))
	if err != nil {
		return ducklake.Inventory{}, err
	}
	if can.Metadata.InPostgres {
		c.noteLoss(lostSharing, duckerr.Cause(firstErr))
	}
	return ducklake.ParseInventory(result)
}

// findSnapshotInMetadata reports whether the newest snapshot in the metadata tables is the lake's newest.
// If there has been a commit since the connection saw its snapshot, it has to lie between that and the next one seen.
func (c *Conn) findSnapshotInMetadata(can *facts.Abilities, seenBefore int64) (bool, error) {
	began := c.changes.now()
	generation, err := c.lake.versions.Confirm(c.history(can, runner.ForAbilities, nil))
	if err != nil {
		return false, err
	}
	c.lake.noteConfirmation(confirmation{generation, began})
	newest, _ := generation.Snapshot()
	if newest <= seenBefore {
		return newest == seenBefore, nil
	}
	after, err := c.greet(true)
	return newest <= after.Snapshot, err
}

// noteIfRefused notes a loss if the upstream would give the same error again. It returns any other error.
func (c *Conn) noteIfRefused(what string, err error) error {
	if !duckerr.Refused(err) {
		return err
	}
	c.noteLoss(what, duckerr.Cause(err))
	return nil
}
