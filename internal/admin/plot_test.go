package admin

import (
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

// everySecond gives the samples their times.
func everySecond(samples []stats.Sample) []stats.Sample {
	for i := range samples {
		samples[i].At = time.Unix(int64(i), 0)
	}
	return samples
}

func TestPlots(t *testing.T) {
	for _, tc := range []struct {
		name           string
		history        []stats.Sample
		shadow         bool
		hitRate, saved string
	}{
		{name: "one sample", history: []stats.Sample{{Reads: 5, Hits: 5, Saved: 1}}},
		{name: "idle", history: []stats.Sample{{Reads: 5, Saved: 1}, {Reads: 5, Saved: 1}}},
		{
			name:    "rate of each interval, not since the start",
			history: []stats.Sample{{Saved: 10}, {Reads: 2, Hits: 1, Saved: 11}, {Reads: 4, Hits: 3, Saved: 14}},
			hitRate: "M0.0,50.0 L50.0,50.0 L100.0,0.0", saved: "M0.0,100.0 L50.0,75.0 L100.0,0.0",
		},
		{
			name:    "an idle interval is not a miss",
			history: []stats.Sample{{}, {Reads: 1, Hits: 1}, {Reads: 1, Hits: 1}},
			hitRate: "M0.0,0.0 L50.0,0.0",
		},
		{name: "shadow", history: []stats.Sample{{}, {WouldSave: 2}}, shadow: true, saved: "M0.0,100.0 L100.0,0.0"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			history := everySecond(tc.history)
			if got := hitRatePlot(history).Line; got != tc.hitRate {
				t.Errorf("hit rate: got %q, want %q", got, tc.hitRate)
			}
			if got := savedPlot(history, tc.shadow).Line; got != tc.saved {
				t.Errorf("saved: got %q, want %q", got, tc.saved)
			}
		})
	}
}

func TestLongHistoryIsThinned(t *testing.T) {
	history := make([]stats.Sample, 1801)
	history[1800].Saved = 170
	p := savedPlot(everySecond(history), false)
	if steps := strings.Count(p.Line, "L"); steps != maxSteps || p.Top != "3 min" || p.Since != "30 min" {
		t.Errorf("%d steps up to %s over %s", steps, p.Top, p.Since)
	}
}

func TestFormats(t *testing.T) {
	for _, tc := range [][2]string{
		{formatSeconds(0), "0 s"},
		{formatSeconds(21.4e-6), "21.4 µs"},
		{formatSeconds(0.2804), "280 ms"},
		{formatSeconds(5400), "1.5 h"},
		{formatPercent(0.29), "29%"},
		{formatPercent(0.99999), "99.9%"},
		{formatPercent(1), "100%"},
		{formatCount(1234567), "1,234,567"},
		{formatBytes(256 << 20), "256 MiB"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}
