package bench

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/sink"
)

// walk measures reading the columns of so many tables, one after another.
func walk(conn *pgconn.PgConn, tables int) runner {
	return timed(func(ctx context.Context) (err error) {
		for i := 0; i < tables && err == nil; i++ {
			err = askAbout(ctx, conn, sink.ColumnsSQL, i)
		}
		return err
	})
}

func columnWalk(ctx context.Context, r *rig) error {
	const (
		oneListing = "one listing of all columns"
		listing    = "SELECT column_name, data_type, table_schema, table_name FROM information_schema.columns ORDER BY ordinal_position"
		sampled    = 10
	)
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	estimated := fmt.Sprintf("direct, estimated from %d tables", sampled)
	scaledUp := func(ctx context.Context) (sample, error) {
		s, err := walk(l.direct, sampled)(ctx)
		return sample{value: s.value * float64(r.tables()) / sampled}, err
	}
	f := l.fronts[0]
	for _, conn := range []*pgconn.PgConn{l.direct, f.conn} { // A connection's first read of the view is slower.
		if err := askAbout(ctx, conn, sink.ColumnsSQL, 0); err != nil {
			return err
		}
	}
	err = r.compare(ctx, &comparison{
		title:  fmt.Sprintf("Columns of each of %s tables in turn, cold", count(r.tables())),
		on:     l.label,
		method: "One connection, starting from an empty cache.",
		unit:   millis,
		contenders: []*contender{
			{name: oneListing, run: timed(func(ctx context.Context) error { return ask(ctx, l.direct, listing) })},
			{name: estimated, run: scaledUp, maxRuns: 2},
			{name: catproxy, run: walk(f.conn, r.tables()).verified(f.proxy, coldWalk).after(f.flush)},
		},
		targets: []target{ratio(estimated, catproxy), atMost(2, catproxy, oneListing)},
		turns:   r.size(2, 1),
	})
	if err != nil {
		return err
	}
	return walkAfterAlter(ctx, r, l)
}

func walkAfterAlter(ctx context.Context, r *rig, l *lake) error {
	const least = "warm walk plus catalog reload"
	f, columns := l.fronts[0], 0
	through := walk(f.conn, r.tables())
	// The ALTER passes through catproxy. One from elsewhere could go unseen for the whole walk.
	alter := func(ctx context.Context) error {
		columns++
		return execute(ctx, f.conn, fmt.Sprintf("ALTER TABLE %s.altered ADD COLUMN c%d bigint", scratch, columns))
	}
	if err := execute(ctx, f.conn, "CREATE TABLE "+scratch+".altered (c0 bigint)"); err != nil {
		return err
	}
	if _, err := through(ctx); err != nil {
		return err
	}
	reload := timed(func(ctx context.Context) error { return loadCatalog(ctx, l.direct) }).after(alter)
	warmAndReload := func(ctx context.Context) (sample, error) {
		warmWalk, err := through.verified(f.proxy, warm)(ctx)
		if err != nil {
			return sample{}, err
		}
		reloaded, err := reload(ctx)
		if err != nil {
			return sample{}, err
		}
		_, err = through(ctx) // Every turn leaves the cache warm.
		return sample{value: warmWalk.value + reloaded.value, doubt: warmWalk.doubt}, err
	}
	return r.compare(ctx, &comparison{
		title:  "The same walk after an unrelated ALTER",
		on:     l.label,
		method: "The reload is a direct connection's first `LIMIT 0` probe after such an ALTER.",
		unit:   millis,
		contenders: []*contender{
			{name: least, run: warmAndReload},
			{name: catproxy, run: through.counted(f.proxy).after(alter)},
		},
		targets: []target{atMost(1.2, catproxy, least)},
		turns:   r.size(2, 1),
	})
}
