package proxy

import (
	"cmp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/wire"
)

// timing is how long the parts of one catalog read took.
type timing struct {
	decision time.Duration
	// forward is set if the client's statement went upstream, and followUp if its replies were recorded.
	forward, followUp time.Duration
}

// count adds a read that the catalog has decided to the figures. plan may be nil.
func (r *sessionRelay) count(plan *planner.Plan, report catalog.Report, t timing) {
	read := stats.Read{
		Outcome: report.Outcome, Verdict: report.Verdict, Reason: string(report.Reason),
		Foreseen: report.Foreseen, Cost: report.Cost, Culprit: cmp.Or(report.BuiltIn, report.Reason).Culprit(plan),
		Scans: report.Scans, BuiltIn: string(report.BuiltIn),
		Took: t.decision + t.forward + t.followUp,
	}
	if plan != nil {
		read.Statement = plan.Label
	}
	// Otherwise it was the light source that the client waited for.
	if report.Outcome != catalog.Light || report.Verdict != catalog.NotCompared || r.server.stats.Shadow() {
		read.Direct = t.forward
	}
	r.figures.Read(read)

	if report.Reason == reason.PrivateState && !r.saidPrivate.Swap(true) {
		r.server.stats.Uncached(string(report.Reason))
		r.log.Info("connection is off the shared cache", "reason", report.Reason.Explain())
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

// showStats answers SHOW catproxy.stats with the figures of one login.
func showStats(figures *stats.Login, formats []int16) *wire.Result {
	var description pgproto3.RowDescription
	for i, name := range []string{"name", "value"} {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{
			Name: []byte(name), DataTypeOID: pgtype.VarcharOID, DataTypeSize: -1, TypeModifier: -1,
			Format: wire.Format(formats, i),
		})
	}
	rows := figures.Rows()
	result := &wire.Result{Description: wire.Encode(&description), Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	for _, row := range rows {
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: [][]byte{[]byte(row[0]), []byte(row[1])}})
	}
	return result
}

// statsQuery returns a query for the upstream to hold in place of SHOW catproxy.stats,
// with the same columns and the figures as they are now.
func statsQuery(figures *stats.Login) string {
	var values []string
	for _, row := range figures.Rows() {
		values = append(values, "("+sqltext.Quote(row[0])+"::varchar, "+sqltext.Quote(row[1])+"::varchar)")
	}
	return `SELECT * FROM (VALUES ` + strings.Join(values, ", ") + `) AS stats ("name", "value")`
}
