// Package compat defines the views and macros in memory.main that stand in for
// PostgreSQL's catalogs, under the names and with the columns that duckgres
// shows. They are computed from DuckDB's own catalog on every read.
package compat

import (
	_ "embed" // for the definitions
	"regexp"
	"strings"
)

// ScopeVariable names the DuckDB variable that lists, in lower case, the
// schemas that a connection sees. It is unset for one that sees all.
const ScopeVariable = "visible_schemas"

var (
	//go:embed macros.sql
	macros string
	//go:embed views.sql
	views string
	//go:embed stubs.sql
	stubs string

	macroNames    = names(`CREATE MACRO (\w+)`, macros)
	relationNames = names(`CREATE (?:VIEW|TABLE) (\w+)`, views+stubs)
)

func names(pattern, sql string) map[string]bool {
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(sql, -1) {
		found[match[1]] = true
	}
	return found
}

// Definitions returns the SQL that creates everything in the current schema.
func Definitions() string { return macros + views + stubs }

// Redefinition returns the SQL that then gives a view another query, or adds one. In that, @ stands
// for the view as it was.
func Redefinition(view, query string) string {
	if old := regexp.MustCompile(`CREATE VIEW ` + view + ` AS([^;]*);`).FindStringSubmatch(views); old != nil {
		query = strings.ReplaceAll(query, "@", "("+old[1]+")")
	}
	return "CREATE OR REPLACE VIEW " + view + " AS " + query
}

// View returns the view that replaces a catalog relation named in lower case.
func View(schema, relation string) (string, bool) {
	switch {
	case schema == "information_schema":
		relation = "information_schema_" + relation + "_compat"
	case schema != "" && schema != "pg_catalog", !strings.HasPrefix(relation, "pg_"):
		return "", false
	case relation == "pg_class":
		relation = "pg_class_full"
	}
	return relation, relationNames[relation]
}

// IsMacro reports whether a macro replaces the function of that name.
func IsMacro(name string) bool { return macroNames[name] }

// Defines reports whether name is one of the views, tables or macros.
func Defines(name string) bool { return macroNames[name] || relationNames[name] }
