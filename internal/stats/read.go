package stats

import (
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
)

// A Read is one catalog read by a client.
type Read struct {
	// These are as in an [outcome.Report]. The two reasons are constants from a small set.
	Outcome     outcome.Outcome
	WhyUncached string
	Scans       bool
	WhyScanned  string
	Verdict     outcome.Verdict
	Foreseen    bool
	Cost        time.Duration

	outcome.Circumstances

	// Statement is its text without literals. It is empty if the text was not kept.
	Statement string
	// Culprit names the part of the statement that is the cause of WhyScanned, or else of WhyUncached.
	Culprit string
	// Took is what the client has waited.
	Took time.Duration
	// Direct is the part of Took in which the upstream ran the client's own statement. If the outcome is Miss or
	// Passed, 0 stands for all of Took. With any other outcome, Direct is set only if the upstream was asked as
	// well, for a comparison.
	Direct time.Duration
}

func (r *Read) compared() bool { return r.Verdict != outcome.NotCompared }

// overhead returns the time that catproxy has spent on the read, or in shadow mode would have.
func (r *Read) overhead() time.Duration { return r.Took - r.Direct - r.Reloading + r.Cost }
