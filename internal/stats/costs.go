package stats

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
)

const (
	maxCosts = 16384 // pairs of a catalog and a statement
	keptRuns = 8
	// minScans is how many forwarded scans must have been measured before they serve as the estimate for another
	// statement. Fewer may all have been cold, or slow for some other cause.
	minScans = 3
)

// A Basis says which measurements a direct cost rests on.
type Basis uint8

// The bases, best first. Each draws on all logins of the same tenant, and on no other tenant, which has another lake.
const (
	// Compared is the mean of the statement's latest comparisons. In shadow mode it is the read's own.
	// Under --verify it can be too high: the reads in between no longer keep the upstream warm.
	Compared Basis = iota
	// TimedScan is the scan that catproxy has timed on the lake, cold or repeated, and the statement's own work.
	TimedScan
	// Forwarded is the fastest of the statement's latest forwarded reads. Their mean would promise too much, since
	// a miss tends to come just when the upstream is cold.
	Forwarded
	// OtherScans is the fastest of the latest scans of any statement, for a read whose own scan would not be cold.
	OtherScans
	Unmeasured

	bases = iota
)

// String returns the basis's label.
func (b Basis) String() string {
	return [bases]string{"compared", "timed_scan", "forwarded", "other_scans", "unmeasured"}[b]
}

// An Estimate is what one read of a statement costs without catproxy.
type Estimate struct {
	Basis Basis
	Cost  time.Duration
	Runs  int // how many runs of statements it rests on; 0 for a TimedScan
}

// runs holds the latest durations of a statement or of a lake's scans, at most keptRuns of them.
type runs struct {
	took [keptRuns]time.Duration
	n    uint64
}

func (r *runs) add(took time.Duration) {
	r.took[r.n%keptRuns] = took
	r.n++
}

func (r *runs) latest() []time.Duration { return r.took[:min(r.n, keptRuns)] }

func (r *runs) fastest(basis Basis) Estimate {
	return Estimate{basis, slices.Min(r.latest()), len(r.latest())}
}

func (r *runs) mean(basis Basis) Estimate {
	var total time.Duration
	for _, took := range r.latest() {
		total += took
	}
	return Estimate{basis, total / time.Duration(len(r.latest())), len(r.latest())}
}

// costs holds what is known of one statement on one catalog.
type costs struct {
	// compared and forwarded hold the statement's direct runs: those made for a comparison, and all others.
	compared, forwarded runs
	// light is the statement's fastest run over the light source.
	light lightWork
}

// lightWork is a run of a statement over the light source. What that takes beyond a trivial statement is
// the statement's own work, which a direct read has to do too, after its scan.
type lightWork struct {
	took          time.Duration
	isOverColumns bool
}

type costKey struct {
	catalog   catalogID
	statement statementID
}

// A catalogID is a hash of a tenant's name and of one of its catalogs.
type catalogID uint64

func identifyCatalog(tenant, catalog string) catalogID {
	return catalogID(maphash.Comparable(hashSeed, [2]string{tenant, catalog}))
}

// learn records what a read shows of its statement's costs. It returns all that is known of those costs, or nil if
// nothing is.
func (l *Login) learn(read *Read, id statementID) *costs {
	isDirectRun := timesDirectRun(read)
	if isDirectRun && read.Scans && readsOnlyCatalog(read) {
		l.scans.forwarded.add(read.Direct)
	}

	key := costKey{l.catalog, id}
	known := l.recorder.costs.get(l.tenant, key)
	// Statements whose text was not kept all have one ID, so no costs are recorded for them.
	if read.Statement == "" || !isDirectRun && read.OverLight == 0 {
		return known
	}
	if known == nil {
		known = new(costs)
		l.recorder.costs.add(l.tenant, key, known)
	}
	switch {
	case !isDirectRun:
		known.addLightRun(read)
	case read.compared() || read.Foreseen:
		known.compared.add(read.Direct)
	default:
		known.forwarded.add(read.Direct)
	}
	return known
}

func (c *costs) addLightRun(read *Read) {
	if c.light.took == 0 || read.OverLight < c.light.took {
		c.light = lightWork{took: read.OverLight, isOverColumns: read.IsOverColumns}
	}
}

// workOf returns a read's own run over the light source, or else its statement's fastest. known may be nil.
func workOf(read *Read, known *costs) lightWork {
	if read.OverLight > 0 || known == nil {
		return lightWork{took: read.OverLight, isOverColumns: read.IsOverColumns}
	}
	return known.light
}

// estimate returns what a read would have cost without catproxy, by the best basis that there is. known may be nil.
func (l *Login) estimate(read *Read, known *costs) Estimate {
	if known != nil && known.compared.n > 0 {
		return known.compared.mean(Compared)
	}
	if read.Scans && !read.Outcome.Forwards() {
		timed := l.scans.estimate(read.ScanKind, read.Reruns, workOf(read, known))
		if timed.Basis != Unmeasured {
			return timed
		}
	}
	if known != nil && known.forwarded.n > 0 {
		return known.forwarded.fastest(Forwarded)
	}
	if read.Scans && read.ScanKind == outcome.RepeatedScan && l.scans.forwarded.n >= minScans {
		return l.scans.forwarded.fastest(OtherScans)
	}
	return Estimate{Basis: Unmeasured}
}

// estimate returns the direct cost of a read that scans, as far as the lake's timing says.
func (s *scanCosts) estimate(kind outcome.ScanKind, reruns int, work lightWork) Estimate {
	scan, isTimed := s.timing.Of(kind)
	if !isTimed {
		return Estimate{Basis: Unmeasured}
	}
	trivial := s.timing.Source
	if work.isOverColumns {
		trivial = s.timing.SourceOverColumns
	}
	ownWork := max(work.took-trivial, 0)
	rerun := s.timing.Repeated + ownWork
	return Estimate{Basis: TimedScan, Cost: scan + ownWork + time.Duration(reruns)*rerun}
}

// timesDirectRun reports whether read.Direct is the time of one whole, successful run of the
// statement, as far as is known.
func timesDirectRun(read *Read) bool {
	switch reason.Reason(read.WhyUncached) {
	case reason.NotAResult, reason.FailedTransaction, reason.MessageOrder:
		return false
	}
	// After a failed attempt over the light source, the statement may fail directly too.
	isPlainForward := read.Outcome.Forwards() && reason.Reason(read.WhyScanned) != reason.LightFailed
	return read.Direct > 0 && (read.compared() || read.Foreseen || isPlainForward)
}

// readsOnlyCatalog is false if the time may have gone on something else, such as a user's table or a sleep.
func readsOnlyCatalog(read *Read) bool {
	switch reason.Reason(read.WhyUncached) {
	case reason.TooComplex, reason.Unparsed, reason.NotCatalog, reason.Volatile, reason.Unsupported:
		return false
	}
	return read.Statement != "" && reason.Reason(read.WhyScanned) != reason.MayWrite
}
