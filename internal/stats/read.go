package stats

import "time"

// An Outcome says where the answer to a catalog read came from.
type Outcome uint8

// The outcomes.
const (
	Hit    Outcome = iota // from the cache
	Probed                // worked out from a probe
	Listed                // cut from one shared listing
	Miss                  // read upstream, then stored
	Passed                // forwarded untouched
	Light                 // read upstream over the light source

	outcomes = iota
)

// String returns the outcome's label.
func (o Outcome) String() string {
	return [outcomes]string{"hit", "probed", "listed", "miss", "passed", "light"}[o]
}

// Forwards reports whether the upstream runs such a read as it would without catproxy.
func (o Outcome) Forwards() bool { return o == Miss || o == Passed }

// A Read is one catalog read by a client.
type Read struct {
	Outcome   Outcome
	Reason    string        // why it Passed, or why a Light answer was not kept: a snake_case constant from a small fixed set
	Statement string        // without literals; empty if the text was not kept
	Scans     bool          // whether duckgres would fetch every table's statistics for it, if it were sent directly
	BuiltIn   string        // why a Miss or Passed that Scans did not take the light source: a constant like Reason
	Took      time.Duration // what the client waited
	// Direct is the part of Took in which the upstream ran the client's own statement. A Miss or
	// Passed may leave it 0 for all of Took. Other outcomes have one only if the upstream
	// was asked as well, for a comparison.
	Direct  time.Duration
	Verdict Verdict // if Compared
	// Compared is set if such a comparison came to a verdict.
	Compared bool
}

// A Verdict is the result of comparing an answer of catproxy's with the upstream's.
type Verdict uint8

// The verdicts.
const (
	Agree    Verdict = iota
	Stale            // they differ, but staleness explains it
	Mismatch         // they differ, and nothing explains it

	verdicts = iota
)

// String returns the verdict's label.
func (v Verdict) String() string {
	return [verdicts]string{"agree", "stale", "mismatch"}[v]
}
