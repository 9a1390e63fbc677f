package rig

import "testing"

func TestOnlyASeriesThatMayBeAbsentReadsAsZero(t *testing.T) {
	metrics, err := parseMetrics(`# TYPE catproxy_comparisons_total counter
catproxy_comparisons_total{mode="shadow",verdict="agree"} 3
# TYPE catproxy_read_duration_seconds histogram
catproxy_read_duration_seconds_bucket{outcome="hit",le="+Inf"} 2
catproxy_read_duration_seconds_sum{outcome="hit"} 0.5
catproxy_read_duration_seconds_count{outcome="hit"} 2
`)
	Must(t, err)
	for series, want := range map[string]float64{
		`catproxy_comparisons_total{verdict="agree",mode="shadow"}`: 3,
		`catproxy_read_duration_seconds_count{outcome="hit"}`:       2,
		`catproxy_passed_total{reason="bypassed"}`:                  0,
	} {
		if got, err := metrics.find(series); got != want || err != nil {
			t.Errorf("%s: got %v (error %v), want %v", series, got, err, want)
		}
	}
	for _, series := range []string{
		`catproxy_comparison_total{mode="shadow",verdict="agree"}`,
		`catproxy_comparisons_total{mode="shadow",verdict="agreed"}`,
		`catproxy_comparisons_total`,
		`catproxy_passed_total{cause="bypassed"}`,
		`catproxy_passed_total{reason="bypassed"`,
		`passed_total{reason="bypassed"}`,
		``,
	} {
		if got, err := metrics.find(series); err == nil {
			t.Errorf("%s: got %v, want an error", series, got)
		}
	}
}
