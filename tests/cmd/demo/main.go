// Command demo runs one sink directly and through catproxy, on the DuckDB test
// server, and shows what the server had to do each time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

const batches = 20

func main() {
	stay := flag.Bool("stay", false, "keep the server and catproxy up afterwards, for psql")
	tables := flag.Int("tables", 3173, "the size of the lake")
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := errors.Join(run(ctx, *tables, *stay), harness.Cleanup())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, tables int, stay bool) (err error) {
	onExit := func(release func() error) { err = errors.Join(err, release()) }

	fmt.Println("Building catproxy (the first build compiles PostgreSQL's parser and can take minutes)")
	if _, err := harness.Binary(ctx); err != nil {
		return err
	}
	server, err := harness.StartTestServer(ctx, duckserver.Config{})
	if err != nil {
		return err
	}
	defer onExit(server.Close)
	err = harness.Fill(ctx, server.Endpoint, tables, func(done int) {
		fmt.Printf("\rFilling a DuckDB test server: %d of %d tables", done, tables)
	})
	if fmt.Println(); err != nil {
		return err
	}

	// Both routes end in the tap, which counts what reaches the server.
	tap, err := harness.StartTap(ctx, server.Endpoint)
	if err != nil {
		return err
	}
	defer onExit(tap.Close)
	proxy, err := harness.StartProxy(ctx, tap.Endpoint)
	if err != nil {
		return err
	}
	defer onExit(proxy.Kill)
	dir, err := os.MkdirTemp("", "catproxy-demo-")
	if err != nil {
		return err
	}
	defer onExit(func() error { return os.RemoveAll(dir) })

	fmt.Printf("Running a sink's %d batches directly, then through catproxy\n", batches)
	l := loader{server: server.Endpoint, tap: tap, file: filepath.Join(dir, "events.parquet")}
	direct, err := l.load(ctx, tap.Endpoint, "direct")
	if err != nil {
		return err
	}
	proxied, err := l.load(ctx, proxy.Endpoint, "proxied")
	if err != nil {
		return err
	}
	if err := report(direct, proxied); err != nil {
		return err
	}

	if !stay {
		fmt.Println("\nTo try it with psql: go run ./tests/cmd/demo -stay")
		return nil
	}
	fmt.Printf("\nThrough catproxy:  psql '%s'\nDirectly:          psql '%s'\nStatus page:       http://%s\nCtrl-C stops both.\n",
		proxy.DSN(), server.DSN(), proxy.AdminAddr)
	<-ctx.Done()
	return nil
}
