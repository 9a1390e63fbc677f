// Catproxy is a Postgres-wire proxy that makes catalog reads on duckgres fast.
//
// Run "catproxy --help" for its flags and subcommands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/catproxy/catproxy/internal/config"
)

// version is set by the linker in a release.
var version string

// The exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	err := dispatch(ctx, args, stdin, stdout, stderr)
	switch {
	case err == nil:
	case errors.Is(err, config.ErrHelp):
		config.Usage(stdout)
	case errors.Is(err, config.ErrVersion):
		_, _ = fmt.Fprintln(stdout, "catproxy", buildVersion())
	default:
		_, _ = fmt.Fprintln(stderr, "catproxy:", err)
		if errors.As(err, new(usageError)) {
			return exitUsage
		}
		return exitFailure
	}
	return 0
}

func dispatch(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	command := ""
	if len(args) > 0 && (args[0] == "explain" || args[0] == "check") {
		command, args = args[0], args[1:]
	}
	if command == "explain" {
		return explain(args, stdin, stdout)
	}
	parse := config.Parse
	if command == "check" {
		parse = config.ParseCheck
	}
	cfg, err := parse(args, os.Getenv)
	if err != nil {
		return usageError{err}
	}
	if command == "check" {
		return check(ctx, cfg, stdout)
	}
	return serve(ctx, cfg, stderr)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "dev"
	}
	return info.Main.Version
}
