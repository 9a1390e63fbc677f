package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/socket"
	"github.com/catproxy/catproxy/internal/upstream"
	"github.com/catproxy/catproxy/internal/wire"
)

// Options configure a Server. Every field without a stated default is required.
type Options struct {
	Upstream *upstream.Target
	Catalog  *catalog.Service
	// TLS is offered to clients.
	TLS *tls.Config
	Log *slog.Logger
	// Guard counts failed logins, which the watcher has to share. The default is a new one.
	Guard *loginguard.Guard

	// Off makes the server a plain relay.
	Off bool
	// ForwardSNI sends the client's TLS server name upstream.
	ForwardSNI bool
	// AllowPlaintext accepts plaintext clients from other hosts even if the link
	// to the upstream is encrypted.
	AllowPlaintext bool

	MaxConnections int
	// MaxStatements bounds the prepared statements of one connection.
	MaxStatements int
	LoginTimeout  time.Duration
}

// spareSockets may be open beyond MaxConnections, so that a full server can still
// take cancel requests and tell clients why it refuses them.
const spareSockets = 256

// A Server relays Postgres connections.
type Server struct {
	opts     Options
	postgres postgresDatabases
	clients  atomic.Int64 // past their startup packet
	serial   atomic.Uint64

	mu       sync.Mutex
	conns    map[*conn]struct{}
	byKey    map[string]cancelTarget // by cancel key
	finished sync.WaitGroup
}

// New returns a Server that is ready to Serve.
func New(opts Options) *Server {
	if opts.Guard == nil {
		opts.Guard = loginguard.New(time.Now)
	}
	return &Server{opts: opts, postgres: newPostgresDatabases(), conns: map[*conn]struct{}{}, byKey: map[string]cancelTarget{}}
}

// Serve accepts clients until the listener is closed. Their connections go on:
// call Shutdown next.
func (s *Server) Serve(l net.Listener) {
	const firstPause, longestPause = 5 * time.Millisecond, time.Second
	for pause := firstPause; ; {
		client, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			s.opts.Log.Error("cannot accept a client", "error", err)
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
			continue
		}
		pause = firstPause
		s.start(socket.Tune(client))
	}
}

func (s *Server) start(client net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.opts.MaxConnections+spareSockets {
		s.opts.Catalog.Stats().Refused(s.full().reason)
		_, _ = client.Write(wire.Fatal(s.full().code, s.full().Error())) // fits any socket buffer
		_ = client.Close()
		return
	}
	c := newConn(s, client)
	s.conns[c] = struct{}{}
	s.finished.Go(func() {
		defer s.forget(c)
		c.serve()
	})
}

func (s *Server) full() *refusal {
	return refuse("too_many_connections", "53300",
		"too many connections: the limit is %d (--max-connections)", s.opts.MaxConnections)
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	if s.byKey[c.cancelKey].conn == c {
		delete(s.byKey, c.cancelKey)
	}
}

// A refusal ends a connection with an error of catproxy's own.
type refusal struct {
	reason  string // a metric's label
	code    string // SQLSTATE
	message string
}

func refuse(reason, code, format string, args ...any) *refusal {
	return &refusal{reason, code, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return "catproxy: " + r.message }
