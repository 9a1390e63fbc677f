// Package bench measures catproxy beside its peers.
//
// A workload sets up one or more comparisons. In each, the contenders take
// turns, round after round, so that a change in the machine's speed falls on all
// alike. A figure is the median of the rounds, and a target is judged on those
// medians. A run that is meant to be warm or cold is checked against the
// server's own counters, and no target counts as met by a run that was not.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Options say what to run, and for how long.
type Options struct {
	// Only names the workloads to run; all of them if empty.
	Only []string
	// Rounds is how often each contender is measured. Slow ones stop earlier.
	Rounds int
	// Duration is the length of one timed run, in whole seconds.
	Duration time.Duration
	// Modes and Clients are pgbench's query modes and client counts for ordinary traffic.
	Modes   []string
	Clients []int
	// Quick shrinks the data, to try the workloads out.
	Quick bool
	// SkipSlow leaves out the direct catalog reads on the lake, on which no target depends.
	SkipSlow bool
	// Baseline is the path of another catproxy binary, for the workload of that name.
	Baseline string
	// Flags and Env are added to those of every catproxy.
	Flags, Env []string
	// Progress gets a line for each step.
	Progress io.Writer
}

// Validate reports the first option that cannot work.
func (o Options) Validate() error {
	for _, name := range o.Only {
		if !slices.ContainsFunc(Workloads, func(w Workload) bool { return w.Name == name }) {
			return fmt.Errorf("there is no workload %q", name)
		}
	}
	for _, mode := range o.Modes {
		if !slices.Contains([]string{simple, extended, prepared}, mode) {
			return fmt.Errorf("there is no query mode %q: use simple, extended or prepared", mode)
		}
	}
	switch {
	case o.Rounds < 1:
		return errors.New("at least one round is needed")
	case o.Duration < time.Second || o.Duration%time.Second != 0:
		return errors.New("pgbench needs a duration in whole seconds, such as 2s")
	case slices.ContainsFunc(o.Clients, func(n int) bool { return n < 1 || n > maxClients }):
		return fmt.Errorf("a client count must be from 1 to %d", maxClients)
	}
	return nil
}

// A Workload is a named group of comparisons.
type Workload struct {
	Name, About string
	run         func(context.Context, *rig) error
}

// Workloads lists them in the order in which they run.
var Workloads = []Workload{
	{"select", "pgbench -S on PostgreSQL", selectOnly},
	{"tpcb", "pgbench's TPC-B on PostgreSQL", tpcb},
	{"warm", "a warm catalog read on PostgreSQL, beside Pgpool-II's cache", warmRead},
	{"baseline", "select and warm beside the binary given as -baseline, if any", againstBaseline},
	{"connect", "a new connection for each transaction, on PostgreSQL", connectEachTime},
	{"copy", "COPY in and out, on PostgreSQL", copyInAndOut},
	{"idle", "memory for each idle connection", idleConnections},
	{"scale", "hit latency with ten times the tables", manyTables},
	{"sink", "a sink's batch under a concurrent writer, on the lake", sinkBatch},
	{"reconnect", "the same batch on a new connection", sinkReconnecting},
	{"exists", "an existence check after an INSERT, cold and warm, on the lake", existenceCheck},
	{"walk", "the columns of each table in turn, cold, on the lake", columnWalk},
	{"listings", "cold table listings, on the lake", coldListings},
	{"scripts", "the shipped pgbench scripts, warm, on the lake", lakeScripts}, // last: it closes connections
}

// Run runs the workloads. One that fails does not stop the others, so there is a
// report even if there is an error.
func Run(ctx context.Context, opts Options) (*Report, error) {
	r := &rig{Options: opts, began: time.Now(), report: &Report{}}
	r.describeMachine(ctx)
	var errs []error
	if err := r.awaitQuiet(ctx); err != nil {
		errs = append(errs, fmt.Errorf("watch the lake's metadata database: %w", err))
	}
	for _, w := range Workloads {
		if len(opts.Only) > 0 && !slices.Contains(opts.Only, w.Name) || ctx.Err() != nil {
			continue
		}
		r.workload = w.Name
		if err := w.run(ctx, r); err != nil {
			r.progress("failed: %v", err)
			r.report.note(fmt.Sprintf("The workload %s did not finish.", w.Name))
			errs = append(errs, fmt.Errorf("%s: %w", w.Name, err))
		}
	}
	r.report.fact("Run time", time.Since(r.began).Round(time.Second).String())
	return r.report, errors.Join(append(errs, r.report.doubts(), r.close())...)
}
