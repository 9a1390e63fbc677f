package bench

import (
	"slices"
	"testing"
)

func TestParseRate(t *testing.T) {
	const head = "number of transactions actually processed: 4100\nnumber of failed transactions: 0 (0.000%)\nlatency average = 0.244 ms\n"
	for _, tt := range []struct {
		name, summary string
		want          float64 // 0 for an error
	}{
		{"open connections", head + "tps = 4102.5 (without initial connection time)", 4102.5},
		{"new connections", head + "tps = 310.25 (including reconnection times)", 310.25},
		{"version 13", "tps = 90.0 (including connections establishing)\ntps = 95.0 (excluding connections establishing)", 95},
		{"failures", "number of failed transactions: 12 (3.000%)\ntps = 388.0 (without initial connection time)", 0},
		{"no rate", head, 0},
	} {
		if got, err := parseRate(tt.summary); got != tt.want || (err != nil) != (tt.want == 0) {
			t.Errorf("%s: got %v, %v; want %v", tt.name, got, err, tt.want)
		}
	}
}

func TestParseLog(t *testing.T) {
	log, err := parseLog("0 1 1500 0 1700000000 999000\n0 2 250 0 1700000001 2000\n")
	if err != nil || !slices.Equal(log.latencies, []float64{1.5, 0.25}) || !slices.Equal(log.intervals(), []float64{3}) {
		t.Errorf("got latencies %v, intervals %v, %v", log.latencies, log.intervals(), err)
	}
	for _, bad := range []string{"", "0 1 1500\n", "0 1 failed 0 1700000000 5\n"} {
		if _, err := parseLog(bad); err == nil {
			t.Errorf("no error for %q", bad)
		}
	}
}
