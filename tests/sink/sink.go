// Package sink imitates the client that catproxy is for: a loader that copies
// one Parquet file after another into a table, and reads the catalog twice for
// each. Like psycopg, it sends every statement unnamed in the extended protocol.
//
// It needs no network: where a real sink loads httpfs and creates an S3 secret,
// this one loads an extension that is there and creates an unused HTTP secret.
package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The sink's two catalog reads. Both take a schema and a table.
const (
	ExistsSQL  = "SELECT 1 FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2 LIMIT 1"
	ColumnsSQL = "SELECT column_name, data_type FROM information_schema.columns " +
		"WHERE table_schema = $1 AND table_name = $2 ORDER BY ordinal_position"
)

// A Variant says how a sink finds out about its table.
type Variant int

const (
	// Plain sends ExistsSQL and ColumnsSQL.
	Plain Variant = iota
	// NoCatalogReads sends neither, so its table must exist with every column.
	NoCatalogReads
	// OwnProbe replaces ExistsSQL by a LIMIT 0 probe and matches the error's text.
	OwnProbe
)

// A Sink loads a file into a table. It creates the schema, the table and two
// marker tables, runs and batches, as needed.
type Sink struct {
	Schema, Table string
	// File is a Parquet file on the upstream's machine; see WriteFile.
	File    string
	Variant Variant
	// Short leaves out the extension, the secret and the file, and inserts one
	// row. What is left shows the cost of the catalog reads most clearly.
	Short bool
}

// Batch loads the file, unless a batch with this id has been loaded before.
func (s Sink) Batch(ctx context.Context, conn *pgconn.PgConn, id int) error {
	b := batch{Sink: s, ctx: ctx, conn: conn, id: fmt.Sprint(id)}
	b.setUp()
	if b.alreadyLoaded() {
		return b.err
	}
	var columns [][]string
	if !s.Short {
		columns = b.run("DESCRIBE SELECT * FROM " + b.source() + " LIMIT 0")
	}
	exists := b.tableExists()

	b.run("BEGIN")
	if !exists {
		b.run("CREATE TABLE " + b.name(b.Table) + " AS SELECT * FROM " + b.source() + " LIMIT 0")
	}
	b.addMissing(columns)
	b.run("INSERT INTO " + b.name(b.Table) + " BY NAME SELECT * FROM " + b.source())
	b.run("INSERT INTO "+b.name("batches")+" VALUES ($1, $2)", b.Table, b.id)
	b.run("COMMIT")

	if b.err != nil && conn.TxStatus() != 'I' {
		return errors.Join(b.err, conn.Exec(ctx, "ROLLBACK").Close())
	}
	return b.err
}

// A batch is one call of Batch. After its first error it sends nothing more.
type batch struct {
	Sink
	ctx  context.Context
	conn *pgconn.PgConn
	id   string
	err  error
}

func (b *batch) run(sql string, params ...string) (rows [][]string) {
	if b.err == nil {
		rows, b.err = Query(b.ctx, b.conn, sql, params...)
	}
	return rows
}

func (b *batch) name(table string) string { return quoteName(b.Schema) + "." + quoteName(table) }

func (b *batch) source() string {
	if b.Short {
		return "(SELECT 1::bigint AS id, 'event' AS name) AS one"
	}
	return "read_parquet([" + quoteText(b.File) + "])"
}

func (b *batch) setUp() {
	if !b.Short {
		// Every lake has this one on disk. For a built-in one INSTALL tries a download.
		b.run("INSTALL ducklake")
		b.run("LOAD ducklake")
		b.run("CREATE OR REPLACE SECRET sink (TYPE http, BEARER_TOKEN 'unused', SCOPE 'https://sink.invalid')")
	}
	b.run("CREATE SCHEMA IF NOT EXISTS " + quoteName(b.Schema))
	b.run("CREATE TABLE IF NOT EXISTS " + b.name("runs") + " (target text, state text)")
	b.run("CREATE TABLE IF NOT EXISTS " + b.name("batches") + " (target text, batch text)")
}

func (b *batch) alreadyLoaded() bool {
	finished := b.run("SELECT 1 FROM "+b.name("runs")+" WHERE target = $1 AND state = 'finished'", b.Table)
	loaded := b.run("SELECT 1 FROM "+b.name("batches")+" WHERE target = $1 AND batch = $2", b.Table, b.id)
	return len(finished)+len(loaded) > 0
}

func (b *batch) tableExists() bool {
	switch {
	case b.err != nil, b.Variant == NoCatalogReads:
		return true
	case b.Variant == Plain:
		return len(b.run(ExistsSQL, b.Schema, b.Table)) > 0
	}
	b.run("SELECT 1 FROM " + b.name(b.Table) + " LIMIT 0")
	if e, ok := errors.AsType[*pgconn.PgError](b.err); ok && strings.Contains(e.Message, "Table with name "+b.Table+" does not exist") {
		b.err = nil
		return false
	}
	return true
}

// addMissing takes rows that begin with a column's name and type.
func (b *batch) addMissing(columns [][]string) {
	if b.Variant == NoCatalogReads {
		return
	}
	present := b.run(ColumnsSQL, b.Schema, b.Table)
	for _, column := range columns {
		if !slices.ContainsFunc(present, func(p []string) bool { return p[0] == column[0] }) {
			b.run("ALTER TABLE " + b.name(b.Table) + " ADD COLUMN " + quoteName(column[0]) + " " + column[1])
		}
	}
}
