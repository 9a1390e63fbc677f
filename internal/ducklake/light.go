package ducklake

import (
	"fmt"
	"regexp"
)

// The light source takes the place of DuckDB's own duckdb_tables(), and lists the same tables without fetching
// their statistics. Its query has three layers, from the inside out:
//
//  1. tablesFromMetadata or tablesFromColumns finds the tables.
//  2. listedTables puts them in order, and sees to it that they are read only once.
//  3. rowsFrom, in light_columns.go, gives them the columns of duckdb_tables().
//
// The query goes either into the client's statement (inline.go) or into a temporary macro (macro.go).

// A Light describes one light source: where it takes the tables from, and which facts about them it supplies.
// Each fact costs a join, so a caller asks only for those that the client's statement may read.
//
// Of a table outside the lake, the light source never has the row count, keys, indexes or checks. They are NULL.
type Light struct {
	// RealOIDs takes the tables from duckdb_columns(). That has the tables of all catalogs with their true OIDs,
	// and shows a transaction's own DDL, but it binds every view. Without RealOIDs, the tables are those of Version
	// and InMemory, and their OIDs are made up.
	RealOIDs bool
	// JoinedByOIDs is set if the client's statement may join the tables with another of the catalog's lists by OIDs.
	JoinedByOIDs bool
	// InMemory has the relations of DuckDB's memory catalog. The tables among them are listed beside the lake's.
	// It is ignored if RealOIDs is set.
	InMemory []MemoryRelation
	// Version is the state of the lake to read from the metadata tables. It is needed only if
	// [Light.ReadsMetadata] reports true.
	Version Version
	// RowCounts asks for the row count of each of the lake's tables.
	RowCounts bool
	// Comments asks for the comment on each of the lake's tables.
	Comments bool
	// Widths asks for the number of columns of each of the lake's tables.
	Widths bool
	// UncountedIsNull gives NULL instead of 0 as the row count of a table that was never written, as some builds of
	// DuckLake do.
	UncountedIsNull bool
	// Only names the one table of the lake that matters to the statement, if there is one. The source may then
	// leave the others out.
	Only string
	// MustNotFail makes a column without a true value NULL, where it would otherwise raise an error. It is for a
	// client's transaction, which an error would abort.
	MustNotFail bool
}

// ReadsMetadata reports whether the light source reads the metadata tables. What it reads there is as of
// [Light.Version], even if the rest of the statement sees another snapshot.
func (l Light) ReadsMetadata() bool {
	return !l.RealOIDs || l.RowCounts || l.Comments
}

// plainName matches a name that needs no escaping in a string constant, and so means the same to each of the parsers
// on its way: those of duckgres, DuckDB and the metadata database.
var plainName = regexp.MustCompile(`^\w+$`)

// LakeTables returns a query of the metadata tables, with a row for each of the lake's tables. Its columns are
// schema_name, table_name, id, width, remark (the comment), least_rows and most_rows. A fact that the source does not
// take from the metadata is NULL.
func (l Light) LakeTables() string {
	v := l.Version
	from := v.tables()

	width := "NULL::bigint AS width"
	if l.Widths && !l.RealOIDs {
		width = "width"
		from += " JOIN " + v.widths() + " AS w ON w.table_id = t.table_id"
	}
	comment := "NULL::text AS remark"
	if l.Comments {
		comment = "remark"
		from += " LEFT JOIN " + v.comments() + " AS c ON c.object_id = t.table_id"
	}
	rowCounts := "NULL::bigint AS least_rows, NULL::bigint AS most_rows"
	if l.RowCounts {
		rowCounts = "least_rows, most_rows"
		from += " LEFT JOIN " + v.rowCounts() + " AS n ON n.table_id = t.table_id"
	}

	query := clauses(
		selectList("schema_name", "table_name", "t.table_id AS id", width, comment, rowCounts),
		"FROM "+from,
	)
	if plainName.MatchString(l.Only) {
		query += " WHERE table_name = '" + l.Only + "'"
	}
	return v.query(query)
}

