package ducklake

import (
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// imitatedColumns are the columns of DuckDB's own duckdb_tables(), which the light source has too. They are in
// DuckDB's order, and the types are spelled as DuckDB prints them.
var imitatedColumns = []struct{ name, dataType string }{
	{"database_name", "VARCHAR"},
	{"database_oid", "BIGINT"},
	{"schema_name", "VARCHAR"},
	{"schema_oid", "BIGINT"},
	{"table_name", "VARCHAR"},
	{"table_oid", "BIGINT"},
	{"comment", "VARCHAR"},
	{"tags", "MAP(VARCHAR, VARCHAR)"},
	{"internal", "BOOLEAN"},
	{"temporary", "BOOLEAN"},
	{"has_primary_key", "BOOLEAN"},
	{"estimated_size", "BIGINT"},
	{"column_count", "BIGINT"},
	{"index_count", "BIGINT"},
	{"check_constraint_count", "BIGINT"},
	{"sql", "VARCHAR"},
}

// noTables is a query with the columns of DuckDB's own duckdb_tables() and no rows. It does not scan.
const noTables = "SELECT * FROM system.main.duckdb_tables() LIMIT 0"

// scannedTables is a query of DuckDB's own duckdb_tables(). It names its columns, so that it has the same ones as
// the light source even if a release of DuckDB adds more.
var scannedTables = func() string {
	var names []string
	for _, column := range imitatedColumns {
		names = append(names, sqltext.QuoteName(column.name))
	}
	return selectList(names...) + " FROM system.main.duckdb_tables()"
}()

// compareColumns compares an instance's duckdb_tables() with the light source. rowType is the type of one of its
// rows, such as STRUCT(database_name VARCHAR, ...). hasAll is set if that has every column of the light source,
// with the same type. differs is set unless it has exactly those columns, in the same order.
func compareColumns(rowType string) (hasAll, differs bool) {
	actual := strings.ReplaceAll(rowType, `"`, "")
	actual = strings.TrimPrefix(actual, "STRUCT(")
	actual = strings.TrimSuffix(actual, ")")

	hasAll = true
	var expected []string
	for _, column := range imitatedColumns {
		declaration := column.name + " " + column.dataType
		expected = append(expected, declaration)
		// The commas keep a column from matching a part of another's name or type.
		if !strings.Contains(", "+actual+",", ", "+declaration+",") {
			hasAll = false
		}
	}
	return hasAll, actual != commaList(expected...)
}

// rowsFrom returns the light source's outermost query, which has the columns of DuckDB's own duckdb_tables(). from
// must be a FROM item named t, with the columns of [Light.listedTables].
func (l Light) rowsFrom(from string) string {
	columns := selectList(
		"t.database_name",
		"t.database_oid",
		"t.schema_name",
		"t.schema_oid",
		"t.table_name",
		"t.table_oid",
		l.commentColumn()+` AS "comment"`,
		l.unknownColumn("tags", "MAP(VARCHAR, VARCHAR)")+" AS tags",
		"t.internal",
		`t.database_name = 'temp' AS "temporary"`,
		// DuckLake has no keys, indexes or check constraints.
		onlyInLake("false")+" AS has_primary_key",
		l.rowCountColumn()+" AS estimated_size",
		l.widthColumn()+" AS column_count",
		onlyInLake("0::BIGINT")+" AS index_count",
		onlyInLake("0::BIGINT")+" AS check_constraint_count",
		l.unknownColumn("sql", "VARCHAR")+` AS "sql"`,
	)
	return columns + " FROM " + from
}

// commentColumn returns the expression for a table's comment.
func (l Light) commentColumn() string {
	if !l.Comments {
		return l.unknownColumn("comment", "VARCHAR")
	}
	return "t.remark"
}

// rowCountColumn returns the expression for a table's row count. The count is unknown if the metadata has two
// different ones for the table.
func (l Light) rowCountColumn() string {
	unknown := l.unknownColumn("estimated_size", "BIGINT")
	if !l.RowCounts {
		return unknown
	}
	// A table that was never written has no statistics, so its least_rows is NULL.
	count := "coalesce(t.least_rows, 0)"
	if l.UncountedIsNull {
		count = "t.least_rows"
	}
	return onlyInLake("CASE WHEN t.least_rows < t.most_rows THEN " + unknown + " ELSE " + count + " END")
}

// widthColumn returns the expression for a table's number of columns. A source that takes its tables from
// duckdb_columns() always has that number.
func (l Light) widthColumn() string {
	if !l.Widths && !l.RealOIDs {
		return l.unknownColumn("column_count", "BIGINT")
	}
	return "t.width"
}

// unknownColumn returns the expression for a column whose true value the light source does not have. It raises an
// error if a statement reads it after all, so that no wrong value reaches a client. With [Light.MustNotFail] it is
// NULL instead.
func (l Light) unknownColumn(name, dataType string) string {
	value := "error('catproxy: the light source does not know " + name + "')"
	if l.MustNotFail {
		value = "NULL"
	}
	return "CAST(" + value + " AS " + dataType + ")"
}

// onlyInLake returns an expression that has the given value for a table of the lake, and NULL for any other table.
// An error would not do for the others, since duckgres's views compute these columns before they drop those rows.
func onlyInLake(value string) string {
	return "CASE WHEN t." + ofTheLake + " THEN " + value + " END"
}
