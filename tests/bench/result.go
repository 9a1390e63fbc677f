package bench

import (
	"cmp"
	"math"
	"slices"
)

// A result is all that is reported of a comparison. Its fields are exported so
// that it can be saved.
type result struct {
	Title, On, Method string
	Unit              unit
	Headline          bool
	Figures           []figure
	Findings          []finding
	Notes             []string
}

// A figure sums up one contender.
type figure struct {
	Name, Doubt     string
	Estimate, Ratio estimate // the ratio is to the first contender
	P50, P99        float64
	Turns           int
}

func (c *comparison) result() *result {
	res := &result{Title: c.title, On: cmp.Or(c.on, postgreSQL), Method: c.method, Unit: c.unit, Headline: c.headline}
	for _, who := range c.contenders {
		res.Figures = append(res.Figures, figure{
			Name: who.name, Doubt: who.doubt, Estimate: c.alone(who), Ratio: c.between(who, c.contenders[0], false),
			P50: median(who.latencies), P99: percentile(who.latencies, 99), Turns: len(who.values),
		})
		if who.reads != nil {
			res.Notes = append(res.Notes, "Reads, "+who.name+": "+who.reads.String()+".")
		}
	}
	for _, t := range c.targets {
		res.Findings = append(res.Findings, c.find(t))
	}
	return res
}

func (c *comparison) find(t target) finding {
	of, against := c.named(t.of), c.named(t.against)
	alone := c.alone(of)
	if t.against == "" {
		return t.finding(c.unit, alone.Value, math.NaN(), alone, of.doubt != "")
	}
	return t.finding(c.unit, alone.Value, c.alone(against).Value, c.between(of, against, t.difference), of.doubt+against.doubt != "")
}

// named returns a contender without turns for one that was left out.
func (c *comparison) named(name string) *contender {
	if i := slices.IndexFunc(c.contenders, func(who *contender) bool { return who.name == name }); i >= 0 {
		return c.contenders[i]
	}
	return &contender{}
}

func (c *comparison) alone(who *contender) estimate {
	switch {
	case who.isSlow():
		return overFewRuns(who.values, func(run float64) float64 { return run })
	case c.byMean:
		return bootstrap(meanOf, who.values, who.values)
	}
	return bootstrap(medianOf, who.values, who.values)
}

// between estimates a's ratio to b, or their difference.
func (c *comparison) between(a, b *contender, difference bool) estimate {
	ofMedians, ofMeans := statistic(medianRatio), statistic(ratioOfMeans)
	if difference {
		ofMedians, ofMeans = medianDifference, differenceOfMeans
	}
	combine := func(x, y float64) float64 { return ofMeans([]float64{x}, []float64{y}) }
	switch {
	case len(a.values) == 0 || len(b.values) == 0:
		return exactly(math.NaN())
	case a == b:
		return exactly(combine(1, 1))
	case a.isSlow():
		other := c.alone(b).Value
		return overFewRuns(a.values, func(run float64) float64 { return combine(run, other) })
	case b.isSlow():
		other := c.alone(a).Value
		return overFewRuns(b.values, func(run float64) float64 { return combine(other, run) })
	case c.byMean:
		return bootstrap(ofMeans, a.values, b.values)
	}
	return bootstrap(ofMedians, a.values, b.values)
}
