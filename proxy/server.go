package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/admin"
	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/loginguard"
	"github.com/catproxy/catproxy/internal/socket"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/upstream"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// spareSockets may be open beyond MaxConnections, so that a full server can still
// take cancel requests and tell clients why it refuses them.
const spareSockets = 256

// A Server relays Postgres connections. It is safe for concurrent use.
type Server struct {
	config   Config // with its defaults filled in
	upstream *upstream.Target
	guard    *loginguard.Guard
	postgres postgresDatabases
	stats    *stats.Recorder
	reach    *admin.Reach
	catalog  *catalog.Service  // nil in ModeOff
	watcher  *ducklake.Watcher // nil without a CatalogDSN

	clients atomic.Int64 // how many clients are connected and have sent their startup packet
	serial  atomic.Uint64

	// stopping ends when Shutdown is called, and stopped when the last client has gone.
	stopping, stopped     context.Context
	beginStop, finishStop context.CancelFunc
	// timings ends once the server waits for its connections to end. No scan is timed after that.
	timings    context.Context
	endTimings context.CancelFunc

	mu         sync.Mutex
	started    bool     // the background work is under way
	listeners  []string // the addresses that Serve is accepting from
	conns      map[*conn]struct{}
	byKey      map[string]cancelTarget // by cancel key
	finished   sync.WaitGroup          // waits for the connections
	background sync.WaitGroup
}

// NewServer returns a Server, or says what is wrong with config. It reads the
// certificate files that the DSNs name, but connects to nothing before Serve.
func NewServer(config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	target, err := upstream.Parse(config.Upstream)
	if err != nil {
		return nil, fmt.Errorf("proxy.Config.Upstream: %w", err)
	}
	if config, err = config.withDefaults(); err != nil {
		return nil, err
	}
	s := &Server{
		config:   config,
		upstream: target,
		guard:    loginguard.New(time.Now),
		postgres: newPostgresDatabases(),
		conns:    map[*conn]struct{}{},
		byKey:    map[string]cancelTarget{},
	}
	if config.CatalogDSN != "" && config.Mode != ModeOff {
		s.watcher, err = ducklake.NewWatcher(config.CatalogDSN, config.CatalogSchema, s.guard, config.Log)
		if err != nil {
			return nil, fmt.Errorf("proxy.Config.CatalogDSN: %w", err)
		}
	}
	if config.Mode != ModeOff {
		s.catalog = catalog.NewService(catalog.Options{
			Cache: snapshotcache.Options{
				MaxBytes:     config.CacheSize,
				MaxStaleness: config.MaxStaleness,
				MaxAge:       config.MaxAge,
			},
			Probe:          config.Probe,
			Light:          !config.NoLightSource,
			SmallLake:      config.SmallLake,
			TimeScans:      !config.NoScanTiming,
			MetadataSchema: config.CatalogSchema,
			Watcher:        s.watcher,
			Shadow:         config.Mode == ModeShadow,
			Verify:         config.Verify,
		})
	}
	s.stats = stats.New(string(config.Mode), s.gauges)
	s.reach = admin.NewReach(s.ping)
	s.stopping, s.beginStop = context.WithCancel(context.Background())
	s.timings, s.endTimings = context.WithCancel(s.stopping)
	s.stopped, s.finishStop = context.WithCancel(context.Background())
	return s, nil
}

// ReloadUpstream reads the certificate files of Config.Upstream and Config.CatalogDSN again, for the
// connections that are made from now on. A DSN with a bad file keeps its old certificates.
func (s *Server) ReloadUpstream() error {
	if s.watcher == nil {
		return s.upstream.Reload()
	}
	return errors.Join(s.upstream.Reload(), s.watcher.Reload())
}

// Serve accepts clients until the listener is closed, by the caller or by Shutdown.
// Their connections go on until Shutdown. It may be called for several listeners.
func (s *Server) Serve(l net.Listener) {
	defer context.AfterFunc(s.stopping, func() { _ = l.Close() })()
	s.startBackground()
	defer s.announce(l.Addr())()
	const firstPause, longestPause = 5 * time.Millisecond, time.Second
	for pause := firstPause; ; {
		client, err := l.Accept()
		switch {
		case err == nil:
			pause = firstPause
			s.start(socket.Tune(client))
		case errors.Is(err, net.ErrClosed), s.stopping.Err() != nil:
			// During a shutdown any error counts, since a listener may have its own error for being closed.
			return
		default: // Most likely the process is out of file descriptors.
			s.config.Log.Error("cannot accept a client", "error", err)
			select {
			case <-time.After(pause):
			case <-s.stopping.Done():
			}
			pause = min(2*pause, longestPause)
		}
	}
}

func (s *Server) startBackground() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started || s.stopping.Err() != nil {
		return
	}
	s.started = true
	s.background.Go(func() { s.stats.Run(s.stopped) })
	if s.watcher != nil {
		s.background.Go(func() { s.watcher.Run(s.stopped) })
	}
}

func (s *Server) start(client net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var refused *refusal
	switch {
	case s.stopping.Err() != nil:
		refused = errShutdown
	case len(s.conns) >= s.config.MaxConnections+spareSockets:
		refused = s.full()
	}
	if refused != nil {
		s.stats.Refused(refused.reason)
		_, _ = client.Write(wire.Fatal(refused.code, refused.Error())) // It is too short to block.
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
		"too many connections: the limit is %d (--max-connections)", s.config.MaxConnections)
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
