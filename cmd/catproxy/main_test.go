package main

import (
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// wantRun runs a command line, and checks its exit status and that its output has each text.
func wantRun(t *testing.T, args []string, stdin string, status int, texts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	output := stdout.String() + stderr.String()
	if got != status {
		t.Errorf("%q: exit status %d, want %d\n%s", args, got, status, output)
	}
	lines := strings.Count(stderr.String(), "\n")
	if lines != min(status, 1) {
		t.Errorf("%q: %d lines of errors\n%s", args, lines, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q: no %q in\n%s", args, text, output)
		}
	}
	return output
}

func TestCommandLine(t *testing.T) {
	wantRun(t, []string{"--help"}, "", 0, "--upstream", "catproxy explain")
	wantRun(t, []string{"explain", "-h"}, "", 0, "catproxy explain")
	wantRun(t, []string{"--version"}, "", 0, "catproxy dev")
	wantRun(t, []string{"--upstream", "db", "--cache-size", "lots"}, "", exitUsage, "--cache-size")
	wantRun(t, []string{"--upstream", "db", "--tls-cert", "none.pem", "--tls-key", "none.key"}, "",
		exitUsage, "none.pem")
}

func TestCheckReportsWhatALoginGets(t *testing.T) {
	duck := harness.NewDuckWithCatalog(t)
	mode := "standalone"
	if duck.ControlPlane {
		mode = "control-plane"
	}
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--small-lake", "0"}, "", 0,
		"duckgres at", "certificate not verified", "client's own connection", "probe:      lookup", "Set --catalog-dsn",
		"read from the upstream, and understood", mode)
	wantRun(t, []string{"check", "--time", "--upstream", duck.DSN(), "--small-lake", "0"}, "", 0,
		"can take a minute on a large one.\nexistence:", "catproxy's way\nlisting:", "catproxy's way\n", "\nexpect:")
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--time"}, "", 0,
		"catproxy forwards it\n", "\nexpect:     Little gain: this lake is so small")
	older := harness.NewTestServer(t, duckserver.Config{
		Views:          map[string]string{"pg_tables": "SELECT * FROM @ WHERE schemaname <> 'system'"},
		ControlPlane:   true,
		MetadataSchema: "main",
	})
	wantRun(t, []string{"check", "--upstream", older.DSN(), "--small-lake", "0"}, "", 0,
		"control-plane", "lake:       1 table\n", "probe:      lookup", "light:      on",
		"read from the upstream, and understood")
	wantRun(t, []string{"check", "--upstream", older.DSN()}, "", 0,
		"with 1 table the lake is read directly", "and understood")
	newer := harness.NewTestServer(t, duckserver.Config{Views: map[string]string{
		"information_schema_tables_compat": "SELECT *, 1 AS added FROM @",
		"pg_class_full":                    "SELECT * REPLACE (reltuples::INTEGER AS relpages) FROM @",
	}})
	wantRun(t, []string{"check", "--upstream", newer.DSN(), "--small-lake", "0"}, "", 0,
		"probe:      lookup", "light:      on", "transactions do not get the light source: a view of duckgres's")
	wantRun(t, []string{"check", "--upstream", older.DSN(), "--catalog-schema", "public"}, "", 0,
		"limit0", "leave out --catalog-schema")
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--catalog-dsn", duck.CatalogDSN}, "", 0,
		"the metadata database", "shared with the tenant's other logins")
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--catalog-schema", "elsewhere"}, "", 0,
		"limit0", "--catalog-schema")

	other := harness.NewTestServer(t, duckserver.Config{Users: map[string]duckserver.User{
		"project": {Password: "pw", Schemas: []string{"app"}},
	}})
	wantRun(t, []string{"check", "--upstream", other.As("project", "pw").DSN()}, "", 0,
		"a local counter", "limit0", "may not read their definitions",
		"each connection keeps its own answers", "this login's answers last until DDL")
	wantRun(t, []string{"check", "--upstream", other.DSN(), "--catalog-dsn", duck.CatalogDSN}, "", exitFailure,
		"not this upstream's lake")
	output := wantRun(t, []string{"check", "--upstream", other.As("project", "hunter2").DSN()}, "", exitFailure,
		"28P01", "PGPASSWORD")
	if strings.Contains(output, "hunter2") {
		t.Errorf("the password is in %q", output)
	}

	wantRun(t, []string{"check", "--upstream", harness.NewDatabase(t).DSN()}, "", 0,
		"PostgreSQL at", "tls:        off", "a local counter")
	closed, err := harness.FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	wantRun(t, []string{"check", "--upstream", closed}, "", exitFailure, "connection refused")
}

func TestTheExpectationFollowsTheTimes(t *testing.T) {
	for want, times := range map[string][2]time.Duration{
		"scan of 14s, a first existence check takes about 100ms": {14 * time.Second, 100 * time.Millisecond},
		"Little gain on first": {30, 20},
		"Only repeated":        {time.Second, 0},
	} {
		got := expectation(catalog.Checked{Existence: catalog.Rehearsal{Took: times[1]}}, times[0])
		if !strings.Contains(got, want) {
			t.Errorf("%v: got %s", times, got)
		}
	}
}
