package session

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
)

// This file times the catalog reads that go upstream, and reports them so that they show in catproxy's statistics.

// Passed describes a statement that mentions the catalog, and went upstream without the catalog being asked.
type Passed struct {
	// Plan is the statement's plan. It is nil if the text was too long, or the connection had no room for the plan.
	Plan *planner.Plan
	// Reason says why the statement was not answered from the cache.
	Reason reason.Reason
	// ListsTables is set if the text names a relation for which DuckDB goes through all tables. It comes from the
	// lexer, so it is known even for a text that is too long to plan.
	ListsTables bool
	Run
}

// A Run says how a catalog read has fared upstream.
type Run struct {
	// Took is how long the upstream has spent on the read.
	Took time.Duration
	// Refused is set if the upstream has not run the read, because of something like a syntax error or because an
	// earlier error made it skip the read.
	Refused bool
}

// A stopwatch times a catalog read from when it is sent upstream until its last reply.
type stopwatch struct {
	sent time.Time
	// report is called at the read's last reply.
	report func(Run)
	// refused is set if the upstream has turned the read down, or has skipped it, instead of running it.
	refused bool
}

// startTiming returns a running stopwatch that will call report. If report is nil, nothing is timed and it returns nil.
func (m *Machine) startTiming(report func(Run)) *stopwatch {
	if report == nil {
		return nil
	}
	return &stopwatch{sent: m.config.Now(), report: report}
}

// stopTiming notes when a request has ended, and reports its duration if it has a stopwatch.
func (m *Machine) stopTiming(r *request) {
	now := m.config.Now()
	watch := r.stopwatch
	if watch != nil {
		// In a pipeline, a read starts only when the statement before it has ended. The wait is not the read's time.
		took := min(now.Sub(watch.sent), now.Sub(m.lastRan))
		watch.report(Run{Took: took, Refused: watch.refused})
	}
	m.lastRan = now
}

// passedReporter returns the function that reports a text to [Config.Passed] once it has run upstream without a
// Question. It returns nil if the text has nothing to do with the catalog.
func (m *Machine) passedReporter(s Script) func(Run) {
	st := s.statement
	concernsCatalog := st != nil && (st.plan != nil || st.whyUncached != "")
	switch {
	case concernsCatalog:
		return func(run Run) {
			// The text is reported as a whole. That covers any stored read that it has run.
			m.deferred.resumed = nil
			// If nothing in the text keeps it from being cached, it was the order of the client's messages.
			why := cmp.Or(st.whyUncached, reason.MessageOrder)
			m.config.Passed(Passed{Plan: st.plan, Reason: why, ListsTables: s.listsTables, Run: run})
		}
	case s.resumes && m.deferred.expected:
		return m.reportResumed
	}
	return nil
}

// reportResumed reports the stored catalog read that a request has just run by opening a cursor or by EXECUTE.
// It does nothing if the request has run no such read.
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
