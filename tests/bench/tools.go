package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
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
		if tally.shapes, err = t.timeAll(ctx, inTransaction); err != nil {
			return err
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
	for _, conn := range []**pgconn.PgConn{&l.direct, &l.writer} {
		if *conn, err = t.connect(ctx, l.Endpoint); err != nil {
			return err
		}
	}
	if err := errors.Join(t.createScratch(ctx, l), t.createFixture(ctx, l), t.createFileViews(ctx)); err != nil {
		return err
	}
	if err := t.haveScanTimed(ctx); err != nil {
		return err
	}
	for _, conn := range []**pgconn.PgConn{&t.first, &t.second} {
		if *conn, err = t.connect(ctx, t.proxy.Endpoint); err != nil {
			return err
		}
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

// haveScanTimed lets one client come and go, as some will have on a catproxy that has been running for a while.
func (t *toolRun) haveScanTimed(ctx context.Context) error {
	checkExistence := func(ctx context.Context, _ *lake, conn *pgconn.PgConn) error {
		return ask(ctx, conn, sink.ExistsSQL, "app", "orders")
	}
	if _, err := t.lake.timeJob(ctx, job{"an existence check", checkExistence}, t.proxy.Endpoint); err != nil {
		return err
	}
	_, err := t.proxy.awaitNoConnection(ctx)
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

// A shapeTimer has what one statement has taken in each round.
type shapeTimer struct {
	shape                           testdata.Shape
	direct, cold, repeated, flushed contender
	sqlStates                       map[string]bool
}

// burst is how many statements a connection sends in a row, as a tool does, before the next takes its turn.
const burst = 8

// timeAll empties the cache before each round, so that no statement has been seen. In a last
// pass it does so before each statement.
func (t *toolRun) timeAll(ctx context.Context, inTransaction bool) (times []shapeTimes, err error) {
	var timers []*shapeTimer
	for _, shape := range readingShapes() {
		shape.InTx = shape.InTx || inTransaction
		timers = append(timers, &shapeTimer{shape: shape, sqlStates: map[string]bool{}})
	}
	for range t.Rounds {
		err = errors.Join(err, t.proxy.flush(ctx))
		for some := range slices.Chunk(timers, burst) {
			if err = errors.Join(err, t.turn(ctx, some)); err != nil {
				return nil, err
			}
		}
	}
	for _, s := range timers {
		if err := t.add(ctx, &s.flushed, s.on(t.first).after(t.proxy.flush).after(t.change)); err != nil {
			return nil, fmt.Errorf("%s: %w", s.shape.ID, err)
		}
		times = append(times, shapeTimes{
			id: s.shape.ID, direct: median(s.direct.values), cold: median(s.cold.values), repeated: median(s.repeated.values),
			flushed: median(s.flushed.values), shareable: s.sqlStates[""] && isShareable(s.shape.SQL), failsOtherwise: len(s.sqlStates) > 1,
		})
	}
	return times, nil
}

// turn times some statements directly, then cold, and then repeated.
func (t *toolRun) turn(ctx context.Context, timers []*shapeTimer) (err error) {
	for _, s := range timers {
		err = cmp.Or(err, t.add(ctx, &s.direct, s.on(t.lake.direct).after(t.change)))
	}
	for _, s := range timers {
		err = cmp.Or(err, t.add(ctx, &s.cold, s.on(t.first).watched(t.proxy, func(cold *sample, a activity) {
			t.progress("  %s: %s directly, %s cold (%v; %s)", s.shape.ID,
				millis.format(median(s.direct.values)), millis.format(cold.value), a.reads(), a.ownStatements())
		}).after(t.change)))
	}
	for _, s := range timers {
		err = cmp.Or(err, t.add(ctx, &s.repeated, s.on(t.second).after(t.lake.insert)))
	}
	return err
}

func (t *toolRun) add(ctx context.Context, who *contender, run runner) error {
	s, err := t.run(ctx, run)
	who.add(s)
	return err
}

// on times the statement on a connection, together with its BEGIN if it has one.
func (s *shapeTimer) on(conn *pgconn.PgConn) runner {
	return func(ctx context.Context) (sample, error) {
		began := time.Now()
		if s.shape.InTx {
			if err := execute(ctx, conn, "BEGIN"); err != nil {
				return sample{}, err
			}
		}
		results, err := send(ctx, conn, s.shape.SQL, s.shape.Params)
		took := milliseconds(time.Since(began))
		a, err := answerOf(results, err)
		if s.sqlStates[a.sqlState] = true; s.shape.InTx {
			err = errors.Join(err, execute(ctx, conn, "ROLLBACK"))
		}
		return sample{value: took}, err
	}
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
