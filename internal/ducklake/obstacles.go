package ducklake

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file has the questions that a caller asks before it uses a light source. Each is a query that answers yes
// by having a row.

// UncountedTables has a row if DuckDB's own duckdb_tables() gives NULL as the row count of one of the lake's tables.
// That shows whether [Light.UncountedIsNull] is right for this build of DuckLake. The query costs a scan.
const UncountedTables = "SELECT DISTINCT 1 FROM system.main.duckdb_tables()" +
	" WHERE " + ofTheLake + " AND estimated_size IS NULL"

// UnboundViews has a row if the lake has a view whose columns DuckDB has not yet worked out. A light source with
// [Light.RealOIDs] would make it do so. DuckDB then keeps those columns for that version of the catalog, even if they
// come from DDL that is later rolled back.
const UnboundViews = "SELECT DISTINCT 1 FROM duckdb_views()" +
	" WHERE " + ofTheLake + " AND NOT is_bound"

// SchemasOfOneName has a row if duckgres may list two schemas under the same name. It shows the schema main as
// public and invents three more, so a real schema with one of those names may appear twice. That can fail a
// subquery that expects one row for a name.
const SchemasOfOneName = "SELECT 1 FROM duckdb_schemas()" +
	" WHERE " + ofTheLake + " AND schema_name IN ('public', 'pg_catalog', 'information_schema', 'pg_toast')"

// RelationsOfOneName returns a call that has a row if one of the names belongs to more than one of the lake's tables
// and views. That can fail a subquery that expects one row for a name. The call reads duckdb_tables(), so it scans
// unless the light source's macro is in place.
func RelationsOfOneName(names []string) wire.Call {
	var params [][]byte
	var placeholders []string
	for i, name := range names {
		params = append(params, []byte(name))
		placeholders = append(placeholders, fmt.Sprint("$", i+1))
	}
	relations := subquery(unionAll(
		"SELECT database_name, table_name FROM duckdb_tables()",
		"SELECT database_name, view_name FROM duckdb_views()",
	))
	sql := clauses(
		"SELECT 1 FROM "+relations+" AS r",
		"WHERE "+ofTheLake+" AND table_name IN ("+commaList(placeholders...)+")",
		"GROUP BY table_name HAVING count(*) > 1",
	)
	return wire.Call{SQL: sql, Params: params}
}
