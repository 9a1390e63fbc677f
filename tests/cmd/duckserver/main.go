// Command duckserver runs the DuckDB test server until it is interrupted.
// Its one login is postgres, with password postgres, unless --user is given.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/catproxy/catproxy/tests/duckserver"
)

func main() {
	if err := run(parseFlags()); err != nil {
		fmt.Fprintln(os.Stderr, "duckserver:", err)
		os.Exit(1)
	}
}

func parseFlags() duckserver.Config {
	config := duckserver.Config{Logger: slog.Default()}
	flag.StringVar(&config.Listen, "listen", "127.0.0.1:0", "`address` to listen on")
	flag.BoolVar(&config.ControlPlane, "control-plane", false, "imitate duckgres in control-plane mode")
	flag.IntVar(&config.Workers, "workers", 0, "most workers of a control plane; 0 for no limit")
	flag.BoolVar(&config.LazyWorkers, "lazy-workers", false, "give each tier of a control plane workers of its own")
	flag.BoolVar(&config.Fork, "fork", false, "have the manner of PostHog's DuckLake v1.0")
	flag.StringVar(&config.MetadataSchema, "metadata-schema", "public", "`schema` of the metadata tables")
	flag.IntVar(&config.MaxFailedLogins, "max-failed-logins", 5, "failed logins that ban an address; negative for no ban")
	flag.StringVar(&config.MirrorDSN, "mirror-dsn", "", "PostgreSQL `DSN` that gets a copy of the metadata tables")
	flag.StringVar(&config.MirrorSchema, "mirror-schema", "", "`schema` for that copy; the metadata schema by default")
	flag.Func("tenant", "TLS server `name` with a lake of its own (repeatable)", func(name string) error {
		config.Tenants = append(config.Tenants, name)
		return nil
	})
	flag.Func("user", "`name:password[:schema...]`; schemas make the login project-scoped (repeatable)", func(value string) error {
		parts := strings.Split(value, ":")
		if len(parts) < 2 {
			return errors.New("want name:password")
		}
		if config.Users == nil {
			config.Users = map[string]duckserver.User{}
		}
		config.Users[parts[0]] = duckserver.User{Password: parts[1], Schemas: parts[2:]}
		return nil
	})
	flag.Parse()
	return config
}

func run(config duckserver.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := duckserver.Start(ctx, config)
	if err != nil {
		return err
	}
	fmt.Println("listening on", server.Addr())
	<-ctx.Done()
	return server.Close()
}
