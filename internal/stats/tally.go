package stats

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

// Seconds is a sum of durations. A time.Duration would overflow: at 10 s saved a read, within a billion reads.
type Seconds float64

// add leaves the sum untouched unless the duration is positive. A counter must not go down, and most of a hit's
// durations are 0, for which a write would only take the memory away from the other cores.
func (s *Seconds) add(d time.Duration) {
	if d > 0 {
		*s += Seconds(d.Seconds())
	}
}

// seconds counts a negative duration as none, since a counter must not go down.
func seconds(d time.Duration) float64 { return max(d, 0).Seconds() }

// A Tally sums up some reads: the proxy's, or those of one tenant, login or statement. In shadow mode,
// SpedUp and the fields after it say what would have been with the mode on.
type Tally struct {
	Outcomes [len(outcome.All)]uint64          // by Outcome
	Verdicts [len(outcome.Verdicts) + 1]uint64 // by Verdict
	// Waited is what clients waited, by Outcome, and Comparing the part of it that went on
	// the upstream's answers to reads that catproxy had answered already.
	Waited, Comparing [len(outcome.All)]Seconds
	// Reloading is the part of Waited that went on loads of the catalog, as it would have without catproxy.
	Reloading [len(outcome.All)]Seconds

	// SpedUp counts the reads that got an answer of catproxy's, by the Basis of their direct cost.
	// Those that took longer than that are in Slower instead.
	SpedUp [bases]uint64
	Slower uint64
	// Awaiting counts the reads that were spared a scan whose cost is yet to be timed. They are then moved to
	// SpedUp or Slower.
	Awaiting                uint64
	ScansAvoided, ScansPaid uint64
	// Saved sums up by how much reads were faster than their direct cost, and Added by how much others were
	// slower. Added also has the waits for catproxy's statements between reads. A read whose direct cost is
	// unknown is in neither.
	Saved, Added Seconds
}

// A rating is a read, set against what it would have cost without catproxy.
type rating struct {
	*Read
	comparing time.Duration
	// answered is set if the client got an answer of catproxy's, or in shadow mode would have.
	answered bool
	basis    Basis         // if answered
	gain     time.Duration // negative for a loss
}

// rate judges a read. The estimate is needed only if the upstream was not asked.
func rate(read *Read, shadow bool, estimate Estimate) rating {
	overhead := read.overhead()
	switch {
	case read.Outcome.Forwards():
		return rating{Read: read, gain: -overhead}
	case read.Direct > 0 && !shadow: // the client waited for both answers
		return rating{Read: read, comparing: read.Direct, gain: -overhead}
	case read.compared(), read.Foreseen:
		comparing := read.Direct - read.Cost
		gain := read.Avoidable(read.Direct) - overhead
		return rating{Read: read, comparing: comparing, answered: true, basis: Compared, gain: gain}
	case estimate.Basis == Unmeasured:
		return rating{Read: read, comparing: read.Direct, answered: true, basis: Unmeasured}
	default:
		gain := estimate.Cost - overhead
		return rating{Read: read, comparing: read.Direct, answered: true, basis: estimate.Basis, gain: gain}
	}
}

func (r rating) awaitsTiming() bool { return r.answered && r.basis == Unmeasured && r.Scans }

// These causes of a wait are found here, in addition to the reasons that the catalog gives.
const (
	// Verified means that --verify has also sent the read upstream.
	Verified = "verified"
	// NoGain means that catproxy's answer took longer than the direct read would have.
	NoGain = "no_gain"
	// CatalogReload means that the read has mostly waited for DuckLake to load its catalog.
	CatalogReload = "catalog_reload"
)

// cause returns the one thing that has cost the read most, or nothing if all went well.
func (r rating) cause() string {
	why := cmp.Or(r.WhyScanned, r.WhyUncached)
	switch {
	case r.Reloading > r.Took/2:
		return CatalogReload
	case r.answered && r.gain < 0:
		return NoGain
	case !r.answered && !r.Outcome.Forwards():
		return Verified
	case why == "" && r.Outcome == outcome.Miss:
		return r.Outcome.String()
	default:
		return why
	}
}

func (t *Tally) add(r rating) {
	t.Outcomes[r.Outcome]++
	if r.compared() {
		t.Verdicts[r.Verdict]++
	}
	t.Waited[r.Outcome].add(r.Took)
	t.Comparing[r.Outcome].add(r.comparing)
	t.Reloading[r.Outcome].add(r.Reloading)
	switch {
	case r.awaitsTiming():
		t.Awaiting++
	case r.answered && r.gain < 0:
		t.Slower++
	case r.answered:
		t.SpedUp[r.basis]++
	}
	switch {
	case r.Scans && r.answered:
		t.ScansAvoided++
	case r.Scans:
		t.ScansPaid++
	}
	t.Saved.add(r.gain)
	t.Added.add(-r.gain)
}

func sum[N uint64 | Seconds](parts []N) (total N) {
	for _, part := range parts {
		total += part
	}
	return total
}

// Reads returns the number of reads.
func (t Tally) Reads() uint64 { return sum(t.Outcomes[:]) }

// Took returns all the time that clients waited.
func (t Tally) Took() Seconds { return sum(t.Waited[:]) }

// Comparisons returns the number of verdicts.
func (t Tally) Comparisons() uint64 { return sum(t.Verdicts[:]) }

// Reloaded returns all the time that reads have waited for loads of the catalog.
func (t Tally) Reloaded() Seconds { return sum(t.Reloading[:]) }

// Faster returns the number of reads that are known to have been sped up.
func (t Tally) Faster() uint64 { return sum(t.SpedUp[:]) - t.SpedUp[Unmeasured] }

// Measured returns how many of catproxy's answers are in Saved or Added.
func (t Tally) Measured() uint64 { return t.Faster() + t.Slower }

// Untimed returns how many of catproxy's answers are in neither Saved nor Added, since their direct cost is not
// known.
func (t Tally) Untimed() uint64 { return t.SpedUp[Unmeasured] + t.Awaiting }

// SavedIsKnown is false if catproxy has answered reads, and nothing says what any of them has saved.
func (t Tally) SavedIsKnown() bool { return t.Measured() > 0 || t.Untimed() == 0 }

// NetIsKnown is false while the reads that Net leaves out could well change its sign, or double it.
func (t Tally) NetIsKnown() bool {
	if t.Awaiting > 0 && (t.Net() <= 0 || t.Awaiting > t.ScansAvoided/2) {
		return false
	}
	return t.SavedIsKnown()
}

// Net returns the time saved less the time added. It is negative for a loss.
func (t Tally) Net() Seconds { return t.Saved - t.Added }

// Share returns n as a share of all reads, or 0 if there were none.
func (t Tally) Share(n uint64) float64 { return float64(n) / float64(max(t.Reads(), 1)) }
