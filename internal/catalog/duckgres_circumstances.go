package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/session"
)

// This file says what a read has in common with the same read sent directly. Only the figures depend on it.

// findReloading returns how long the present turn has waited for a catalog to be loaded, or a worker to be started.
// Nothing reports either, so this goes by a statement that was slow at a time when one of them was due.
func (c *duckgresConn) findReloading(r *request.Read) time.Duration {
	const (
		usualStatement = 20 * time.Millisecond
		slowStatement  = 100 * time.Millisecond
	)
	slowest := c.run.Times().SlowestOther
	if slowest < slowStatement {
		return 0
	}
	if r.Topic != session.Preparation && !c.knowledge.TakeReload() {
		return 0
	}
	return slowest - usualStatement
}

// addCircumstances completes the decision for a question that is no Preparation.
func (c *duckgresConn) addCircumstances(r *request.Read, d *Decision) {
	d.Circumstances.Reloading = c.findReloading(r)
	if d.Outcome == outcome.Light {
		d.Circumstances.OverLight = c.run.Times().Light
	}
	if r.Scans && r.Topic != session.Description {
		d.Circumstances.ScanKind = c.knowledge.NoteWouldScan(r)
		d.Circumstances.Tables = c.knowledge.CountedTables()
		d.Circumstances.Reruns = c.countDirectRuns(r) - 1
	}
}

// countDirectRuns returns how often duckgres runs a read that it gets directly.
func (c *duckgresConn) countDirectRuns(r *request.Read) int {
	runs := 1
	if !r.RunsToBeDescribed() {
		return runs
	}
	if r.Described && !r.Simple {
		runs++
	}
	if c.knowledge.Abilities().Value.HasWorkers {
		// A worker describes each statement before it runs it, even one that it runs for the client's Describe.
		runs *= 2
	}
	return runs
}