// firstMadeUpOID is added to a table's ID in the metadata to make up its OID. It is far above the OIDs that DuckDB
// gives out, and leaves room for 47 million IDs before an OID no longer fits in a signed 32-bit integer.
const firstMadeUpOID = 2_100_000_000

// tablesFromMetadata returns a subquery with a row for each table of the lake and of [Light.InMemory]. The tables'
// OIDs are made up, while those of their databases and schemas are DuckDB's own. The column place orders the rows.
func (l Light) tablesFromMetadata() string {
	tables := []string{
		"SELECT '" + catalog + "' AS database_name, * FROM " + subquery(l.LakeTables()) + " AS lake",
	}
	for i, relation := range l.InMemory {
		if relation.IsView {
			continue
		}
		id := -1 - i // No table of the lake has a negative ID.
		tables = append(tables, fmt.Sprintf(
			"SELECT 'memory', %s, %s, %d, NULL, NULL, NULL, NULL", inHex(relation.Schema), inHex(relation.Name), id,
		))
	}
	return subquery(
		selectList(
			"s.database_name",
			"s.database_oid",
			"s.schema_name",
			"s.oid AS schema_oid",
			"n.table_name",
			number(firstMadeUpOID)+" + n.id AS table_oid",
			"false AS internal",
			"width",
			"remark",
			"least_rows",
			"most_rows",
			"(s.database_name, s.schema_name, n.id) AS place",
		),
		"FROM "+subquery(unionAll(tables...))+" AS n",
		"JOIN system.main.duckdb_schemas() AS s",
		"ON "+sameBytes("s.database_name", "n.database_name"),
		"AND "+sameBytes("s.schema_name", "n.schema_name"),
	)
}

// tablesFromColumns is a subquery with a row for each table of every catalog, made by grouping the rows of
// duckdb_columns(). The column place orders the rows as DuckDB's own duckdb_tables() would.
var tablesFromColumns = subquery(
	selectList(
		"database_name",
		"database_oid",
		"schema_name",
		"schema_oid",
		"table_name",
		"table_oid",
		"internal",
		"count(*) AS width",
		"min(place) AS place",
	),
	"FROM (SELECT *, row_number() OVER () AS place FROM system.main.duckdb_columns())",
	// duckdb_columns() lists the columns of views too.
	"WHERE table_oid NOT IN (SELECT view_oid FROM system.main.duckdb_views())",
	"GROUP BY ALL",
)

// tablesWithFacts returns a FROM item in which t has a row for each table. The item also has the columns for the
// comments and row counts, if the source is to supply them.
func (l Light) tablesWithFacts() string {
	if !l.RealOIDs {
		return l.tablesFromMetadata() + " AS t"
	}
	if !l.Comments && !l.RowCounts {
		return tablesFromColumns + " AS t"
	}
	// The metadata tables do not know DuckDB's OIDs, so the facts are joined by name.
	return clauses(
		tablesFromColumns+" AS t",
		"LEFT JOIN "+subquery(l.LakeTables())+" AS f",
		"ON t."+ofTheLake,
		"AND "+sameBytes("f.schema_name", "t.schema_name"),
		"AND "+sameBytes("f.table_name", "t.table_name"),
	)
}

// listedTables returns a FROM item named t, with the tables in order.
//
// The rows are packed into one list and unpacked again, which keeps DuckDB from pushing a statement's filters into
// this part of the plan. The part is then the same wherever the statement uses the light source, and DuckDB runs it
// only once.
func (l Light) listedTables() string {
	fields := []string{
		"t.database_name",
		"t.database_oid",
		"t.schema_name",
		"t.schema_oid",
		"t.table_name",
		"t.table_oid",
		"t.internal",
		"t.width",
	}
	if l.Comments {
		fields = append(fields, "remark")
	}
	if l.RowCounts {
		fields = append(fields, "least_rows", "most_rows")
	}
	packed := subquery(
		"SELECT list(struct_pack("+commaList(fields...)+") ORDER BY t.place ASC) AS tables",
		"FROM "+l.tablesWithFacts(),
	)
	return subquery("SELECT unnest(tables, recursive := true) FROM", packed) + " AS t"
}
