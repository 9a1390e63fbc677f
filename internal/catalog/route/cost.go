package route

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/outcome"
)

// This file keeps catproxy from spending more on a read than it can win back. Costs are counted in tables, as
// --small-lake is. One table stands for the time of one query for a table's statistics, which is about 4 ms.
const (
	// lightCost is the cost of a trivial statement over the light source.
	lightCost = 10
	// fileViewCost is the cost of working out the columns of one view that reads files.
	fileViewCost = 8
)

// These bound the trust in a timing.
const (
	// maxSpeedup is for a worker that had the statistics at hand when it was timed. Its lake is then wrongly read
	// directly until one scan is slow. With the default --small-lake, that one takes at most 25 × 20 × 4 ms, or 2 s.
	maxSpeedup = 25
	// slowestTable is for a light read that was held up when it was timed. Beside that, even a slow scan would
	// seem quick. So one table never stands for more than this time.
	slowestTable = 20 * time.Millisecond
)

// ScanSpeedup returns how many times faster a lake's scan has been timed than its number of tables suggests.
// Some builds of DuckLake fetch all statistics in one query. It returns 0 if the timing does not say.
func ScanSpeedup(timing *outcome.ScanTiming, tables int) float64 {
	scan := max(timing.Cold, timing.Repeated)
	if scan == 0 || timing.Light == 0 {
		return 0
	}
	oneTable := min(timing.Light/lightCost, slowestTable)
	timedCost := float64(scan) / float64(oneTable)
	return min(float64(tables)/timedCost, maxSpeedup)
}

// scanCost returns the cost of the scan on a lake with some number of tables.
func scanCost(tables int, speedup float64) float64 { return float64(tables) / max(speedup, 1) }

// isCheapToScan reports whether the lake is known to be so small that no way would be faster than the scan.
func (rt *Route) isCheapToScan(tables facts.Fact[int]) bool {
	return tables.IsKnown() && scanCost(tables.Value, rt.Facts.ScanSpeedup) < float64(rt.Facts.Flags.SmallLake)
}

// IsCursorCheapToScan is like a route's ScanIsCheap, for a cursor whose query has some number of columns.
// To spare a cursor its scan, catproxy has to send all its rows back to the upstream, twice. That costs
// as much as the read itself for every few columns.
func IsCursorCheapToScan(known facts.Facts, columns int) bool {
	const columnsPerRead = 8
	reads := 1 + columns/columnsPerRead
	if !known.Tables.IsKnown() {
		return false
	}
	return scanCost(known.Tables.Value, known.ScanSpeedup) < float64(reads*known.Flags.SmallLake)
}

// bestTableCount returns the number that the audit has counted, or else the estimate from before the audit.
func (rt *Route) bestTableCount() facts.Fact[int] {
	audit, isAudited := rt.audit()
	if isAudited && !audit.Incomplete {
		return facts.Of(audit.Tables)
	}
	return rt.Facts.Tables
}

// isBindingCheaperThanScan reports whether it pays to let DuckDB work out the columns of all views.
func (rt *Route) isBindingCheaperThanScan() bool {
	audit, isAudited := rt.audit()
	return !isAudited || float64(audit.FileViews*fileViewCost) <= scanCost(audit.Tables, rt.Facts.ScanSpeedup)
}
