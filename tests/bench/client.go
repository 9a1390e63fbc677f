package bench

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

// connect opens a connection that lasts until the rig closes.
func (r *rig) connect(ctx context.Context, e harness.Endpoint) (*pgconn.PgConn, error) {
	conn, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	r.onClose(func() error {
		_ = conn.Close(ctx) // An interrupt may have broken it.
		return nil
	})
	return conn.PgConn(), nil
}

// ask runs a query that must find something: a wrong answer can be quick.
func ask(ctx context.Context, conn *pgconn.PgConn, sql string, params ...string) error {
	rows, err := sink.Query(ctx, conn, sql, params...)
	if err == nil && len(rows) == 0 {
		return fmt.Errorf("no rows for %q from %s", params, sql)
	}
	return err
}

// askAbout asks about the ith table of the catalog.
func askAbout(ctx context.Context, conn *pgconn.PgConn, sql string, i int) error {
	return ask(ctx, conn, sql, nameOf(i)...)
}

// nameOf returns the schema and name of the ith table.
func nameOf(i int) []string {
	schema, table := harness.FillName(i)
	return []string{schema, table}
}

func execute(ctx context.Context, conn *pgconn.PgConn, statements ...string) error {
	for _, sql := range statements {
		if _, err := sink.Query(ctx, conn, sql); err != nil {
			return err
		}
	}
	return nil
}
