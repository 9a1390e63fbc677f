package admin

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/stats"
)

const shownStatements = 15

//go:embed assets
var assets embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"count":   formatCount,
	"bytes":   formatBytes,
	"seconds": formatSeconds,
	"span":    formatSpan,
	"percent": formatPercent,
}).ParseFS(assets, "assets/page.html"))

func asset(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/"+name)
	})
}

// A page is everything that the template shows.
type page struct {
	Version, Upstream, Mode string
	Live, Flushed           bool
	CanFlush                bool

	Now     *stats.Snapshot
	Total   stats.Tally
	Saved   stats.Seconds // in shadow mode, what would have been
	Shadow  bool
	Warning bool // some comparison found a mismatch

	HitRatePlot, SavedPlot    plot
	Outcomes                  []outcomeRow
	Statements                []stats.Statement
	Passed, Refused, Uncached []reasonRow
	Comparisons               []comparisonRow
}

type outcomeRow struct {
	Name, Meaning string
	Count         uint64
	Share         float64
	Mean          stats.Seconds
}

type reasonRow struct {
	Name, Meaning string
	Count         uint64
}

type comparisonRow struct {
	Name                   string
	Agree, Stale, Mismatch uint64
}

var outcomeMeanings = map[stats.Outcome]string{
	stats.Hit:    "from the cache",
	stats.Probed: "from a one-table probe",
	stats.Listed: "from one shared listing",
	stats.Miss:   "read upstream, then stored",
	stats.Passed: "forwarded untouched",
}

func (o Options) status(w http.ResponseWriter, r *http.Request) {
	p := o.page(o.Stats.Snapshot(), o.Stats.History())
	p.Live, p.Flushed = r.URL.Query().Has("live"), r.URL.Query().Has("flushed")
	p.CanFlush = o.Flush != nil && cannotRebind(r.Host)

	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(bytes.ToValidUTF8(html.Bytes(), []byte("\uFFFD")))
}

func (o Options) page(now *stats.Snapshot, history []stats.Sample) *page {
	p := &page{
		Version: o.Version, Upstream: o.Upstream, Mode: o.Mode,
		Now:        now,
		Total:      now.Total(),
		Saved:      now.Saved,
		Shadow:     o.Mode == "shadow",
		Statements: now.Statements[:min(len(now.Statements), shownStatements)],
		Passed:     reasonRows(now.Passed, o.Explain),
		Refused:    reasonRows(now.Refused, nil),
		Uncached:   reasonRows(now.Uncached, nil),
	}
	if p.Shadow {
		p.Saved = now.Shadow.WouldSave
	}
	p.HitRatePlot, p.SavedPlot = hitRatePlot(history), savedPlot(history, p.Shadow)
	for i, h := range now.Reads {
		outcome := stats.Outcome(i)
		share := float64(h.Count) / float64(max(p.Total.Reads(), 1))
		p.Outcomes = append(p.Outcomes, outcomeRow{outcome.String(), outcomeMeanings[outcome], h.Count, share, h.Mean()})
	}
	p.compare("Shadow", now.Shadow)
	p.compare("Verify", now.Verify)
	return p
}

func (p *page) compare(name string, c stats.Comparisons) {
	if c.Total() == 0 {
		return
	}
	row := comparisonRow{name, c.Verdicts[stats.Agree], c.Verdicts[stats.Stale], c.Verdicts[stats.Mismatch]}
	p.Comparisons = append(p.Comparisons, row)
	p.Warning = p.Warning || row.Mismatch > 0
}

// reasonRows lists the commonest reason first. explain may be nil.
func reasonRows(counts map[string]uint64, explain func(string) string) []reasonRow {
	var rows []reasonRow
	for name, n := range counts {
		row := reasonRow{Name: name, Count: n}
		if explain != nil {
			row.Meaning = explain(name)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b reasonRow) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
	})
	return rows
}
