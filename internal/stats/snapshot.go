package stats

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// A Snapshot is a copy of the whole proxy's figures at one moment.
type Snapshot struct {
	Account
	Gauges
	Uptime               time.Duration
	Open, Opened, Panics uint64
	Refused, Uncached    map[string]uint64    // by reason
	Own                  map[string]Histogram // by purpose
	Statements           []Statement          // the one that clients waited for longest first
	Tenants              []Tenant             // in the same order
}

// Snapshot returns the figures as they stand.
func (r *Recorder) Snapshot() *Snapshot {
	m := r.metrics
	s := &Snapshot{
		Gauges:   r.gauges(),
		Uptime:   time.Since(r.started),
		Open:     uint64(readMetric(m.open).GetGauge().GetValue()),
		Opened:   countOf(readMetric(m.opened)),
		Panics:   countOf(readMetric(m.panics)),
		Refused:  byLabel(m.refused, countOf),
		Uncached: byLabel(m.uncached, countOf),
		Own:      byLabel(m.own, histogramOf),
	}
	r.mu.Lock()
	s.Account = r.account.clone()
	s.Statements = r.statements.clone()
	r.mu.Unlock()
	sortByWait(s.Statements)

	s.Tenants = r.tenantTotals()
	slices.SortFunc(s.Tenants, func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(b.Took(), a.Took()), cmp.Compare(a.Name, b.Name))
	})
	return s
}

// A TenantSnapshot is a copy of one tenant's figures at one moment.
type TenantSnapshot struct {
	Totals Tenant
	Account
	Statements []Statement // the one that clients waited for longest first
}

// TenantSnapshot returns the figures of the tenant with this name, or nil if there is none.
func (r *Recorder) TenantSnapshot(name string) *TenantSnapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tenants[name]
	if t == nil {
		return nil
	}
	s := &TenantSnapshot{Totals: t.totals(), Account: t.account.clone(), Statements: t.statements.clone()}
	for i := range s.Statements {
		r.statements.complete(&s.Statements[i])
	}
	sortByWait(s.Statements)
	return s
}

func sortByWait(statements []Statement) {
	slices.SortStableFunc(statements, func(a, b Statement) int { return cmp.Compare(b.Took(), a.Took()) })
}

// read returns a copy of one of the recorder's accounts.
func (r *Recorder) read(a *Account) Account {
	r.mu.Lock()
	defer r.mu.Unlock()
	return a.clone()
}

// byLabel reads a vector that has one label.
func byLabel[V any](vector prometheus.Collector, value func(*dto.Metric) V) map[string]V {
	children := make(chan prometheus.Metric)
	go func() {
		defer close(children)
		vector.Collect(children)
	}()
	values := map[string]V{}
	for child := range children {
		m := readMetric(child)
		values[m.GetLabel()[0].GetValue()] = value(m)
	}
	return values
}

func countOf(m *dto.Metric) uint64 { return uint64(m.GetCounter().GetValue()) }

func histogramOf(m *dto.Metric) Histogram {
	return Histogram{Count: m.GetHistogram().GetSampleCount(), Sum: Seconds(m.GetHistogram().GetSampleSum())}
}

func readMetric(metric prometheus.Metric) *dto.Metric {
	var values dto.Metric
	_ = metric.Write(&values) // Write never fails for a counter, gauge or histogram.
	return &values
}
