package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/catalog/ways"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
)

// openCursor decides the message that opens a cursor over the catalog.
//
// No macro can stand around that message, since duckgres runs nothing else while a cursor has rows left.
// So the cursor's query is answered like any read, and the cursor is declared again over those rows.
// The message itself is always forwarded, and all that follows is the upstream's own.
func (c *duckgresConn) openCursor(r *request.Read) Decision {
	switch {
	case c.service.opts.Shadow:
		return Decision{Report: untried(r.Scans)}
	case r.Plan.FailsOnRows:
		// In a cursor an error has another code, may come at a later message, and may leave the
		// transaction in another state. So a query that may fail is left to the upstream.
		return leaveCursor(r, reason.InCursor)
	}

	columns := 1
	if r.InTransaction() {
		columns = c.describer.CountColumns(r)
	}
	if columns == 0 {
		return Decision{Report: outcome.Report{WhyUncached: reason.NotAResult}}
	}
	if route.IsCursorCheapToScan(c.knowledge.CostFacts(r), columns) {
		return leaveCursor(r, reason.SmallLake)
	}

	found := c.answer(r)
	defer found.Release()
	d := Decision{Report: found.Report, Circumstances: found.Circumstances}
	rows := found.Result
	switch {
	case found.recording != nil && found.recording.isComparison:
		// The answer is to be verified, so the cursor gets the upstream's rows.
		began := time.Now()
		direct := c.run.Run(runner.ForCursor, ways.MaxCursor, r.AsWritten())
		d.Direct = time.Since(began)
		d.Report = found.Forwarded(direct)
		rows = direct.Result
	case found.Action != Serve:
		return leaveCursor(r, found.WhyScanned)
	}

	if rows == nil || !c.ways.FillCursor(r, rows) {
		left := leaveCursor(r, reason.InCursor)
		left.Verdict = d.Verdict
		return left
	}
	return d
}

// leaveCursor returns the decision for a cursor that stays as the client has declared it.
func leaveCursor(r *request.Read, whyScanned reason.Reason) Decision {
	return Decision{Report: outcome.Report{WhyUncached: reason.InCursor, Scans: r.Scans, WhyScanned: whyScanned}}
}
