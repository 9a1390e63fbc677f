package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// warmShare is the least share of hits in a warm run. It is not 1 because on
// PostgreSQL each answer expires after --max-staleness.
const warmShare = 0.98

// metrics holds the value of each series, by its name and labels.
type metrics map[string]float64

func parseMetrics(text string) metrics {
	m := metrics{}
	for line := range strings.Lines(text) {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			m[line[:i]], _ = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
		}
	}
	return m
}

// An activity is what catproxy did during one run.
type activity struct {
	before, after metrics
	took          time.Duration // from before the run until after the second scrape
}

func (a activity) grown(series string) float64 { return a.after[series] - a.before[series] }

// reads counts catalog reads by their outcome.
type reads map[string]float64

func (a activity) reads() reads {
	counts := reads{}
	for series := range a.after {
		if outcome, ok := strings.CutPrefix(series, `catproxy_reads_total{outcome="`); ok && a.grown(series) > 0 {
			counts[strings.TrimSuffix(outcome, `"}`)] = a.grown(series)
		}
	}
	return counts
}

func (r reads) total() (n float64) {
	for _, each := range r {
		n += each
	}
	return n
}

// share is NaN if there was no read.
func (r reads) share(outcomes ...string) float64 {
	n := 0.0
	for _, outcome := range outcomes {
		n += r[outcome]
	}
	return n / r.total()
}

func (r reads) plus(more reads) reads {
	if r == nil {
		return maps.Clone(more)
	}
	for outcome, n := range more {
		r[outcome] += n
	}
	return r
}

func (r reads) String() string {
	parts := []string{count(int(r.total())) + " in all"}
	for _, outcome := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, count(int(r[outcome]))+" "+outcome)
	}
	return strings.Join(parts, ", ")
}

// own returns the number of catproxy's own statements for a purpose, and their milliseconds.
func (a activity) own(purpose string) (n, took float64) {
	const series = `catproxy_own_statement_duration_seconds_%s{purpose="%s"}`
	return a.grown(fmt.Sprintf(series, "count", purpose)), 1000 * a.grown(fmt.Sprintf(series, "sum", purpose))
}

// ownStatements lists those by purpose.
func (a activity) ownStatements() string {
	var parts []string
	for _, series := range slices.Sorted(maps.Keys(a.after)) {
		if purpose, ok := strings.CutPrefix(series, `catproxy_own_statement_duration_seconds_count{purpose="`); ok && a.grown(series) > 0 {
			purpose = strings.TrimSuffix(purpose, `"}`)
			n, took := a.own(purpose)
			parts = append(parts, fmt.Sprintf("%g %s in %s", n, purpose, millis.format(took)))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no own statement")
}

func (a activity) listings() float64 {
	n, _ := a.own("listing")
	return n
}

func (a activity) readGeneration() bool {
	age, known := a.after["catproxy_generation_age_seconds"]
	return known && age <= a.took.Seconds()
}

func (a activity) String() string {
	return fmt.Sprintf("reads: %v; %g listings; generation read: %t", a.reads(), a.listings(), a.readGeneration())
}

// A claim is what a run says about catproxy.
type claim struct {
	name  string
	holds func(activity) bool
}

var (
	warm = claim{"warm", func(a activity) bool {
		return a.reads().share("hit", "listed") >= warmShare && a.listings() == 0
	}}
	oneColdProbe = claim{"one cold probe with its generation read", func(a activity) bool {
		return maps.Equal(a.reads(), reads{"probed": 1}) && a.listings() == 0 && a.readGeneration()
	}}
	coldWalk = claim{"a cold walk with batches", func(a activity) bool {
		return a.reads().share("hit") == 0 && a.listings() > 0
	}}
)

// verified doubts a run whose claim catproxy's metrics do not bear out.
func (run runner) verified(p *proxy, c claim) runner {
	return run.watched(p, func(s *sample, a activity) {
		if !c.holds(a) {
			s.doubt = fmt.Sprintf("a run was not %s (%v)", c.name, a)
		}
	})
}

// counted reports how catproxy answered the run's catalog reads.
func (run runner) counted(p *proxy) runner {
	return run.watched(p, func(s *sample, a activity) { s.reads = a.reads() })
}

// watched lets amend change each sample by what catproxy did meanwhile.
func (run runner) watched(p *proxy, amend func(*sample, activity)) runner {
	return func(ctx context.Context) (s sample, err error) {
		var a activity
		if a.before, err = p.metrics(ctx); err != nil {
			return s, err
		}
		began := time.Now()
		if s, err = run(ctx); err != nil {
			return s, err
		}
		if a.after, err = p.metrics(ctx); err != nil {
			return s, err
		}
		a.took = time.Since(began)
		amend(&s, a)
		return s, nil
	}
}
