package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
	"github.com/catproxy/catproxy/tests/testdata"
)

// A toolRun times the statements of real tools, directly and through catproxy. It takes a lake
// of any size, and adds only the fixture and one table to it.
type toolRun struct {
	*rig
	lake  *lake
	proxy *proxy
	// first asks each statement with an empty cache, and second repeats it.
	first, second *pgconn.PgConn
}

func toolTimes(ctx context.Context, r *rig) error {
	if os.Getenv(harness.DuckgresEnv) == "" {
		r.report.note("Left out: tools, since only a real duckgres has the costs that it compares.")
		return nil
	}
	l, err := realLake(ctx)
	if err != nil {
		return err
	}
	t := &toolRun{rig: r, lake: l}
	if err := t.setUp(ctx); err != nil {
		return err
	}
	for _, inTransaction := range []bool{false, true} {
		if inTransaction && l.tables >= minTables {
			break
		}
		tally := toolTally{tables: l.tables, fileViews: r.FileViews, inTransaction: inTransaction}
		for _, shape := range readingShapes() {
			shape.InTx = shape.InTx || inTransaction
			times, err := t.time(ctx, shape)
			if err != nil {
				return fmt.Errorf("%s: %w", shape.ID, err)
			}
			tally.shapes = append(tally.shapes, times)
		}
		r.record(tally.result(l.label))
	}
	return nil
}

func (t *toolRun) setUp(ctx context.Context) (err error) {
	l := t.lake
	if t.proxy, err = t.startProxy(ctx, l.Endpoint); err != nil {
		return err
	}
	for conn, e := range map[**pgconn.PgConn]harness.Endpoint{
		&l.direct: l.Endpoint, &l.writer: l.Endpoint, &t.first: t.proxy.Endpoint, &t.second: t.proxy.Endpoint,
	} {
		if *conn, err = t.connect(ctx, e); err != nil {
			return err
		}
	}
	if err := errors.Join(t.createScratch(ctx, l), t.createFixture(ctx, l), t.createFileViews(ctx)); err != nil {
		return err
	}
	rows, err := sink.Query(ctx, l.direct, "SELECT count(*) FROM "+meta+"ducklake_table WHERE end_snapshot IS NULL")
	if err != nil {
		return err
	}
	l.tables, err = strconv.Atoi(rows[0][0])
	// Each connection loads the catalog, and catproxy checks the login.
	for _, conn := range []*pgconn.PgConn{l.direct, t.first, t.second} {
		err = errors.Join(err, ask(ctx, conn, sink.ColumnsSQL, "app", "orders"))
	}
	return err
}

func (t *toolRun) createFileViews(ctx context.Context) error {
	if t.FileViews == 0 {
		return nil
	}
	const file = "'/tmp/catproxy-bench.csv'"
	statements := []string{"COPY (SELECT i, md5(i::text) AS digest FROM generate_series(1, 30000) AS g(i)) TO " + file, "BEGIN"}
	for i := range t.FileViews {
		statements = append(statements, fmt.Sprintf("CREATE VIEW %s.file_%d AS SELECT * FROM read_csv(%s)", scratch, i, file))
	}
	return t.lake.write(ctx, append(statements, "COMMIT")...)
}

// time takes the median of each of the three over the rounds.
func (t *toolRun) time(ctx context.Context, shape testdata.Shape) (shapeTimes, error) {
	var answers [3]answer
	send := func(i int, conn *pgconn.PgConn) runner {
		return func(ctx context.Context) (s sample, err error) {
			s.value, answers[i], err = timeShape(ctx, conn, shape)
			return s, err
		}
	}
	var own string
	cold := send(1, t.first).watched(t.proxy, func(_ *sample, a activity) { own = fmt.Sprintf("%v; %s", a.reads(), a.ownStatements()) })
	runs := []runner{send(0, t.lake.direct).after(t.change), cold.after(t.proxy.flush).after(t.change), send(2, t.second).after(t.lake.insert)}
	var values [3][]float64
	for range t.Rounds {
		for i, run := range runs {
			s, err := t.run(ctx, run)
			if err != nil {
				return shapeTimes{}, err
			}
			values[i] = append(values[i], s.value)
		}
	}
	times := shapeTimes{
		id: shape.ID, direct: median(values[0]), cold: median(values[1]), repeated: median(values[2]),
		shareable:      answers[0].sqlState == "" && isShareable(shape.SQL),
		failsOtherwise: answers[1].sqlState != answers[0].sqlState || answers[2].sqlState != answers[0].sqlState,
	}
	t.progress("  %s: %s directly, %s cold, %s repeated (%s)", shape.ID,
		millis.format(times.direct), millis.format(times.cold), millis.format(times.repeated), own)
	return times, nil
}

// change makes the lake a busy one. With views over files it also runs DDL, after which DuckDB
// has to read those files again if anything asks for the views' columns.
func (t *toolRun) change(ctx context.Context) error {
	if t.FileViews == 0 {
		return t.lake.insert(ctx)
	}
	err := errors.Join(t.lake.changeOtherTable(ctx), t.lake.changeOtherTable(ctx))
	for _, conn := range []*pgconn.PgConn{t.lake.direct, t.first, t.second} {
		err = errors.Join(err, execute(ctx, conn, "SELECT 1 FROM app.orders LIMIT 0"))
	}
	return errors.Join(err, t.lake.insert(ctx))
}

// timeShape times a statement together with its BEGIN, if it has one.
func timeShape(ctx context.Context, conn *pgconn.PgConn, shape testdata.Shape) (took float64, a answer, err error) {
	began := time.Now()
	if shape.InTx {
		if err := execute(ctx, conn, "BEGIN"); err != nil {
			return 0, a, err
		}
	}
	results, err := send(ctx, conn, shape.SQL, shape.Params)
	took = milliseconds(time.Since(began))
	if a, err = answerOf(results, err); shape.InTx {
		err = errors.Join(err, execute(ctx, conn, "ROLLBACK"))
	}
	return took, a, err
}
