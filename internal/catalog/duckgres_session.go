package catalog

import (
	"regexp"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// This file has what happens around the reads of a duckgres session: before its BEGIN, when it moves
// to another worker, and at its end.

// wantsPreparation is true until a login's first check has succeeded. Many clients read the catalog only
// in transactions, where no check can be made.
func (c *duckgresConn) wantsPreparation() bool {
	can := c.knowledge.Abilities()
	if c.service.opts.Shadow && can.Value.SeesLake {
		return c.rehearsalsAreDue()
	}
	return !can.IsKnown() && c.knowledge.CheckIsDue()
}

// prepare runs, before the client's BEGIN or DDL, what cannot be run inside a transaction.
func (c *duckgresConn) prepare(r *request.Read) Decision {
	can := c.knowledge.FindAbilities(r)
	var d Decision
	d.Circumstances.Reloading = c.findReloading(r)
	if !c.service.opts.Shadow || !can.Value.SeesLake || r.InTransaction() || r.HasCursor {
		return d
	}
	began := c.store.Cache.Now()
	c.rehearseWays(r.Status)
	d.OnlyInShadow = c.store.Cache.Now().Sub(began)
	return d
}

var neverAQuery = regexp.MustCompile(`(?i)^(copy|pragma)\b`)

// moveFor returns a statement that moves the session to a standard worker if the client's own would.
// The runner sends that first, so that catproxy's statements do not start a small worker on the way.
func (c *duckgresConn) moveFor(r *request.Read) runner.Move {
	isBeforeBegin := r.Topic == session.Preparation
	hasMoved := r.Worker == session.LastWorker || r.InTransaction()
	if hasMoved || !isBeforeBegin && !r.Plan.Reach.Moves {
		return runner.Move{}
	}
	can := c.knowledge.Abilities()
	switch {
	case can.IsKnown() && !can.Value.HasWorkers:
		return runner.Move{}
	case isBeforeBegin:
		return runner.MoveAsBegin
	case neverAQuery.MatchString(r.Plan.SQL):
		return runner.MoveAlways
	}
	return runner.MoveAsQuery(r.Plan.SQL)
}

// checkForOtherTenants checks a login whose connections each end after their first DDL, and so are never
// checked before one. Until it is, all other tenants have to heed its DDL.
func (c *duckgresConn) checkForOtherTenants(status *session.Status) {
	// Only on a standard worker is it sure that a statement starts no other.
	isAtRest := status.Worker == session.LastWorker && status.Transaction == session.NoTransaction && !status.HasCursor
	if !isAtRest || !c.knowledge.OtherTenantsWantProof() {
		return
	}
	c.run.Start(runner.Turn{Duckgres: true})
	r := request.Of(session.Question{Topic: session.Preparation, Status: *status}, dialect.Duckgres)
	c.knowledge.FindAbilities(&r)
}

// spareClosingScan spares standalone duckgres a scan.
//
// After a client has left, standalone duckgres reads duckdb_tables() to see whether the lake can still be
// reached, and then rolls back. On a large lake that scan outlasts several logins, and slows every other
// connection. So catproxy leaves a transaction open in which that list is empty. A control plane rolls
// back first, so there this would not help.
func (c *duckgresConn) spareClosingScan(status *session.Status) {
	opts := &c.service.opts
	can := c.knowledge.Abilities().Value
	wouldHelp := c.isUsed && opts.Light && !opts.Shadow && can.CanUseDuckDB && !can.HasWorkers
	isSafe := status.Transaction != session.Unclear && !status.HasRowsPending
	if !wouldHelp || !isSafe {
		return
	}
	c.run.Start(runner.Turn{Transaction: transactionOf(status)})
	c.run.LeaveWith(ducklake.NoTables.Create)
}
