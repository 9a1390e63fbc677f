// Package ducklake writes the SQL that catproxy sends to duckgres, and reads the results. It knows DuckLake's
// metadata tables, and how duckgres presents a lake. Apart from the [Watcher], which has connections of its
// own to the metadata database, it does no I/O: the caller runs the statements.
//
// # Rules for the SQL
//
// A name that comes from a client or an operator is never written into a statement unchecked. It is quoted,
// written in hexadecimal or sent as a parameter, unless it has only letters, digits and underscores.
//
// duckgres chooses how to translate a statement by the words in its text, including those in comments and
// constants. So the SQL is explained in Go comments, and any change to its words needs a test on duckgres.
//
// The statements that run most often call DuckDB's functions by their full names, as in system.main.min.
// DuckDB looks for any shorter name in the lake first. That takes a query of the metadata database, and after
// DDL a reload of the whole catalog.
//
// # The light source
//
// Every slow catalog read goes through DuckDB's own duckdb_tables(), which fetches each table's statistics.
// That is called the scan. The light source ([Light]) is a query that lists the same tables without fetching
// statistics. It reaches a client's statement in one of two forms.
//
// An [Inlining] puts it into the statement's own text, along with the views that are built on duckdb_tables().
// Their definitions are read from the DuckDB instance by a [Survey], so they follow the release of duckgres.
//
// A [Macro] is a temporary macro named duckdb_tables, which hides DuckDB's own function from every view. The
// caller creates it in a transaction and never commits it, so that it reaches neither the client's next
// statement nor a worker's next session.
//
// The light source normally takes the tables from the metadata tables, and makes up their OIDs. If real OIDs
// or a transaction's own DDL matter, it takes them from duckdb_columns() instead. That function binds every
// view: DuckDB works out the view's columns, and keeps them for that version of the catalog, even if they come
// from DDL that is later rolled back. So the caller uses it only where binding does no harm and costs less
// than the scan.
//
// The light source can supply names, OIDs, numbers of columns, comments and row counts, but not a table's SQL
// or tags. A statement that reads a column without a true value gets an error, and the caller then forwards
// it. In a client's transaction an error would do harm, so there such a column is NULL. The caller first makes
// sure, with [Views.UnexpectedViews], that no view of duckgres's reads it.
//
// # Stand-ins
//
// A scoped login may neither create a macro nor read the views' definitions. For such a login, a [StandIn]
// imitates information_schema.tables and pg_tables. Those views change between releases of duckgres, so the
// caller trusts only the tables' names and kinds. It trusts the other columns of information_schema.tables
// once [UnusualTables] has found them as expected.
//
// # The second metadata connection
//
// DuckLake holds one connection to the metadata database for each statement or transaction that uses the lake.
// A read of the metadata tables takes a second one, for just as long. In a client's transaction that second
// connection then sits idle, so [LiftIdleTimeout] has to run first.
//
// Package gate lets only one client connection of a lake at a time wait for a second connection. A pooler
// in front of the metadata database therefore needs one spare connection for each catproxy process. Outside a
// transaction, a statement that reads only the metadata tables takes a single connection, provided that it
// calls every function by its full name.
//
// Some builds of DuckLake do not hide the metadata database from DuckDB's catalog. On those, duckdb_tables()
// takes the second connection too. DuckDB's other lists, which [PinQuery] and [SurveyQuery] read, only check
// that connection's health. The client's own read would do the same, and duckgres turns the check off if it
// knows of a pooler.
package ducklake

const (
	// catalog is the name under which duckgres attaches the lake.
	catalog = "ducklake"
	// metadataCatalog is the name under which DuckLake attaches the lake's metadata database.
	metadataCatalog = "__ducklake_metadata_" + catalog
)
