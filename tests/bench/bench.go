// Package bench measures catproxy beside its peers.
//
// A workload sets up one or more comparisons. In each, the contenders take
// short turns in a changing order, so that a change in the machine's speed falls on
// all alike. Ratios are taken turn by turn, and a target is met or missed only if
// the whole of a 95% confidence interval says so.
//
// A run that is meant to be warm or cold is checked against the
// server's own counters, and no target counts as met by a run that was not.
//
// A ratio is the median of the turns' ratios, or for the short batch the ratio of means, since its
// costs fall on few turns. The interval comes from a seeded bootstrap over at least six turns. The
// workload shapes counts DuckLake's statistics queries, so the metadata database must preload
// pg_stat_statements. Without a real duckgres, the lake's workloads run on the test server, which has
// none of DuckLake's statistics cost, and are labelled so.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// minTables is the smallest catalog that has every table which a workload names.
const minTables = 50

// Options say what to run, and for how long.
type Options struct {
	// Only names the workloads to run; all of them if empty.
	Only []string
	// Rounds multiplies the turns of each comparison. Slow contenders stop earlier.
	Rounds int
	// Duration is the length of one of pgbench's slices.
	Duration time.Duration
	// Modes and Clients are pgbench's query modes and client counts for ordinary traffic.
	Modes   []string
	Clients []int
	// Tables, if set, is the size of the catalog, which a real lake must have been filled to.
	Tables int
	// Quick shrinks the data, to try the workloads out.
	Quick bool
	// SkipSlow leaves out the direct catalog reads on the lake, which take seconds each.
	SkipSlow bool
	// Verify compares each answer in the workload shapes with the upstream's own.
	Verify bool
	// RecordScans, if set, has that workload find out which statements scan
	// directly, and write them to this path.
	RecordScans string
	// FileViews is how many views over a CSV file the workload tools adds to the lake.
	FileViews int
	// Baseline is the path of another catproxy binary, for the workload of that name and beside each batch on the lake.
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
	case o.Tables != 0 && o.Tables < minTables:
		return fmt.Errorf("the workloads need at least %d tables", minTables)
	case o.Rounds < 1:
		return errors.New("at least one round is needed")
	case o.Duration < 10*time.Millisecond:
		return errors.New("a slice needs a duration of at least 10ms")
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
	{"short", "the short batch beside the same without catalog reads, on the lake", shortBatch},
	{"ddl", "the short batch, and reads of untouched tables, under DDL every 2 s, on the lake", underDDL},
	{"ordinary", "statements and transactions with no catalog read, on the lake", ordinaryOnLake},
	{"exists", "an existence check after an INSERT, cold and warm, on the lake", existenceCheck},
	{"walk", "the columns of each table in turn, cold and after an ALTER, on the lake", columnWalk},
	{"walks", "tools' statements about 5 and 120 tables in turn, cold, on the lake", toolWalks},
	{"listings", "cold table listings, on the lake", coldListings},
	{"changes", "finding what one DDL changed, on the lake", findingChanges},
	{"shapes", "which of real tools' statements still scan, on a real lake", toolShapes},
	{"tools", "tools' statements directly, cold and repeated, on a real lake of any size; only if named", toolTimes},
	{"tier", "the workers that tools' statements get, on a real exploratory tier; only if named", sameWorkers},
	{"figure", "the page's net figure beside a stopwatch, for four jobs on the lake; only if named", netFigure},
	{"logins", "a sink's job with a new service login, on the Kubernetes backend; only if named", serviceJobs},
	// These come last, since they leave the lake with more connections, open or closing.
	{"fresh", "a cheap catalog read on a new connection, on the lake", freshRead},
	{"reconnect", "a sink's batch on a new connection, on the lake", sinkReconnecting},
	{"scripts", "the shipped pgbench scripts, warm, on the lake", lakeScripts},
}

// Run runs the workloads. One that fails does not stop the others, so there is a
// report even if there is an error.
func Run(ctx context.Context, opts Options) (*Report, error) {
	r := &rig{Options: opts, began: time.Now(), report: &Report{}}
	r.describeMachine(ctx)
	var errs []error
	r.progress("waiting for the lake to be idle")
	if idle, err := harness.AwaitIdleLake(ctx); err != nil {
		errs = append(errs, fmt.Errorf("watch the lake's metadata database: %w", err))
	} else if !idle {
		r.report.note("Something else was using the lake when the run began.")
	}
	for _, w := range Workloads {
		// Where the scan is slow, these would take hours.
		byDefault := !slices.Contains([]string{"tools", "tier", "figure", "logins"}, w.Name)
		wanted := slices.Contains(opts.Only, w.Name) || len(opts.Only) == 0 && byDefault
		if !wanted || ctx.Err() != nil {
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
