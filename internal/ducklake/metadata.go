package ducklake

import (
	"cmp"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// Metadata says where a lake's metadata tables are. Its methods write the SQL that reads those tables over a
// connection to duckgres.
type Metadata struct {
	// Schema is the schema that holds the metadata tables. Empty means the metadata database's default schema,
	// which is where DuckLake puts them unless it is told otherwise.
	Schema string
	// InPostgres is set if the metadata database is PostgreSQL, which can then run a whole query by itself.
	InPostgres bool
}

// table returns the qualified name of a metadata table, for use in SQL that goes through [Metadata.query].
func (m Metadata) table(name string) string {
	switch {
	case m.InPostgres:
		return sqltext.QuoteName(cmp.Or(m.Schema, "public")) + "." + name
	case m.Schema == "":
		return metadataCatalog + "." + name
	default:
		return metadataCatalog + "." + sqltext.QuoteName(m.Schema) + "." + name
	}
}

// query turns a query of the metadata tables into a statement for duckgres. If the tables are in PostgreSQL,
// the statement hands the whole query to PostgreSQL, which can use its indexes and needs only one round trip.
// Otherwise DuckDB runs it. So sql has to be valid in both dialects, and has to name all its columns.
func (m Metadata) query(sql string) string {
	if !m.InPostgres {
		return sql
	}
	return "SELECT * FROM system.main.postgres_query('" + metadataCatalog + "', " + sqltext.Quote(sql) + ")"
}

// liveAt returns the condition for those rows of a metadata table that a snapshot sees. DuckLake marks each row
// with the snapshot that added it and, once it is dropped or replaced, with the snapshot that did so.
func liveAt(snapshot int64) string {
	return liveAtAnyOf(snapshot, snapshot)
}

// liveAtAnyOf returns the condition for those rows of a metadata table that at least one snapshot sees, among
// the snapshots from first to last inclusive.
func liveAtAnyOf(first, last int64) string {
	return clauses(
		"begin_snapshot <= "+number(last),
		"AND (end_snapshot IS NULL OR end_snapshot > "+number(first)+")",
	)
}

// LiftIdleTimeout turns off PostgreSQL's idle_in_transaction_session_timeout for the rest of a transaction. It
// has to run before a client's transaction first reads metadata tables that are in PostgreSQL. That read opens a
// second transaction there, which idles until the client's ends. If PostgreSQL timed it out, the client's COMMIT
// would fail.
var LiftIdleTimeout = Metadata{InPostgres: true}.query(
	"SELECT pg_catalog.set_config('idle_in_transaction_session_timeout', '0', true) AS lifted",
)

// NotInPostgres reports whether a statement that was written with [Metadata.InPostgres] has failed because the
// metadata is in another kind of database.
func NotInPostgres(err error) bool {
	message := duckerr.Message(err)
	isOtherDatabase := strings.Contains(message, "does not refer to a Postgres database")
	lacksPostgresQuery := strings.HasPrefix(message, "Catalog Error: Table Function with name") &&
		strings.Contains(message, "postgres_query")
	return isOtherDatabase || lacksPostgresQuery
}
