package stats

import (
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

// A Read is one catalog read by a client.
type Read struct {
	Outcome     outcome.Outcome
	WhyUncached string        // why it Passed, or why a Light answer was not kept: a snake_case constant from a small fixed set
	Statement   string        // without literals; empty if the text was not kept
	Scans       bool          // whether duckgres would fetch every table's statistics for it, if it were sent directly
	WhyScanned  string        // why a Miss or Passed that Scans did not take the light source: a constant like Reason
	Took        time.Duration // what the client waited
	// Direct is the part of Took in which the upstream ran the client's own statement. A Miss or
	// Passed may leave it 0 for all of Took. Other outcomes have one only if the upstream
	// was asked as well, for a comparison.
	Direct  time.Duration
	Verdict outcome.Verdict
	// Culprit names the part of the statement that is the cause of WhyScanned, or else of Reason.
	Culprit string
	// Foreseen and Cost are as in a [outcome.Report].
	Foreseen bool
	Cost     time.Duration
}

func (r *Read) compared() bool { return r.Verdict != outcome.NotCompared }
