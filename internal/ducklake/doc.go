// Package ducklake knows DuckLake's metadata tables and how duckgres presents
// them: it writes the SQL that catproxy sends, reads the errors that come back,
// and watches the metadata database. Every name in its SQL is quoted.
//
// The statements that run most often call functions as system.main.f. DuckDB looks for any other
// name in the lake first. That takes a query of the metadata database, and after DDL a reload of
// the whole catalog.
package ducklake

// catalog is the name under which duckgres attaches the lake.
const catalog = "ducklake"
