package relay_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/harness/selfsigned"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	rig.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func newCertificate(t *testing.T) *selfsigned.Certificate {
	t.Helper()
	certificate, err := selfsigned.New()
	rig.Must(t, err)
	return certificate
}

func hangUp(t *testing.T, p *harness.Proxy, logged string) {
	t.Helper()
	rig.Must(t, p.Signal(syscall.SIGHUP))
	_, err := p.WaitForLog(t.Context(), logged)
	rig.Must(t, err)
}

func TestVerifyFullUpstreamWithAnAuthorityThatIsReloaded(t *testing.T) {
	rig.Parallel(t)
	u, dir := harness.NewTestServer(t, duckserver.Config{}), t.TempDir()
	root := writeFile(t, dir, "root.pem", newCertificate(t).CertPEM)
	proxy := rig.NewProxy(t, u.Endpoint, "--upstream", "postgres://"+u.Addr+"?sslmode=verify-full&sslrootcert="+root)
	named := proxy.Endpoint
	named.ServerName = "any.example"

	for _, e := range []harness.Endpoint{proxy.Endpoint, named} {
		_, err := e.Dial(t.Context())
		wantError(t, err, "08001", "certificate")
	}
	if logins := u.Server.Logins(); len(logins) > 0 {
		t.Errorf("a password went to a server that was not trusted: %v", logins)
	}

	writeFile(t, dir, "root.pem", u.Server.CertPEM())
	hangUp(t, proxy, "certificates reloaded")
	harness.NewSession(t, proxy.Endpoint).Run("SELECT 1")
	harness.NewSession(t, named).Run("SELECT 1")
}

func TestTheCatalogsAuthorityMayHaveAByteOrderMarkAndIsReloaded(t *testing.T) {
	rig.Parallel(t)
	db, dir := harness.NewPostgresServer(t, harness.PostgresOptions{TLS: true}), t.TempDir()
	addSnapshots(t, db.Endpoint, "public", 1)
	trust := func(authority []byte) string {
		return writeFile(t, dir, "root.pem", append([]byte("\uFEFF"), authority...))
	}
	dsn := db.DSN() + "&sslmode=verify-full&sslrootcert=" + trust(newCertificate(t).CertPEM)
	proxy := rig.NewProxy(t, db.Endpoint, "--catalog-dsn", dsn)
	_, err := proxy.WaitForLog(t.Context(), "unknown authority")
	rig.Must(t, err)

	authority, err := os.ReadFile(db.Postgres.CertFile)
	rig.Must(t, err)
	trust(authority)
	hangUp(t, proxy, "metadata database is up")
}

func TestCertificateIsReloadedOnSIGHUP(t *testing.T) {
	rig.Parallel(t)
	dir, old, renewed := t.TempDir(), newCertificate(t), newCertificate(t)
	install := func(c *selfsigned.Certificate) []string {
		return []string{"--tls-cert", writeFile(t, dir, "cert.pem", c.CertPEM), "--tls-key", writeFile(t, dir, "key.pem", c.KeyPEM)}
	}
	proxy := rig.NewProxy(t, harness.NewPostgres(t).Endpoint, install(old)...)
	shows := func(c *selfsigned.Certificate) bool {
		_, err := psql(t, proxy.Endpoint, "sslmode=verify-full sslrootcert="+writeFile(t, dir, "root.pem", c.CertPEM))
		return err == nil
	}
	secure := proxy.Endpoint
	secure.TLS = true
	earlier := harness.NewSession(t, secure)

	writeFile(t, dir, "cert.pem", renewed.CertPEM) // without its key
	if hangUp(t, proxy, "certificates not reloaded"); !shows(old) || shows(renewed) {
		t.Error("the old certificate should still be in use")
	}
	wantMetric := func(name string, want float64) {
		t.Helper()
		if got := rig.Scrape(t, proxy).Value(t, name); got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	wantMetric("catproxy_reload_failed", 1)
	install(renewed)
	if hangUp(t, proxy, "certificates reloaded"); shows(old) || !shows(renewed) {
		t.Error("the new certificate should be in use")
	}
	earlier.Run("SELECT 1")
	wantMetric("catproxy_reload_failed", 0)
	block, _ := pem.Decode(renewed.CertPEM)
	leaf, err := x509.ParseCertificate(block.Bytes)
	rig.Must(t, err)
	wantMetric("catproxy_certificate_expiry_timestamp_seconds", float64(leaf.NotAfter.Unix()))
}

func TestServerNameSelectsTheTenantAndItsAnswers(t *testing.T) {
	rig.Parallel(t)
	tenants := []string{"a.example", "b.example"}
	u := harness.NewTestServer(t, duckserver.Config{Tenants: tenants})
	proxy := rig.NewProxy(t, u.Endpoint)
	var sessions []*harness.Session
	for _, tenant := range tenants {
		e := proxy.Endpoint
		e.ServerName = tenant
		s := harness.NewSession(t, e)
		s.Run("CREATE SCHEMA app") // both lakes reach the same schema version
		s.Run("CREATE TABLE app.t (only_" + tenant[:1] + " integer)")
		sessions = append(sessions, s)
	}
	for range 2 {
		for i, s := range sessions {
			if rows := s.Run(columnsSQL("app", "t")).Rows(); len(rows) != 1 || rows[0][0] != "only_"+tenants[i][:1] {
				t.Errorf("%s got %q", tenants[i], rows)
			}
		}
	}
	if n := rig.Hits(t, proxy); n != 2 {
		t.Errorf("got %d cache hits, want one for each tenant", n)
	}
	var names []string
	for _, login := range u.Server.Logins() {
		names = append(names, login.ServerName)
	}
	if !slices.Equal(names, tenants) {
		t.Errorf("the upstream saw the server names %q", names)
	}
}

func TestDirectTLS(t *testing.T) {
	rig.Parallel(t)
	u, dir, certificate := harness.NewPostgres(t), t.TempDir(), newCertificate(t)
	proxy := rig.NewProxy(t, u.Endpoint,
		"--tls-cert", writeFile(t, dir, "cert.pem", certificate.CertPEM), "--tls-key", writeFile(t, dir, "key.pem", certificate.KeyPEM))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate.CertPEM)
	connect := func(protocols ...string) *tls.Conn {
		return tls.Client(dial(t, proxy.Addr), &tls.Config{RootCAs: roots, ServerName: "localhost", NextProtos: protocols})
	}

	if got := firstByte(t, connect("postgresql"), startupMessage(u.Endpoint)); got != 'R' {
		t.Errorf("got a message of type %c", got)
	}
	if err := connect("h2").HandshakeContext(t.Context()); err == nil {
		t.Error("another protocol was accepted")
	}
	if refusal, _ := io.ReadAll(connect()); !strings.Contains(string(refusal), "ALPN") {
		t.Errorf("without ALPN, got %q", refusal)
	}
}
