// Package outcome has the words in which catproxy reports on a catalog read: where its answer came
// from, and whether it agreed with the upstream's. The metrics and the status page count these.
package outcome

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// An Outcome says where the answer to a read came from.
type Outcome uint8

// The outcomes.
const (
	Passed Outcome = iota // from the upstream, and not shared
	Hit                   // from the cache
	Probed                // worked out from a probe
	Listed                // cut from one shared listing
	Miss                  // from the upstream, and kept
	Light                 // from the upstream, over the light source
)

// All has every outcome, in the order in which they are shown.
var All = [...]Outcome{Hit, Probed, Listed, Miss, Passed, Light}

// Forwards reports whether the upstream runs such a read as it would without catproxy.
func (o Outcome) Forwards() bool { return o == Miss || o == Passed }

// String returns the outcome's label.
func (o Outcome) String() string {
	return [...]string{"passed", "hit", "probed", "listed", "miss", "light"}[o]
}

// A Verdict is the result of comparing an answer of catproxy's with the upstream's.
type Verdict uint8

// The verdicts.
const (
	NotCompared Verdict = iota
	Agree
	Stale    // they differ, but staleness explains it
	Mismatch // they differ, and nothing explains it
)

// Verdicts has those of a comparison.
var Verdicts = [...]Verdict{Agree, Stale, Mismatch}

// String returns the verdict's label.
func (v Verdict) String() string { return [...]string{"not_compared", "agree", "stale", "mismatch"}[v] }

// A Report says how a read was answered, for the operator's figures.
type Report struct {
	Outcome Outcome
	// WhyUncached says why the answer was not kept for other reads, if it was not.
	WhyUncached reason.Reason
	// Scans is set if duckgres would fetch every table's statistics for the statement.
	Scans bool
	// WhyScanned says why such a statement was forwarded, and not run over the light source.
	WhyScanned reason.Reason
	Verdict    Verdict
	// Foreseen is set if shadow mode has not tried the read, but says what mode on would do. That
	// would take catproxy about as long as Cost.
	Foreseen bool
	Cost     time.Duration
}

// After returns the report of a forwarded read once that has run. One that the upstream refuses has not scanned.
func (r Report) After(run session.Run) Report {
	if run.Refused {
		return Report{WhyUncached: cmp.Or(r.WhyUncached, reason.NotAResult)}
	}
	return r
}
