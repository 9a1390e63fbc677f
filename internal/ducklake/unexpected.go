package ducklake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// In a client's transaction, the light source gives NULL for a column of duckdb_tables() that it does not know. If a
// new release of duckgres used such a column in one of its views, clients would get wrong values and no error.
//
// This file finds such views. It puts a mark into each of those columns, and has DuckDB plan each view over the marked
// list of tables. If the mark is still in the optimized plan, the view uses the column.

// mark is the text that is looked for in a view's plan.
const mark = "catproxy:unknown"

// markedTables is a query with the same columns as a light source. Each column that a light source may not know is
// an expression with the mark in it.
var markedTables = func() string {
	// Without the table's name, the optimizer could work out the length of the mark, and drop the mark itself.
	const marked = "table_name || '" + mark + "'"
	replaced := commaList(
		marked+` AS "comment"`,
		"MAP {'': "+marked+"} AS tags",
		marked+` AS "sql"`,
		"length("+marked+") AS estimated_size",
		"length("+marked+") AS column_count",
	)
	return clauses(
		"SELECT * REPLACE ("+replaced+")",
		"FROM "+subquery(scannedTables)+" AS t",
	)
}()

// expectedColumns are the columns that duckgres's views are known to compute from row counts and numbers of columns.
// The planner notices a statement that reads them, so a mark in them is no surprise.
var expectedColumns = []string{"reltuples", "relnatts", "n_live_tup"}

// mayReadMark matches the query of a view that may read a marked column. It can do so through a star or COLUMNS(), by
// the column's own name, or by the name of another view's column that is computed from it.
var mayReadMark = regexp.MustCompile(`(?i)(select|distinct|[,.]) ?\*|\bcolumns\(|` +
	`comment|description|tags|\bsql\b|estimated_size|column_count|` +
	strings.Join(expectedColumns, "|"))

// UnexpectedViews returns a query of the names of those views of duckgres's that a light source cannot serve safely.
// Such a view either cannot be planned over a light source, or uses a column that the source may not know in a way
// that catproxy does not expect.
//
// The views are only planned, and an error in that comes back as a value. So no view can make the query fail or scan.
func (v *Views) UnexpectedViews() string {
	// The first row only names the columns. The WHERE clause drops it, since its plan is NULL.
	plans := []string{"SELECT NULL AS view_name, NULL AS plan, false AS is_pruned"}
	for _, fullName := range slices.Sorted(maps.Keys(v.byName)) {
		one := v.byName[fullName]
		if one.isDuckgres {
			plans = append(plans, one.planOverMarkedTables())
		}
	}
	const (
		cannotBePlanned = `plan NOT LIKE '{"error":false%'`
		usesMark        = `is_pruned AND contains(plan, '` + mark + `')`
	)
	return clauses(
		"SELECT view_name",
		"FROM "+subquery(unionAll(plans...))+" AS plans",
		"WHERE "+cannotBePlanned+" OR "+usesMark,
	)
}

// planOverMarkedTables returns a query of one row: the view's name, its plan as JSON, and whether that plan is
// optimized. Only an optimized plan is pruned of the marks that no column needs.
func (v *view) planOverMarkedTables() string {
	otherColumns := clauses(
		"SELECT COLUMNS(lambda c: c NOT IN ("+sqltext.QuoteAll(expectedColumns)+"))",
		"FROM "+subquery(v.overMarkedTables()),
	)
	// json_serialize_plan reports an internal error for some optimized joins. So the optimizer runs only for a view
	// that may read a mark at all.
	optimize := mayReadMark.MatchString(v.query)
	return selectList(
		inHex(v.name),
		fmt.Sprintf("json_serialize_plan(%s, optimize := %t)::text", inHex(otherColumns), optimize),
		fmt.Sprint(optimize),
	)
}

// overMarkedTables returns the view's query as one that needs no WITH queries. Each view that it reads becomes a
// subquery, and duckdb_tables() becomes the marked list of tables.
func (v *view) overMarkedTables() string {
	if v == listOfTables {
		return markedTables
	}
	return withNames.ReplaceAllStringFunc(v.query, func(name string) string {
		for _, needed := range v.needs {
			if needed.withName == name {
				return subquery(needed.overMarkedTables())
			}
		}
		return name
	})
}

// Reads reports whether the statement reads one of the named views of duckgres's, directly or through another view.
// The names are those that [Views.UnexpectedViews] has found.
func (in Inlining) Reads(names []string) bool {
	return slices.ContainsFunc(in.needs, func(v *view) bool {
		return v.isDuckgres && slices.Contains(names, v.name)
	})
}
