package ducklake

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/catproxy/catproxy/internal/wire"
)

// The light source is a temporary macro that takes the place of the built-in duckdb_tables()
// on one connection, also inside DuckDB's and duckgres's views. It makes the same rows from
// duckdb_columns(), which fetches no statistics. It is created in a transaction and gone
// before that commits, so no other statement or session ever meets it.

// DropLight ends the light source.
const DropLight = "DROP MACRO TABLE IF EXISTS temp.main.duckdb_tables"

// BuiltInColumns lists the columns of the built-in, with their types, in the form of expectedColumns.
const BuiltInColumns = "SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE SELECT * FROM system.main.duckdb_tables())"

const expectedColumns = "database_name VARCHAR, database_oid BIGINT, schema_name VARCHAR, schema_oid BIGINT, table_name VARCHAR, " +
	"table_oid BIGINT, comment VARCHAR, tags MAP(VARCHAR, VARCHAR), internal BOOLEAN, temporary BOOLEAN, has_primary_key BOOLEAN, " +
	"estimated_size BIGINT, column_count BIGINT, index_count BIGINT, check_constraint_count BIGINT, sql VARCHAR"

// KnowsBuiltIn reports whether the result of BuiltInColumns has the light source's columns.
func KnowsBuiltIn(result *wire.Result) bool {
	rows := result.Text()
	return len(rows) == 1 && len(rows[0]) == 1 && rows[0][0] == expectedColumns
}

// A Light describes one light source. A column that it has no true values for raises an
// error if a statement turns out to read it. Only the row counts, keys and checks of the
// tables outside the lake are NULL, for duckgres's views compute those and then drop the rows.
type Light struct {
	// Facts, if set, is a query of schema_name, table_name, remark and row_count for the
	// lake's tables. RowCounts and Comments say which of the two are true.
	Facts               string
	RowCounts, Comments bool
	// Sparse is set if Facts leaves out the tables that have no comment.
	Sparse bool
	// Began, if set, is [Sight.Began] of the transaction that the macro is for. A worker can
	// end a transaction in silence, and in any other the macro gives the built-in's rows.
	Began int64
}

func unknown(column, dataType string) string {
	return fmt.Sprintf("CAST(error('catproxy: the light source does not know %s; see --light-source') AS %s)", column, dataType)
}

// tablesFromColumns has a row for each table, and its place in the order of the built-in.
const tablesFromColumns = `SELECT database_name, database_oid, schema_name, schema_oid, table_name, table_oid, internal, count(*) AS width, min(place) AS place
FROM (SELECT *, row_number() OVER () AS place FROM system.main.duckdb_columns())
WHERE table_oid NOT IN (SELECT view_oid FROM system.main.duckdb_views()) GROUP BY ALL`

const inLake = "t.database_name = '" + catalog + "'"

// tables returns the FROM item t. Its rows go through one list, so that this part of the plan
// is the same wherever a statement uses the macro, and DuckDB runs it only once.
func (l Light) tables() string {
	fields := "t.database_name, t.database_oid, t.schema_name, t.schema_oid, t.table_name, t.table_oid, t.internal, t.width"
	from := "(" + tablesFromColumns + ") AS t"
	if l.Facts != "" {
		fields += ", f.remark, f.row_count, known := f.table_name IS NOT NULL"
		// The names are compared as bytes, whatever the default collation.
		from += " LEFT JOIN (" + l.Facts + ") AS f ON " + inLake +
			" AND system.main.encode(f.schema_name) = system.main.encode(t.schema_name) AND system.main.encode(f.table_name) = system.main.encode(t.table_name)"
	}
	return "(SELECT unnest(tables, recursive := true) FROM (SELECT list(struct_pack(" + fields + ") ORDER BY t.place ASC) AS tables FROM " + from + ")) AS t"
}

// fact returns the expression for a column that comes from Facts, if it is wanted.
func (l Light) fact(wanted bool, value, otherwise string) string {
	switch {
	case !wanted:
		return otherwise
	case l.Sparse:
		return value
	}
	return "CASE WHEN " + inLake + " AND NOT t.known THEN " + otherwise + " ELSE " + value + " END" // as after expiry
}

