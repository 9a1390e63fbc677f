package lake

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// This file has the functions that take SQL as a text.

var (
	postgresQuery = regexp.MustCompile(`(?:system\.main\.)?postgres_query\('` + metaCatalog + `', '((?:[^']|'')*)'\)`)
	// queryInHex matches query() of a text in hexadecimal.
	queryInHex = regexp.MustCompile(strings.ReplaceAll(
		`#query\(#"?decode"?\(#from_hex\('([0-9a-f]*)'\)\)\)`, "#", `system\.(?:/\*\*/)?main\.`))
	// liftsTimeout is the one use of PostgreSQL's own functions that is understood.
	liftsTimeout = regexp.MustCompile(`^SELECT (pg_catalog\.)?set_config\('idle_in_transaction_session_timeout', '0', true\)`)
)

// placeInPostgres gives constants for where the metadata tables are. Lakes still differ by their data paths.
var placeInPostgres = strings.NewReplacer(
	"(SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())", "16384",
	"tableoid", "16385",
	"pg_catalog.pg_postmaster_start_time()", "TIMESTAMP '2026-01-01'",
)

// inlineSQL turns each query() and postgres_query into a subquery, and points a planned copy of the memory
// catalog at the worker's own.
func (s *Session) inlineSQL(ctx context.Context, sql string) (string, error) {
	sql = queryInHex.ReplaceAllStringFunc(sql, func(call string) string {
		inner, _ := hex.DecodeString(queryInHex.FindStringSubmatch(call)[1])
		return "(" + string(inner) + ")"
	})
	const copiesMemory = "'COPY FROM DATABASE memory "
	if strings.Contains(sql, copiesMemory) {
		if err := s.addPrivate(ctx, "memory"); err != nil {
			return "", err
		}
		sql = strings.ReplaceAll(sql, copiesMemory, "'COPY FROM DATABASE "+s.worker.prefix+"memory ")
	}
	if s.lake.metaSchema == "main" && postgresQuery.MatchString(sql) { // The metadata is then in DuckDB.
		return "", fmt.Errorf("%s: Attached database %q does not refer to a Postgres database", "Binder Error", metaCatalog)
	}
	return postgresQuery.ReplaceAllStringFunc(sql, func(call string) string {
		inner := strings.ReplaceAll(postgresQuery.FindStringSubmatch(call)[1], "''", "'")
		if liftsTimeout.MatchString(inner) {
			if s.tx != nil {
				s.tx.timeoutLifted = true
			}
			return "(SELECT '0' FROM " + s.lake.qualifiedMetaSchema() + ".ducklake_metadata LIMIT 1)"
		}
		inner = placeInPostgres.Replace(inner)
		return "(" + strings.ReplaceAll(inner, sqltext.QuoteName(s.lake.metaSchema)+".", s.lake.qualifiedMetaSchema()+".") + ")"
	}), nil
}
