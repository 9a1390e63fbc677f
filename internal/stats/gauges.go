package stats

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Gauges are the figures that other packages own. The Recorder asks for them when someone looks.
type Gauges struct {
	CacheBytes, CacheLimit int64
	CacheEntries           int
	Generation             int64
	GenerationAge          time.Duration // since the generation was last confirmed
	HasGeneration          bool
	Invalidations          uint64
	Parses                 uint64
	Watcher                string // the metadata connection: "up", "down", or "" if there is none
	Upstream               string // "up", "down", or "" if nothing has tried it yet
}

var (
	parsesDesc        = describe("parses_total", "Statements given to the SQL parser.")
	invalidationsDesc = describe("invalidations_total", "Times that cached answers were invalidated.")
	cacheBytesDesc    = describe("cache_bytes", "Size of the cached answers.")
	cacheLimitDesc    = describe("cache_limit_bytes", "The most that the cache may hold.")
	cacheEntriesDesc  = describe("cache_entries", "Answers in the cache.")
	generationDesc    = describe("generation", "The catalog generation last seen.")
	generationAgeDesc = describe("generation_age_seconds", "Time since that generation was last confirmed.")
	catalogUpDesc     = describe("catalog_up", "Whether the metadata database of --catalog-dsn answers.")
	upstreamUpDesc    = describe("upstream_up", "Whether the upstream answered the latest login or check.")
)

// A gaugeCollector exports the Gauges. One whose value is not known is absent.
type gaugeCollector func() Gauges

// Describe implements [prometheus.Collector].
func (gaugeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		parsesDesc, invalidationsDesc, cacheBytesDesc, cacheLimitDesc, cacheEntriesDesc,
		generationDesc, generationAgeDesc, catalogUpDesc, upstreamUpDesc,
	} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (read gaugeCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
	g := read()
	out <- prometheus.MustNewConstMetric(parsesDesc, prometheus.CounterValue, float64(g.Parses))
	out <- prometheus.MustNewConstMetric(invalidationsDesc, prometheus.CounterValue, float64(g.Invalidations))
	gauge(cacheBytesDesc, float64(g.CacheBytes))
	gauge(cacheLimitDesc, float64(g.CacheLimit))
	gauge(cacheEntriesDesc, float64(g.CacheEntries))
	if g.HasGeneration {
		gauge(generationDesc, float64(g.Generation))
		gauge(generationAgeDesc, g.GenerationAge.Seconds())
	}
	for desc, state := range map[*prometheus.Desc]string{catalogUpDesc: g.Watcher, upstreamUpDesc: g.Upstream} {
		if up, known := map[string]float64{"down": 0, "up": 1}[state]; known {
			gauge(desc, up)
		}
	}
}