// Create returns the statement that puts l in place. A transaction must be open.
func (l Light) Create() string {
	const create = "CREATE OR REPLACE TEMP MACRO duckdb_tables() AS TABLE "
	ofLake := func(value string) string { return "CASE WHEN " + inLake + " THEN " + value + " END" }
	rows := "SELECT " + strings.Join([]string{
		"t.database_name, t.database_oid, t.schema_name, t.schema_oid, t.table_name, t.table_oid",
		l.fact(l.Comments, "t.remark", unknown("comment", "VARCHAR")) + ` AS "comment"`,
		unknown("tags", "MAP(VARCHAR, VARCHAR)") + " AS tags",
		`t.internal, t.database_name = 'temp' AS "temporary"`,
		ofLake("false") + " AS has_primary_key",
		l.fact(l.RowCounts, "t.row_count", unknown("estimated_size", "BIGINT")) + " AS estimated_size",
		"t.width AS column_count",
		ofLake("0::BIGINT") + " AS index_count",
		ofLake("0::BIGINT") + " AS check_constraint_count",
		unknown("sql", "VARCHAR") + ` AS "sql"`,
	}, ", ") + " FROM " + l.tables()
	if l.Began == 0 {
		return create + rows
	}
	// DuckDB works the condition out while it plans, and drops the other branch.
	return fmt.Sprintf(create+"SELECT * FROM system.main.duckdb_tables() WHERE %s <> %d UNION ALL %s WHERE %[1]s = %[2]d", transactionStart, l.Began, rows)
}

// Facts returns the query for [Light.Facts] that reads the metadata tables at one snapshot.
// Row counts have no history, so they are the newest. It has no rows if the snapshot has expired.
func (m Metadata) Facts(snapshot int64) string {
	return "SELECT s.schema_name, t.table_name, c.value AS remark, coalesce(n.record_count, 0) AS row_count FROM " +
		m.live("ducklake_table", snapshot) + " AS t JOIN " + m.live("ducklake_schema", snapshot) + " AS s ON s.schema_id = t.schema_id LEFT JOIN " +
		m.live("ducklake_tag", snapshot) + " AS c ON c.object_id = t.table_id AND c.key = 'comment' LEFT JOIN " +
		m.prefix + "ducklake_table_stats AS n ON n.table_id = t.table_id " +
		fmt.Sprintf("WHERE EXISTS (SELECT 1 FROM %sducklake_snapshot WHERE snapshot_id = %d)", m.prefix, snapshot)
}

// Comments returns the statement whose result [ParseComments] reads. Like [Metadata.Names],
// it holds only if the snapshot is still there afterwards.
func (m Metadata) Comments(snapshot int64) string {
	return "SELECT schema_name, table_name, remark FROM (" + m.Facts(snapshot) + ") AS f WHERE remark IS NOT NULL"
}

// Comments are those of a lake's tables, for a transaction that must not read the metadata
// tables itself. They are never changed.
type Comments struct {
	// Facts is a query for a Sparse [Light].
	Facts string
	// Tables are the schema and name of each table that has a comment.
	Tables [][2]string
}

// Size returns an estimate of the bytes that c keeps alive.
func (c *Comments) Size() int { return 2*len(c.Facts) + 32*len(c.Tables) }

// ParseComments reads the result of [Metadata.Comments].
func ParseComments(result *wire.Result) (*Comments, error) {
	// duckgres goes by the words in a text when it translates it, so these are written in hex.
	text := func(value string) string { return "'" + hex.EncodeToString([]byte(value)) + "'" }
	c, values := &Comments{}, []string{"(NULL::VARCHAR, NULL::VARCHAR, NULL::VARCHAR)"}
	for _, row := range result.Text() {
		if len(row) != 3 {
			return nil, fmt.Errorf("a row of the comments has %d values, not 3", len(row))
		}
		c.Tables = append(c.Tables, [2]string{row[0], row[1]})
		values = append(values, "("+text(row[0])+", "+text(row[1])+", "+text(row[2])+")")
	}
	c.Facts = "SELECT system.main.decode(from_hex(s)) AS schema_name, system.main.decode(from_hex(t)) AS table_name, " +
		"system.main.decode(from_hex(c)) AS remark, NULL::BIGINT AS row_count FROM (VALUES " + strings.Join(values, ", ") + ") AS v(s, t, c)"
	return c, nil
}

// CountSchemaNames gives 2 if two of the schemas that duckgres lists may have one name, since
// it renames main and invents others, and else 1.
const CountSchemaNames = "SELECT least(1 + count(*), 2) FROM duckdb_schemas() WHERE database_name = '" + catalog +
	"' AND schema_name IN ('public', 'pg_catalog', 'information_schema', 'pg_toast')"

// CountNamed returns a statement that gives how many of the lake's relations have the
// most common of some names. It fetches no statistics.
func CountNamed(names []string) wire.Call {
	call := wire.Call{}
	var params []string
	for i, name := range names {
		call.Params, params = append(call.Params, []byte(name)), append(params, fmt.Sprint("$", i+1))
	}
	call.SQL = "SELECT coalesce(max(n), 0) FROM (SELECT count(DISTINCT table_oid) AS n FROM duckdb_columns() WHERE database_name = '" + catalog +
		"' AND table_name IN (" + strings.Join(params, ", ") + ") GROUP BY table_name) AS counts"
	return call
}
