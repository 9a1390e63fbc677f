package ducklake

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// The light source takes the place of the built-in duckdb_tables(), and makes the same rows without
// fetching statistics. It goes into the client's statement (inline.go), or into a temporary macro of that name.

// A Macro is the statements that put a temporary table macro in the place of a built-in, and that remove it.
type Macro struct{ Create, Drop string }

func macro(name, query string) Macro {
	return Macro{
		Create: "CREATE OR REPLACE TEMP MACRO " + name + "() AS TABLE " + query,
		Drop:   "DROP MACRO TABLE IF EXISTS temp.main." + name,
	}
}

var (
	// HideMacros keeps the light source, and itself, out of DuckDB's list of functions.
	HideMacros = macro("duckdb_functions", "SELECT * FROM system.main.duckdb_functions() "+
		"WHERE database_name <> 'temp' OR function_name NOT IN ('duckdb_tables', 'duckdb_functions')")
	// NoTables serves a statement that only wants to see whether duckdb_tables() runs.
	NoTables = macro("duckdb_tables", noTables)
)

const noTables = "SELECT * FROM system.main.duckdb_tables() LIMIT 0"

// builtInColumns are those that the light source imitates, with their types as DuckDB prints them.
var builtInColumns = [][2]string{
	{"database_name", "VARCHAR"}, {"database_oid", "BIGINT"}, {"schema_name", "VARCHAR"}, {"schema_oid", "BIGINT"},
	{"table_name", "VARCHAR"}, {"table_oid", "BIGINT"}, {"comment", "VARCHAR"}, {"tags", "MAP(VARCHAR, VARCHAR)"},
	{"internal", "BOOLEAN"}, {"temporary", "BOOLEAN"}, {"has_primary_key", "BOOLEAN"}, {"estimated_size", "BIGINT"},
	{"column_count", "BIGINT"}, {"index_count", "BIGINT"}, {"check_constraint_count", "BIGINT"}, {"sql", "VARCHAR"},
}

