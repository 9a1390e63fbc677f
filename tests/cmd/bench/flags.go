package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/catproxy/catproxy/tests/bench"
	"github.com/catproxy/catproxy/tests/harness"
)

func parseFlags() (opts bench.Options, out string) {
	opts.Progress = os.Stderr
	flag.Func("only", "run only these `workloads`, separated by commas", list(&opts.Only))
	flag.IntVar(&opts.Rounds, "rounds", 0, "a multiplier for the turns of each comparison: more give narrower intervals (default 4)")
	flag.DurationVar(&opts.Duration, "duration", 150*time.Millisecond, "the length of one of pgbench's slices")
	flag.Func("modes", "pgbench's query `modes` for select and tpcb: simple, extended or prepared (default extended)", list(&opts.Modes))
	flag.Func("clients", "client `counts` for select and tpcb (default 1,8)", func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			n, err := strconv.Atoi(item)
			if err != nil {
				return errors.New("want numbers, such as 1,8")
			}
			opts.Clients = append(opts.Clients, n)
		}
		return nil
	})
	flag.IntVar(&opts.Tables, "tables", 0, "the size of the catalog, as given to tests/cmd/fill (default 3173)")
	flag.BoolVar(&opts.Quick, "quick", false, "only try the workloads out: a lake of 200 tables, little data and, unless set, one round and 8 clients")
	flag.BoolVar(&opts.SkipSlow, "skip-slow", false, "leave out the direct catalog reads on the lake, which take seconds each")
	flag.BoolVar(&opts.Verify, "verify", false, "in shapes, compare each answer with that of catproxy:bypass; for a small lake")
	flag.StringVar(&opts.RecordScans, "record-scans", "", "in shapes, first find which statements scan directly and write them to this `file`, "+
		"such as tests/testdata/scans.jsonl; for a small lake")
	flag.IntVar(&opts.FileViews, "file-views", 0, "in tools, add this `many` views over a CSV file, and run DDL before each statement")
	flag.StringVar(&opts.Baseline, "baseline", "", "also compare with the catproxy binary at this `path`, such as the last release")
	flag.Func("flag", "give catproxy this `argument`, such as --probe=limit0; may be repeated", each(&opts.Flags))
	flag.Func("env", "give catproxy alone this `NAME=value`; may be repeated", each(&opts.Env))
	flag.StringVar(&out, "out", "", "also write bench.md, table.md and bench.svg to this `directory`, adding to the results of earlier runs there")
	flag.Usage = usage
	flag.Parse()

	rounds, clients := 4, []int{1, 8}
	if opts.Quick {
		rounds, clients = 1, []int{8}
	}
	opts.Rounds = cmp.Or(opts.Rounds, rounds)
	if opts.Modes == nil {
		opts.Modes = []string{"extended"}
	}
	if opts.Clients == nil {
		opts.Clients = clients
	}
	return opts, out
}

func list(items *[]string) func(string) error {
	return func(text string) error {
		*items = append(*items, strings.Split(text, ",")...)
		return nil
	}
}

func each(items *[]string) func(string) error {
	return func(text string) error {
		*items = append(*items, text)
		return nil
	}
}

func usage() {
	fmt.Fprint(os.Stderr, "usage: bench [flags]\n\n")
	flag.PrintDefaults()
	fmt.Fprint(os.Stderr, "\nWorkloads:\n")
	for _, w := range bench.Workloads {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", w.Name, w.About)
	}
	fmt.Fprintf(os.Stderr, `
Environment:
  %-27s a real lake, filled by tests/cmd/fill; else the DuckDB test server is used
  %-27s its metadata database, for --catalog-dsn and for shapes
  %-27s the lake's mode: standalone, the default, or control-plane
  %-27s its control plane's log, for tier
  %-27s its admin API, for logins
  %-27s the internal secret for that
  %-27s a catproxy binary to use instead of building one
`, harness.DuckgresEnv, harness.CatalogEnv, harness.ModeEnv, harness.LogEnv,
		harness.AdminURLEnv, harness.AdminSecretEnv, harness.BinaryEnv)
}
