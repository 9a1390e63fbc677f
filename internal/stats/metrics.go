package stats

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/catproxy/catproxy/internal/outcome"
)

const namespace = "catproxy"

// buckets, in seconds, run from a cache hit to a table listing on a large lake.
var buckets = []float64{25e-6, 100e-6, 250e-6, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 25}

// metrics hold the totals that are in no Account. A Snapshot is read from them, so the status page cannot disagree
// with a scrape.
type metrics struct {
	registry *prometheus.Registry

	readDurations  [len(outcome.All)]prometheus.Observer
	opened, panics prometheus.Counter
	open           prometheus.Gauge

	refused, uncached *prometheus.CounterVec
	own               *prometheus.HistogramVec
}

// Registry returns a new registry with the recorder's metrics and those of the Go runtime and the process.
func (r *Recorder) Registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.metrics.registry, readCollector{r}, tenantCollector{r}, gaugeCollector(r.gauges))
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	define := promauto.With(m.registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return define.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histograms := func(name, help string, labels ...string) *prometheus.HistogramVec {
		opts := prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}
		return define.NewHistogramVec(opts, labels)
	}

	durations := histograms("read_duration_seconds", "Time that clients waited for catalog reads.", "outcome")
	for _, o := range outcome.All {
		m.readDurations[o] = durations.WithLabelValues(o.String())
	}
	m.own = histograms("own_statement_duration_seconds", "Statements that catproxy itself sent upstream.", "purpose")
	m.opened = counters("connections_total", "Client connections opened.").WithLabelValues()
	m.open = define.NewGauge(prometheus.GaugeOpts{
		Namespace: namespace,
		Name:      "connections",
		Help:      "Client connections now open.",
	})
	m.refused = counters("connections_refused_total", "Clients that catproxy turned away.", "reason")
	m.uncached = counters("connections_uncached_total", "Connections taken off the shared cache.", "reason")
	m.panics = counters("panics_total", "Panics, each of which ended one connection.").WithLabelValues()
	return m
}