// builtIn is a query of those columns of the built-in.
var builtIn = func() string {
	var names []string
	for _, column := range builtInColumns {
		names = append(names, sqltext.QuoteName(column[0]))
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM system.main.duckdb_tables()"
}()

// compareColumns takes the type of a row of the built-in. It reports whether that has all of
// builtInColumns, and whether it differs from them in any other way.
func compareColumns(rowType string) (hasAll, hasMore bool) {
	list := strings.TrimSuffix(strings.TrimPrefix(strings.ReplaceAll(rowType, `"`, ""), "STRUCT("), ")")
	var known []string
	for _, column := range builtInColumns {
		known = append(known, column[0]+" "+column[1])
	}
	lacks := func(column string) bool { return !strings.Contains(", "+list+",", ", "+column+",") }
	return !slices.ContainsFunc(known, lacks), list != strings.Join(known, ", ")
}

// A Light describes one light source. It has true values only for the columns that are asked for.
// The row counts, keys and checks of the tables outside the lake are NULL, for duckgres's
// views compute those and then drop the rows.
type Light struct {
	// RealOIDs takes the tables from duckdb_columns(). That has the tables of all catalogs, with their
	// OIDs and a transaction's own DDL, but it binds every view. Otherwise the tables are those of
	// Version and InMemory, with OIDs that are made up.
	RealOIDs bool
	InMemory []MemoryRelation
	// Version is needed unless RealOIDs is set and neither RowCounts nor Comments is.
	Version                     Version
	RowCounts, Comments, Widths bool
	// UncountedIsNull is set if a table that was never written has NULL as its row count, and not 0.
	UncountedIsNull bool
	// Only may name the one table of the lake that matters to the statement.
	Only string
	// MustNotFail is set in a client's transaction, which an error would abort.
	MustNotFail bool
}

// unknown returns the expression for a column without a true value. It raises an error if a statement
// reads it after all, unless it must not.
func (l Light) unknown(column, dataType string) string {
	if l.MustNotFail {
		return "CAST(NULL AS " + dataType + ")"
	}
	return fmt.Sprintf("CAST(error('catproxy: the light source does not know %s') AS %s)", column, dataType)
}

// tablesFromColumns has a row for each table, and its place in the order of the built-in.
const tablesFromColumns = `SELECT database_name, database_oid, schema_name, schema_oid, table_name, table_oid, internal, count(*) AS width, min(place) AS place
FROM (SELECT *, row_number() OVER () AS place FROM system.main.duckdb_columns())
WHERE table_oid NOT IN (SELECT view_oid FROM system.main.duckdb_views()) GROUP BY ALL`

// firstMadeUpOID is beyond the OIDs that DuckDB gives out, and leaves the made-up ones within 31 bits.
const firstMadeUpOID = 2_100_000_000

// plainName matches the names that mean the same to every parser on the way.
var plainName = regexp.MustCompile(`^\w+$`)

// ReadsMetadata reports whether the source reads the metadata tables. It then shows its Version of
// the lake, whichever the rest of the statement sees.
func (l Light) ReadsMetadata() bool { return !l.RealOIDs || l.RowCounts || l.Comments }

// LakeTables returns a query of the lake's tables. Of their facts, those that are not wanted are NULL.
func (l Light) LakeTables() string {
	v := l.Version
	width, remark, rows, from := "NULL::bigint AS width", "NULL::text AS remark", "NULL::bigint AS least_rows, NULL::bigint AS most_rows", v.tables()
	if l.Widths && !l.RealOIDs {
		width, from = "width", from+" JOIN "+v.widths()+" AS w ON w.table_id = t.table_id"
	}
	if l.Comments {
		remark, from = "remark", from+" LEFT JOIN "+v.comments()+" AS c ON c.object_id = t.table_id"
	}
	if l.RowCounts {
		rows, from = "least_rows, most_rows", from+" LEFT JOIN "+v.rowCounts()+" AS n ON n.table_id = t.table_id"
	}
	if plainName.MatchString(l.Only) {
		from += " WHERE table_name = '" + l.Only + "'"
	}
	return v.query("SELECT schema_name, table_name, t.table_id AS id, " + width + ", " + remark + ", " + rows + " FROM " + from)
}

// tablesFromMetadata is like tablesFromColumns, and has the facts too.
func (l Light) tablesFromMetadata() string {
	names := "SELECT '" + catalog + "' AS database_name, * FROM (" + l.LakeTables() + ") AS lake"
	for i, r := range l.InMemory {
		if !r.IsView {
			names += fmt.Sprintf(" UNION ALL SELECT 'memory', %s, %s, %d, NULL, NULL, NULL, NULL", inHex(r.Schema), inHex(r.Name), -1-i)
		}
	}
	return fmt.Sprintf("SELECT s.database_name, s.database_oid, s.schema_name, s.oid AS schema_oid, n.table_name, %d + n.id AS table_oid, "+
		"false AS internal, width, remark, least_rows, most_rows, (s.database_name, s.schema_name, n.id) AS place "+
		"FROM (%s) AS n JOIN system.main.duckdb_schemas() AS s ON %s AND %s",
		firstMadeUpOID, names, sameBytes("s.database_name", "n.database_name"), sameBytes("s.schema_name", "n.schema_name"))
}

func inHex(text string) string { return sqltext.FromHex(sqltext.Hex(text)) }

// sameBytes compares two texts whatever the default collation is.
func sameBytes(a, b string) string {
	return "system.main.encode(" + a + ") = system.main.encode(" + b + ")"
}

const inLake = "t.database_name = '" + catalog + "'"

// tables returns the FROM item t. Its rows go through one list, so that this part of the plan
// is the same wherever a statement uses the macro, and DuckDB runs it only once.
func (l Light) tables() string {
	fields := "t.database_name, t.database_oid, t.schema_name, t.schema_oid, t.table_name, t.table_oid, t.internal, t.width"
	if l.Comments {
		fields += ", remark"
	}
	if l.RowCounts {
		fields += ", least_rows, most_rows"
	}
	from := "(" + tablesFromColumns + ") AS t"
	switch {
	case !l.RealOIDs:
		from = "(" + l.tablesFromMetadata() + ") AS t"
	case l.Comments || l.RowCounts:
		from += " LEFT JOIN (" + l.LakeTables() + ") AS f ON " + inLake +
			" AND " + sameBytes("f.schema_name", "t.schema_name") + " AND " + sameBytes("f.table_name", "t.table_name")
	}
	return "(SELECT unnest(tables, recursive := true) FROM (SELECT list(struct_pack(" + fields + ") ORDER BY t.place ASC) AS tables FROM " + from + ")) AS t"
}

// rowsFrom returns a query with the columns of the built-in. from is a FROM item like that of tables.
func (l Light) rowsFrom(from string) string {
	ofLake := func(value string) string { return "CASE WHEN " + inLake + " THEN " + value + " END" }
	comment, size, width := l.unknown("comment", "VARCHAR"), l.unknown("estimated_size", "BIGINT"), l.unknown("column_count", "BIGINT")
	if l.Comments {
		comment = "t.remark"
	}
	if l.RowCounts {
		count := "coalesce(t.least_rows, 0)"
		if l.UncountedIsNull {
			count = "t.least_rows"
		}
		size = ofLake("CASE WHEN t.least_rows < t.most_rows THEN " + size + " ELSE " + count + " END")
	}
	if l.Widths || l.RealOIDs {
		width = "t.width"
	}
	return "SELECT " + strings.Join([]string{
		"t.database_name, t.database_oid, t.schema_name, t.schema_oid, t.table_name, t.table_oid",
		comment + ` AS "comment"`,
		l.unknown("tags", "MAP(VARCHAR, VARCHAR)") + " AS tags",
		`t.internal, t.database_name = 'temp' AS "temporary"`,
		ofLake("false") + " AS has_primary_key",
		size + " AS estimated_size",
		width + " AS column_count",
		ofLake("0::BIGINT") + " AS index_count",
		ofLake("0::BIGINT") + " AS check_constraint_count",
		l.unknown("sql", "VARCHAR") + ` AS "sql"`,
	}, ", ") + " FROM " + from
}

// Macro returns the light source for a transaction of catproxy's own, which must stay open while it exists.
func (l Light) Macro() Macro { return macro("duckdb_tables", l.rowsFrom(l.tables())) }

// MacroFor returns the light source for the client's transaction with a pin. A worker can end a
// transaction in silence, so in any other the macro gives the built-in's rows.
func (l Light) MacroFor(pin Pin) Macro {
	// DuckDB works the condition out while it plans, and drops the other branch.
	return macro("duckdb_tables", fmt.Sprintf("%[1]s WHERE %[3]s <> %[4]d UNION ALL %[2]s WHERE %[3]s = %[4]d",
		builtIn, l.rowsFrom(l.tables()), transactionStart, pin.Began))
}

// UncountedTables has a row if the built-in gives NULL as some table's row count. It scans.
const UncountedTables = "SELECT DISTINCT 1 FROM system.main.duckdb_tables() WHERE database_name = '" + catalog + "' AND estimated_size IS NULL"

// Each of the queries below has a row if something stands in the way of the light source.

// UnboundViews has one if duckdb_columns() would bind a view. DuckDB keeps the columns that it
// finds for as long as the version of the catalog, even if they come of DDL that is rolled back.
const UnboundViews = "SELECT DISTINCT 1 FROM duckdb_views() WHERE database_name = '" + catalog + "' AND NOT is_bound"

// SchemasOfOneName has one if two of the schemas that duckgres lists may have one name, since
// it renames main and invents others.
const SchemasOfOneName = "SELECT 1 FROM duckdb_schemas() WHERE database_name = '" + catalog +
	"' AND schema_name IN ('public', 'pg_catalog', 'information_schema', 'pg_toast')"

// RelationsOfOneName has one if two of the lake's relations have one of the names. It is run over the light source.
func RelationsOfOneName(names []string) wire.Call {
	call := wire.Call{}
	var params []string
	for i, name := range names {
		call.Params, params = append(call.Params, []byte(name)), append(params, fmt.Sprint("$", i+1))
	}
	call.SQL = "SELECT 1 FROM (SELECT database_name, table_name FROM duckdb_tables() UNION ALL SELECT database_name, view_name FROM duckdb_views()) AS r " +
		"WHERE database_name = '" + catalog + "' AND table_name IN (" + strings.Join(params, ", ") + ") GROUP BY table_name HAVING count(*) > 1"
	return call
}
