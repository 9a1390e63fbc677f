package bench

import (
	"math"
	"slices"
	"time"
)

// median returns NaN for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// mean returns NaN for no values.
func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// percentile returns the value of nearest rank. It is NaN if there are too few
// values to tell that from the largest: a p99 needs a hundred.
func percentile(values []float64, p int) float64 {
	if len(values)*(100-p) < 100 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
