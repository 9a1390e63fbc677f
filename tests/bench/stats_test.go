package bench

import (
	"math"
	"testing"
)

// countdown returns n, n-1 and so on down to 1.
func countdown(n int) (values []float64) {
	for ; n > 0; n-- {
		values = append(values, float64(n))
	}
	return values
}

func TestStatistics(t *testing.T) {
	nan := math.NaN()
	for _, tt := range []struct {
		name      string
		got, want float64
	}{
		{"median of none", median(nil), nan},
		{"median of an odd number", median([]float64{9, 1, 2}), 2},
		{"median of an even number", median([]float64{9, 1, 2, 4}), 3},
		{"mean of none", mean(nil), nan},
		{"mean", mean([]float64{9, 1, 2}), 4},
		{"p50 of one", percentile(countdown(1), 50), nan},
		{"p50", percentile(countdown(5), 50), 3},
		{"p99 of too few", percentile(countdown(99), 99), nan},
		{"p99 of just enough", percentile(countdown(100), 99), 99},
		{"p99 rounds its rank up", percentile(countdown(150), 99), 149},
	} {
		if tt.got != tt.want && (!math.IsNaN(tt.got) || !math.IsNaN(tt.want)) {
			t.Errorf("%s = %v, want %v", tt.name, tt.got, tt.want)
		}
	}
}

func TestFormat(t *testing.T) {
	for _, tt := range []struct {
		unit  unit
		value float64
		want  string
	}{
		{perSecond, 43210.6, "43,211/s"},
		{millis, 12700, "12.7 s"},
		{millis, 0.04321, "0.0432 ms"},
		{millis, -1.234, "-1.23 ms"},
		{millis, 0, "0 ms"},
		{millis, math.NaN(), ""},
	} {
		if got := tt.unit.format(tt.value); got != tt.want {
			t.Errorf("format(%v) = %q, want %q", tt.value, got, tt.want)
		}
	}
}
