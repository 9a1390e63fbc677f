package bench

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/catproxy/catproxy/tests/harness"
)

func selectOnly(ctx context.Context, r *rig) error {
	return ordinaryTraffic(ctx, r, "pgbench -S", "select-only")
}

func tpcb(ctx context.Context, r *rig) error { return ordinaryTraffic(ctx, r, "TPC-B", "tpcb-like") }

func ordinaryTraffic(ctx context.Context, r *rig, title, builtin string) error {
	routes, err := r.relays(ctx)
	if err != nil {
		return err
	}
	for _, mode := range r.Modes {
		for _, clients := range r.Clients {
			l := load{builtin: builtin, mode: mode, clients: clients}
			err := r.compare(ctx, &comparison{
				title:      fmt.Sprintf("%s, %s, %s", title, mode, english.Plural(clients, "client", "")),
				unit:       perSecond,
				contenders: overEach(routes, func(e harness.Endpoint) runner { return r.pgbench(e, l) }),
				targets:    []target{atLeast(0.95, catproxy, byteCopy), atLeast(1, catproxy, pgBouncer)},
				turns:      r.size(4, 1),
				headline:   l == load{builtin: "select-only", mode: extended, clients: 8},
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func connectEachTime(ctx context.Context, r *rig) error {
	routes, err := r.relays(ctx)
	if err != nil {
		return err
	}
	l := load{builtin: "select-only", mode: simple, clients: 1, reconnect: true}
	return r.compare(ctx, &comparison{
		title:      "New connection per transaction",
		method:     "`pgbench -S -C`, one client, no TLS: the time to connect, ask and leave. PgBouncer reuses its server connection.",
		unit:       millis,
		contenders: overEach(routes, func(e harness.Endpoint) runner { return r.pgbench(e, l).byLatency() }),
		targets:    []target{{of: catproxy, against: direct, difference: true, relation: below, bound: 1}},
		turns:      r.size(3, 1),
	})
}
