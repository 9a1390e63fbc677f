package runner

import "time"

// Times says how long the slowest round trips of one turn have taken.
type Times struct {
	// Light is the slowest for the light source, which is as a rule that of the client's own statement.
	Light time.Duration
	// SlowestOther is the slowest of those that should always be quick, since they do none of the client's work.
	SlowestOther time.Duration
}

func (t *Times) add(purpose Purpose, took time.Duration) {
	switch purpose {
	case ForLight:
		t.Light = max(t.Light, took)
	case ForListing, ForCursor:
	default:
		t.SlowestOther = max(t.SlowestOther, took)
	}
}

// Times returns those of the present turn.
func (r *Runner) Times() Times { return r.times }
