package bench

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
)

func warmRead(ctx context.Context, r *rig) error {
	const (
		pgpoolCatalog = "Pgpool-II"
		pgpoolCached  = "Pgpool-II, cached user query"
		emptyQuery    = "empty query, direct"
	)
	database, err := r.catalog(ctx, r.tables())
	if err != nil {
		return err
	}
	if err := initPgbench(ctx, database, 1); err != nil {
		return err
	}
	p, err := r.startProxy(ctx, database)
	if err != nil {
		return err
	}
	pgpool, err := r.startPgpool(ctx, database)
	hasPgpool := err == nil
	if !hasPgpool && !r.leftOut(err) {
		return err
	}

	for _, l := range []load{{mode: simple, clients: 1}, {mode: simple, clients: 8}, {mode: prepared, clients: 1}, {mode: prepared, clients: 8}} {
		script := func(name string) load { return load{script: name, mode: l.mode, clients: l.clients} }
		exists := script(catalogScript("exists", l.mode))
		contenders := []*contender{{name: direct, run: r.pgbench(database, exists)}}
		if hasPgpool {
			contenders = append(contenders,
				&contender{name: pgpoolCatalog, run: r.pgbench(pgpool, exists)},
				&contender{name: pgpoolCached, run: r.pgbench(pgpool, script("account.sql")).cachedByPgpool(pgpool)})
		}
		err := r.compare(ctx, &comparison{
			title: fmt.Sprintf("Warm catalog read, %s, %s", l.mode, english.Plural(l.clients, "client", "")),
			method: fmt.Sprintf("`%s` on %s tables. Pgpool-II caches no catalog read, so it also runs `account.sql`, which it does cache.",
				exists.script, count(r.tables())),
			unit: perSecond,
			contenders: append(contenders,
				&contender{name: emptyQuery, run: r.pgbench(database, script("empty.sql"))},
				&contender{name: catproxy, run: r.pgbench(p.Endpoint, exists).verified(p, warm)}),
			targets:  []target{atLeast(1.5, catproxy, pgpoolCached), atLeast(0.85, catproxy, emptyQuery)},
			turns:    r.size(3, 1),
			headline: l == load{mode: simple, clients: 8},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
