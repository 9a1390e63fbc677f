package ducklake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/snapshotcache"
)

// inspect checks that conn's database is fit to be watched. It finds the schema if
// that is empty.
func inspect(ctx context.Context, conn *pgconn.PgConn, schema string) (_ string, newest snapshotcache.Snapshot, err error) {
	switch replica, err := ask(ctx, conn, "SELECT 1 WHERE pg_is_in_recovery()"); {
	case err != nil:
		return "", newest, err
	case len(replica) > 0:
		return "", newest, errors.New("it is a replica, which can lag: point --catalog-dsn at the primary")
	}
	if schema == "" {
		if schema, err = findSchema(ctx, conn); err != nil {
			return "", newest, err
		}
	}
	_, newest, err = readHistory(ctx, conn, schema, 0, math.MaxInt64)
	return schema, newest, err
}

func findSchema(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	schemas, err := ask(ctx, conn, `SELECT n.nspname
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relname = 'ducklake_snapshot' AND c.relkind IN ('r', 'p', 'v', 'f') AND c.relpersistence <> 't'
		AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
		ORDER BY 1`)
	switch {
	case err != nil:
		return "", err
	case len(schemas) == 0:
		return "", errors.New("it has no table ducklake_snapshot that this login may read: " +
			"check the database in --catalog-dsn, and grant USAGE on the schema and SELECT on the table")
	case len(schemas) == 1:
		return schemas[0], nil
	case slices.Contains(schemas, "public"):
		return "public", nil
	}
	return "", fmt.Errorf("each of the schemas %q holds a lake: choose one with --catalog-schema", schemas)
}

func readHistory(ctx context.Context, conn *pgconn.PgConn, schema string, from, to int64) (first, last snapshotcache.Snapshot, err error) {
	values, err := ask(ctx, conn, Metadata{Schema: schema, InPostgres: true}.history(from, to))
	if err != nil {
		return first, last, err
	}
	return parseHistory([][]string{values})
}

// ask returns the values of a statement's rows, one row after the other. It takes one
// round trip and leaves nothing on the connection, as transaction pooling demands.
func ask(ctx context.Context, conn *pgconn.PgConn, sql string) ([]string, error) {
	result := conn.ExecParams(ctx, runner.ForGeneration.Comment()+sql, nil, nil, nil, nil).Read()
	var values []string
	for _, value := range slices.Concat(result.Rows...) {
		values = append(values, string(value))
	}
	return values, result.Err
}
