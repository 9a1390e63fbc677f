// Command bench measures catproxy beside its peers and prints a report in
// Markdown. It starts all that it needs on loopback; -help lists the workloads.
//
// It exits with 1 if a workload fails or cannot be verified, but not for a
// missed target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/catproxy/catproxy/tests/bench"
	"github.com/catproxy/catproxy/tests/harness"
)

func main() {
	opts, out := parseFlags()
	err := opts.Validate()
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %v (see -help)\n", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = errors.Join(run(ctx, opts, out), harness.Cleanup())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts bench.Options, out string) error {
	if out != "" {
		if err := os.MkdirAll(out, 0o755); err != nil {
			return err
		}
	}
	report, err := bench.Run(ctx, opts)
	if out != "" {
		err = errors.Join(err, report.Save(out))
	}
	fmt.Print("\n", report.Markdown())
	return err
}
