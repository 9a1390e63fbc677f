package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestCheckChoosesATenantWhileItConnectsToAnotherAddress(t *testing.T) {
	duck := harness.NewTestServer(t, duckserver.Config{
		Tenants: []string{"acme.test"}, MirrorDSN: harness.NewDatabase(t).DSN(),
	})
	acme := duck.Endpoint
	acme.ServerName = "acme.test"
	harness.NewSession(t, acme).Run("CREATE TABLE a (i int); CREATE TABLE b (i int)")

	wantRun(t, []string{"check", "--upstream", duck.DSN()}, "", 0, "with 1 table ")
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--tenant", "acme.test", "--time"}, "", 0,
		"duckgres at "+duck.Addr, "tenant:     acme.test", "with 3 tables ", "expect:")
	wantRun(t, []string{"check", "--upstream", duck.DSN(), "--tenant=acme.test", "--catalog-dsn", duck.CatalogDSN},
		"", exitFailure, "tenant:     acme.test", "not this upstream's lake")

	// As for a client's server name, the certificate has to be that of the DSN's host.
	root := filepath.Join(t.TempDir(), "root.pem")
	if err := os.WriteFile(root, duck.Server.CertPEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	verified := strings.Replace(duck.DSN(), "sslmode=require", "sslmode=verify-full&sslrootcert="+root, 1)
	wantRun(t, []string{"check", "--upstream", verified, "--tenant", "not-in-the-certificate.test"}, "", 0,
		"certificate and host name verified")
}

func TestCheckRefusesATenantThatItCannotSend(t *testing.T) {
	for want, flags := range map[string][]string{
		"sslmode=require":   {"--upstream", "postgres://127.0.0.1:1?sslmode=disable", "--tenant", "acme.test"},
		"--sni upstream":    {"--upstream", "127.0.0.1:1", "--tenant", "acme.test", "--sni", "upstream"},
		"use the host name": {"--upstream", "127.0.0.1:1", "--tenant", "127.0.0.1"},
		"needs a value":     {"--upstream", "127.0.0.1:1", "--tenant", "--time"},
	} {
		wantRun(t, append([]string{"check"}, flags...), "", exitUsage, want)
	}
	wantRun(t, []string{"--upstream", "127.0.0.1:1", "--tenant", "acme.test"}, "", exitUsage, "unknown flag --tenant")

	withoutTLS := strings.Replace(harness.NewDatabase(t).DSN(), "sslmode=disable", "sslmode=prefer", 1)
	wantRun(t, []string{"check", "--upstream", withoutTLS, "--tenant", "acme.test"}, "", exitFailure, "TLS")
}
