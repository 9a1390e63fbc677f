package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
)

// A read that is spared its scan does not show what that scan would have cost. So now and then catproxy times
// one, on a connection whose client has just left. The operator's figures rest on that timing, and the router
// learns from it whether this lake's scan is worth avoiding.

// claimTiming reports whether this connection, which its client has left, is to time the scan.
func (c *duckgresConn) claimTiming(status *session.Status) bool {
	// A session that has run nothing may have no worker, and none is to be started for this.
	hasWorker := c.isUsed || status.Statements > 0
	isAtRest := status.Transaction == session.NoTransaction && !status.HasCursor
	seesOnlyLake := !status.Private && !status.HasObjects
	if !c.service.opts.TimeScans || !hasWorker || !isAtRest || !seesOnlyLake {
		return false
	}
	return c.knowledge.ClaimTiming(c.knowledge.ScanWouldBeCold(status))
}

// timeScan times the scan and catproxy's own ways. It reports false if it could not.
func (c *duckgresConn) timeScan(status session.Status) (outcome.ScanTiming, bool) {
	can := c.knowledge.FindAbilities(c.beginRehearsal(ExistenceCheck, status))
	if !can.Value.SeesLake {
		return outcome.ScanTiming{}, false
	}
	// This also has the catalog loaded, so that the load does not count as a part of the scan.
	c.rehearseWays(status)
	rehearsed := c.knowledge.Rehearsals()
	timing := outcome.ScanTiming{Light: rehearsed.Light, LightOverColumns: rehearsed.LightOverColumns}

	wasCold := c.knowledge.ScanWouldBeCold(&status)
	dataVersion := c.findDataVersion(status)
	first, ok := c.scanOnce()
	if !ok {
		return outcome.ScanTiming{}, false
	}
	isColdAgain := c.findDataVersion(status) != dataVersion

	// If rows change during every cold scan, the next one is cold too, and need not be run.
	second := first
	if !wasCold || !isColdAgain {
		second, ok = c.scanOnce()
	}
	if !ok {
		return outcome.ScanTiming{}, false
	}

	timing.Repeated = second
	switch {
	case wasCold || first > 2*second:
		timing.Cold = max(first, second)
	case isColdAgain:
		timing.Cold = second
	}
	c.log.Info("timed the lake's scan", "cold", timing.Cold, "repeated", timing.Repeated, "light", timing.Light)
	return c.knowledge.NoteTiming(timing), true
}

func (c *duckgresConn) findDataVersion(status session.Status) int64 {
	c.knowledge.ObserveAfresh(c.beginRehearsal(ExistenceCheck, status))
	return c.knowledge.DataVersion()
}

// scanOnce runs an existence check as a client would without catproxy, and returns how long it has taken.
func (c *duckgresConn) scanOnce() (took time.Duration, ok bool) {
	began := c.store.Cache.Now()
	_, err := c.run.Query(runner.ForTiming, ExistenceCheck)
	return c.store.Cache.Now().Sub(began), err == nil
}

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
	}
}

// noteScan takes the final report of a read that scans if it is sent directly. direct is how long the upstream
// has taken to run it, or 0 if it has not.
func (c *duckgresConn) noteScan(report *outcome.Report, kind outcome.ScanKind, direct time.Duration) {
	if !report.Outcome.Forwards() {
		c.knowledge.NoteSpared()
	}
	if direct == 0 {
		return
	}
	isFirst := c.knowledge.NoteScanned()
	mayHaveBeenCold := isFirst || kind != outcome.RepeatedScan
	if mayHaveBeenCold && report.WhyScanned == reason.SmallLake {
		c.knowledge.NoteCheapScan(direct)
	}
}
