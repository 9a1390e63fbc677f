package bench

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// minTurns is the fewest that get an interval. Even the whole range of five
	// values misses the true median more than one time in twenty.
	minTurns  = 6
	resamples = 2000
)

// An estimate is a figure and its 95% confidence interval. Low and High are NaN
// if there was too little to go on.
type estimate struct {
	Value, Low, High float64
	// Range says that Low and High are only the extremes of a few runs.
	Range bool
}

func exactly(value float64) estimate { return estimate{Value: value, Low: value, High: value} }

// A statistic sums up the turns of one contender, or the same turns of two.
type statistic func(a, b []float64) float64

func medianOf(a, _ []float64) float64 { return median(a) }

func meanOf(a, _ []float64) float64 { return mean(a) }

func ratioOfMeans(a, b []float64) float64 { return mean(a) / mean(b) }

func differenceOfMeans(a, b []float64) float64 { return mean(a) - mean(b) }

func medianRatio(a, b []float64) float64 {
	return medianByTurn(a, b, func(x, y float64) float64 { return x / y })
}

func medianDifference(a, b []float64) float64 {
	return medianByTurn(a, b, func(x, y float64) float64 { return x - y })
}

func medianByTurn(a, b []float64, combine func(x, y float64) float64) float64 {
	values := make([]float64, len(a))
	for turn := range a {
		values[turn] = combine(a[turn], b[turn])
	}
	return median(values)
}

// bootstrap resamples whole turns, so that a[i] stays with b[i] and whatever slowed
// both cancels out. The seed is fixed: the same turns give the same interval.
func bootstrap(of statistic, a, b []float64) estimate {
	e, n := estimate{Value: of(a, b), Low: math.NaN(), High: math.NaN()}, len(a)
	if n < minTurns {
		return e
	}
	random := rand.New(rand.NewPCG(1, 2))
	values, x, y := make([]float64, resamples), make([]float64, n), make([]float64, n)
	for i := range values {
		for j := range n {
			turn := random.IntN(n)
			x[j], y[j] = a[turn], b[turn]
		}
		values[i] = of(x, y)
	}
	slices.Sort(values)
	cut := int(tail(n) * resamples)
	e.Low, e.High = values[cut], values[resamples-1-cut]
	return e
}

// tail is the share of resamples to leave out at each end. A plain 2.5% gives too
// narrow an interval for few turns, so it shrinks by as much as Student's t is
// wider than the normal distribution. This is the expanded percentile interval.
func tail(turns int) float64 {
	const z = 1.959964
	n := float64(turns)
	freedom := n - 1
	// The first terms of the series for t's 97.5% quantile are within 0.3% from six turns on.
	t := z + (2.3723+(2.8225+2.5558/freedom)/freedom)/freedom
	return math.Erfc(t*math.Sqrt(n/freedom)/math.Sqrt2) / 2
}

// overFewRuns works out a figure from runs that are too slow to repeat in every
// turn: from their median, and from the quickest and the slowest of them.
func overFewRuns(runs []float64, figure func(run float64) float64) estimate {
	e := estimate{Value: figure(median(runs)), Low: math.NaN(), High: math.NaN(), Range: true}
	if len(runs) > 1 {
		a, b := figure(slices.Min(runs)), figure(slices.Max(runs))
		e.Low, e.High = min(a, b), max(a, b)
	}
	return e
}

// describe returns "" for a figure that was not measured.
func (e estimate) describe(format func(float64) string) string {
	switch {
	case math.IsNaN(e.Low), e.Low == e.High:
		return format(e.Value)
	case e.Range:
		return format(e.Value) + " (range " + format(e.Low) + " to " + format(e.High) + ")"
	}
	return format(e.Value) + " (" + format(e.Low) + " to " + format(e.High) + ")"
}
