package stats

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
)

const (
	maxCosts = 16384 // pairs of a catalog and a statement
	keptRuns = 8
	// minScans is how many scans have to be timed before they stand for another statement's.
	// Fewer may all have been cold, or slow for some other cause.
	minScans = 3
)

// A Basis says which measurements a direct cost rests on.
type Basis uint8

// The bases, best first. Each draws on all logins of the same tenant, and on no other tenant, which has another lake.
const (
	// Compared is the mean of the statement's latest comparisons. In shadow mode it is the read's own.
	// Under --verify it can be too high: the reads in between no longer keep the upstream warm.
	Compared Basis = iota
	// Forwarded is the fastest of its latest forwarded reads. Their mean would promise too much,
	// since a miss tends to come just when the upstream is cold.
	Forwarded
	// OtherScans is the fastest of the latest scans of any statement, for one that scans too.
	OtherScans
	Unmeasured

	bases = iota
)

// String returns the basis's label.
func (b Basis) String() string {
	return [bases]string{"compared", "forwarded", "other_scans", "unmeasured"}[b]
}

// An Estimate is what one read of a statement costs without catproxy.
type Estimate struct {
	Basis Basis
	Cost  time.Duration
	Runs  int // how many measurements it rests on
}

// runs holds the latest timings of something.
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

// costs holds the direct runs of one statement on one catalog.
type costs struct{ compared, forwarded runs }

type costKey struct {
	catalog   catalogID
	statement statementID
}

// A catalogID is a hash of a tenant's name and of one of its catalogs.
type catalogID uint64

func identifyCatalog(tenant, catalog string) catalogID {
	return catalogID(maphash.Comparable(hashSeed, [2]string{tenant, catalog}))
}

// estimate learns what the read shows of direct costs, and returns its statement's.
func (l *Login) estimate(read *Read, id statementID) Estimate {
	key, table := costKey{l.catalog, id}, l.recorder.costs
	known := table.get(l.tenant, key)
	if timesDirectRun(read) {
		if read.Scans && readsOnlyCatalog(read) {
			l.scans.add(read.Direct)
		}
		if read.Statement != "" { // those without a text have nothing in common
			if known == nil {
				known = new(costs)
				table.add(l.tenant, key, known)
			}
			known.add(read)
		}
	}
	switch {
	case known != nil && known.compared.n > 0:
		return known.compared.mean(Compared)
	case known != nil:
		return known.forwarded.fastest(Forwarded)
	case read.Scans && l.scans.n >= minScans:
		return l.scans.fastest(OtherScans)
	default:
		return Estimate{Basis: Unmeasured}
	}
}

func (c *costs) add(read *Read) {
	if read.compared() || read.Foreseen {
		c.compared.add(read.Direct)
	} else {
		c.forwarded.add(read.Direct)
	}
}

// timesDirectRun reports whether read.Direct is the time of one whole, successful run of the
// statement, as far as is known.
func timesDirectRun(read *Read) bool {
	switch reason.Reason(read.WhyUncached) {
	case reason.NotAResult, reason.FailedTransaction, reason.MessageOrder:
		return false
	}
	return read.Direct > 0 && (read.compared() || read.Foreseen || read.Outcome.Forwards() && reason.Reason(read.WhyScanned) != reason.LightFailed)
}

// readsOnlyCatalog is false if the time may have gone on something else, such as a user's table or a sleep.
func readsOnlyCatalog(read *Read) bool {
	switch reason.Reason(read.WhyUncached) {
	case reason.TooComplex, reason.Unparsed, reason.NotCatalog, reason.Volatile, reason.Unsupported:
		return false
	}
	return read.Statement != "" && reason.Reason(read.WhyScanned) != reason.MayWrite
}
