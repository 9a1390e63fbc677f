package relay_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/internal/certs"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	duckgresVersion = "15.0 (Duckgres)"
	postgresVersion = "16.4"
)

// A scripted is an upstream that says only what the test tells it to.
type scripted struct {
	harness.Endpoint
	t        *testing.T
	tls      *tls.Config
	listener *net.TCPListener
}

func newScripted(t *testing.T) *scripted {
	t.Helper()
	certificates, err := certs.Load("", "")
	rig.Must(t, err)
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return &scripted{
		Endpoint: harness.Endpoint{Addr: l.Addr().String(), User: "alice", Password: "right", Database: "db", TLS: true},
		t:        t, tls: certificates.TLSConfig(), listener: l.(*net.TCPListener),
	}
}

// A peer is the upstream's end of one connection.
type peer struct {
	net.Conn
	t       *testing.T
	startup wire.Startup
}

// accept takes the next connection, and reads nothing from it.
func (s *scripted) accept() *peer {
	s.t.Helper()
	deadline := time.Now().Add(harness.Timeout)
	rig.Must(s.t, s.listener.SetDeadline(deadline))
	socket, err := s.listener.Accept()
	rig.Must(s.t, err)
	context.AfterFunc(s.t.Context(), func() { _ = socket.Close() })
	rig.Must(s.t, socket.SetDeadline(deadline))
	return &peer{Conn: socket, t: s.t}
}

// next takes the next connection, up to its startup message or cancel request.
func (s *scripted) next() *peer {
	s.t.Helper()
	p := s.accept()
	for {
		var err error
		p.startup, err = wire.ReadStartup(p.Conn)
		if rig.Must(s.t, err); p.startup.Code() != wire.SSLRequest {
			return p
		}
		p.write([]byte{'S'})
		p.Conn = tls.Server(p.Conn, s.tls)
	}
}

// nextCancel takes the next connection, which has to bring a cancel request for key.
func (s *scripted) nextCancel(key uint32, insideTLS bool) *peer {
	s.t.Helper()
	p := s.next()
	_, encrypted := p.Conn.(*tls.Conn)
	if p.startup.Code() != wire.CancelRequest || binary.BigEndian.Uint32(p.startup.Payload()[4:]) != key || encrypted != insideTLS {
		s.t.Fatalf("got %x, inside TLS: %v", p.startup, encrypted)
	}
	return p
}

func (p *peer) write(data []byte) {
	p.t.Helper()
	_, err := p.Write(data)
	rig.Must(p.t, err)
}

func (p *peer) send(messages ...pgproto3.BackendMessage) {
	p.t.Helper()
	for _, m := range messages {
		data, err := m.Encode(nil)
		rig.Must(p.t, err)
		p.write(data)
	}
}

// askPassword returns once the password has come.
func (p *peer) askPassword() {
	p.t.Helper()
	p.send(&pgproto3.AuthenticationCleartextPassword{})
	_, err := wire.NewReader(p).Next()
	rig.Must(p.t, err)
}

// greet sends all of a successful login but its ReadyForQuery.
func (p *peer) greet(version string, key uint32) {
	p.t.Helper()
	p.send(&pgproto3.AuthenticationOk{}, &pgproto3.ParameterStatus{Name: "server_version", Value: version},
		&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: key})
}

func (p *peer) ready() { p.send(&pgproto3.ReadyForQuery{TxStatus: 'I'}) }

func (p *peer) refuse(code string) {
	p.send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: "said the upstream"})
}

// rest returns all that comes until the other side closes the connection.
func (p *peer) rest() []byte {
	p.t.Helper()
	data, err := io.ReadAll(p)
	if timedOut(err) {
		p.t.Fatal("the connection to the upstream stays open")
	}
	return data
}

// beginLogin sends e's startup message, and further messages without waiting.
func beginLogin(t *testing.T, e harness.Endpoint, ahead ...harness.Message) *harness.Client {
	t.Helper()
	c := open(t, e)
	rig.Must(t, c.Send(slices.Concat(messages{startupMessage(e)}, ahead)...))
	return c
}

func password(text string) harness.Message { return &pgproto3.PasswordMessage{Password: text} }

// logIn takes a client at e through a login that needs no password.
func (s *scripted) logIn(e harness.Endpoint, version string, key uint32) {
	s.t.Helper()
	c := beginLogin(s.t, e)
	p := s.next()
	p.greet(version, key)
	p.ready()
	_, err := c.ReceiveUntil(1, 'Z')
	rig.Must(s.t, err)
}

// sendCancel sends a cancel request to e, and does not wait for the answer.
func sendCancel(t *testing.T, e harness.Endpoint, key uint32) *harness.Client {
	t.Helper()
	c := open(t, e)
	rig.Must(t, c.Send(&pgproto3.CancelRequest{ProcessID: 1, SecretKey: key}))
	return c
}
