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
}

// Snapshot returns the figures as they stand.
func (r *Recorder) Snapshot() *Snapshot {
	m := r.metrics
	s := &Snapshot{
		Gauges: r.gauges(), Uptime: time.Since(r.started),
		Open: uint64(readMetric(m.open).GetGauge().GetValue()), Opened: readCount(m.opened), Panics: readCount(m.panics),
	}
	r.mu.Lock()
	s.Account, s.Statements = r.account.clone(), r.statements.clone()
	s.Refused, s.Uncached, s.Own = readEach(m.refused, readCount), readEach(m.uncached, readCount), readEach(m.own, readHistogram)
	r.mu.Unlock()

	slices.SortStableFunc(s.Statements, func(a, b Statement) int { return cmp.Compare(b.Took(), a.Took()) })
	return s
}

// read returns a copy of one of the recorder's accounts.
func (r *Recorder) read(a *Account) Account {
	r.mu.Lock()
	defer r.mu.Unlock()
	return a.clone()
}

func readEach[M, V any](c children[M], read func(M) V) map[string]V {
	values := make(map[string]V, len(c.byLabel))
	for label, child := range c.byLabel {
		values[label] = read(child)
	}
	return values
}

func readCount(c prometheus.Counter) uint64 { return uint64(readMetric(c).GetCounter().GetValue()) }

func readHistogram(child prometheus.Observer) Histogram {
	h := readMetric(child.(prometheus.Histogram)).GetHistogram()
	return Histogram{Count: h.GetSampleCount(), Sum: Seconds(h.GetSampleSum())}
}

func readMetric(metric prometheus.Metric) *dto.Metric {
	var values dto.Metric
	_ = metric.Write(&values) // that of a counter, gauge or histogram never fails
	return &values
}
