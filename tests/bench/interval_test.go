package bench

import (
	"math"
	"math/rand/v2"
	"testing"
)

// drifting returns turns in which a takes 1.1 times as long as b, give or take 5%,
// on a machine whose speed changes threefold.
func drifting(random *rand.Rand, turns int) (a, b []float64) {
	for range turns {
		speed := 1 + 2*random.Float64()
		a = append(a, 1.1*speed*math.Exp(0.05*random.NormFloat64()))
		b = append(b, speed*math.Exp(0.05*random.NormFloat64()))
	}
	return a, b
}

func TestIntervalsHoldTheTruthNineteenTimesInTwenty(t *testing.T) {
	const trials = 200
	for _, tt := range []struct {
		name  string
		of    statistic
		turns int
	}{
		{"median ratio", medianRatio, minTurns},
		{"ratio of means", ratioOfMeans, minTurns},
		{"ratio of means", ratioOfMeans, 16},
	} {
		random, held := rand.New(rand.NewPCG(3, 4)), 0
		for range trials {
			a, b := drifting(random, tt.turns)
			if e := bootstrap(tt.of, a, b); e.Low <= 1.1 && 1.1 <= e.High {
				held++
			}
		}
		// Chance alone moves the share by 0.03 either way.
		if share := float64(held) / trials; share < 0.91 || share > 0.99 {
			t.Errorf("%s, %d turns: the interval held the truth in %v of the trials", tt.name, tt.turns, share)
		}
	}
}

func TestPairingCancelsDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	a, b := drifting(random, 40)
	paired := bootstrap(ratioOfMeans, a, b)
	if again := bootstrap(ratioOfMeans, a, b); again != paired {
		t.Errorf("the same turns gave %v and %v", paired, again)
	}
	random.Shuffle(len(b), func(i, j int) { b[i], b[j] = b[j], b[i] })
	if apart := bootstrap(ratioOfMeans, a, b); apart.High-apart.Low < 3*(paired.High-paired.Low) {
		t.Errorf("paired %v is hardly narrower than unpaired %v", paired, apart)
	}
}

func TestTooFewTurnsHaveNoInterval(t *testing.T) {
	values := countdown(minTurns - 1)
	if e := bootstrap(medianOf, values, values); e.Value != 3 || !math.IsNaN(e.Low) || !math.IsNaN(e.High) {
		t.Errorf("got %v", e)
	}
}

func TestTailFollowsStudentsT(t *testing.T) {
	for turns, quantile := range map[int]float64{6: 2.5706, 11: 2.2281, 101: 1.9840} {
		got := math.Sqrt2 * math.Erfcinv(2*tail(turns)) * math.Sqrt(float64(turns-1)/float64(turns))
		if math.Abs(got/quantile-1) > 0.003 {
			t.Errorf("%d turns: t = %v, want %v", turns, got, quantile)
		}
	}
}

func TestVerdictNeedsTheWholeInterval(t *testing.T) {
	nan := math.NaN()
	for _, tt := range []struct {
		e               estimate
		atMost, atLeast verdict // with a bound of 1
	}{
		{estimate{Value: 0.9, Low: 0.8, High: 0.95}, met, missed},
		{estimate{Value: 0.9, Low: 0.8, High: 1}, met, undecided},
		{estimate{Value: 0.9, Low: 0.8, High: 1.01}, undecided, undecided},
		{estimate{Value: 1.2, Low: 1.01, High: 1.3}, missed, met},
		{estimate{Value: 0.5, Low: nan, High: nan}, undecided, undecided},
		{exactly(1), met, met},
		{exactly(nan), notMeasured, notMeasured},
	} {
		if most, least := atMost(1, "a", "b").judge(tt.e, false), atLeast(1, "a", "b").judge(tt.e, false); most != tt.atMost || least != tt.atLeast {
			t.Errorf("%v: at most 1 is %s and at least 1 is %s, want %s and %s", tt.e, most, least, tt.atMost, tt.atLeast)
		}
	}
}
