package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// scanTables is how many tables' statistics make a scan. A statement that reads
// tables fetches theirs too, but no shape reads this many.
const scanTables = minTables / 2

// A scanCounter sees DuckLake's statistics queries, one for each table, in the
// metadata database's pg_stat_statements. That counts a query as it ends, whereas
// pg_stat_user_tables can be ten seconds behind.
type scanCounter struct{ conn *pgx.Conn }

func (r *rig) countScans(ctx context.Context, l *lake) (*scanCounter, error) {
	if l.CatalogDSN == "" {
		return nil, fmt.Errorf("scans are counted in the lake's metadata database: set %s", harness.CatalogEnv)
	}
	conn, err := pgx.Connect(ctx, l.CatalogDSN)
	if err != nil {
		return nil, err
	}
	r.onClose(func() error { return conn.Close(context.WithoutCancel(ctx)) })
	c := &scanCounter{conn}
	if _, err = conn.Exec(ctx, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements"); err == nil {
		err = c.reset(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("counting scans needs a superuser of the metadata database, "+
			"and shared_preload_libraries = 'pg_stat_statements' there: %w", err)
	}
	return c, nil
}

func (c *scanCounter) reset(ctx context.Context) error {
	_, err := c.conn.Exec(ctx, "SELECT pg_stat_statements_reset(0, oid, 0) FROM pg_database WHERE datname = current_database()")
	return err
}

// during reports whether there was a scan while do ran. It starts from zero, since
// a scan of a large lake pushes older entries out.
func (c *scanCounter) during(ctx context.Context, do func() error) (scanned bool, err error) {
	const fetched = `SELECT coalesce(sum(calls), 0) FROM pg_stat_statements
		WHERE query LIKE 'COPY %ducklake_table_column_stats%' AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database())`
	if err := c.reset(ctx); err != nil {
		return false, err
	}
	var tables int
	err = errors.Join(do(), c.conn.QueryRow(ctx, fetched).Scan(&tables))
	return tables >= scanTables, err
}
