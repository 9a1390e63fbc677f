package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writePair puts a new certificate and key in dir.
func writePair(t *testing.T, dir string) (certFile, keyFile string, leaf *x509.Certificate) {
	t.Helper()
	certificate, err := selfSigned()
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	certFile, keyFile = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})
	check(t, os.WriteFile(certFile, certPEM, 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile, certificate.Leaf
}

func handshake(server, client *tls.Config) (tls.ConnectionState, error) {
	near, far := net.Pipe()
	defer func() { _ = near.Close() }()
	go func() {
		_ = tls.Server(far, server).Handshake()
		_ = far.Close()
	}()
	conn := tls.Client(near, client)
	err := conn.Handshake()
	return conn.ConnectionState(), err
}

func served(t *testing.T, config *tls.Config) *x509.Certificate {
	t.Helper()
	state, err := handshake(config, &tls.Config{InsecureSkipVerify: true})
	check(t, err)
	return state.PeerCertificates[0]
}

func TestSelfSigned(t *testing.T) {
	store, err := Load("", "")
	check(t, err)
	for _, tc := range []struct {
		name    string
		version uint16
		alpn    []string
		ok      bool
	}{
		{"TLS 1.3 with ALPN", tls.VersionTLS13, []string{"postgresql"}, true},
		{"TLS 1.2 without ALPN", tls.VersionTLS12, nil, true},
		{"TLS 1.1", tls.VersionTLS11, nil, false},
		{"another protocol", tls.VersionTLS13, []string{"h2"}, false},
	} {
		client := &tls.Config{
			InsecureSkipVerify: true,
			MinVersion:         tc.version,
			MaxVersion:         tc.version,
			NextProtos:         tc.alpn,
		}
		state, err := handshake(store.TLSConfig(), client)
		if (err == nil) != tc.ok || tc.ok && state.NegotiatedProtocol != strings.Join(tc.alpn, "") {
			t.Errorf("%s: protocol %q, error %v", tc.name, state.NegotiatedProtocol, err)
		}
	}

	before := served(t, store.TLSConfig())
	check(t, store.Reload())
	if !served(t, store.TLSConfig()).Equal(before) {
		t.Error("Reload replaced the self-signed certificate")
	}
}

func TestLoadErrors(t *testing.T) {
	certFile, keyFile, _ := writePair(t, t.TempDir())
	_, otherKey, _ := writePair(t, t.TempDir())
	for _, tc := range []struct{ cert, key, want string }{
		{certFile, "", "both files"},
		{"", keyFile, "both files"},
		{certFile, keyFile + ".missing", "tls.key.missing"},
		{certFile, otherKey, "does not match"},
		{keyFile, certFile, "switched"},
	} {
		if _, err := Load(tc.cert, tc.key); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Load(%q, %q): %v; want %q", tc.cert, tc.key, err, tc.want)
		}
	}
}

func TestReloadReachesAConfigAlreadyInUse(t *testing.T) {
	dir := t.TempDir()
	certFile, keyFile, _ := writePair(t, dir)
	store, err := Load(certFile, keyFile)
	check(t, err)
	config := store.TLSConfig()

	_, _, renewed := writePair(t, dir)
	check(t, store.Reload())
	if !served(t, config).Equal(renewed) {
		t.Error("the old certificate is still served")
	}

	check(t, os.WriteFile(keyFile, []byte("half written"), 0o600))
	if store.Reload() == nil || !served(t, config).Equal(renewed) {
		t.Error("a bad key must fail the reload and leave the certificate")
	}
}
