package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/sink"
)

const (
	ddlEvery = 2 * time.Second
	relayed  = "--mode off without catalog reads"
)

// shortBatches returns the floor and each front, warmed up. turn makes a turn of a single batch.
func (l *lake) shortBatches(ctx context.Context, turn func(batch runner) runner) ([]*contender, error) {
	batch := func(conn *pgconn.PgConn, variant sink.Variant) runner {
		return timed(func(ctx context.Context) error { return l.load(ctx, conn, sink.Sink{Variant: variant, Short: true}) })
	}
	floor := batch(l.direct, sink.NoCatalogReads)
	if _, err := floor(ctx); err != nil {
		return nil, err
	}
	contenders := []*contender{{name: noReads, run: turn(floor)}}
	for _, f := range l.fronts {
		if err := l.warmUp(ctx, f); err != nil {
			return nil, err
		}
		contenders = append(contenders, &contender{name: f.name, run: turn(batch(f.conn, sink.Plain)).counted(f.proxy)})
	}
	return contenders, nil
}

func shortBatch(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	if err := r.addFront(ctx, l, relayed, "--mode", "off"); err != nil {
		return err
	}
	relay := l.fronts[len(l.fronts)-1]
	l.fronts = l.fronts[:len(l.fronts)-1]
	floor := timed(func(ctx context.Context) error {
		return l.load(ctx, relay.conn, sink.Sink{Variant: sink.NoCatalogReads, Short: true})
	})
	if _, err := floor(ctx); err != nil {
		return err
	}
	for _, pace := range []struct {
		title, method string
		turn          func(batch runner) runner
		turns         int
	}{
		{"The short batch", "A turn is one batch, so what catproxy knows has often outlived --max-staleness.",
			func(batch runner) runner { return batch }, r.size(24, 6)},
		{"Short batches without a pause", "A turn is batch after batch for 2 s.",
			func(batch runner) runner { return batch.repeated(2 * time.Second) }, r.size(4, 1)},
	} {
		contenders, err := l.shortBatches(ctx, pace.turn)
		if err != nil {
			return err
		}
		err = r.compare(ctx, &comparison{
			title:      pace.title,
			on:         l.label,
			method:     "A sink's batch without its extension, secret and file: it inserts one row and one marker. " + pace.method + " Figures are means.",
			unit:       millis,
			contenders: append(contenders, &contender{name: relayed, run: pace.turn(floor)}),
			targets:    []target{atMost(1.05, catproxy, relayed), ratio(catproxy, noReads), atMost(1.05, withCatalog, relayed), atMost(1.05, catproxy, baseline)},
			turns:      pace.turns,
			byMean:     true,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func underDDL(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	// Taking turns batch by batch, every batch would follow some DDL and pay for a
	// reload of the catalog, which would drown out all else.
	contenders, err := l.shortBatches(ctx, func(batch runner) runner { return batch.repeated(ddlEvery).after(l.changeOtherTable) })
	if err != nil {
		return err
	}
	err = r.compare(ctx, &comparison{
		title: fmt.Sprintf("The short batch, with other DDL every %v", ddlEvery),
		on:    l.label,
		method: fmt.Sprintf("In each turn another connection creates or drops some other table, not through catproxy, and "+
			"the contender then runs batches for %v. So each pays for one reload of the catalog. Figures are means.", ddlEvery),
		unit:       millis,
		contenders: contenders,
		targets:    []target{atMost(1.15, catproxy, noReads), atMost(1.15, withCatalog, noReads)},
		turns:      r.size(2, 1),
		byMean:     true,
	})
	if err != nil {
		return err
	}
	return untouchedReads(ctx, r, l)
}

func untouchedReads(ctx context.Context, r *rig, l *lake) error {
	const (
		tables = 20
		// A tight loop would bury the reads that follow each DDL under any number of hits.
		pace = 100 * time.Millisecond
	)
	c := &comparison{
		title: "Reads of untouched tables that stay off the upstream, under that DDL",
		on:    l.label,
		method: fmt.Sprintf("Every %v a client reads the existence and the columns of one of %d tables that it has read before, while "+
			"another connection creates or drops some other table every %v. Hit, listed and probed reads count.", pace, tables, ddlEvery),
		unit:   percent,
		turns:  r.size(2, 1),
		byMean: true,
	}
	for _, f := range l.fronts {
		next := 0
		readNext := func(ctx context.Context) error {
			next = (next + 1) % tables
			if err := askAbout(ctx, f.conn, sink.ExistsSQL, next); err != nil {
				return err
			}
			return askAbout(ctx, f.conn, sink.ColumnsSQL, next)
		}
		for range tables {
			if err := readNext(ctx); err != nil {
				return err
			}
		}
		turn := runner(func(ctx context.Context) (_ sample, err error) {
			for began, tick := time.Now(), time.Tick(pace); time.Since(began) < ddlEvery && err == nil; <-tick {
				err = readNext(ctx)
			}
			return sample{}, err
		})
		c.contenders = append(c.contenders, &contender{name: f.name, run: turn.watched(f.proxy, func(s *sample, a activity) {
			s.reads = a.reads()
			s.value = 100 * s.reads.share("hit", "listed", "probed")
		})})
		c.targets = append(c.targets, atLeast(99, f.name, ""))
	}
	return meanwhile(ddlEvery, func() error { return l.changeOtherTable(ctx) }, func() error { return r.compare(ctx, c) })
}
