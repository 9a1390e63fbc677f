package session

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
)

// Passed is a statement that mentions the catalog, and went upstream without the catalog
// being asked.
type Passed struct {
	// Plan is nil if the text was not kept.
	Plan   *planner.Plan
	Reason reason.Reason
	// ListsTables is as in a [rewrite.Statement], which says more than the plan of a text that is too long.
	ListsTables bool
	Run
}

// A Run is what has become of a forwarded catalog read.
type Run struct {
	Took time.Duration
	// Refused is set if the upstream has turned it down before running it, as for a syntax error.
	Refused bool
}

// A stopwatch times a forwarded catalog read to its last reply.
type stopwatch struct {
	sent    time.Time
	stop    func(Run)
	refused bool
}

func (m *Machine) startTiming(stop func(Run)) *stopwatch {
	if stop == nil {
		return nil
	}
	return &stopwatch{sent: m.config.Now(), stop: stop}
}

// stopTiming notes the end of a request that runs statements. The time that a read has
// spent behind others in a pipeline is theirs, not its own.
func (m *Machine) stopTiming(r *request) {
	now := m.config.Now()
	if w := r.stopwatch; w != nil {
		w.stop(Run{Took: min(now.Sub(w.sent), now.Sub(m.lastRan)), Refused: w.refused})
	}
	m.lastRan = now
}

// reportPassed returns what reports a text that goes upstream unasked, or nil if it has nothing
// to do with the catalog.
func (m *Machine) reportPassed(s Script) func(Run) {
	st := s.statement
	switch {
	case st != nil && (st.plan != nil || st.whyUncached != ""):
		return func(run Run) {
			m.deferred.resumed = nil
			why := cmp.Or(st.whyUncached, reason.MessageOrder)
			m.config.Passed(Passed{Plan: st.plan, Reason: why, ListsTables: s.listsTables, Run: run})
		}
	case s.resumes && m.deferred.expected:
		return m.reportResumed
	}
	return nil
}

// reportResumed reports the read that a request has run for a cursor or an EXECUTE, if there is one.
func (m *Machine) reportResumed(run Run) {
	read := m.deferred.resumed
	if read == nil {
		return
	}
	m.deferred.resumed = nil
	why := reason.Prepared
	if read.declaration != "" {
		why = reason.InCursor
	}
	m.config.Passed(Passed{Plan: read.plan, Reason: why, Run: run})
}
