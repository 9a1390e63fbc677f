package ducklake

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// DuckDB looks a name up among the user's objects before its own. So a user's table, view or macro can hide a
// catalog relation or a function, and change what a catalog read means. This file compares the names in a
// statement with those that an [Audit] has found in the lake, or a [Survey] on the DuckDB instance.

// duckDBLists are the views of DuckDB's that its other catalog views name without a schema. A user's table with
// one of these names can therefore change a statement that does not name it.
var duckDBLists = []string{
	"duckdb_columns",
	"duckdb_constraints",
	"duckdb_databases",
	"duckdb_indexes",
	"duckdb_schemas",
	"duckdb_tables",
	"duckdb_types",
	"duckdb_views",
}

// hidesRelation reports whether one of a user's relations may take the place of a catalog relation that a statement
// reads, directly or through a catalog view. The names must be in lower case.
func hidesRelation(relations []string, reach *planner.Reach) bool {
	return shareAName(relations, reach.Hideable) || shareAName(relations, duckDBLists)
}

// hidesFunction reports whether one of a user's macros may take the place of a function that a statement calls, or
// of one of DuckDB's lists on which the catalog views are built. The names must be in lower case.
func hidesFunction(macros []string, reach *planner.Reach) bool {
	return shareAName(macros, reach.Calls) || slices.ContainsFunc(macros, isNamedLikeDuckDBList)
}

// isNamedLikeDuckDBList reports whether a name in lower case begins like those of duckdb_tables(), duckdb_views()
// and the other functions and views with which DuckDB lists its catalog.
func isNamedLikeDuckDBList(name string) bool {
	return strings.HasPrefix(name, "duckdb_")
}

func shareAName(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// mayBeAmong reports whether a stored name may be one of the sorted names that the planner has found in a statement.
// The planner's names are in lower case and may be cut short. A name that is long or not ASCII cannot be compared
// with them reliably, and so always counts.
func mayBeAmong(name string, sorted []string) bool {
	_, found := slices.BinarySearch(sorted, strings.ToLower(name))
	mayBeCutShort := len(name) >= sqltext.MaxName-utf8.UTFMax
	isBeyondASCII := strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
	return found || mayBeCutShort || isBeyondASCII
}
