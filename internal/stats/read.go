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

// A Read is one catalog read by a client.
type Read struct {
	Outcome   Outcome
	Reason    string        // why it Passed: a snake_case constant from a small fixed set
	Statement string        // without literals; may be empty
	Scans     bool          // whether duckgres would fetch every table's statistics for it, if it were sent directly
	BuiltIn   string        // why a Miss or Passed that Scans did not take the light source: a constant like Reason
	Took      time.Duration // what the client waited
	Saved     time.Duration // how much longer the upstream would have taken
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

// Comparisons are the totals of shadow mode or of verification.
type Comparisons struct {
	Verdicts  [verdicts]uint64 // by Verdict
	WouldSave Seconds
}

// Total returns the number of comparisons.
func (c Comparisons) Total() uint64 {
	return c.Verdicts[Agree] + c.Verdicts[Stale] + c.Verdicts[Mismatch]
}

// A Tally sums up some reads: one login's, or one statement's.
type Tally struct {
	Outcomes    [outcomes]uint64 // by Outcome
	Took, Saved Seconds
}

func (t *Tally) add(read Read) {
	t.Outcomes[read.Outcome]++
	t.Took.add(read.Took)
	t.Saved.add(read.Saved)
}

// Reads returns the number of reads.
func (t Tally) Reads() (n uint64) {
	for _, count := range t.Outcomes {
		n += count
	}
	return n
}

// Hits returns the number of reads that needed no upstream statement of their own.
func (t Tally) Hits() uint64 { return t.Outcomes[Hit] + t.Outcomes[Listed] }

// HitRate returns Hits as a share of Reads, or 0 if there were none.
func (t Tally) HitRate() float64 { return float64(t.Hits()) / float64(max(t.Reads(), 1)) }

// Cost returns the time that the reads would have taken without catproxy.
func (t Tally) Cost() Seconds { return t.Took + t.Saved }
