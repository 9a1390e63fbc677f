package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

// A job is what one connection does between its login and its end.
type job struct {
	name string
	run  func(context.Context, *lake, *pgconn.PgConn) error
}

var figureJobs = []job{
	{"6 batches of a sink", loadBatches},
	{"8 batches of a script, in the simple protocol", runScript},
	{"40 different table listings, with no writer", listTables},
	{"a migration that makes, checks and drops 5 tables", migrate},
	{"60 different reads of columns, which never scan", readColumnsOnce},
}

func loadBatches(ctx context.Context, l *lake, conn *pgconn.PgConn) (err error) {
	for range 6 {
		err = errors.Join(err, l.batch(ctx, conn, sink.Plain))
	}
	return err
}

// runScript loads as psql would. Unlike the sink's, its existence check has no LIMIT, so duckgres runs it only once.
func runScript(ctx context.Context, _ *lake, conn *pgconn.PgConn) (err error) {
	const ofTable = " WHERE table_schema = '" + scratch + "' AND table_name = 'written'"
	batch := []string{
		"BEGIN",
		"SELECT 1 FROM information_schema.tables" + ofTable,
		"SELECT column_name, data_type FROM information_schema.columns" + ofTable,
		"INSERT INTO " + scratch + ".written SELECT i FROM generate_series(1, 1000) AS g(i)",
		"COMMIT",
	}
	for _, sql := range slices.Repeat(batch, 8) {
		err = errors.Join(err, conn.Exec(ctx, sql).Close())
	}
	return err
}

func listTables(ctx context.Context, _ *lake, conn *pgconn.PgConn) (err error) {
	for i := range 40 {
		sql := fmt.Sprintf("SELECT relname FROM pg_catalog.pg_class WHERE relkind = 'r' AND length(relname) < %d", 100+i)
		err = errors.Join(err, ask(ctx, conn, sql))
	}
	return err
}

func migrate(ctx context.Context, _ *lake, conn *pgconn.PgConn) (err error) {
	const table = "migrated"
	for range 5 {
		err = errors.Join(err,
			execute(ctx, conn, "CREATE TABLE "+scratch+"."+table+" (n bigint)"),
			ask(ctx, conn, sink.ExistsSQL, scratch, table),
			ask(ctx, conn, sink.ColumnsSQL, scratch, table),
			execute(ctx, conn, "DROP TABLE "+scratch+"."+table),
		)
	}
	return err
}

func readColumnsOnce(ctx context.Context, _ *lake, conn *pgconn.PgConn) (err error) {
	for i := range 60 {
		sql := fmt.Sprintf("SELECT column_name FROM information_schema.columns "+
			"WHERE table_schema = '%s' AND table_name = 'written' AND ordinal_position < %d", scratch, 100+i)
		err = errors.Join(err, ask(ctx, conn, sql))
	}
	return err
}

// netFigure sets the net time on catproxy's page against a stopwatch at the client.
func netFigure(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	res := &result{
		Title: "The net figure against a stopwatch",
		On:    l.label,
		Unit:  millis,
		Method: "Each job follows an INSERT, and runs on a new connection: directly, through a new catproxy with " +
			"default flags, and through one in shadow mode. The three take turns in a changing order. " +
			"The stopwatch leaves out the login and its load of the catalog. All figures are medians over the rounds.",
	}
	for _, j := range figureJobs {
		runs, err := r.runJob(ctx, l, j)
		if err != nil {
			return err
		}
		directly, on, shadow := runs[noProxy], runs["on"], runs["shadow"]
		saved := bootstrap(medianDifference, directly.took, on.took)
		res.Findings = append(res.Findings,
			judgeFigure(j.name, median(directly.took), saved, median(on.net)),
			judgeFigure(j.name+", in shadow mode", median(directly.took), saved, median(shadow.net)),
		)
		res.Notes = append(res.Notes, fmt.Sprintf("Directly and through catproxy, %s: %s and %s.",
			j.name, millis.format(median(directly.took)), millis.format(median(on.took))))
	}
	r.record(res)
	return nil
}

