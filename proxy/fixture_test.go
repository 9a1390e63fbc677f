package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/goleak"

	"github.com/catproxy/catproxy/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(upstream string) Config {
	return Config{Upstream: upstream, Log: slog.New(slog.DiscardHandler)}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	return l
}

// mockUpstream returns a server that trusts everybody, and answers each Query as an empty one.
func mockUpstream(t *testing.T, config *tls.Config) (dsn string) {
	t.Helper()
	l := listen(t)
	var running sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); running.Wait() })
	running.Go(func() {
		for socket, err := l.Accept(); err == nil; socket, err = l.Accept() {
			running.Go(func() { serveMock(socket, config) })
		}
	})
	sslmode := "disable"
	if config != nil {
		sslmode = "require"
	}
	return "postgres://" + l.Addr().String() + "?sslmode=" + sslmode
}

func serveMock(socket net.Conn, config *tls.Config) {
	defer func() { _ = socket.Close() }()
	_, err := wire.ReadStartup(socket)
	if err == nil && config != nil {
		_, _ = socket.Write([]byte{'S'})
		socket = tls.Server(socket, config)
		_, err = wire.ReadStartup(socket)
	}
	in := wire.NewReader(socket)
	reply := wire.Encode(&pgproto3.AuthenticationOk{})
	for err == nil {
		_, _ = socket.Write(append(reply, wire.Ready(wire.Idle)...))
		_, err = in.Next()
		reply = wire.Encode(&pgproto3.EmptyQueryResponse{})
	}
}

// A wrappingListener lets a test stand between the server and its clients' sockets.
type wrappingListener struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l wrappingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(socket), nil
}

// serve starts a Server and returns its address.
func serve(t *testing.T, config Config, wrap func(net.Conn) net.Conn) (*Server, string) {
	t.Helper()
	server, err := NewServer(config)
	must(t, err)
	l := listen(t)
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(wrappingListener{l, wrap}) })
	t.Cleanup(func() {
		server.Shutdown(t.Context())
		serving.Wait()
	})
	return server, l.Addr().String()
}

func connect(t *testing.T, addr, sslmode string) (*pgconn.PgConn, error) {
	t.Helper()
	c, err := pgconn.Connect(t.Context(), "postgres://someone@"+addr+"/db?connect_timeout=60&sslmode="+sslmode)
	if err == nil {
		t.Cleanup(func() { _ = c.Close(context.Background()); <-c.CleanupDone() })
	}
	return c, err
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}
