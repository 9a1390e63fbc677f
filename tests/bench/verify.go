package bench

import (
	"context"
	"fmt"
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

func (a activity) reads(outcomes ...string) (n float64) {
	for _, outcome := range outcomes {
		n += a.grown(`catproxy_reads_total{outcome="` + outcome + `"}`)
	}
	return n
}

func (a activity) allReads() float64 { return a.reads("hit", "listed", "probed", "miss", "passed") }

func (a activity) listings() float64 {
	return a.grown(`catproxy_own_statement_duration_seconds_count{purpose="listing"}`)
}

func (a activity) readGeneration() bool {
	age, known := a.after["catproxy_generation_age_seconds"]
	return known && age <= a.took.Seconds()
}

func (a activity) String() string {
	return fmt.Sprintf("%g hit, %g listed, %g probed, %g missed, %g passed, %g listings, generation read: %t",
		a.reads("hit"), a.reads("listed"), a.reads("probed"), a.reads("miss"), a.reads("passed"), a.listings(), a.readGeneration())
}

// A claim is what a run says about catproxy.
type claim struct {
	name  string
	holds func(activity) bool
}

var (
	warm = claim{"warm", func(a activity) bool {
		return a.allReads() > 0 && a.reads("hit", "listed") >= warmShare*a.allReads() && a.listings() == 0
	}}
	oneColdProbe = claim{"one cold probe with its generation read", func(a activity) bool {
		return a.allReads() == 1 && a.reads("probed") == 1 && a.listings() == 0 && a.readGeneration()
	}}
	coldWalk = claim{"a cold walk with one listing", func(a activity) bool {
		return a.reads("hit", "passed") == 0 && a.listings() == 1
	}}
)

// verified doubts a run whose claim catproxy's metrics do not bear out.
func (run runner) verified(p *proxy, c claim) runner {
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
		if a.took = time.Since(began); !c.holds(a) {
			s.doubt = fmt.Sprintf("a run was not %s (%v)", c.name, a)
		}
		return s, nil
	}
}
