package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
	"github.com/catproxy/catproxy/tests/testdata"
)

const shortWalk, longWalk = 5, 120

// toolWalks sends each walking statement about the first tables of the lake: with parameters outside
// a transaction, and with constants inside one.
func toolWalks(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	// It has no cache, and so reads each table by itself.
	if err := r.addFront(ctx, l, singly, "--cache-size", "0"); err != nil {
		return err
	}
	run := walkRun{rig: r, lake: l, through: l.fronts[0], alone: l.fronts[len(l.fronts)-1]}
	l.fronts = l.fronts[:len(l.fronts)-1]

	c := &comparison{
		title:      "Tools' walks",
		on:         l.label,
		method:     fmt.Sprintf("A turn is a statement, cold. Times are for each table of a walk over %d.", min(longWalk, r.tables())),
		unit:       millis,
		contenders: []*contender{{name: singly}, {name: catproxy}},
		targets:    []target{ratio(singly, catproxy)},
	}
	var reads, short []float64
	for _, shape := range testdata.WalkShapes() {
		for _, shape.InTx = range []bool{false, true} {
			w, err := run.measure(ctx, shape)
			if err != nil {
				return fmt.Errorf("%s: %w", shape.ID, err)
			}
			r.progress("  %s, in a transaction %t: %g upstream reads, %s a table against %s; %d tables take %s times as long",
				shape.ID, shape.InTx, w.reads, millis.format(w.long), millis.format(w.single), shortWalk, number(w.short/w.single))
			c.contenders[0].add(sample{value: w.single})
			c.contenders[1].add(sample{value: w.long, doubt: w.doubt})
			reads, short = append(reads, w.reads), append(short, w.short/w.single)
		}
	}
	res := c.result()
	res.Findings = append(res.Findings,
		atMost(15, "the most upstream reads of a walk", "").finding("", 0, math.NaN(), exactly(slices.Max(reads)), false),
		atMost(1.25, fmt.Sprintf("a walk of %d ÷ its single reads", shortWalk), "").finding("", 0, math.NaN(), bootstrap(medianOf, short, short), false))
	r.record(res)
	return nil
}

const singly = "table by table"

type walkRun struct {
	*rig
	lake           *lake
	through, alone *front
}

// walkFigures have their times in milliseconds for each table.
type walkFigures struct {
	single, short, long float64
	reads               float64
	doubt               string
}

func (r walkRun) measure(ctx context.Context, shape testdata.Shape) (f walkFigures, err error) {
	var answers []answer
	walk := func(on *front, tables int) (float64, error) {
		s, err := r.run(ctx, runner(func(ctx context.Context) (s sample, err error) {
			s.value, answers, err = walkTables(ctx, on.conn, shape, tables)
			return s, err
		}).watched(on.proxy, func(_ *sample, a activity) { f.reads = a.reads().total() - a.reads()["listed"] + a.listings() }).
			after(r.lake.insert))
		return s.value, err
	}
	if f.single, err = walk(r.alone, shortWalk); err != nil {
		return f, err
	}
	want := answers
	if err := r.through.flush(ctx); err != nil {
		return f, err
	}
	if f.short, err = walk(r.through, shortWalk); err != nil {
		return f, err
	}
	if !slices.EqualFunc(answers, want, answer.equal) {
		f.doubt = shape.ID + " has other answers in a batch"
	}
	if err := r.through.flush(ctx); err != nil {
		return f, err
	}
	shape.SQL = strings.Replace(shape.SQL, " ", "  ", 1) // That makes it a new walk.
	f.long, err = walk(r.through, min(longWalk, r.tables()))
	return f, err
}

// walkTables returns the time for each table, and the answers.
func walkTables(ctx context.Context, conn *pgconn.PgConn, shape testdata.Shape, tables int) (took float64, answers []answer, err error) {
	if shape.InTx {
		defer func() { err = errors.Join(err, execute(ctx, conn, "ROLLBACK")) }()
		if err := execute(ctx, conn, "BEGIN"); err != nil {
			return 0, nil, err
		}
	}
	listed, err := sink.Query(ctx, conn, "SELECT relname, oid FROM pg_class")
	if err != nil {
		return 0, nil, err
	}
	oids := map[string]string{}
	for _, row := range listed {
		oids[row[0]] = row[1]
	}
	began := time.Now()
	for i := range tables {
		schema, name := harness.FillName(i)
		sql, params := shape.SQL, []string(nil)
		for n, what := range shape.Params {
			value := map[string]string{"schema": schema, "name": name, "oid": oids[name]}[what]
			if shape.InTx {
				sql = strings.ReplaceAll(sql, fmt.Sprint("$", n+1), "'"+value+"'")
			} else {
				params = append(params, value)
			}
		}
		results, err := send(ctx, conn, sql, params)
		if err != nil {
			return 0, nil, err
		}
		a, _ := answerOf(results, nil)
		answers = append(answers, a)
	}
	return milliseconds(time.Since(began)) / float64(tables), answers, nil
}
