// Package ducklake knows DuckLake's metadata tables and how duckgres presents
// them: it writes the SQL that catproxy sends, reads the errors that come back,
// and watches the metadata database. Every name in its SQL is quoted.
//
// The statements that run most often call functions as system.main.f. DuckDB looks for any other
// name in the lake first. That takes a query of the metadata database, and after DDL a reload of
// the whole catalog.
//
// # The light source
//
// Every slow catalog read goes through duckdb_tables(), which fetches each table's statistics. The
// light source makes the same rows without them, and reaches a statement in one of two forms.
//
// An [Inlining] puts it into the statement's own text, along with the views that are built on
// duckdb_tables(). Their definitions are those of the instance, so they hold for any release.
//
// A [Macro] is a temporary one named duckdb_tables, which takes the built-in's place in every view. It is
// never committed, so it reaches neither the next statement nor a worker's next session. In a
// client's transaction it is tied to that one's start time, since a worker can end one in silence.
//
// The source takes its tables from the metadata, with made-up OIDs that reach no client, or from
// duckdb_columns() if real OIDs or a transaction's own DDL matter. The second binds every view: DuckDB
// works out its columns, and keeps them for that version of the catalog, even if they come of DDL
// that is rolled back. So it is used only where that does no harm and costs less than the scan.
// Expiry deletes rows that only old snapshots see, so a read of the metadata counts only if the
// generation is the same afterwards.
//
// The source knows names, OIDs, widths, comments and row counts, but not a table's SQL. Outside a
// transaction a column that it does not know raises an error, and the read is forwarded. Inside one
// it is NULL, once DuckDB's plans have shown that no view of duckgres's reads it.
//
// # Stand-ins
//
// A scoped login may neither create a macro nor read the views' definitions. For it, a [StandIn] imitates
// information_schema.tables and pg_tables. Those change between releases, so only the tables' names and
// kinds are trusted, and other columns once a check has found them as expected.
//
// # The second metadata connection
//
// DuckLake holds one connection to the metadata database for a statement or transaction that uses the
// lake. A read of the metadata tables takes another, for just as long. In a client's transaction, its
// idle_in_transaction_session_timeout is set to 0 first, since that would fail the client's COMMIT.
//
// Package gate lets one connection of a lake at a time wait for that second one. So a pool needs one
// spare connection for each catproxy process. Outside a transaction, a statement that reads only the
// metadata tables takes a single connection, provided that it calls every function as system.main.f.
//
// A build that does not hide the metadata catalog also takes the second connection for duckdb_tables().
// DuckDB's other lists, which the pin and the survey read, then only check that connection's health.
// The client's own read would do the same, and duckgres turns the check off if it knows of a pooler.
package ducklake

// catalog is the name under which duckgres attaches the lake.
const catalog = "ducklake"
