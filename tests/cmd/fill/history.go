package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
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

func addHistory(ctx context.Context, catalog *pgx.Conn, tables int) error {
	snapshots, columnRows := int64(largeSnapshots*tables/largeTables), int64(largeColumnRows*tables/largeTables)
	if _, err := catalog.Exec(ctx, history, snapshots, columnRows); err != nil {
		return fmt.Errorf("add history: %w", err)
	}
	fmt.Printf("history: at least %d snapshots and %d ducklake_column rows\n", snapshots, columnRows)
	return nil
}
