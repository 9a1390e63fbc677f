package bench

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

// onNewConnection measures work on a connection of its own. A control plane has few
// workers, so there it is closed at once. Standalone it stays open, to start no scan.
func (r *rig) onNewConnection(l *lake, e harness.Endpoint, work func(context.Context, *pgconn.PgConn) error, withLogin bool) runner {
	return func(ctx context.Context) (sample, error) {
		var conn *pgconn.PgConn
		login, err := timed(func(ctx context.Context) (err error) {
			conn, err = r.connect(ctx, e)
			return err
		})(ctx)
		if err != nil {
			return sample{}, err
		}
		s, err := timed(func(ctx context.Context) error { return work(ctx, conn) })(ctx)
		if withLogin {
			s.value += login.value
			s.latencies[0] = s.value
		}
		if l.ControlPlane {
			err = errors.Join(err, conn.Close(ctx))
		}
		return s, err
	}
}

func freshRead(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	read := func(ctx context.Context, conn *pgconn.PgConn) error {
		return ask(ctx, conn, "SELECT schema_name FROM information_schema.schemata")
	}
	f := l.fronts[0]
	return r.compare(ctx, &comparison{
		title:  "`information_schema.schemata` on a new connection",
		on:     l.label,
		method: "It is the first statement after the login, which is not timed. The cache is empty.",
		unit:   millis,
		contenders: []*contender{
			{name: direct, run: r.onNewConnection(l, l.Endpoint, read, false)},
			{name: catproxy, run: r.onNewConnection(l, f.Endpoint, read, false).counted(f.proxy).after(f.flush)},
		},
		targets:  []target{atMost(1, catproxy, direct)},
		turns:    r.size(2, 1),
		maxTurns: minTurns,
	})
}

func sinkReconnecting(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	batch := func(e harness.Endpoint, variant sink.Variant) runner {
		return r.onNewConnection(l, e, func(ctx context.Context, conn *pgconn.PgConn) error { return l.batch(ctx, conn, variant) }, true)
	}
	f := l.fronts[0]
	if err := l.warmUp(ctx, f); err != nil {
		return err
	}
	c := &comparison{
		title:  "A sink's batch on a new connection",
		on:     l.label,
		method: "It includes the login, and whatever the upstream loads for a new connection, but not the close.",
		unit:   millis,
		contenders: []*contender{
			{name: noReads, run: batch(l.Endpoint, sink.NoCatalogReads)},
			{name: catproxy, run: batch(f.Endpoint, sink.Plain).counted(f.proxy)},
		},
		targets: []target{atMost(1.1, catproxy, noReads), ratio(catproxy, pooled)},
		turns:   r.size(2, 1),
	}
	config, err := os.ReadFile("deploy/pgbouncer.ini")
	var pool harness.Endpoint
	if err == nil {
		pool, err = r.startPgBouncerWith(ctx, f.Endpoint, string(config))
	}
	if err != nil {
		r.report.note(fmt.Sprint("PgBouncer was not put in front of catproxy: ", err))
		return r.compare(ctx, c)
	}
	c.contenders = append(c.contenders, &contender{name: pooled, run: timed(func(ctx context.Context) error {
		conn, err := r.connect(ctx, pool)
		if err != nil {
			return err
		}
		return errors.Join(l.batch(ctx, conn, sink.Plain), conn.Close(ctx))
	})})
	return r.compare(ctx, c)
}

const pooled = "PgBouncer in front of catproxy"
