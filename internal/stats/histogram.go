package stats

import (
	"slices"
	"time"
)

// bounds run from a cache hit to a table listing on a large lake.
var bounds = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 10 * time.Millisecond, 25 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 25 * time.Second,
}

// A Histogram is a distribution of durations.
type Histogram struct {
	Count   uint64
	Sum     Seconds
	buckets [len(bounds) + 1]uint64 // the last is for what exceeds every bound
}

func (h *Histogram) observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], d)
	h.buckets[bucket]++
	h.Count++
	h.Sum.add(d)
}

// Mean returns the average duration, or 0 if there is none.
func (h Histogram) Mean() Seconds { return h.Sum / Seconds(max(h.Count, 1)) }

// cumulative returns the buckets as Prometheus wants them.
func (h Histogram) cumulative() map[float64]uint64 {
	counts := make(map[float64]uint64, len(bounds))
	var n uint64
	for i, bound := range bounds {
		n += h.buckets[i]
		counts[bound.Seconds()] = n
	}
	return counts
}
