package ducklake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// Names is a set of tables and views, from which the catalog relations that
// duckgres is slow to read can be built.
type Names struct {
	// Queries with the columns schema_name, relation_name and is_view.
	all, tables string
}

// ListedNames are those that information_schema.columns and .views show between them,
// which any login may read. They fetch no statistics, but bind every view. They include the memory
// catalog's, which pg_tables does not list.
var ListedNames = func() Names {
	const views = "SELECT table_schema AS schema_name, table_name AS relation_name FROM information_schema.views"
	// One row for each relation, since two catalogs can have the same name.
	tables := "SELECT schema_name, relation_name, false AS is_view FROM (SELECT table_schema AS schema_name, table_name AS relation_name " +
		"FROM information_schema.columns WHERE ordinal_position = 1 EXCEPT ALL " + views + ") AS t"
	return Names{all: tables + " UNION ALL SELECT schema_name, relation_name, true FROM (" + views + ") AS v", tables: tables}
}()

// internalNames are left out of duckgres's catalog relations in every schema.
var internalNames = strings.Fields(`__duckgres_column_metadata __duckgres_iceberg_column_metadata
	information_schema_columns_compat information_schema_tables_compat information_schema_schemata_compat
	information_schema_views_compat information_schema_sequences_compat information_schema_routines_compat
	pg_attribute pg_class_full pg_collation pg_database pg_inherits pg_matviews pg_namespace pg_partitioned_table
	pg_policy pg_publication pg_publication_rel pg_publication_tables pg_rewrite pg_roles pg_rules pg_sequences
	pg_stat_activity pg_stat_statements pg_stat_user_tables pg_statio_user_tables pg_statistic_ext pg_tables pg_views`)

// internalPrefixes hide a longer name from information_schema alone.
var internalPrefixes = []string{"duckdb", "sqlite", "pragma"}

// looksInternal reports whether duckgres could give the name to a relation of its own. It goes by
// a rule, since releases add more of them.
func looksInternal(name string) bool {
	return strings.HasPrefix(name, "pg_") || strings.HasPrefix(name, "information_schema_") || strings.HasSuffix(name, "_compat") ||
		strings.HasPrefix(name, ownTablePrefix)
}

const ownTablePrefix = "__duckgres_"

// Special reports whether some catalog relation may hide or invent the name.
func Special(name string) bool {
	return looksInternal(name) ||
		slices.ContainsFunc(internalPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// A StandIn writes queries with the rows of duckgres's slow catalog relations. They imitate one
// release's views, and so are only for a login that cannot have the instance's own [Views].
type StandIn struct {
	Names Names
	// Ordinary promises that the statement keeps no row whose name is Special,
	// which makes for shorter SQL.
	Ordinary bool
}

const shownSchema = "CASE WHEN schema_name = 'main' THEN 'public' ELSE schema_name END"

// HasStandIn reports whether [StandIn.Query] can be asked for source.
func HasStandIn(source planner.Source) bool {
	return source == planner.Tables || source == planner.PGTables
}

// Query returns the stand-in for one relation. It keeps the relation's name in a comment,
// since duckgres goes by such words when it decides how to translate the whole statement.
func (s StandIn) Query(source planner.Source) string {
	return "/* " + string(source) + " */ " + s.rows(source)
}

func (s StandIn) rows(source planner.Source) string {
	switch source {
	case planner.Tables:
		return s.tables()
	case planner.PGTables:
		return "SELECT " + shownSchema + " AS schemaname, relation_name AS tablename, 'duckdb' AS tableowner, " +
			"NULL::int AS tablespace, false AS hasindexes, false AS hasrules, false AS hastriggers " +
			"FROM (" + s.Names.tables + ") AS n" + s.pgFilter()
	}
	panic(fmt.Sprintf("no stand-in for %q", source))
}

const visibleSchema = "schema_name NOT LIKE '__ducklake_metadata_%'"

func (s StandIn) pgFilter() string {
	if s.Ordinary {
		return " WHERE " + visibleSchema
	}
	return " WHERE " + visibleSchema + " AND relation_name NOT IN ('pg_type', " + sqltext.QuoteAll(internalNames) + ")"
}

func (s StandIn) tables() string {
	from := "(" + s.Names.all + ") AS n"
	if !s.Ordinary {
		from += " WHERE relation_name NOT IN (" + sqltext.QuoteAll(internalNames) + ")"
		for _, prefix := range internalPrefixes {
			from += " AND relation_name NOT LIKE '" + prefix + "_%'"
		}
	}
	return "SELECT current_database() AS table_catalog, " + shownSchema + " AS table_schema, relation_name AS table_name, " +
		"CASE WHEN is_view THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type, " +
		"NULL::int AS self_referencing_column_name, NULL::int AS reference_generation, " +
		"NULL::int AS user_defined_type_catalog, NULL::int AS user_defined_type_schema, NULL::int AS user_defined_type_name, " +
		"'YES' AS is_insertable_into, 'NO' AS is_typed, NULL::int AS commit_action FROM " + from
}

// UnusualTables has a row if information_schema.tables has other values than the stand-in in
// the columns that are the same for every table. If they are constants there too, DuckDB
// answers it without a scan.
const UnusualTables = "SELECT 1 FROM information_schema.tables WHERE is_insertable_into IS DISTINCT FROM 'YES' OR is_typed IS DISTINCT FROM 'NO' " +
	"OR self_referencing_column_name IS NOT NULL OR reference_generation IS NOT NULL OR user_defined_type_catalog IS NOT NULL " +
	"OR user_defined_type_schema IS NOT NULL OR user_defined_type_name IS NOT NULL OR commit_action IS NOT NULL LIMIT 1"
