package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/catproxy/catproxy/tests/harness"
)

// againstBaseline compares catproxy with another build of it. The two take many short
// turns, since the gaps that matter here are smaller than the machine's drift.
func againstBaseline(ctx context.Context, r *rig) error {
	if r.Baseline == "" {
		return nil
	}
	database, err := r.catalog(ctx, r.tables())
	if err != nil {
		return err
	}
	if err := initPgbench(ctx, database, 1); err != nil {
		return err
	}
	current, err := harness.Binary(ctx)
	if err != nil {
		return err
	}
	for _, l := range []load{
		{builtin: "select-only", mode: simple, clients: 8},
		{builtin: "select-only", mode: extended, clients: 8},
		{script: catalogScript("exists", simple), mode: simple, clients: 8},
		{script: catalogScript("exists", prepared), mode: prepared, clients: 8},
	} {
		title := "pgbench -S"
		if l.script != "" {
			title = "Warm catalog read"
		}
		err := r.compare(ctx, &comparison{
			title: fmt.Sprintf("%s beside the baseline, %s, %s", title, l.mode, english.Plural(l.clients, "client", "")),
			unit:  perSecond,
			contenders: []*contender{
				{name: baseline, run: r.throughNewProcess(r.Baseline, database, l)},
				{name: catproxy, run: r.throughNewProcess(current, database, l)},
			},
			targets: []target{atLeast(0.95, catproxy, baseline)},
			turns:   r.size(15, 1),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// throughNewProcess starts the catproxy at path anew for each run of a load. With one process for all runs,
// whatever makes that process fast or slow by chance would count for its binary.
func (r *rig) throughNewProcess(path string, upstream harness.Endpoint, l load) runner {
	return func(ctx context.Context) (sample, error) {
		p, err := r.startBinary(ctx, path, upstream)
		if err != nil {
			return sample{}, err
		}
		run := r.pgbench(p.Endpoint, l)
		if l.script != "" {
			run = run.verified(p, warm)
		}
		s, err := run(ctx)
		return s, errors.Join(err, p.Kill())
	}
}
