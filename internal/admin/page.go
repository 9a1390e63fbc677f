package admin

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

const shownStatements = 10

//go:embed assets
var assets embed.FS

var pageTemplate = template.Must(template.New("page.html").Funcs(template.FuncMap{
	"address":  formatAddress,
	"amount":   formatAmount,
	"count":    formatCount,
	"bytes":    formatBytes,
	"seconds":  formatSeconds,
	"since":    formatSince,
	"span":     formatSpan,
	"percent":  formatPercent,
	"purpose":  func(name string) string { return purposeMeanings[name] },
	"slowRead": func() time.Duration { return stats.SlowRead },
	"size":     func(s stats.Seconds) stats.Seconds { return max(s, -s) },
}).ParseFS(assets, "assets/*.html"))

func asset(name string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, assets, "assets/"+name)
	})
}

// A page is everything that the template shows. If a tenant is chosen, the account and the statements are its own.
type page struct {
	*stats.Snapshot
	view
	Links links

	Version, Mode     string
	Address           string // the upstream's
	Listening         []string
	Reach             Reachability
	Shadow            bool
	Flushed, CanFlush bool

	Chosen     *tenantRow // nil on the whole proxy's page
	TenantRows []tenantRow

	Agreed, Stale, Mismatched uint64
	ReadsPlot, TimePlot       plot
	StatementRows             []statementRow
	OutcomeRows               []outcomeRow
	BasisRows                 []basisRow
	PassedRows, PaidRows      []reasonRow
}

func (o Options) status(w http.ResponseWriter, r *http.Request) {
	o.Reach.refresh(pageMaxAge)
	p := o.page(viewOf(r))
	p.Flushed = takeFlushed(w, r)
	p.CanFlush = cannotRebind(r.Host)

	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(bytes.ToValidUTF8(html.Bytes(), []byte("\uFFFD")))
}

func (o Options) page(v view) *page {
	now := o.Stats.Snapshot()
	shadow := o.Stats.Shadow()
	var chosen *tenantRow
	own := o.Stats.TenantSnapshot(v.Tenant)
	if own != nil {
		chosen = new(newTenantRow(own.Totals, v))
		now.Account = own.Account
		now.Statements = own.Statements
	}
	p := &page{
		Snapshot: now,
		view:     v,
		Links:    v.links(),
		Chosen:   chosen,

		Version:   o.Version,
		Mode:      o.Stats.Mode(),
		Address:   o.Upstream,
		Listening: o.Listening(),
		Reach:     o.Reach.Latest(),
		Shadow:    shadow,

		Agreed:     now.Verdicts[outcome.Agree],
		Stale:      now.Verdicts[outcome.Stale],
		Mismatched: now.Verdicts[outcome.Mismatch],

		OutcomeRows: outcomeRows(now.Tally),
		BasisRows:   basisRows(now.Tally),
		PassedRows:  reasonRows(now.Passed),
		PaidRows:    reasonRows(now.Paid),
	}
	if chosen == nil {
		p.ReadsPlot, p.TimePlot = plots(o.Stats.History())
		p.TenantRows = tenantRows(now.Tenants, v)
	}

	statements := now.Statements
	if v.BySaved {
		slices.SortStableFunc(statements, func(a, b stats.Statement) int {
			return cmp.Or(cmp.Compare(b.Net(), a.Net()), cmp.Compare(b.Faster(), a.Faster()))
		})
	}
	if !v.All {
		statements = statements[:min(len(statements), shownStatements)]
	}
	for _, s := range statements {
		row := newStatementRow(s, shadow)
		row.NamesTenant = p.TenantRows != nil
		p.StatementRows = append(p.StatementRows, row)
	}
	return p
}

// Untried returns the number of reads that only shadow mode kept catproxy from answering.
func (p *page) Untried() uint64 { return p.Passed[string(reason.ShadowTransaction)].Count }

// VerifiesMuch reports whether so many reads have been compared that the net time says little, in mode on.
func (p *page) VerifiesMuch() bool { return p.Share(p.Comparisons()) > 0.1 }

// HasManyStatements reports whether there are more statements than the page lists by default.
func (p *page) HasManyStatements() bool { return len(p.Statements) > shownStatements }

// HasManyTenants reports whether there are more tenants than the page lists by default.
func (p *page) HasManyTenants() bool { return len(p.Tenants) > shownTenants }

// Silent reports whether the upstream is keeping a check waiting, and nothing has been heard of it since.
func (p *page) Silent() bool { return p.Reach.Asked.After(p.Reach.At) }
