package ducklake

import (
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// A fingerprint is a hash of what a DuckDB instance holds beside the lake. It is much cheaper to read than a [Survey],
// and tells whether the last survey still holds.
//
// The short fingerprint covers what one session can change for the other sessions that are on its instance now. The
// full one also covers what a worker hands on to its next session, and takes about twice as long to read.

// memoryPlan is an expression for a row of duckdb_databases(). In the memory catalog's row it gives JSON that describes
// everything in that catalog, by planning a copy of it. The copy is never run. DuckDB's usual lists of tables would not
// do, since they go through the lake's tables too, and fetch statistics or bind views.
//
// The CASE makes the argument depend on the row. With a constant, DuckDB would plan the copy even when it is only asked
// for the query's columns.
const memoryPlan = "system.main.json_serialize_plan(" +
	"CASE database_name WHEN 'memory' THEN 'COPY FROM DATABASE memory TO temp (SCHEMA)' END, " +
	"skip_default := true)"

// instanceSettings is a FROM item with its WHERE clause. It has the settings that can change a catalog read's answer,
// and that one session can set for all sessions on its instance.
var instanceSettings = `system.main.duckdb_settings() WHERE "name" IN (` + sqltext.QuoteAll([]string{
	"default_collation",
	"default_order",
	"default_null_order",
	"integer_division",
	"preserve_identifier_case",
	"TimeZone",
	"Calendar",
	"ieee_floating_point_ops",
	"old_implicit_casting",
	"order_by_non_integer_literal",
	"scalar_subquery_error_on_multiple_rows",
}) + `)`

// userMacros is the WITH query user_macros, which has every macro that is not DuckDB's own. As a WITH query it lets a
// statement go through DuckDB's 3,000 functions only once, however often it needs the macros.
var userMacros = "user_macros AS " + subquery(
	"SELECT database_name, schema_name, function_name, parameters, macro_definition",
	"FROM duckdb_functions()",
	"WHERE NOT internal AND database_name <> 'system'",
)

// shortFingerprint is the expression for the short fingerprint.
var shortFingerprint = combinedDigest(
	// These rows cover the attached databases, and everything in the memory catalog.
	"SELECT system.main.hash(database_name, path, "+memoryPlan+") AS digest FROM system.main.duckdb_databases()",
	// These rows cover the settings that all sessions share.
	`SELECT system.main.hash("name", "value") FROM `+instanceSettings,
)

// fullFingerprint is the expression for the full fingerprint: the short one, a slash, and a second hash. A statement
// that uses it must have the WITH query [userMacros].
var fullFingerprint = "concat(" + commaList(shortFingerprint, "'/'", handedOnDigest) + ")"

// handedOnDigest is the second hash of the full fingerprint. It covers the temporary macros, types and sequences, which
// a worker hands on to its next session, and the macros in the lake.
var handedOnDigest = combinedDigest(
	clauses(
		"SELECT system.main.hash(database_name, function_name, parameters, macro_definition) AS digest",
		"FROM user_macros WHERE database_name <> 'memory'",
	),
	"SELECT system.main.hash(type_name, type_oid) FROM duckdb_types() WHERE NOT internal AND database_name = 'temp'",
	"SELECT system.main.hash(sequence_name) FROM duckdb_sequences() WHERE database_name = 'temp'",
)

// combinedDigest returns a subquery that combines the hashes in the rows of some queries into one text, whatever their
// order. The first query must name its column digest.
func combinedDigest(queries ...string) string {
	return subquery(
		"SELECT system.main.bit_xor(digest)::text",
		"FROM "+subquery(unionAll(queries...))+" AS digests",
	)
}

// WithFingerprint adds the DuckDB instance's fingerprint to a query of one row, as a last column. That saves a
// statement. The full fingerprint begins with the short one and a slash, so the two can be compared.
func WithFingerprint(query string, full bool) string {
	from := " FROM " + subquery(query) + " AS q"
	if full {
		return "WITH " + userMacros + " SELECT q.*, " + fullFingerprint + " AS fingerprint" + from
	}
	return "SELECT q.*, " + shortFingerprint + " AS fingerprint" + from
}

// Fingerprint returns the fingerprint in the result of a query from [WithFingerprint]. It returns "" unless the result
// has exactly one row.
func Fingerprint(result *wire.Result) string {
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) == 0 {
		return ""
	}
	row := rows[0]
	return row[len(row)-1]
}

// IsSameInstance reports whether a later fingerprint shows no change since an earlier one. The later one may be short
// where the earlier one is full.
func IsSameInstance(earlier, later string) bool {
	short, _, _ := strings.Cut(earlier, "/")
	return later == earlier || later == short
}
