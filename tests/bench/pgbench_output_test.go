package bench

import (
	"slices"
	"testing"
)

func TestSteadyRateLeavesOutASlowStartAndEnd(t *testing.T) {
	// Two threads' logs follow each other. The middle eight are 1 ms apart.
	log := transactionLog{ends: []int64{0, 51_000, 53_000, 55_000, 57_000, 50_000, 52_000, 54_000, 56_000, 900_000}}
	if got := log.steadyRate(); got != 1000 {
		t.Errorf("rate = %v, want 1000", got)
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
