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

// This file has the statements that a Watcher sends straight to PostgreSQL, and not through DuckDB.

// A watchedLake is what [inspect] finds in a metadata database.
type watchedLake struct {
	// schema is the schema that holds DuckLake's tables.
	schema string
	// newest is the lake's newest snapshot.
	newest snapshotcache.Snapshot
}

// inspect checks that a connection's database can be watched: it must be a primary, and have a lake whose snapshots the
// login can read. If schema is empty, inspect looks for the schema that holds the lake.
func inspect(ctx context.Context, conn *pgconn.PgConn, schema string) (watchedLake, error) {
	inRecovery, err := ask(ctx, conn, "SELECT 1 WHERE pg_is_in_recovery()")
	if err != nil {
		return watchedLake{}, err
	}
	if len(inRecovery) > 0 {
		return watchedLake{}, errors.New("it is a replica, which can lag: point --catalog-dsn at the primary")
	}
	if schema == "" {
		schema, err = findSchema(ctx, conn)
		if err != nil {
			return watchedLake{}, err
		}
	}
	_, newest, err := readHistory(ctx, conn, schema, 0, math.MaxInt64)
	if err != nil {
		return watchedLake{}, err
	}
	return watchedLake{schema: schema, newest: newest}, nil
}

// schemasWithLakes is a query of the schemas that have a ducklake_snapshot which the login may read.
var schemasWithLakes = clauses(
	"SELECT n.nspname",
	"FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace",
	"WHERE c.relname = 'ducklake_snapshot'",
	// It may be a plain, partitioned or foreign table, or a view, but it must not be temporary.
	"AND c.relkind IN ('r', 'p', 'v', 'f') AND c.relpersistence <> 't'",
	// A grant on only some of its columns may be enough.
	"AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')",
	"ORDER BY 1",
)

// findSchema returns the schema that holds DuckLake's tables. Among several it takes public, which is DuckLake's
// default, and otherwise it asks the operator to choose.
func findSchema(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	schemas, err := ask(ctx, conn, schemasWithLakes)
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
	default:
		return "", fmt.Errorf("each of the schemas %q holds a lake: choose one with --catalog-schema", schemas)
	}
}

// readHistory reads the oldest and the newest snapshot whose IDs lie between from and to inclusive.
func readHistory(
	ctx context.Context, conn *pgconn.PgConn, schema string, from, to int64,
) (first, last snapshotcache.Snapshot, err error) {
	metadata := Metadata{Schema: schema, InPostgres: true}
	values, err := ask(ctx, conn, metadata.history(from, to))
	if err != nil {
		return first, last, err
	}
	return parseHistory([][]string{values})
}

// ask runs a statement, and returns the values of all its rows in one list. It takes one round trip and leaves no named
// statement on the connection, so it works through a pooler in transaction mode.
func ask(ctx context.Context, conn *pgconn.PgConn, sql string) ([]string, error) {
	result := conn.ExecParams(ctx, runner.ForGeneration.Comment()+sql, nil, nil, nil, nil).Read()
	var values []string
	for _, value := range slices.Concat(result.Rows...) {
		values = append(values, string(value))
	}
	return values, result.Err
}
