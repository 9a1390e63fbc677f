package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/sink"
)

const noReads = "direct without catalog reads"

func sinkBatch(ctx context.Context, r *rig) error {
	const ownProbe, ownProbeProxied = "own LIMIT 0 probe, direct", "own LIMIT 0 probe, catproxy"
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	batch := func(conn *pgconn.PgConn, variant sink.Variant) runner {
		return timed(func(ctx context.Context) error { return l.batch(ctx, conn, variant) })
	}
	plain := l.fronts[0]
	if err := l.checkProbeError(ctx, plain); err != nil {
		return err
	}
	if err := l.batch(ctx, l.direct, sink.OwnProbe); err != nil { // The first batch is slower.
		return err
	}

	contenders := []*contender{
		{name: noReads, run: batch(l.direct, sink.NoCatalogReads)},
		{name: direct, run: batch(l.direct, sink.Plain), maxRuns: 1},
	}
	for _, f := range l.fronts {
		if err := l.warmUp(ctx, f); err != nil {
			return err
		}
		contenders = append(contenders, &contender{name: f.name, run: batch(f.conn, sink.Plain).verified(f.proxy, warm)})
	}
	return l.whileWriting(ctx, func() error {
		return r.compare(ctx, &comparison{
			title: "A sink's batch",
			on:    l.label,
			method: fmt.Sprintf("On open connections, while another one inserts every %v (at most once a batch). "+
				"The last two are a sink that sends its own probe and matches the error's text, which was checked to arrive unchanged.", writeEvery),
			unit: millis,
			contenders: append(contenders,
				&contender{name: ownProbe, run: batch(l.direct, sink.OwnProbe)},
				&contender{name: ownProbeProxied, run: batch(plain.conn, sink.OwnProbe).verified(plain.proxy, warm)}),
			targets: []target{
				ratio(direct, catproxy), atMost(1.25, catproxy, noReads), atMost(1.15, withCatalog, noReads),
				atMost(1, ownProbeProxied, ownProbe),
			},
			turns:    r.size(6, 2),
			headline: true,
		})
	})
}

// warmUp caches the sink's reads afresh, so that none reaches --max-age soon.
func (l *lake) warmUp(ctx context.Context, f *front) error {
	if err := f.flush(ctx); err != nil {
		return err
	}
	return l.batch(ctx, f.conn, sink.Plain)
}

// checkProbeError checks that a sink's own probe fails alike on both routes.
func (l *lake) checkProbeError(ctx context.Context, f *front) error {
	const probe = "SELECT 1 FROM " + scratch + ".eventz LIMIT 0"
	want, got := execute(ctx, l.direct, probe), execute(ctx, f.conn, probe)
	if want == nil || got == nil || got.Error() != want.Error() {
		return errors.Join(errors.New("a probe of a missing table does not fail alike directly and through catproxy"), want, got)
	}
	return nil
}
