package ducklake

import (
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// The functions in this file join pieces of SQL. They let the Go source give each clause a line and a comment
// of its own, while the statement that is sent has neither line breaks nor comments.

// ofTheLake is the condition for those rows of DuckDB's lists, such as duckdb_views(), that are about the lake.
const ofTheLake = "database_name = '" + catalog + "'"

// clauses joins the parts of a statement with spaces.
func clauses(parts ...string) string {
	return strings.Join(parts, " ")
}

// subquery joins the parts of a query with spaces, and puts parentheses around the whole.
func subquery(parts ...string) string {
	return "(" + clauses(parts...) + ")"
}

// commaList joins columns, values or WITH queries with commas.
func commaList(items ...string) string {
	return strings.Join(items, ", ")
}

// selectList returns a SELECT clause with the given columns.
func selectList(columns ...string) string {
	return "SELECT " + commaList(columns...)
}

// unionAll returns a query that has the rows of all the given queries. The first query names the columns.
func unionAll(queries ...string) string {
	return strings.Join(queries, " UNION ALL ")
}

// number returns the SQL constant for an integer.
func number(n int64) string {
	return strconv.FormatInt(n, 10)
}

// inHex returns an expression for a text, written in hexadecimal. duckgres then cannot see the text's words,
// which might otherwise change how it translates the statement.
func inHex(text string) string {
	return sqltext.FromHex(sqltext.Hex(text))
}

// sameBytes returns the condition that two texts are exactly equal. A plain = would follow the instance's
// default collation, which may ignore case.
func sameBytes(a, b string) string {
	return "system.main.encode(" + a + ") = system.main.encode(" + b + ")"
}
