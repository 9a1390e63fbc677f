package proxy

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

// timing is how long the parts of one catalog read took.
type timing struct {
	decision time.Duration
	// forward is set if the client's statement went upstream, and followUp if its replies were recorded.
	forward, followUp time.Duration
	circumstances     outcome.Circumstances
}

// count adds a read that the catalog has decided to the figures. plan may be nil.
func (r *sessionRelay) count(plan *planner.Plan, report outcome.Report, t timing) {
	read := stats.Read{
		Outcome:       report.Outcome,
		Verdict:       report.Verdict,
		WhyUncached:   string(report.WhyUncached),
		Scans:         report.Scans,
		WhyScanned:    string(report.WhyScanned),
		Foreseen:      report.Foreseen,
		Cost:          report.Cost,
		Circumstances: t.circumstances,
		Culprit:       plan.Culprit(cmp.Or(report.WhyScanned, report.WhyUncached)),
		Took:          t.decision + t.forward + t.followUp,
	}
	if plan != nil {
		read.Statement = plan.Label
	}
	// Otherwise it was the light source that the client waited for.
	if report.Outcome != outcome.Light || report.Verdict != outcome.NotCompared || r.server.stats.Shadow() {
		read.Direct = t.forward
	}
	r.figures.Read(read)
	r.catalog.NoteEnded(&report, read.Direct)

	if report.WhyUncached == reason.PrivateState && !r.saidPrivate.Swap(true) {
		r.server.stats.Uncached(string(report.WhyUncached))
		r.log.Info("connection is off the shared cache", "reason", report.WhyUncached.Explain())
	}
}

// gauges returns the figures that the catalog and the watcher own.
func (s *Server) gauges() stats.Gauges {
	g := stats.Gauges{CacheLimit: s.config.CacheSize, Upstream: s.reach.Latest().State}
	if s.catalog == nil {
		return g
	}
	cache := s.catalog.CacheStats()
	g.CacheBytes, g.CacheEntries, g.Invalidations, g.Parses = cache.Bytes, cache.Entries, cache.Invalidations, s.catalog.Parses()
	if !cache.Confirmed.IsZero() {
		g.HasGeneration, g.Generation, g.GenerationAge = true, cache.SchemaVersion, time.Since(cache.Confirmed)
	}
	if s.watcher != nil {
		if g.Watcher = "down"; s.watcher.Uptime() != nil {
			g.Watcher = "up"
		}
	}
	return g
}
