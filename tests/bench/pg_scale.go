package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/sink"
)

func manyTables(ctx context.Context, r *rig) error {
	c := &comparison{
		title: "Hit latency by catalog size",
		method: "One client checks that random tables exist, after asking about each once. " +
			"`--max-staleness` and `--max-age` are an hour, so that the whole catalog stays cached.",
		unit:  millis,
		turns: r.size(10, 2),
	}
	for _, tables := range []int{r.tables(), 10 * r.tables()} {
		database, err := r.catalog(ctx, tables)
		if err != nil {
			return err
		}
		p, err := r.startProxy(ctx, database, "--max-staleness", "1h", "--max-age", "1h")
		if err != nil {
			return err
		}
		conn, err := r.connect(ctx, p.Endpoint)
		if err != nil {
			return err
		}
		for i := range tables {
			if err := askAbout(ctx, conn, sink.ExistsSQL, i); err != nil {
				return err
			}
		}
		c.contenders = append(c.contenders, &contender{
			name: fmt.Sprintf("catproxy, %s tables", count(tables)), run: randomChecks(conn, tables).verified(p, warm),
		})
	}
	c.targets = []target{atMost(1.1, c.contenders[1].name, c.contenders[0].name)}
	return r.compare(ctx, c)
}

func randomChecks(conn *pgconn.PgConn, tables int) runner {
	return func(ctx context.Context) (sample, error) {
		latencies := make([]float64, 1000)
		for i := range latencies {
			began := time.Now()
			if err := askAbout(ctx, conn, sink.ExistsSQL, rand.N(tables)); err != nil {
				return sample{}, err
			}
			latencies[i] = milliseconds(time.Since(began))
		}
		return sample{value: median(latencies), latencies: latencies}, nil
	}
}

func idleConnections(ctx context.Context, r *rig) error {
	server, err := r.postgres(ctx)
	if err != nil {
		return err
	}
	n := r.size(1000, 100)
	return r.compare(ctx, &comparison{
		title:  fmt.Sprintf("Memory per idle connection, %s connections", count(n)),
		method: "The growth of a new catproxy's resident memory, without TLS. Each connection has run one query.",
		unit:   kilobytes,
		contenders: []*contender{{name: catproxy, run: func(ctx context.Context) (sample, error) {
			p, err := r.startProxy(ctx, server.Endpoint)
			if err != nil {
				return sample{}, err
			}
			s, err := idleCost(ctx, p, n)
			return s, errors.Join(err, p.Kill())
		}}},
		targets:  []target{atMost(64, catproxy, "")},
		turns:    r.size(2, 1),
		maxTurns: minTurns,
	})
}

func idleCost(ctx context.Context, p *proxy, n int) (s sample, err error) {
	var a activity
	if a.before, err = p.metrics(ctx); err != nil {
		return s, err
	}
	for range n {
		client, err := p.Dial(ctx)
		if err != nil {
			return s, err
		}
		defer func() { _ = client.Close() }() // They all stay open until the end.
		if _, err := client.Query("SELECT 1"); err != nil {
			return s, err
		}
	}
	a.after, err = p.metrics(ctx)
	s.value = a.grown("process_resident_memory_bytes") / 1000 / float64(n)
	if open := a.grown("catproxy_connections"); open != float64(n) || s.value <= 0 {
		s.doubt = fmt.Sprintf("its metrics show %g connections of %g KB", open, s.value)
	}
	return s, err
}
