package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

const meta = "__ducklake_metadata_ducklake.public."

// names lists the rows of ducklake_table or ducklake_view that meet a condition.
func names(ctx context.Context, conn *pgx.Conn, kind, condition string) ([]string, error) {
	rows, _ := conn.Query(ctx, fmt.Sprintf(`SELECT schema_name || '.' || %[2]s_name
		FROM %[1]sducklake_%[2]s r JOIN %[1]sducklake_schema s USING (schema_id)
		WHERE r.end_snapshot IS NULL AND %[3]s ORDER BY 1`, meta, kind, condition))
	return pgx.CollectRows(rows, pgx.RowTo[string]) // It reports the query's error too.
}

func refuseOtherTables(ctx context.Context, conn *pgx.Conn) error {
	for _, kind := range []string{"table", "view"} {
		// duckgres keeps tables of its own in the schema system.
		found, err := names(ctx, conn, kind, "schema_name <> 'system'")
		if err != nil {
			return fmt.Errorf("list the lake's %ss: %w", kind, err)
		}
		if i := slices.IndexFunc(found, isForeign); i >= 0 {
			return fmt.Errorf("the lake holds the %s %s, so it may be in use: set %s to an empty one", kind, found[i], harness.DuckgresEnv)
		}
	}
	return nil
}

// isForeign reports whether harness.Fill would make no table of this qualified name.
func isForeign(name string) bool {
	i, err := strconv.Atoi(name[strings.LastIndexByte(name, '_')+1:])
	schema, table := harness.FillName(i)
	return err != nil || name != schema+"."+table
}

// addDataFiles inserts rows into each table that has none.
func addDataFiles(ctx context.Context, conn *pgx.Conn, tables int, progress func(done int)) error {
	empty, err := names(ctx, conn, "table", "schema_name <> 'system' AND table_id NOT IN (SELECT table_id FROM "+meta+"ducklake_data_file)")
	if err != nil {
		return err
	}
	done := tables - len(empty)
	for batch := range slices.Chunk(empty, 200) {
		sql := []string{"BEGIN"}
		for _, table := range batch {
			sql = append(sql, "INSERT INTO "+table+" (c0, c1, c2, c3, c4) "+
				"SELECT i, 'row ' || i, timestamp '2025-01-01', i, true FROM generate_series(1, 20) AS g(i)")
		}
		if err := conn.PgConn().Exec(ctx, strings.Join(append(sql, "COMMIT"), ";\n")).Close(); err != nil {
			return err
		}
		done += len(batch)
		progress(done)
	}
	return nil
}
