package ducklake

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// Names is a set of tables and views, in the form of queries that list them without a scan. A [StandIn] builds its
// rows from such a set.
type Names struct {
	// all is a query of the tables and views, with the columns schema_name, relation_name and is_view.
	all string
	// tables is a query with the same columns as all, but without the views.
	tables string
}

// ListedNames are the tables and views that information_schema.columns and information_schema.views show, which any
// login may read. Reading them fetches no statistics, but binds every view. The set includes the relations of DuckDB's
// memory catalog, which pg_tables does not list.
var ListedNames = func() Names {
	const columns = "SELECT table_schema AS schema_name, table_name AS relation_name"
	const views = columns + " FROM information_schema.views"
	// Each relation has exactly one first column. DISTINCT would not do instead, since two catalogs can each have a
	// relation of the same name, which is then listed twice.
	const tablesAndViews = columns + " FROM information_schema.columns WHERE ordinal_position = 1"

	tableRows := clauses(
		"SELECT schema_name, relation_name, false AS is_view",
		"FROM "+subquery(tablesAndViews, "EXCEPT ALL", views)+" AS t",
	)
	viewRows := clauses(
		"SELECT schema_name, relation_name, true",
		"FROM "+subquery(views)+" AS v",
	)
	return Names{all: unionAll(tableRows, viewRows), tables: tableRows}
}()

// A StandIn writes queries that imitate information_schema.tables and pg_tables without a scan. They copy what one
// release of duckgres does, so they are for the cases in which the instance's own [Views] cannot be used.
type StandIn struct {
	// Names has the tables and views to list.
	Names Names
	// Ordinary is the caller's promise that the client's statement keeps no row whose name is [Special]. The query
	// then need not filter those names out, which makes it much shorter.
	Ordinary bool
}

// HasStandIn reports whether a [StandIn] can imitate the catalog relation.
func HasStandIn(source planner.Source) bool {
	return source == planner.Tables || source == planner.PGTables
}

// Query returns the query that imitates a catalog relation. It panics unless [HasStandIn] is true of that relation.
//
// The query begins with the relation's name in a comment. duckgres decides by such words how to translate the whole
// statement, so the name must not vanish from the text.
func (s StandIn) Query(source planner.Source) string {
	comment := "/* " + string(source) + " */ "
	switch source {
	case planner.Tables:
		return comment + s.informationSchemaTables()
	case planner.PGTables:
		return comment + s.pgTables()
	}
	panic(fmt.Sprintf("no stand-in for %q", source))
}

// shownSchema is the expression for a schema's name as duckgres shows it: the stored schema main is called public.
const shownSchema = "CASE WHEN schema_name = 'main' THEN 'public' ELSE schema_name END"

// pgTables returns the query that imitates duckgres's pg_tables.
func (s StandIn) pgTables() string {
	query := clauses(
		selectList(
			shownSchema+" AS schemaname",
			"relation_name AS tablename",
			"'duckdb' AS tableowner",
			"NULL::int AS tablespace",
			"false AS hasindexes",
			"false AS hasrules",
			"false AS hastriggers",
		),
		"FROM "+subquery(s.Names.tables)+" AS n",
		"WHERE schema_name NOT LIKE '__ducklake_metadata_%'",
	)
	if !s.Ordinary {
		query += " AND relation_name NOT IN ('pg_type', " + sqltext.QuoteAll(hiddenNames) + ")"
	}
	return query
}

// informationSchemaTables returns the query that imitates duckgres's information_schema.tables. The columns that are
// always NULL are integers there too.
func (s StandIn) informationSchemaTables() string {
	query := clauses(
		selectList(
			"current_database() AS table_catalog",
			shownSchema+" AS table_schema",
			"relation_name AS table_name",
			"CASE WHEN is_view THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type",
			"NULL::int AS self_referencing_column_name",
			"NULL::int AS reference_generation",
			"NULL::int AS user_defined_type_catalog",
			"NULL::int AS user_defined_type_schema",
			"NULL::int AS user_defined_type_name",
			"'YES' AS is_insertable_into",
			"'NO' AS is_typed",
			"NULL::int AS commit_action",
		),
		"FROM "+subquery(s.Names.all)+" AS n",
	)
	if !s.Ordinary {
		query += " WHERE relation_name NOT IN (" + sqltext.QuoteAll(hiddenNames) + ")"
		for _, prefix := range hiddenPrefixes {
			query += " AND relation_name NOT LIKE '" + prefix + "_%'"
		}
	}
	return query
}

// UnusualTables checks the columns of information_schema.tables to which a [StandIn] gives the same value in every row.
// It has a row if duckgres gives any table another value. If those columns are constants in duckgres's view too,
// DuckDB answers the query without a scan.
const UnusualTables = "SELECT 1 FROM information_schema.tables" +
	" WHERE is_insertable_into IS DISTINCT FROM 'YES'" +
	" OR is_typed IS DISTINCT FROM 'NO'" +
	" OR self_referencing_column_name IS NOT NULL" +
	" OR reference_generation IS NOT NULL" +
	" OR user_defined_type_catalog IS NOT NULL" +
	" OR user_defined_type_schema IS NOT NULL" +
	" OR user_defined_type_name IS NOT NULL" +
	" OR commit_action IS NOT NULL" +
	" LIMIT 1"
