package ducklake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file finds the views of duckgres's that use the list of tables otherwise than catproxy expects.

const mark = "catproxy:unknown"

// markedTables has a mark in each column that a light source may not know, and lacks those that it lacks.
var markedTables = fmt.Sprintf(
	`SELECT * REPLACE (%[1]s AS "comment", MAP {'': %[1]s} AS tags, %[1]s AS "sql", `+
		`length(%[1]s) AS estimated_size, length(%[1]s) AS column_count) FROM (%[2]s) AS t`,
	"table_name || '"+mark+"'", builtIn)

// expectedColumns are those that the views are known to make out of the marked ones.
var expectedColumns = []string{"reltuples", "relnatts", "n_live_tup"}

// leadsToMarks matches the text of a view that may read a marked column, or one that is made of those.
var leadsToMarks = regexp.MustCompile(`(?i)(select|distinct|[,.]) ?\*|\bcolumns\(|` +
	`comment|description|tags|\bsql\b|estimated_size|column_count|` +
	strings.Join(expectedColumns, "|"))

// overMarkedTables returns the view's query with subqueries in the place of its WITH queries.
func (v *view) overMarkedTables() string {
	if v == listOfTables {
		return markedTables
	}
	return withNames.ReplaceAllStringFunc(v.query, func(name string) string {
		for _, needed := range v.needs {
			if needed.withName == name {
				return "(" + needed.overMarkedTables() + ")"
			}
		}
		return name
	})
}

// UnexpectedViews returns a query of the names of those views. Such a view does not bind over a light source,
// or makes one of its other columns out of a marked one. The views are only planned, which can neither fail nor scan.
func (v *Views) UnexpectedViews() string {
	otherColumns := "SELECT COLUMNS(lambda c: c NOT IN (" + sqltext.QuoteAll(expectedColumns) + ")) FROM "
	plans := []string{"SELECT NULL AS view_name, NULL AS plan, false AS is_pruned"}
	for _, name := range slices.Sorted(maps.Keys(v.byName)) {
		one := v.byName[name]
		if !one.isDuckgres {
			continue
		}
		// The optimizer prunes the marks that no column needs. It runs only where it has to, because
		// json_serialize_plan reports an internal error for some optimized joins.
		plans = append(plans, fmt.Sprintf("SELECT %s, json_serialize_plan(%s, optimize := %t)::text, %[3]t",
			inHex(one.name), inHex(otherColumns+"("+one.overMarkedTables()+")"), leadsToMarks.MatchString(one.query)))
	}
	return "SELECT view_name FROM (" + strings.Join(plans, " UNION ALL ") +
		`) AS plans WHERE plan NOT LIKE '{"error":false%' OR is_pruned AND contains(plan, '` + mark + `')`
}

// Reads reports whether the statement reads one of the views that [Views.UnexpectedViews] has named.
func (in Inlining) Reads(names []string) bool {
	return slices.ContainsFunc(in.needs, func(v *view) bool { return v.isDuckgres && slices.Contains(names, v.name) })
}
