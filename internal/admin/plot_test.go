package admin

import (
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

// timed gives the samples their times.
func timed(samples []stats.Sample) []stats.Sample {
	for i := range samples {
		samples[i].At = time.Unix(2*int64(i), 0)
	}
	return samples
}

func TestPlotsHaveABarOnlyWhereThereWereReads(t *testing.T) {
	before := stats.Sample{Reads: 10, SpedUp: 10, Waited: 5, Saved: 50}
	busy := stats.Sample{Reads: 14, SpedUp: 13, Waited: 6, Saved: 51}
	last := stats.Sample{Reads: 15, SpedUp: 14, Waited: 6.001, Saved: 51}
	reads, times := plots(timed([]stats.Sample{before, busy, busy, last, last}))
	want := []bar{
		{Slot: 55, Rest: 25, Gain: 75, Title: "3 of 4 reads sped up"},
		{Slot: 57, Rest: 0, Gain: 25, Title: "1 of 1 read sped up"},
	}
	if !slices.Equal(reads.Bars, want) || reads.Top != "4" {
		t.Errorf("reads: got %+v, want %+v", reads, want)
	}
	want = []bar{
		{Slot: 55, Rest: 50, Gain: 50, Title: "1 s waited, 1 s saved"},
		{Slot: 57, Rest: 1, Gain: 0, Title: "1 ms waited"},
	}
	if !slices.Equal(times.Bars, want) || times.Top != "2 s" {
		t.Errorf("times: got %+v, want %+v", times, want)
	}
	for _, idle := range [][]stats.Sample{{busy}, {busy, busy}} {
		reads, times := plots(timed(idle))
		if reads.Bars != nil || times.Bars != nil {
			t.Errorf("without reads: %+v, %+v", reads, times)
		}
	}
}

func TestASteadyHourHasEvenBars(t *testing.T) {
	history := make([]stats.Sample, 1800)
	for i := range history {
		history[i].Reads = uint64(i)
	}
	reads, _ := plots(timed(history))
	uneven := func(b bar) bool { return b.Title != "0 of 30 reads sped up" }
	if len(reads.Bars) != slots || reads.Since != "1 h" || slices.ContainsFunc(reads.Bars[:slots-1], uneven) {
		t.Errorf("got %+v", reads)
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
