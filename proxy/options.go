package proxy

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/upstream"
)

// Options configure a Server for [New]. A zero value means the default, as in [Config].
//
// Deprecated: Use [Config], whose fields a program outside this module can fill in.
type Options struct {
	Upstream *upstream.Target
	Catalog  *catalog.Service
	// TLS is offered to clients.
	TLS *tls.Config
	Log *slog.Logger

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

// New returns a Server that is ready to Serve. Without an Upstream, it tells each
// client that it has none.
//
// Deprecated: Use [NewServer].
func New(opts Options) *Server {
	config := Config{
		TLS: opts.TLS, Log: opts.Log, UpstreamSNI: !opts.ForwardSNI, AllowPlaintext: opts.AllowPlaintext,
		MaxConnections: opts.MaxConnections, MaxPreparedStatements: opts.MaxStatements, LoginTimeout: opts.LoginTimeout,
	}
	if opts.Off {
		config.Mode = ModeOff
	}
	config, err := config.withDefaults()
	if err != nil {
		config.TLS = new(tls.Config) // so each handshake fails
		config.Log.Error("cannot make a certificate", "error", err)
	}
	s := newServer(config, opts.Upstream)
	if s.catalog = opts.Catalog; s.catalog == nil {
		s.catalog = s.newCatalog()
	}
	return s
}
