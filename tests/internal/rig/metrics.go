package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/catproxy/catproxy/tests/harness"
)

// openEnded holds the metrics that have a series only once something has been
// counted in it, each with its one label.
var openEnded = map[model.LabelValue]model.LabelName{
	"catproxy_passed_total":                         "reason",
	"catproxy_connections_refused_total":            "reason",
	"catproxy_connections_uncached_total":           "reason",
	"catproxy_own_statement_duration_seconds_count": "purpose",
	"catproxy_own_statement_duration_seconds_sum":   "purpose",
}

// Metrics are the samples of one scrape.
type Metrics model.Vector

// Scrape reads the proxy's metrics.
func Scrape(t testing.TB, p *harness.Proxy) Metrics {
	t.Helper()
	metrics, err := parseMetrics(Page(t, p, "/metrics"))
	Must(t, err)
	return metrics
}

func parseMetrics(text string) (Metrics, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return Metrics(samples), err
}

// Value returns one series, written as on the metrics page. One that is missing
// fails the test, unless its metric gains series as it counts: then it is 0.
func (m Metrics) Value(t testing.TB, series string) float64 {
	t.Helper()
	value, err := m.find(series)
	Must(t, err)
	return value
}

func (m Metrics) find(series string) (float64, error) {
	parsed, err := parseMetrics(series + " 0\n")
	if err != nil || len(parsed) != 1 {
		return 0, fmt.Errorf("%q does not name one series", series)
	}
	wanted := parsed[0].Metric
	for _, sample := range m {
		if sample.Metric.Equal(wanted) {
			return float64(sample.Value), nil
		}
	}
	if label, ok := openEnded[wanted[model.MetricNameLabel]]; ok && wanted[label] != "" && len(wanted) == 2 {
		return 0, nil
	}
	return 0, fmt.Errorf("the proxy has no series %s", series)
}

// Reads returns the counts of reads by outcome and by reason, for a test's log.
func (m Metrics) Reads() map[string]int {
	counts := map[string]int{}
	for _, sample := range m {
		switch sample.Metric[model.MetricNameLabel] {
		case "catproxy_reads_total":
			counts[string(sample.Metric["outcome"])] = int(sample.Value)
		case "catproxy_passed_total":
			counts[string(sample.Metric["reason"])] = int(sample.Value)
		}
	}
	return counts
}

// ScansPaid returns how many statistics scans catproxy did not avoid, by reason.
func (m Metrics) ScansPaid() map[string]int {
	scans := map[string]int{}
	for _, sample := range m {
		if sample.Metric[model.MetricNameLabel] == "catproxy_scans_paid_total" && sample.Value > 0 {
			scans[string(sample.Metric["reason"])] += int(sample.Value)
		}
	}
	return scans
}

// Hits returns the number of reads that were answered from the cache.
func (m Metrics) Hits(t testing.TB) int {
	t.Helper()
	return int(m.Value(t, `catproxy_reads_total{outcome="hit"}`))
}

// Hits is [Metrics.Hits] of a new scrape.
func Hits(t testing.TB, p *harness.Proxy) int {
	t.Helper()
	return Scrape(t, p).Hits(t)
}

// Metric is [Metrics.Value] of a new scrape of the rig's proxy.
func (r *Rig) Metric(series string) float64 {
	r.T.Helper()
	return Scrape(r.T, r.Proxy).Value(r.T, series)
}

// WantMetric checks the value of one series.
func (r *Rig) WantMetric(series string, want float64) {
	r.T.Helper()
	if got := r.Metric(series); got != want {
		r.T.Errorf("%s is %v, want %v", series, got, want)
	}
}

// AwaitConnections waits until the proxy has n clients.
func (r *Rig) AwaitConnections(n int) {
	r.T.Helper()
	r.Eventually(fmt.Sprint(n, " connections are open"), func() bool { return r.Metric("catproxy_connections") == float64(n) })
}
