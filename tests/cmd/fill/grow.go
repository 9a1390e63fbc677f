package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// growth writes what one transaction of CREATE TABLE would: a snapshot with a new
// schema version, and in it each of the tables $1.$2 that is missing, with the
// columns of the table $3.
const growth = `
WITH next AS (
	SELECT snapshot_id + 1 AS snapshot_id, schema_version + 1 AS schema_version, next_catalog_id, next_file_id
	FROM ducklake_snapshot ORDER BY ducklake_snapshot.snapshot_id DESC LIMIT 1
), missing AS (
	SELECT next_catalog_id + row_number() OVER (ORDER BY w.table_name) - 1 AS table_id, s.schema_id, s.schema_name, w.table_name
	FROM next, unnest($1::text[], $2::text[]) AS w (schema_name, table_name)
	JOIN ducklake_schema s ON s.schema_name = w.schema_name AND s.end_snapshot IS NULL
	WHERE NOT EXISTS (SELECT FROM ducklake_table t WHERE t.table_name = w.table_name AND t.end_snapshot IS NULL)
), snapshot AS (
	INSERT INTO ducklake_snapshot (snapshot_id, snapshot_time, schema_version, next_catalog_id, next_file_id)
	SELECT snapshot_id, now(), schema_version, next_catalog_id + count(*), next_file_id
	FROM next, missing GROUP BY snapshot_id, schema_version, next_catalog_id, next_file_id
), changes AS (
	INSERT INTO ducklake_snapshot_changes (snapshot_id, changes_made)
	SELECT snapshot_id, string_agg(format('created_table:"%s"."%s"', schema_name, table_name), ',')
	FROM next, missing GROUP BY snapshot_id
), versions AS (
	INSERT INTO ducklake_schema_versions (begin_snapshot, schema_version, table_id)
	SELECT snapshot_id, schema_version, table_id FROM next, missing
), columns AS (
	INSERT INTO ducklake_column (column_id, begin_snapshot, table_id, column_order, column_name, column_type,
		default_value, nulls_allowed, default_value_type, default_value_dialect)
	SELECT column_id, snapshot_id, missing.table_id, column_order, column_name, column_type,
		default_value, nulls_allowed, default_value_type, default_value_dialect
	FROM next, missing, ducklake_column c JOIN ducklake_table model USING (table_id)
	WHERE model.table_name = $3 AND model.end_snapshot IS NULL AND c.end_snapshot IS NULL
)
INSERT INTO ducklake_table (table_id, table_uuid, begin_snapshot, schema_id, table_name, path, path_is_relative)
SELECT table_id, gen_random_uuid(), snapshot_id, schema_id, table_name, table_name || '/', true FROM next, missing`

// growTo makes the lake hold the first n tables of harness.Fill, or adds none.
func growTo(ctx context.Context, catalog *pgx.Conn, n int) error {
	schemas, tables := make([]string, n), make([]string, n)
	for i := range n {
		schemas[i], tables[i] = harness.FillName(i)
	}
	return pgx.BeginFunc(ctx, catalog, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, growth, schemas, tables, tables[0])
		if err != nil {
			return fmt.Errorf("add tables: %w", err)
		}
		const complete = `SELECT count(*) FROM ducklake_table WHERE end_snapshot IS NULL AND table_name IN (SELECT unnest($1::text[]))
			AND table_id IN (SELECT table_id FROM ducklake_column)`
		var found int
		if err := tx.QueryRow(ctx, complete, tables).Scan(&found); err != nil {
			return err
		}
		if found != n {
			return fmt.Errorf("only %d of %d tables could be made: fill the lake first, without -grow", found, n)
		}
		fmt.Printf("tables: %d, of which %d are new\n", n, tag.RowsAffected())
		return nil
	})
}
