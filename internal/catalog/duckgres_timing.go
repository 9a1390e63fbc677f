package catalog

import (
	"cmp"
	"slices"
	"time"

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
	// No worker is to be started for this. duckgres answers some statements without one, such as most SETs.
	hasWorker := status.Worker == session.LastWorker || c.knowledge.HasListedTables()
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
	c.log.Info("timing the lake's scan")
	// This also has the catalog loaded, so that the load does not count as a part of the scan.
	c.rehearseWays(status)
	timing, ok := c.scanRepeatedly(status)
	if !ok {
		return outcome.ScanTiming{}, false
	}
	if rehearsed := c.knowledge.Rehearsals(); !rehearsed.LacksLight {
		timing.Light = rehearsed.Light
		timing.Source = rehearsed.Source
		timing.SourceOverColumns = rehearsed.SourceOverColumns
	}
	log := c.log.With("repeated", timing.Repeated, "light", timing.Light)
	if timing.Cold > 0 {
		log = log.With("cold", timing.Cold)
	}
	log.Info("timed the lake's scan")
	return c.knowledge.NoteTiming(timing), true
}

// scanRepeatedly runs an existence check as a client would without catproxy, until it has seen what a
// repeated scan takes. That usually takes two runs.
func (c *duckgresConn) scanRepeatedly(status session.Status) (timing outcome.ScanTiming, ok bool) {
	const (
		mostScans = 3
		noise     = 50 * time.Millisecond
	)
	var first time.Duration
	isCold := c.knowledge.ScanWouldBeCold(&status)
	for scan := range mostScans {
		took, commits, ok := c.scanOnce(status)
		if !ok {
			return timing, false
		}
		first = cmp.Or(first, took)
		timing.Repeated = took
		if isCold {
			timing.Cold = max(timing.Cold, took)
		}
		// On a lake that is written to several times during one cold scan, the next scan is always cold too.
		isAlwaysCold := isCold && commits > 1
		wasRepeated := scan > 0 && !isCold
		if isAlwaysCold || wasRepeated {
			break
		}
		isCold = commits > 0
	}
	if first > 2*timing.Repeated+noise {
		// Nothing else has said that the first scan was cold, but its time does.
		timing.Cold = max(timing.Cold, first)
	}
	return timing, true
}

// scanOnce returns how long one scan has taken, and how many commits have changed rows meanwhile.
func (c *duckgresConn) scanOnce(status session.Status) (took time.Duration, commits int64, ok bool) {
	before := c.findDataVersion(status)
	began := c.store.Cache.Now()
	if _, err := c.run.Query(runner.ForTiming, ExistenceCheck); err != nil {
		return 0, 0, false
	}
	took = c.store.Cache.Now().Sub(began)
	return took, c.findDataVersion(status) - before, true
}

func (c *duckgresConn) findDataVersion(status session.Status) int64 {
	c.knowledge.ObserveAfresh(c.beginRehearsal(ExistenceCheck, status))
	return c.knowledge.DataVersion()
}

// noteScan takes the final report of a read that scans if it is sent directly. direct is how long the upstream
// has taken to run it, or 0 if it has not.
func (c *duckgresConn) noteScan(report *outcome.Report, direct time.Duration) {
	if !report.Outcome.Forwards() {
		c.knowledge.NoteSpared()
	}
	if direct == 0 {
		return
	}
	c.knowledge.NoteScanned()
	// Any other statement may have spent its time on a user's table, or in a function.
	readsOnlyCatalog := slices.Contains([]reason.Reason{"", reason.SmallLake, reason.DataColumn}, report.WhyUncached)
	if readsOnlyCatalog && report.WhyScanned == reason.SmallLake {
		c.knowledge.NoteCheapScan(direct)
	}
}
