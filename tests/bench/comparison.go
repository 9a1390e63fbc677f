package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

// runTimeout bounds one run of one contender, beyond its set duration.
const runTimeout = 5 * time.Minute

// A comparison is one job done in several ways.
type comparison struct {
	title, method string
	unit          unit
	contenders    []*contender // ratios are to the first
	targets       []target
	// turns is how often each contender runs in a round; once by default.
	turns int
	// maxRounds, if set, keeps a costly comparison short.
	maxRounds int
	// headline puts it in the chart.
	headline bool
}

// A contender is one way to do the job.
type contender struct {
	name string
	run  runner
	// maxRuns, if set, is for a slow one: it runs once in that many rounds.
	maxRuns int

	rounds    []float64 // each round's median
	latencies []float64 // of all rounds, in milliseconds
	doubt     string    // the first of any sample
}

type runner func(context.Context) (sample, error)

// A sample is the result of one run.
type sample struct {
	value     float64
	latencies []float64
	// doubt says why the run did not measure what it claims to.
	doubt string
}

// timed measures how long one call takes.
func timed(do func(context.Context) error) runner {
	return func(ctx context.Context) (sample, error) {
		began := time.Now()
		err := do(ctx)
		took := milliseconds(time.Since(began))
		return sample{value: took, latencies: []float64{took}}, err
	}
}

// after does something before each run, off the clock.
func (run runner) after(prepare func(context.Context) error) runner {
	return func(ctx context.Context) (sample, error) {
		if err := prepare(ctx); err != nil {
			return sample{}, err
		}
		return run(ctx)
	}
}

// compare measures c and adds it to the report.
func (r *rig) compare(ctx context.Context, c *comparison) error {
	if r.SkipSlow {
		c.contenders = slices.DeleteFunc(c.contenders, func(who *contender) bool { return who.maxRuns > 0 })
	}
	rounds := min(r.Rounds, cmp.Or(c.maxRounds, r.Rounds))
	for round := range rounds {
		r.progress("%s: round %d of %d", c.title, round+1, rounds)
		if err := c.runRound(ctx, round, r.Duration+runTimeout); err != nil {
			return err
		}
	}
	for _, t := range c.targets {
		v := c.judge(t)
		r.progress("  %s: %s, %s", t.describe(c.unit), v.measured, v.outcome)
	}
	r.report.comparisons = append(r.report.comparisons, c)
	return nil
}

// runRound rotates the order, so that no contender always goes first.
func (c *comparison) runRound(ctx context.Context, round int, timeout time.Duration) error {
	values := map[*contender][]float64{}
	for turn := range max(c.turns, 1) {
		for i := range c.contenders {
			who := c.contenders[(i+round+turn)%len(c.contenders)]
			if who.maxRuns > 0 && (turn > 0 || round >= who.maxRuns) {
				continue
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			s, err := who.run(ctx)
			if cancel(); err != nil {
				return fmt.Errorf("%s: %w", who.name, err)
			}
			values[who] = append(values[who], s.value)
			who.latencies, who.doubt = append(who.latencies, s.latencies...), cmp.Or(who.doubt, s.doubt)
		}
	}
	for who, turns := range values {
		who.rounds = append(who.rounds, median(turns))
	}
	return nil
}

// figure returns the named contender's median, or NaN if it was left out.
func (c *comparison) figure(name string) (value float64, doubted bool) {
	i := slices.IndexFunc(c.contenders, func(who *contender) bool { return who.name == name })
	if i < 0 {
		return math.NaN(), false
	}
	return median(c.contenders[i].rounds), c.contenders[i].doubt != ""
}
