//go:build clients

package clients

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

var chosenTools = flag.String("tools", "", "the tools that BenchmarkCatalogTime runs, with commas or spaces between them; all if empty")

// A workload is what is timed of one tool.
type workload struct {
	name, title string
	// prepare returns the job, and makes whatever that expects to find. What it does is not timed.
	prepare func(testing.TB, target) job
	// goal is the least ratio of direct to cold catalog time, or 0 if there is none.
	goal float64
}

var workloads = []workload{
	{name: "jdbc-sync", title: "pgjdbc, metadata sync", goal: 10,
		prepare: func(t testing.TB, on target) job {
			createSyncedTables(t, on)
			return jdbc(t, "SyncJob")
		}},
	{name: "dbt", title: "dbt, `dbt run` of 3 models", goal: 20,
		prepare: func(t testing.TB, on target) job {
			// The first run builds the models, so that all timed runs do the same: they rebuild them.
			run := optional(t, "dbt", "run")
			run(t, on)
			return run
		}},
	{name: "jdbc-sink", title: "pgjdbc, JDBC sink", prepare: func(t testing.TB, _ target) job { return jdbc(t, "SinkJob") }},
	{name: "knex", title: "knex", prepare: always(command("node", "knex_job.mjs"))},
	{name: "sequelize", title: "Sequelize", prepare: always(command("node", "sequelize_job.mjs"))},
	{name: "sqlalchemy", title: "SQLAlchemy", prepare: always(command(python, "sqlalchemy_job.py"))},
	{name: "pandas", title: "pandas", prepare: always(command(python, "pandas_job.py"))},
	{name: "adbc", title: "ADBC", prepare: ifInstalled("adbc")},
	{name: "ibis", title: "Ibis", prepare: ifInstalled("ibis")},
	{name: "dlt", title: "dlt", prepare: ifInstalled("dlt")},
	{name: "sqlmesh", title: "SQLMesh", prepare: ifInstalled("sqlmesh")},
}

func always(run job) func(testing.TB, target) job {
	return func(testing.TB, target) job { return run }
}

func ifInstalled(tool string) func(testing.TB, target) job {
	return func(t testing.TB, _ target) job { return optional(t, tool) }
}

// chooseWorkloads returns the workloads that a list of names asks for.
func chooseWorkloads(list string) ([]workload, error) {
	var known []string
	for _, w := range workloads {
		known = append(known, w.name)
	}
	var chosen []workload
	for _, name := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		i := slices.Index(known, strings.ToLower(name))
		if i < 0 {
			return nil, fmt.Errorf("there is no tool %q: choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, workloads[i])
	}
	if chosen == nil {
		return workloads, nil
	}
	return chosen, nil
}

// BenchmarkCatalogTime prints how long each tool waits for its catalog statements
// on a real duckgres while a writer inserts. Each runs three times: directly,
// through a new catproxy with default flags, and through that one again. One
// direct run is enough, as the writer keeps duckgres from getting warm.
func BenchmarkCatalogTime(b *testing.B) {
	chosen, err := chooseWorkloads(*chosenTools)
	rig.Must(b, err)
	if os.Getenv(harness.DuckgresEnv) == "" {
		b.Fatalf("set %s: only a real duckgres has the cost that this measures", harness.DuckgresEnv)
	}
	u := harness.NewDuck(b)
	tables := harness.NewSession(b, u.Endpoint).Value(
		"SELECT count(*) FROM (SELECT DISTINCT table_schema, table_name FROM information_schema.columns) AS relations")
	written := newWrittenTable(b, u)

	var results []result
	for _, w := range chosen {
		b.Run(w.name, func(b *testing.B) {
			if b.N > 1 {
				b.Skip("one run of each tool is enough: pass -benchtime 1x")
			}
			r := measure(b, u, w, written)
			results = append(results, r)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(r.ratio(r.cold), "direct/cold")
		})
	}
	fmt.Printf("\nThe lake has %s tables and views.\n\n%s\n", tables, report(results))
	for _, r := range results {
		if r.missed() {
			b.Errorf("%s: direct is %.1f times cold, want at least %.0f. A small lake cannot show that: its scan is cheap.",
				r.name, r.ratio(r.cold), r.goal)
		}
	}
}

func measure(b *testing.B, u *harness.Upstream, w workload, written string) result {
	on := target{Endpoint: u.Endpoint, schema: rig.SchemaName(), duck: true, rounds: 1, limit: time.Hour}
	b.Cleanup(func() { on.dropSchemas(b) })
	// A catproxy of its own spares the preparation the scans, and leaves the measured one cold.
	run := w.prepare(b, on.at(harness.NewProxy(b, u.Endpoint).Endpoint))

	timed := func(path string, e harness.Endpoint) (string, timing) {
		idle, err := harness.AwaitIdleLake(b.Context())
		if rig.Must(b, err); !idle {
			b.Fatal("something else is using the lake")
		}
		watch, err := harness.StartStopwatch(b.Context(), e)
		rig.Must(b, err)
		defer func() { rig.Must(b, watch.Close()) }()
		defer startWriter(b, u, written, watch)()
		output := run(b, on.at(watch.Endpoint))
		took := newTiming(watch.Waits())
		if len(took.catalog) == 0 {
			b.Fatalf("%s sent no catalog statement", w.name)
		}
		fmt.Printf("%s, %s: %s\n", w.name, path, took)
		return output, took
	}
	proxy := harness.NewProxy(b, u.Endpoint)
	direct, directTime := timed("direct", u.Endpoint)
	cold, coldTime := timed("cold", proxy.Endpoint)
	warm, warmTime := timed("warm", proxy.Endpoint)
	counted := rig.Scrape(b, proxy)
	fmt.Printf("%s, both runs through catproxy: reads %v, scans %v\n", w.name, counted.Reads(), counted.ScansPaid())
	requireSame(b, direct, cold)
	requireSame(b, direct, warm)
	return result{workload: w, direct: directTime, cold: coldTime, warm: warmTime}
}
