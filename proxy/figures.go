package proxy

import (
	"cmp"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

// readTimes says how long the parts of one catalog read took.
type readTimes struct {
	// decision is the time that catproxy took to decide the read, with any statements of its own.
	decision time.Duration
	// forward is the time that the upstream took for the client's own statement, if that was sent.
	forward time.Duration
	// followUp is the time that the catalog took to process the upstream's replies, if they were recorded.
	followUp      time.Duration
	circumstances outcome.Circumstances
}

// count adds a read that the catalog has decided to the figures. plan may be nil.
func (r *sessionRelay) count(plan *planner.Plan, report outcome.Report, t readTimes) {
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
	// A statement that was forwarded over the light source does not show what a direct read costs.
	ranOverLight := report.Outcome == outcome.Light && report.Verdict == outcome.NotCompared
	if !ranOverLight || r.server.stats.Shadow() {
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
	g.CacheBytes = cache.Bytes
	g.CacheEntries = cache.Entries
	g.Invalidations = cache.Invalidations
	g.Parses = s.catalog.Parses()
	if !cache.Confirmed.IsZero() {
		g.HasGeneration = true
		g.Generation = cache.SchemaVersion
		g.GenerationAge = time.Since(cache.Confirmed)
	}
	if s.watcher != nil {
		g.Watcher = "down"
		if s.watcher.Uptime() != nil {
			g.Watcher = "up"
		}
	}
	return g
}
