package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/catproxy/catproxy/tests/sink"
)

// changesPurpose labels the statements with which catproxy finds what changed.
const changesPurpose = "changes"

func findingChanges(ctx context.Context, r *rig) error {
	const (
		finding   = "catproxy's statements"
		newestRow = "reading the newest snapshot"
		newest    = "SELECT snapshot_id FROM " + meta + "ducklake_snapshot ORDER BY snapshot_id DESC LIMIT 1"
	)
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	f := l.fronts[0]
	if err := f.flush(ctx); err != nil { // so that no earlier workload's DDL is left to find
		return err
	}
	if err := askAbout(ctx, f.conn, sink.ExistsSQL, 0); err != nil {
		return err
	}
	change := func(ctx context.Context) error {
		if err := l.changeOtherTable(ctx); err != nil {
			return err
		}
		return loadCatalog(ctx, f.conn)
	}
	return r.compare(ctx, &comparison{
		title: fmt.Sprintf("Finding what one DDL changed, among %s tables", count(l.tables)),
		on:    l.label,
		method: "Another connection creates or drops a table, and a client reads until catproxy has looked. The time is from " +
			"catproxy's metrics, and is without the reload of the catalog, which the connection has paid for before.",
		unit: millis,
		contenders: []*contender{
			{name: newestRow, run: timed(func(ctx context.Context) error { return ask(ctx, l.direct, newest) })},
			{name: finding, run: runner(f.awaitChanges).after(change)},
		},
		targets:  []target{ratio(finding, newestRow)},
		turns:    r.size(2, 1),
		maxTurns: 2 * minTurns,
	})
}

// awaitChanges reads until catproxy asks what changed, and returns how long that took it.
func (f *front) awaitChanges(ctx context.Context) (s sample, err error) {
	const patience = 5 * time.Second // well beyond the default --max-staleness
	var a activity
	if a.before, err = f.metrics(ctx); err != nil {
		return s, err
	}
	for began, tick := time.Now(), time.Tick(50*time.Millisecond); time.Since(began) < patience; <-tick {
		if err := askAbout(ctx, f.conn, sink.ExistsSQL, 0); err != nil {
			return s, err
		}
		if a.after, err = f.metrics(ctx); err != nil {
			return s, err
		}
		if n, took := a.own(changesPurpose); n > 0 {
			return sample{value: took}, nil
		}
	}
	return s, fmt.Errorf("catproxy ran no statement with the purpose %q within %v of DDL", changesPurpose, patience)
}
