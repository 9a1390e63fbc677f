package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
)

// runTimeout bounds one run of one contender, beyond its set duration.
const runTimeout = 5 * time.Minute

// A comparison is one job done in several ways.
type comparison struct {
	title, method string
	on            string // the upstream; PostgreSQL by default
	unit          unit
	contenders    []*contender // ratios are to the first
	targets       []target
	// turns is how often each contender runs in a round; once by default.
	turns int
	// maxTurns, if set, keeps a costly comparison short.
	maxTurns int
	// byMean is for a job whose cost lies in a few of its turns, which a median would hide.
	byMean bool
	// headline puts it in the chart.
	headline bool
}

// A contender is one way to do the job.
type contender struct {
	name string
	run  runner
	// maxRuns, if set, is for a slow one: it runs only in that many turns.
	maxRuns int

	values    []float64 // one for each turn
	latencies []float64 // of all turns, in milliseconds
	reads     reads
	doubt     string // the first of any sample
}

func (who *contender) isSlow() bool { return who.maxRuns > 0 }

func (who *contender) add(s sample) {
	who.values, who.latencies = append(who.values, s.value), append(who.latencies, s.latencies...)
	who.reads, who.doubt = who.reads.plus(s.reads), cmp.Or(who.doubt, s.doubt)
}

type runner func(context.Context) (sample, error)

// A sample is the result of one run.
type sample struct {
	value     float64
	latencies []float64
	reads     reads // if they were counted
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

// repeated measures the mean time of runs that go on for at least d.
func (run runner) repeated(d time.Duration) runner {
	return func(ctx context.Context) (all sample, err error) {
		for began := time.Now(); time.Since(began) < d; {
			s, err := run(ctx)
			if err != nil {
				return all, err
			}
			all.latencies = append(all.latencies, s.value)
		}
		all.value = mean(all.latencies)
		return all, nil
	}
}

// compare measures c and adds it to the report.
func (r *rig) compare(ctx context.Context, c *comparison) error {
	if r.SkipSlow {
		c.contenders = slices.DeleteFunc(c.contenders, (*contender).isSlow)
	}
	turns := r.Rounds * max(c.turns, 1)
	turns = min(turns, cmp.Or(c.maxTurns, turns))
	r.progress("%s: %s", c.title, english.Plural(turns, "turn", ""))
	for turn := range turns {
		for _, who := range inOrderOf(turn, c.contenders) {
			if who.isSlow() && turn >= who.maxRuns {
				continue
			}
			s, err := r.run(ctx, who.run)
			if err != nil {
				return fmt.Errorf("%s: %w", who.name, err)
			}
			who.add(s)
		}
	}
	r.record(c.result())
	return nil
}

// inOrderOf rotates the contenders with each turn, and reverses them after each full
// circle, so that none always goes first or always follows the same other one.
func inOrderOf[T any](turn int, contenders []T) []T {
	n := len(contenders)
	order := slices.Concat(contenders[turn%n:], contenders[:turn%n])
	if turn/n%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

func (r *rig) run(ctx context.Context, run runner) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Duration+runTimeout)
	defer cancel()
	if l := r.duckLake.value; l != nil {
		if err := l.keepAlive(ctx); err != nil {
			return sample{}, err
		}
	}
	return run(ctx)
}

func (r *rig) record(res *result) {
	for _, f := range res.Findings {
		r.progress("  %s: %v", f.Target, f)
	}
	r.report.results = append(r.report.results, res)
}
