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
	Counts
	Gauges
	Uptime                    time.Duration
	Passed, Refused, Uncached map[string]uint64    // by reason
	Own                       map[string]Histogram // by purpose
	Statements                []Statement          // costliest first
}

// Counts are the proxy's totals that have no open-ended label.
type Counts struct {
	Reads          [outcomes]Histogram // by Outcome
	Saved          Seconds
	Shadow, Verify Comparisons
	Opened, Closed uint64
	Panics         uint64
}

// A Histogram sums up some durations. Only the metrics have its buckets.
type Histogram struct {
	Count uint64
	Sum   Seconds
}

// Mean returns the average duration, or 0 if there is none.
func (h Histogram) Mean() Seconds { return h.Sum / Seconds(max(h.Count, 1)) }

// Snapshot returns the figures as they stand.
func (r *Recorder) Snapshot() *Snapshot {
	m := r.metrics
	s := &Snapshot{Counts: m.counts(), Gauges: r.gauges(), Uptime: time.Since(r.started)}
	r.mu.Lock()
	s.Passed, s.Refused, s.Uncached = readEach(m.passed, readCount), readEach(m.refused, readCount), readEach(m.uncached, readCount)
	s.Own = readEach(m.own, readHistogram)
	s.Statements = slices.Clone(r.statements.entries[:len(r.statements.slots)])
	r.mu.Unlock()

	slices.SortStableFunc(s.Statements, func(a, b Statement) int { return cmp.Compare(b.Cost(), a.Cost()) })
	return s
}

// Total sums up all reads.
func (c *Counts) Total() Tally {
	total := Tally{Saved: c.Saved}
	for outcome := range c.Reads {
		total.Outcomes[outcome] = c.Reads[outcome].Count
		total.Took += c.Reads[outcome].Sum
	}
	return total
}

// Open returns the number of client connections.
func (c *Counts) Open() uint64 { return c.Opened - min(c.Closed, c.Opened) }

func (m *metrics) counts() Counts {
	c := Counts{Saved: readSeconds(m.saved), Panics: readCount(m.panics)}
	c.Closed = m.closed.Load() // before Opened, so that a connection that is still open always counts
	c.Opened = readCount(m.opened)
	for outcome, durations := range m.readDurations {
		c.Reads[outcome] = readHistogram(durations)
	}
	for verdict := range verdicts {
		c.Shadow.Verdicts[verdict], c.Verify.Verdicts[verdict] = readCount(m.shadow[verdict]), readCount(m.verify[verdict])
	}
	c.Shadow.WouldSave = readSeconds(m.wouldSave)
	return c
}

func readEach[M, V any](c children[M], read func(M) V) map[string]V {
	values := make(map[string]V, len(c.byLabel))
	for label, child := range c.byLabel {
		values[label] = read(child)
	}
	return values
}

func readCount(c prometheus.Counter) uint64 { return uint64(readMetric(c).GetCounter().GetValue()) }

func readSeconds(c prometheus.Counter) Seconds { return Seconds(readMetric(c).GetCounter().GetValue()) }

func readHistogram(child prometheus.Observer) Histogram {
	h := readMetric(child.(prometheus.Histogram)).GetHistogram()
	return Histogram{Count: h.GetSampleCount(), Sum: Seconds(h.GetSampleSum())}
}

func readMetric(metric prometheus.Metric) *dto.Metric {
	var values dto.Metric
	_ = metric.Write(&values) // a counter's and a histogram's never fail
	return &values
}
