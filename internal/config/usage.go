package config

import (
	"fmt"
	"io"
	"strings"
)

const usageHead = `catproxy is a Postgres-wire proxy that makes catalog reads on duckgres fast.

Usage:
  catproxy --upstream DSN [flags]
        Run the proxy. Clients change only the host and port in their DSN.
  catproxy check --upstream DSN [--time] [--tenant NAME] [flags]
        Log in and report what catproxy can do for that login. --time also
        times two reads, directly and catproxy's way. Those may be slow.
        --tenant sends NAME as the TLS server name, in place of the DSN's host.
  catproxy explain [SQL|-] [--file F]... [--dialect duckgres|postgres]
                   [--one-message] [--show-sql]
        Say, without connecting, what each statement would cost and why. It may
        have a driver's placeholders, and psql's variables and commands.
        --one-message takes an input's statements as sent together.
        --show-sql adds the SQL that may run in a statement's place.

Examples:
  catproxy --upstream 'postgres://duckgres.internal:5432?sslmode=require'
  catproxy --upstream duckgres.internal --listen :6543 --mode shadow
  catproxy --upstream duckgres.internal --catalog-dsn-file /run/secrets/catalog
  catproxy check --upstream 'postgres://etl@duckgres.internal/ducklake'
  catproxy explain "SELECT 1 FROM pg_tables WHERE schemaname = 's' AND tablename = 't'"

Flags:
`

const usageTail = `  -h, --help
        Print this help.
  -V, --version
        Print the version.

Each setting is also a variable: --max-age is CATPROXY_MAX_AGE. The flag wins.
SIGHUP reloads certificates. SIGTERM lets open transactions finish, then exits.
`

// Usage writes the text of --help.
func Usage(w io.Writer) {
	var b strings.Builder
	for _, s := range withFiles(new(Config).settings()) {
		b.WriteString(strings.TrimRight("  --"+s.name+" "+s.arg, " "))
		if s.arg != "" && s.fallback != "" {
			fmt.Fprintf(&b, " (default %s)", s.fallback)
		}
		fmt.Fprintf(&b, "\n        %s.\n", s.help)
	}
	_, _ = io.WriteString(w, usageHead+b.String()+usageTail)
}
