// Package ducklake knows DuckLake's metadata tables and how duckgres presents
// them: it writes the SQL that catproxy sends, reads the errors that come back,
// and watches the metadata database. Every name in its SQL is quoted.
package ducklake

// catalog is the name under which duckgres attaches the lake.
const catalog = "ducklake"
