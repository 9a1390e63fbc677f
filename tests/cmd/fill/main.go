// Command fill turns an empty DuckLake into the large one that the benchmarks
// need: 3,173 tables of 22 columns, each with a data file.
//
// It fills the duckgres in CATPROXY_TEST_DUCKGRES_DSN. If
// CATPROXY_TEST_CATALOG_DSN names that lake's metadata database, it also writes
// a synthetic history there. Use it only on a lake that you can throw away and
// that nothing else is writing to. It can be run again after an interruption.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// The size of the lake.
const (
	tables     = 3173
	snapshots  = 80235
	columnRows = 577076
)

func main() {
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: %s=DSN [%s=DSN] fill\n\nFills an empty, disposable lake with %d tables for the benchmarks.\n",
			harness.DuckgresEnv, harness.CatalogEnv, tables)
	}
	if flag.Parse(); flag.NArg() > 0 || os.Getenv(harness.DuckgresEnv) == "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fill:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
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
	// Inlined rows make no data file, and only a new file discards the statistics.
	if _, err := conn.Exec(ctx, "CALL ducklake.set_option('data_inlining_row_limit', 0)"); err != nil {
		return fmt.Errorf("turn data inlining off: %w", err)
	}
	if err := harness.Fill(ctx, upstream.Endpoint, tables, progress("tables")); err != nil {
		return fmt.Errorf("create tables: %w", err)
	}
	if err := addDataFiles(ctx, conn, progress("data files")); err != nil {
		return fmt.Errorf("add data files: %w", err)
	}
	if upstream.CatalogDSN == "" {
		fmt.Printf("no history written: %s is not set\n", harness.CatalogEnv)
		return nil
	}
	if err := addHistory(ctx, conn, upstream.CatalogDSN); err != nil {
		return fmt.Errorf("add history: %w", err)
	}
	return nil
}

func progress(what string) func(done int) {
	began := time.Now()
	return func(done int) {
		fmt.Printf("%s: %d of %d (%v)\n", what, done, tables, time.Since(began).Round(time.Second))
	}
}
