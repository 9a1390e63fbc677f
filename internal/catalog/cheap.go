package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// This file keeps catproxy from spending more on a read than it can win back. A cheap read takes
// the upstream about as long as catproxy's own statements would. So it is forwarded with none of
// them until it is repeated, and only then kept.

// Costs are in units of what fetching one table's statistics takes, which is about 4 ms.
const (
	// columnsAtOnce is how many columns cost that much on a build that fetches all statistics in one query.
	columnsAtOnce = 1000
	// fileViewCost is that of binding a view that reads files.
	fileViewCost = 8
	// workerProbeCost is what a probe takes on a control plane beyond the smallest scan, mostly to check the worker.
	workerProbeCost = 8
)

func (can abilities) scanCost(lake ducklake.Extent) int {
	if can.fetchesAtOnce {
		return (lake.Tables + lake.Columns) / columnsAtOnce
	}
	return lake.Tables
}

// A lakeSize is the lake's extent when it was last counted. It only ever decides how fast a read is.
type lakeSize struct {
	ducklake.Extent
	counted session.Moment
}

// mayBeAfter returns how large the lake may be, since any possible DDL may have added a table.
func (s lakeSize) mayBeAfter(changes session.Changes) ducklake.Extent {
	const usualWidth = 20
	added := int(changes.Ended - s.counted.Ended)
	return ducklake.Extent{Tables: s.Tables + added, Columns: s.Columns + added*usualWidth}
}

func (l *lakeConn) noteSize(lake ducklake.Extent) {
	size := lakeSize{lake, session.Moment{Time: l.service.now(), Changes: l.service.Changes()}}
	l.login.update(func(known *knowledge) { known.size = size })
}

// isSmall reports whether the lake is known to be so small that the read is cheap as it is written.
func (l *lakeConn) isSmall(r *read, can abilities) bool {
	size, opts := l.login.load().size, &l.service.opts
	if can.kind < withMetadata || l.service.now().Sub(size.counted.Time) >= max(opts.Cache.MaxAge, retryAfter) {
		return false
	}
	return can.scanCost(size.mayBeAfter(l.service.Changes())) < can.avoidingCost(r, opts)
}

// avoidingCost returns what it costs to spare a read its scan. On standalone duckgres, the
// probe of an existence check takes no longer than the smallest scan.
func (can abilities) avoidingCost(r *read, opts *Options) int {
	switch {
	case !r.isExistenceCheck():
		return opts.SmallLake
	case can.workers:
		return min(workerProbeCost, opts.SmallLake)
	}
	return 0
}

// noteCheap says why a read that is cheap on any lake is forwarded, if it is.
func (l *lakeConn) noteCheap(r *read) reason.Reason {
	switch {
	case !r.Plan.Reach.Cheap():
	case r.Plan.UsesOIDs: // Each hit would have to check them.
		return reason.PrivateOIDs
	case l.service.opts.SmallLake > 0 && !l.noteRepeat(r):
		return reason.CheapRead
	}
	return ""
}

// noteRepeat remembers a cheap read. It reports whether the login has sent it before, or the
// connection asks it about one table after another.
func (l *lakeConn) noteRepeat(r *read) bool {
	at := slot{l.service.cache.Constant(), l.store.sightingKey(r)}
	if l.store.get(at) != nil {
		return true
	}
	l.store.put(at, mark{})
	values, ok := r.variables()
	return ok && l.cheapWalks.Ask(r.walkID(), values, l.service.now()).PastSingles()
}

// bindingPays reports whether it costs less to bind the lake's views than to scan. audit may be nil.
func bindingPays(can abilities, audit *ducklake.Audit) bool {
	return audit == nil || audit.FileViews*fileViewCost <= can.scanCost(audit.Extent)
}
