package bench

import (
	"context"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

const bareProbe = "bare LIMIT 0 probe"

const coldMethod = "Before each read another connection inserts, the answer is not cached, and catproxy has to confirm " +
	"the generation. It has seen the statement once, with other parameters."

// A question is a statement, and its parameters for the ith table.
type question struct {
	sql    string
	params func(i int) []string
}

// cold measures a miss that is served by a single probe. The flush also restarts
// the count of tables after which catproxy would read a listing instead.
func (l *lake) cold(f *front, q question) runner {
	return timed(func(ctx context.Context) error { return ask(ctx, f.conn, q.sql, q.params(0)...) }).
		verified(f.proxy, oneColdProbe).
		after(func(ctx context.Context) error {
			if err := f.flush(ctx); err != nil {
				return err
			}
			if err := ask(ctx, f.conn, q.sql, q.params(1)...); err != nil {
				return err
			}
			// Possible DDL on the table in question leaves the generation unconfirmed.
			if err := execute(ctx, f.conn, "CREATE TABLE IF NOT EXISTS "+strings.Join(nameOf(0), ".")+" (c0 bigint)"); err != nil {
				return err
			}
			return l.insert(ctx)
		})
}

// afterInsert measures a statement on the direct connection.
func (l *lake) afterInsert(sql string, params ...string) runner {
	return timed(func(ctx context.Context) error {
		_, err := sink.Query(ctx, l.direct, sql, params...)
		return err
	}).after(l.insert)
}

func existenceCheck(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	probe := l.afterInsert("SELECT 1 FROM " + strings.Join(nameOf(0), ".") + " LIMIT 0")
	contenders := []*contender{
		{name: bareProbe, run: probe},
		{name: direct, run: l.afterInsert(sink.ExistsSQL, nameOf(0)...), maxRuns: 1},
	}
	for _, f := range l.fronts {
		contenders = append(contenders, &contender{name: f.name, run: l.cold(f, question{sink.ExistsSQL, nameOf})})
	}
	err = r.compare(ctx, &comparison{
		title:      "Cold existence check",
		on:         l.label,
		method:     coldMethod,
		unit:       millis,
		contenders: contenders,
		targets:    []target{ratio(direct, catproxy), atMost(3, catproxy, bareProbe)},
		turns:      r.size(6, 2),
	})
	if err != nil {
		return err
	}

	f := l.fronts[0]
	check := func(ctx context.Context) error { return askAbout(ctx, f.conn, sink.ExistsSQL, 0) }
	if err := check(ctx); err != nil {
		return err
	}
	return r.compare(ctx, &comparison{
		title:  "Warm existence check",
		on:     l.label,
		method: "Each is the first statement after another connection's INSERT.",
		unit:   millis,
		contenders: []*contender{
			{name: bareProbe, run: probe},
			{name: catproxy, run: timed(check).verified(f.proxy, warm).after(l.insert)},
		},
		targets: []target{atLeast(20, bareProbe, catproxy)},
		turns:   r.size(15, 3),
	})
}

func lakeScripts(ctx context.Context, r *rig) error {
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	// pgbench counts transactions here, since connecting could use up its time.
	script := func(e harness.Endpoint, name, mode string, transactions int) runner {
		return r.pgbench(e, load{script: name, mode: mode, clients: 1, transactions: transactions}).byLatency()
	}
	f := l.fronts[0]
	return r.compare(ctx, &comparison{
		title: "Warm existence check with pgbench",
		on:    l.label,
		method: "One client runs `probe.sql` directly and `exists.sql` through catproxy. No target rests on this: pgbench " +
			"first opens and closes a connection, so duckgres is busy with the statistics scan that follows each close.",
		unit: millis,
		contenders: []*contender{
			{name: bareProbe, run: script(l.Endpoint, "probe.sql", simple, 100).after(l.insert)},
			{name: catproxy, run: script(f.Endpoint, "exists.sql", extended, 5000).verified(f.proxy, warm).after(l.insert)},
		},
		maxTurns: 1,
	})
}

func coldListings(ctx context.Context, r *rig) error {
	const (
		fromMeta = "names from the metadata tables"
		names    = "SELECT schema_name, name FROM (" +
			"SELECT schema_id, table_name AS name FROM " + meta + "ducklake_table WHERE end_snapshot IS NULL UNION ALL " +
			"SELECT schema_id, view_name FROM " + meta + "ducklake_view WHERE end_snapshot IS NULL" +
			") r JOIN " + meta + "ducklake_schema s USING (schema_id) WHERE s.end_snapshot IS NULL"
		tables = "SELECT table_schema, table_name FROM information_schema.tables WHERE "
	)
	l, err := r.lake(ctx)
	if err != nil {
		return err
	}
	schemaOf := func(i int) []string { return nameOf(i)[:1] }
	bySchema := question{tables + "table_schema = $1", schemaOf}
	c := &comparison{
		title:  "Cold table listings",
		on:     l.label,
		method: coldMethod,
		unit:   millis,
		contenders: []*contender{
			{name: fromMeta, run: l.afterInsert(names)},
		},
		turns: r.size(3, 1),
	}
	add := func(shape string, q question) {
		name := catproxy + ", " + shape
		c.contenders = append(c.contenders, &contender{name: name, run: l.cold(l.fronts[0], q)})
		c.targets = append(c.targets, atMost(5, name, fromMeta))
	}
	add("by schema", bySchema)
	add("pg_tables by schema", question{"SELECT tablename FROM pg_tables WHERE schemaname = $1", schemaOf})
	add("IN list", question{tables + "table_name IN ($1, $2, $3)", func(i int) []string {
		return []string{nameOf(i)[1], nameOf(i + 20)[1], nameOf(i + 40)[1]}
	}})
	add("OR of pairs", question{
		tables + "(table_schema = $1 AND table_name = $2) OR (table_schema = $3 AND table_name = $4)",
		func(i int) []string { return slices.Concat(nameOf(i), nameOf(i+2)) },
	})
	add("pg_class join", question{
		"SELECT c.relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace " +
			"WHERE n.nspname = $1 AND c.relname = $2 AND c.relkind = 'r'", nameOf,
	})
	return r.compare(ctx, c)
}
