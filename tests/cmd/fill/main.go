// Command fill turns an empty DuckLake into the large one that the benchmarks
// need: 3,173 tables of 22 columns, each with a data file.
//
// It fills the duckgres in CATPROXY_TEST_DUCKGRES_DSN. If
// CATPROXY_TEST_CATALOG_DSN names that lake's metadata database, it also writes
// a synthetic history there. Use it only on a lake that you can throw away and
// that nothing else is writing to. It can be run again after an interruption.
//
// With -grow it only adds empty tables to a filled lake, straight into the
// metadata, which takes seconds where DDL would take hours.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/catproxy/catproxy/tests/harness"
)

// The size of the large lake. A smaller one gets a history in proportion.
const (
	largeTables     = 3173
	largeSnapshots  = 80235
	largeColumnRows = 577076
)

func main() {
	tables := flag.Int("tables", largeTables, "how many tables to create; give the benchmarks the same")
	grow := flag.Int("grow", 0, "instead, add empty tables to a filled lake's metadata until it has this `many`")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: %s=DSN [%s=DSN] fill [flags]\n\nFills an empty, disposable lake for the benchmarks.\n\n",
			harness.DuckgresEnv, harness.CatalogEnv)
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 0 || *tables < 1 || *grow < 0 || os.Getenv(harness.DuckgresEnv) == "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *tables, *grow)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fill:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, tables, grow int) (err error) {
	upstream, err := harness.StartDuck(ctx)
	if err != nil {
		return err
	}
	conn, err := upstream.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()

	if err := refuseOtherTables(ctx, conn); err != nil {
		return err
	}
	if grow > 0 {
		if upstream.CatalogDSN == "" {
			return fmt.Errorf("-grow writes to the lake's metadata database: set %s", harness.CatalogEnv)
		}
		return inMetadata(ctx, conn, upstream.CatalogDSN, func(catalog *pgx.Conn) error { return growTo(ctx, catalog, grow) })
	}
	// Inlined rows make no data file, and only a new file discards the statistics.
	if _, err := conn.Exec(ctx, "CALL ducklake.set_option('data_inlining_row_limit', 0)"); err != nil {
		return fmt.Errorf("turn data inlining off: %w", err)
	}
	if err := harness.Fill(ctx, upstream.Endpoint, tables, progress("tables", tables)); err != nil {
		return fmt.Errorf("create tables: %w", err)
	}
	if err := addDataFiles(ctx, conn, tables, progress("data files", tables)); err != nil {
		return fmt.Errorf("add data files: %w", err)
	}
	if upstream.CatalogDSN == "" {
		fmt.Printf("no history written: %s is not set\n", harness.CatalogEnv)
		return nil
	}
	return inMetadata(ctx, conn, upstream.CatalogDSN, func(catalog *pgx.Conn) error { return addHistory(ctx, catalog, tables) })
}

func progress(what string, tables int) func(done int) {
	began := time.Now()
	return func(done int) {
		fmt.Printf("%s: %d of %d (%v)\n", what, done, tables, time.Since(began).Round(time.Second))
	}
}
