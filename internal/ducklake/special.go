package ducklake

import (
	"slices"
	"strings"
)

// This file knows the names that duckgres treats specially in its catalog views.

// duckgresTablePrefix begins the names of the tables that duckgres keeps for itself.
const duckgresTablePrefix = "__duckgres_"

// hiddenNames are the names that duckgres leaves out of information_schema.tables and pg_tables, in every schema. The
// list is that of one release.
var hiddenNames = strings.Fields(`
	__duckgres_column_metadata __duckgres_iceberg_column_metadata

	information_schema_columns_compat information_schema_tables_compat information_schema_schemata_compat
	information_schema_views_compat information_schema_sequences_compat information_schema_routines_compat

	pg_attribute pg_class_full pg_collation pg_database pg_inherits pg_matviews pg_namespace pg_partitioned_table
	pg_policy pg_publication pg_publication_rel pg_publication_tables pg_rewrite pg_roles pg_rules pg_sequences
	pg_stat_activity pg_stat_statements pg_stat_user_tables pg_statio_user_tables pg_statistic_ext pg_tables pg_views
`)

// hiddenPrefixes are the beginnings of more names that duckgres leaves out of information_schema.tables, if at least
// one more character follows. pg_tables does list those names.
var hiddenPrefixes = []string{"duckdb", "sqlite", "pragma"}

// Special reports whether duckgres's catalog views may hide a relation of that name, or list one that the lake does
// not have.
func Special(name string) bool {
	hasHiddenPrefix := slices.ContainsFunc(hiddenPrefixes, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
	return hasHiddenPrefix || isNamedLikeDuckgresRelation(name)
}

// isNamedLikeDuckgresRelation reports whether duckgres could give the name to a relation of its own. It goes by the
// pattern of those names instead of a list, since new releases add more of them.
func isNamedLikeDuckgresRelation(name string) bool {
	return strings.HasPrefix(name, "pg_") ||
		strings.HasPrefix(name, "information_schema_") ||
		strings.HasSuffix(name, "_compat") ||
		strings.HasPrefix(name, duckgresTablePrefix)
}
