package route

import (
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
)

// This file keeps catproxy from spending more on a read than it can win back. The unit of cost is the
// time that DuckLake takes to fetch one table's statistics, which is about 4 ms.
const (
	// columnsPerUnit is how many columns cost one unit, on a build that fetches all statistics in one query.
	columnsPerUnit = 1000
	// fileViewCost is the cost of working out the columns of one view that reads files.
	fileViewCost = 8
	// workerProbeCost is how much more a probe costs than the smallest scan, on a control plane.
	// Most of that goes on checking the worker.
	workerProbeCost = 8
)

// scanCost returns the cost of the scan on a lake of some size.
func (rt *Route) scanCost(lake ducklake.Extent) int {
	if rt.Can().FetchesAtOnce {
		return (lake.Tables + lake.Columns) / columnsPerUnit
	}
	return lake.Tables
}

// avoidingCost returns what it costs to spare the read its scan.
func (rt *Route) avoidingCost() int {
	smallLake := rt.Facts.Flags.SmallLake
	switch {
	case !rt.Read.IsExistenceCheck():
		return smallLake
	case rt.Can().HasWorkers:
		return min(workerProbeCost, smallLake)
	}
	// On standalone duckgres, the probe of an existence check takes no longer than the smallest scan.
	return 0
}

// isCheapToScan reports whether the lake is known to be so small that no way would be faster than the scan.
func (rt *Route) isCheapToScan(size facts.Fact[ducklake.Extent]) bool {
	return size.IsKnown() && rt.scanCost(size.Value) < rt.avoidingCost()
}

// bestLakeSize returns the size that the audit has counted, or else the estimate from before the audit.
func (rt *Route) bestLakeSize() facts.Fact[ducklake.Extent] {
	audit, isAudited := rt.audit()
	if isAudited && !audit.Incomplete {
		return facts.Of(audit.Extent)
	}
	return rt.Facts.LakeSize
}

// isBindingCheaperThanScan reports whether it pays to let DuckDB work out the columns of all views.
func (rt *Route) isBindingCheaperThanScan() bool {
	audit, isAudited := rt.audit()
	return !isAudited || audit.FileViews*fileViewCost <= rt.scanCost(audit.Extent)
}
