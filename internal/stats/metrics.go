package stats

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/catproxy/catproxy/internal/catalog"
)

const namespace = "catproxy"

// buckets, in seconds, run from a cache hit to a table listing on a large lake.
var buckets = []float64{25e-6, 100e-6, 250e-6, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 25}

// metrics hold the totals that are in no Account. A Snapshot is read from them, so the status page cannot disagree
// with a scrape.
type metrics struct {
	all []prometheus.Collector

	readDurations  [len(catalog.Outcomes)]prometheus.Observer
	opened, panics prometheus.Counter
	open           prometheus.Gauge

	refused, uncached *prometheus.CounterVec
	own               *prometheus.HistogramVec
}

// Registry returns a new registry with the recorder's metrics and those of the Go runtime and the process.
func (r *Recorder) Registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.metrics.all...)
	registry.MustRegister(readCollector{r})
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func newMetrics(gauges func() Gauges) *metrics {
	m := &metrics{}
	m.defineDurations()
	m.defineConnections()
	m.defineGauges(gauges)
	return m
}

func (m *metrics) defineDurations() {
	durations := m.histograms("read_duration_seconds", "Time that clients waited for catalog reads.", "outcome")
	for _, outcome := range catalog.Outcomes {
		m.readDurations[outcome] = durations.WithLabelValues(outcome.String())
	}
	m.own = m.histograms("own_statement_duration_seconds", "Statements that catproxy itself sent upstream.", "purpose")
}

func (m *metrics) defineConnections() {
	m.opened = m.counter("connections_total", "Client connections opened.")
	m.open = prometheus.NewGauge(prometheus.GaugeOpts{Namespace: namespace, Name: "connections", Help: "Client connections now open."})
	m.all = append(m.all, m.open)
	m.refused = m.counters("connections_refused_total", "Clients that catproxy turned away.", "reason")
	m.uncached = m.counters("connections_uncached_total", "Connections taken off the shared cache.", "reason")
	m.panics = m.counter("panics_total", "Panics, each of which ended one connection.")
}

func (m *metrics) defineGauges(read func() Gauges) {
	m.counterFunc("parses_total", "Statements given to the SQL parser.", func() float64 { return float64(read().Parses) })
	m.counterFunc("invalidations_total", "Times that cached answers were invalidated.",
		func() float64 { return float64(read().Invalidations) })
	m.gaugeFunc("cache_bytes", "Size of the cached answers.", func() float64 { return float64(read().CacheBytes) })
	m.gaugeFunc("cache_limit_bytes", "The most that the cache may hold.", func() float64 { return float64(read().CacheLimit) })
	m.gaugeFunc("cache_entries", "Answers in the cache.", func() float64 { return float64(read().CacheEntries) })
	m.optionalGauge("generation", "The catalog generation last seen.", func() (float64, bool) {
		g := read()
		return float64(g.Generation), g.HasGeneration
	})
	m.optionalGauge("generation_age_seconds", "Time since that generation was last confirmed.", func() (float64, bool) {
		g := read()
		return g.GenerationAge.Seconds(), g.HasGeneration
	})
	upOrDown := map[string]float64{"down": 0, "up": 1}
	m.optionalGauge("catalog_up", "Whether the metadata database of --catalog-dsn answers.", func() (float64, bool) {
		up, watched := upOrDown[read().Watcher]
		return up, watched
	})
	m.optionalGauge("upstream_up", "Whether the upstream answered the latest login or check.", func() (float64, bool) {
		up, known := upOrDown[read().Upstream]
		return up, known
	})
}

func (m *metrics) counters(name, help string, labels ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	m.all = append(m.all, vector)
	return vector
}

func (m *metrics) counter(name, help string) prometheus.Counter {
	return m.counters(name, help).WithLabelValues()
}

func (m *metrics) histograms(name, help string, labels ...string) *prometheus.HistogramVec {
	vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	m.all = append(m.all, vector)
	return vector
}

func (m *metrics) counterFunc(name, help string, read func() float64) {
	m.all = append(m.all, prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, read))
}

func (m *metrics) gaugeFunc(name, help string, read func() float64) {
	m.all = append(m.all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, read))
}

func (m *metrics) optionalGauge(name, help string, read func() (value float64, known bool)) {
	m.all = append(m.all, optionalGauge{describe(name, help), read})
}

// An optionalGauge is absent while its value is not known, which no gauge of Prometheus's can be.
type optionalGauge struct {
	desc *prometheus.Desc
	read func() (value float64, known bool)
}

// Describe implements [prometheus.Collector].
func (g optionalGauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

// Collect implements [prometheus.Collector].
func (g optionalGauge) Collect(out chan<- prometheus.Metric) {
	if value, known := g.read(); known {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value)
	}
}
