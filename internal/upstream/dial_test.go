package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// identity makes a self-signed certificate for name, and a file that holds it with its key.
func identity(t *testing.T, name string) (certificate tls.Certificate, file string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		DNSNames: []string{name},
		NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	file = filepath.Join(t.TempDir(), "identity.pem")
	check(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, file
}

// A server negotiates as told, then answers the byte '?' with a line on what it saw.
type server struct {
	reply       string // to SSLRequest
	certificate tls.Certificate
	direct      bool
	accepted    atomic.Int32
}

func (s *server) start(t *testing.T) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s.serve(t, listener)
	return listener.Addr().(*net.TCPAddr).Port
}

func (s *server) serve(t *testing.T, listener net.Listener) {
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.handle(conn, s.accepted.Add(1))
		}
	}()
}

func (s *server) handle(conn net.Conn, number int32) {
	defer func() { _ = conn.Close() }()
	config := &tls.Config{
		Certificates: []tls.Certificate{s.certificate},
		NextProtos:   []string{"postgresql"},
		ClientAuth:   tls.RequestClientCert,
	}
	if s.direct {
		conn = tls.Server(conn, config)
	}
	buf := make([]byte, 8)
	for {
		n, err := conn.Read(buf)
		switch {
		case err != nil:
			return
		case bytes.Equal(buf[:n], sslRequest):
			_, _ = io.WriteString(conn, s.reply)
			if strings.HasPrefix(s.reply, "S") {
				conn = tls.Server(conn, config)
			}
		default:
			_, _ = fmt.Fprintf(conn, "%s on connection %d\n", describe(conn), number)
		}
	}
}

func describe(conn net.Conn) string {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return "plaintext"
	}
	state := secure.ConnectionState()
	text := "TLS to " + cmp.Or(state.ServerName, "no name")
	for _, client := range state.PeerCertificates {
		text += " from " + client.Subject.CommonName
	}
	return text
}

// ask dials, and returns the server's line or the error.
func ask(t *testing.T, target *Target, serverName string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := target.Dial(ctx, serverName)
	cancel() // the connection must outlive it
	if err != nil {
		return err.Error()
	}
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, "?")
	check(t, err)
	line, err := bufio.NewReader(conn).ReadString('\n')
	check(t, err)
	if _, secure := conn.(*tls.Conn); secure != strings.HasPrefix(line, "TLS") {
		t.Errorf("got a %T, but the server saw %s", conn, line)
	}
	return line
}

func TestDial(t *testing.T) {
	local, localFile := identity(t, "localhost")
	tenant, tenantFile := identity(t, "tenant.test")
	_, clientFile := identity(t, "client")
	trustLocal, trustTenant := " sslrootcert="+localFile, " sslrootcert="+tenantFile
	asClient := " sslcert=" + clientFile + " sslkey=" + clientFile

	for _, tc := range []struct {
		name, options, reply string
		certificate          tls.Certificate
		sni, want            string
	}{
		{"disable", "sslmode=disable", "S", local, "", "plaintext on connection 1"},
		{"allow with TLS", "sslmode=allow", "S", local, "", "TLS to localhost"},
		{"allow without TLS", "sslmode=allow", "N", local, "", "plaintext on connection 1"},
		{"prefer with TLS", "", "S", local, "", "TLS to localhost on connection 1"},
		{"prefer stays on its socket", "", "N", local, "", "plaintext on connection 1"},
		{"prefer after a failed handshake", "", "S", tls.Certificate{}, "", "plaintext on connection 2"},
		{"require", "sslmode=require", "S", tenant, "", "TLS to localhost"},
		{"require without TLS", "sslmode=require", "N", local, "", "does not offer TLS"},
		{"require with a root checks it", "sslmode=require" + trustLocal, "S", tenant, "", "unknown authority"},
		{"verify-ca ignores the name", "sslmode=verify-ca" + trustTenant, "S", tenant, "", "TLS to localhost"},
		{"verify-ca with SNI", "sslmode=verify-ca" + trustLocal, "S", tenant, "tenant.test", "unknown authority"},
		{"verify-full", "sslmode=verify-full" + trustLocal, "S", local, "", "TLS to localhost"},
		{"verify-full, other name", "sslmode=verify-full" + trustTenant, "S", tenant, "", "not localhost"},
		{"verify-full sends SNI", "sslmode=verify-full" + trustLocal, "S", local, "tenant.test", "TLS to tenant.test"},
		{"SNI does not choose the name", "sslmode=verify-full" + trustTenant,
			"S", tenant, "tenant.test", "not localhost"},
		{"SNI does not skip the root", "sslmode=verify-full" + trustTenant,
			"S", local, "tenant.test", "unknown authority"},
		{"SNI to an IP address", "host=127.0.0.1 sslmode=require", "S", local, "tenant.test", "TLS to tenant.test"},
		{"client certificate", "sslmode=require" + asClient,
			"S", local, "tenant.test", "TLS to tenant.test from client"},
		{"client certificate disabled", "sslcertmode=disable" + asClient, "S", local, "", "TLS to localhost on"},
		{"direct", "sslmode=require sslnegotiation=direct", "", local, "", "TLS to localhost"},
		{"plaintext behind the reply", "sslmode=require", "Sinjected", local, "", "TLS handshake"},
		{"error reply", "", "E", local, "", "see its log"},
		{"another protocol", "", "HTTP/1.1 400", local, "", "does not speak"},
		{"silence", "connect_timeout=1", "", local, "", "no answer within 1s"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := &server{reply: tc.reply, certificate: tc.certificate, direct: tc.name == "direct"}
			target := mustParse(t, fmt.Sprintf("host=localhost port=%d %s", s.start(t), tc.options))
			got := ask(t, target, tc.sni)
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestDialUnixSocketWithoutTLS(t *testing.T) {
	dir, err := os.MkdirTemp("", "sock") // t.TempDir can exceed the limit on a socket's path
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", dir+"/.s.PGSQL.5433")
	check(t, err)
	new(server).serve(t, listener)
	target := mustParse(t, listener.Addr().String())
	got := ask(t, target, "tenant.test")
	if !strings.HasPrefix(got, "plaintext") {
		t.Errorf("got %q", got)
	}

	check(t, listener.Close())
	got = ask(t, target, "")
	if !strings.Contains(got, "connect to upstream "+dir) {
		t.Errorf("got %q", got)
	}
}

func TestCancelEndsTheWaitForAReply(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.CopyN(io.Discard, conn, int64(len(sslRequest)))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	if _, err := mustParse(t, listener.Addr().String()).Dial(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestReload(t *testing.T) {
	certificate, rightRoot := identity(t, "localhost")
	_, root := identity(t, "localhost")
	s := &server{reply: "S", certificate: certificate}
	target := mustParse(t, fmt.Sprintf("host=localhost port=%d sslmode=verify-full sslrootcert=%s", s.start(t), root))
	expect := func(want string) {
		t.Helper()
		got := ask(t, target, "")
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	check(t, os.Rename(rightRoot, root))
	expect("unknown authority")
	check(t, target.Reload())
	expect("TLS to localhost")

	check(t, os.Remove(root))
	if target.Reload() == nil {
		t.Error("reloaded a missing file")
	}
	expect("TLS to localhost")
}
