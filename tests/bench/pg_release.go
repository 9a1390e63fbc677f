package bench

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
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
	earlier, err := r.startBinary(ctx, r.Baseline, database)
	if err != nil {
		return err
	}
	current, err := r.startProxy(ctx, database)
	if err != nil {
		return err
	}
	for _, l := range []load{
		{builtin: "select-only", mode: simple, clients: 8},
		{builtin: "select-only", mode: extended, clients: 8},
		{script: catalogScript("exists", simple), mode: simple, clients: 8},
		{script: catalogScript("exists", prepared), mode: prepared, clients: 8},
	} {
		title, through := "pgbench -S", func(p *proxy) runner { return r.pgbench(p.Endpoint, l) }
		if l.script != "" {
			title, through = "Warm catalog read", func(p *proxy) runner { return r.pgbench(p.Endpoint, l).verified(p, warm) }
		}
		err := r.compare(ctx, &comparison{
			title:      fmt.Sprintf("%s beside the baseline, %s, %s", title, l.mode, english.Plural(l.clients, "client", "")),
			unit:       perSecond,
			contenders: []*contender{{name: baseline, run: through(earlier)}, {name: catproxy, run: through(current)}},
			targets:    []target{atLeast(0.95, catproxy, baseline)},
			turns:      r.size(15, 1),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