// noProxy stands in the place of catproxy's mode for a job that runs directly.
const noProxy = "direct"

// jobRuns holds milliseconds, one value for each round.
type jobRuns struct {
	took []float64 // by the stopwatch
	net  []float64 // saved, according to catproxy
}

// runJob returns the runs of a job, by catproxy's mode.
func (r *rig) runJob(ctx context.Context, l *lake, j job) (map[string]*jobRuns, error) {
	runs := map[string]*jobRuns{noProxy: {}, "on": {}, "shadow": {}}
	for round := range r.Rounds {
		for _, mode := range inOrderOf(round, []string{noProxy, "on", "shadow"}) {
			took, net, err := r.timeJobInMode(ctx, l, j, mode)
			if err != nil {
				return nil, err
			}
			runs[mode].took = append(runs[mode].took, took)
			runs[mode].net = append(runs[mode].net, net)
		}
	}
	return runs, nil
}

// judgeFigure takes milliseconds. If both figures are small beside the job's direct time, they agree that
// catproxy makes no difference, and their ratio is only noise.
func judgeFigure(name string, directly float64, saved estimate, shown float64) finding {
	const factor = 2
	seconds := func(ms float64) string { return fmt.Sprintf("%+.2f s", ms/1000) }
	f := finding{
		Target:   name + ": within a factor of two",
		Measured: seconds(shown) + " shown against " + saved.describe(seconds) + " saved",
		Verdict:  missed,
	}
	ratio := shown / saved.Value
	switch {
	case ratio >= 1.0/factor && ratio <= factor:
		f.Verdict = met
	case max(math.Abs(shown), math.Abs(saved.Value)) < directly/10:
		f.Verdict = undecided
	}
	return f
}

// timeJob returns the milliseconds that a job takes on a new connection, which it then closes.
func (l *lake) timeJob(ctx context.Context, j job, e harness.Endpoint) (float64, error) {
	if err := l.insert(ctx); err != nil {
		return 0, err
	}
	conn, err := e.Connect(ctx)
	if err != nil {
		return 0, err
	}
	// Otherwise whichever run is the first on its worker after DDL would pay for that.
	err = execute(ctx, conn.PgConn(), "SELECT 1 FROM "+scratch+".written LIMIT 0")
	began := time.Now()
	err = errors.Join(err, j.run(ctx, l, conn.PgConn()))
	took := milliseconds(time.Since(began))
	if err := errors.Join(err, conn.Close(ctx)); err != nil {
		return 0, fmt.Errorf("%s: %w", j.name, err)
	}
	// Standalone duckgres scans after a client has left, which would slow the next job down.
	_, err = harness.AwaitIdleLake(ctx)
	return took, err
}

// timeJobInMode also returns the net milliseconds that a new catproxy says it has saved the job,
// or in shadow mode would have.
func (r *rig) timeJobInMode(ctx context.Context, l *lake, j job, mode string) (took, net float64, err error) {
	if mode == noProxy {
		took, err = l.timeJob(ctx, j, l.Endpoint)
		return took, 0, err
	}
	p, err := r.startProxy(ctx, l.Endpoint, "--mode", mode)
	if err != nil {
		return 0, 0, err
	}
	if took, err = l.timeJob(ctx, j, p.Endpoint); err != nil {
		return 0, 0, err
	}
	final, err := p.awaitNoConnection(ctx)
	if err != nil {
		return 0, 0, err
	}
	if final["catproxy_reads_awaiting_timing"] > 0 {
		return 0, 0, fmt.Errorf("%s: catproxy has not timed the scan:\n%s", j.name, p.Log())
	}
	// One of these two is 0.
	saved := final["catproxy_saved_seconds_total"] + final["catproxy_shadow_saved_seconds_total"]
	added := final[`catproxy_added_seconds_total{mode="`+mode+`"}`]
	return took, 1000 * (saved - added), nil
}
