package cache

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// These tests give the metadata tables rows that DuckLake's loader skips or merges.

// changeMetadata runs statements in which META. qualifies a metadata table and ORDERS is the ID
// of @.orders. It then commits DDL and a file, so that DuckLake loads everything anew.
func changeMetadata(r *rig.Rig, statements ...string) {
	r.T.Helper()
	const orders = "(SELECT max(table_id) FROM META.ducklake_table JOIN META.ducklake_schema USING (schema_id) WHERE schema_name = '@' AND table_name = 'orders')"
	for _, sql := range statements {
		sql = r.Expand(strings.ReplaceAll(sql, "ORDERS", orders))
		if r.Upstream.Kind == harness.Duckgres {
			inMetadata(r, strings.ReplaceAll(sql, "META.", ""))
		} else {
			sql = strings.Replace(sql, "INTO META.ducklake_table_stats", "INTO META.more_table_stats", 1)
			r.Outside(strings.ReplaceAll(sql, "META.", "__ducklake_metadata_ducklake.public."))
		}
	}
	r.Outside("CREATE OR REPLACE TABLE @.reload AS SELECT 1 AS i")
}

func newLakeWithMetadata(t *testing.T) *rig.Rig {
	up := harness.NewDuck(t)
	if up.Kind == harness.Duckgres && up.CatalogDSN == "" {
		t.Skipf("%s is not set", harness.CatalogEnv)
	}
	return rig.New(t, up, "--max-staleness", "0")
}

func TestTableThatWasRenamedAfterItsDropDoesNotExist(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithMetadata(t)
	if r.Upstream.Kind == harness.Duckgres {
		renamer := r.DialDirect(t)
		r.Run(renamer, "BEGIN", "ALTER TABLE @.orders RENAME TO sales")
		r.Outside("DROP TABLE @.orders")
		r.Run(renamer, "COMMIT")
	} else {
		r.Outside("DROP TABLE @.orders")
		changeMetadata(r, "INSERT INTO META.ducklake_table SELECT table_id, table_uuid, end_snapshot, NULL, schema_id, 'sales', path, true "+
			"FROM META.ducklake_table WHERE table_id = ORDERS")
	}
	s := r.Connect()
	for _, step := range []string{"SELECT 1", "BEGIN", "COMMIT", "CREATE TABLE @.sales (i int)"} {
		r.Run(s, step)
		r.Flush()
		r.WantExists(s, "sales", step[:2] == "CR")
		wantLight(r, s, "select count(*) from pg_tables where schemaname = $1 and tablename = $2", "@", "sales")
		wantLight(r, s, "select c.relname"+ownClasses+" where n.nspname = $1", "@")
	}
}

func TestStatisticsRowsAreSkippedAndMergedAsDuckLakeDoes(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithMetadata(t)
	r.Outside("CREATE TABLE @.never_written (i int)", "INSERT INTO @.orders VALUES (1, 'a'), (2, 'b')")
	s := r.Connect()
	for _, row := range []string{"ORDERS, 7, 7, NULL", "ORDERS, NULL, 7, 7", "ORDERS, 2, 2, 7", "ORDERS, 9, 9, 7"} {
		changeMetadata(r, "INSERT INTO META.ducklake_table_stats VALUES ("+row+")")
		wantAsBypassed(r, "with the row "+row, r.Try(s, rowCountsSQL, "@"), r.Try(s, bypass+rowCountsSQL, "@"))
	}

	r.Outside("DROP TABLE @.orders") // Its rows stay, and must not cost other tables the light source.
	r.Run(s, "BEGIN")
	r.Tap.Reset()
	r.Must(r.Try(s, rowCountsSQL, "@").Err())
	r.WantSent(0, "scans", rig.Scan)
	r.Run(s, "ROLLBACK")
}

func TestTagRowsAreSkippedAndMergedAsDuckLakeDoes(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithMetadata(t)
	r.Outside(r.Upstream.Comment("TABLE @.orders", "noted"))
	s := r.Connect()
	for _, value := range []string{"NULL", "'noted'", "'another'"} {
		changeMetadata(r, "INSERT INTO META.ducklake_tag VALUES (ORDERS, 0, NULL, 'comment', "+value+")")
		wantAsBypassed(r, "with the tag "+value, r.Try(s, commentsSQL, "@"), r.Try(s, bypass+commentsSQL, "@"))
	}
}

func TestOfTwoRelationsWithOneNameOnlyOneExists(t *testing.T) {
	rig.Parallel(t)
	r := newLakeWithMetadata(t)
	changeMetadata(r, "INSERT INTO META.ducklake_view SELECT 900000 + table_id, table_uuid, begin_snapshot, NULL, schema_id, 'Orders', 'duckdb', 'SELECT 1', '' "+
		"FROM META.ducklake_table WHERE table_id = ORDERS")
	s := r.Connect()
	for _, name := range []string{"orders", "Orders"} {
		wantTrue(r, s, rig.ExistsSQL, "@", name)
	}
	wantTrue(r, s, "select c.relname, relkind"+ownClasses+" where n.nspname = $1", "@")
	changeMetadata(r, "DELETE FROM META.ducklake_view WHERE view_id > 900000")
}
