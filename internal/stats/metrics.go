package stats

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// Registry returns a new registry with the recorder's metrics and those of the Go runtime and the process.
func (r *Recorder) Registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{r},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return registry
}

// collector builds the metrics from a Snapshot at each scrape, so they cannot disagree with the status page.
type collector struct{ recorder *Recorder }

// Describe announces nothing, which Prometheus allows for a collector whose metrics come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(ch chan<- prometheus.Metric) {
	s := c.recorder.Snapshot()
	out := emitter(ch)
	out.reads(s)
	out.comparisons(s)
	out.cache(s.Gauges)
	out.connections(s)
}

type emitter chan<- prometheus.Metric

func (e emitter) reads(s *Snapshot) {
	for outcome, h := range s.Reads {
		labels := prometheus.Labels{"outcome": Outcome(outcome).String()}
		e.counter("reads_total", "Catalog reads, by where the answer came from.", float64(h.Count), labels)
		e.histogram("read_duration_seconds", "Time that clients waited for catalog reads.", h, labels)
	}
	e.byReason("passed_total", "Reads forwarded untouched.", s.Passed)
	e.counter("saved_seconds_total", "Estimate of the upstream time that catproxy's answers saved.", float64(s.Saved), nil)
	for purpose, h := range s.Own {
		e.histogram("own_statement_duration_seconds", "Statements that catproxy itself sent upstream.", h,
			prometheus.Labels{"purpose": purpose})
	}
	e.counter("parses_total", "Statements given to the SQL parser.", float64(s.Parses), nil)
}

func (e emitter) comparisons(s *Snapshot) {
	for mode, c := range map[string]Comparisons{"shadow": s.Shadow, "verify": s.Verify} {
		for verdict, n := range c.Verdicts {
			e.counter("comparisons_total", "Answers of catproxy's compared with the upstream's.", float64(n),
				prometheus.Labels{"mode": mode, "verdict": Verdict(verdict).String()})
		}
	}
	e.counter("shadow_saved_seconds_total", "Upstream time that catproxy would have saved outside shadow mode.",
		float64(s.Shadow.WouldSave), nil)
}

func (e emitter) cache(g Gauges) {
	e.gauge("cache_bytes", "Size of the cached answers.", float64(g.CacheBytes))
	e.gauge("cache_limit_bytes", "The most that the cache may hold.", float64(g.CacheLimit))
	e.gauge("cache_entries", "Answers in the cache.", float64(g.CacheEntries))
	e.counter("invalidations_total", "Times that cached answers were invalidated.", float64(g.Invalidations), nil)
	if g.HasGeneration {
		e.gauge("generation", "The catalog generation last seen.", float64(g.Generation))
		e.gauge("generation_age_seconds", "Time since that generation was last confirmed.", g.GenerationAge.Seconds())
	}
	if up, ok := map[string]float64{"down": 0, "up": 1}[g.Watcher]; ok {
		e.gauge("catalog_up", "Whether the metadata database of --catalog-dsn answers.", up)
	}
}

func (e emitter) connections(s *Snapshot) {
	e.gauge("connections", "Client connections now open.", float64(s.Open()))
	e.counter("connections_total", "Client connections opened.", float64(s.Opened), nil)
	e.byReason("connections_refused_total", "Clients that catproxy turned away.", s.Refused)
	e.byReason("connections_uncached_total", "Connections taken off the shared cache.", s.Uncached)
	e.counter("panics_total", "Panics, each of which ended one connection.", float64(s.Panics), nil)
}

func (e emitter) counter(name, help string, value float64, labels prometheus.Labels) {
	e <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, value)
}

func (e emitter) byReason(name, help string, counts map[string]uint64) {
	for reason, n := range counts {
		e.counter(name, help, float64(n), prometheus.Labels{"reason": reason})
	}
}

func (e emitter) gauge(name, help string, value float64) {
	e <- prometheus.MustNewConstMetric(describe(name, help, nil), prometheus.GaugeValue, value)
}

func (e emitter) histogram(name, help string, h Histogram, labels prometheus.Labels) {
	e <- prometheus.MustNewConstHistogram(describe(name, help, labels), h.Count, float64(h.Sum), h.cumulative())
}

func describe(name, help string, labels prometheus.Labels) *prometheus.Desc {
	return prometheus.NewDesc("catproxy_"+name, help, nil, labels)
}
