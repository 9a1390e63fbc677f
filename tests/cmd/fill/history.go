package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// history pads the metadata to $1 snapshots and $2 column rows. The snapshots
// change nothing, and each column is dropped by the snapshot that adds it, so
// the rows cost DuckLake what real history does and show in no answer.
const history = `
WITH newest AS (
	SELECT * FROM ducklake_snapshot ORDER BY snapshot_id DESC LIMIT 1
), added AS (
	INSERT INTO ducklake_snapshot
	SELECT snapshot_id + i, snapshot_time + i * interval '1 microsecond', schema_version, next_catalog_id, next_file_id
	FROM newest, generate_series(1, $1 - (SELECT count(*) FROM ducklake_snapshot)) AS i
	RETURNING snapshot_id
), live AS (
	SELECT array_agg(table_id) AS ids, count(*) AS n FROM ducklake_table WHERE end_snapshot IS NULL
), changes AS (
	INSERT INTO ducklake_snapshot_changes (snapshot_id, changes_made)
	SELECT snapshot_id, 'inserted_into_table:' || ids[1 + snapshot_id % n] FROM added, live
)
INSERT INTO ducklake_column (column_id, begin_snapshot, end_snapshot, table_id, column_order, column_name, column_type, nulls_allowed)
SELECT 100 + i / n, snapshot_id, snapshot_id, ids[1 + i % n], 100 + i / n, 'dropped_' || i / n, 'varchar', true
FROM newest, live, generate_series(1, $2 - (SELECT count(*) FROM ducklake_column)) AS i`

func addHistory(ctx context.Context, lake *pgx.Conn, dsn string) (err error) {
	catalog, err := pgx.Connect(ctx, dsn)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, catalog.Close(ctx)) }()

	if err := checkSameLake(ctx, lake, catalog); err != nil {
		return err
	}
	if _, err := catalog.Exec(ctx, history, int64(snapshots), int64(columnRows)); err != nil {
		return err
	}
	if _, err := catalog.Exec(ctx, "VACUUM ANALYZE"); err != nil {
		return err
	}
	fmt.Printf("history: at least %d snapshots and %d ducklake_column rows\n", snapshots, columnRows)
	return nil
}

// checkSameLake keeps a mistaken DSN from damaging another lake's metadata.
func checkSameLake(ctx context.Context, lake, catalog *pgx.Conn) error {
	const newestTable = "SELECT table_uuid::text FROM %sducklake_table ORDER BY table_id DESC LIMIT 1"
	var want, got string
	if err := lake.QueryRow(ctx, fmt.Sprintf(newestTable, meta)).Scan(&want); err != nil {
		return err
	}
	if err := catalog.QueryRow(ctx, fmt.Sprintf(newestTable, "")).Scan(&got); err != nil {
		return fmt.Errorf("read DuckLake's metadata in %s: %w", harness.CatalogEnv, err)
	}
	if got != want {
		return fmt.Errorf("%s is the metadata of another lake than %s", harness.CatalogEnv, harness.DuckgresEnv)
	}
	return nil
}
