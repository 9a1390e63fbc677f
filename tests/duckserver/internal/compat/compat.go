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

func queryOf(view string) string {
	return regexp.MustCompile(`CREATE VIEW ` + view + ` AS([^;]*);`).FindStringSubmatch(views)[1]
}

// DerivedPages returns the SQL that then makes pg_class work relpages out from the row counts.
func DerivedPages() string {
	return "CREATE OR REPLACE VIEW pg_class_full AS SELECT * REPLACE (reltuples::INTEGER + 1 AS relpages) FROM (" + queryOf("pg_class_full") + ")"
}

// OlderRelease returns the SQL that then makes pg_namespace and pg_tables hide the schema system.
func OlderRelease() string {
	hide := func(view, column string) string {
		return "CREATE OR REPLACE VIEW " + view + " AS SELECT * FROM (" + queryOf(view) + ") WHERE " + column + " <> 'system';"
	}
	return hide("pg_namespace", "nspname") + hide("pg_tables", "schemaname")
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
