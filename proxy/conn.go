package proxy

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// lingerTime is how long catproxy waits for a silent upstream after the client has stopped sending. It also limits
// how long a last error may take to reach a client.
const lingerTime = 3 * time.Second

// timingPatience is how long the upstream may stay silent while a scan is being timed. It replaces lingerTime.
const timingPatience = 3 * time.Minute

// A relay moves one connection's messages after login. Each call of request or
// reply consumes at least the message whose header it is given.
type relay interface {
	request(kind byte, size int) error
	reply(kind byte, size int) error
	// idle reports whether the connection can end without the client losing
	// anything. It is called by the request goroutine.
	idle() bool
	// leave is called by the request goroutine when the client has ended the connection, and
	// the upstream has yet to be told.
	leave()
	// close is called once both goroutines are done.
	close()
}

// A conn is a client's socket and its socket to the upstream.
type conn struct {
	server *Server
	log    *slog.Logger
	socket net.Conn // the client's, below any TLS
	// ctx ends with the connection, and closes both sockets when it does.
	ctx   context.Context
	abort context.CancelFunc

	// Set before the reply goroutine starts.
	client, upstream net.Conn
	serverName       string // sent upstream as SNI
	cancelKey        string
	relay            relay

	// After the login, only the request goroutine uses these.
	fromClient      *wire.Reader
	toUpstream      *wire.Writer
	readAhead       []byte // bytes that checkClient has read, and that fromClient gets next
	betweenMessages bool
	wroteClient     bool

	// After the login, only the reply goroutine uses this.
	fromUpstream *wire.Reader

	clientMu sync.Mutex
	toClient *wire.Writer
	// mute is set once the client can be told nothing more: it has had a FATAL
	// error, or half a message.
	mute bool

	draining   atomic.Bool
	clientDone atomic.Bool
	// isTiming is set while the connection times a scan, after its client has left.
	isTiming atomic.Bool
	// canceled receives a channel when a cancel request arrives. That channel is closed once the upstream has acted
	// on the request.
	canceled chan chan struct{}
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		server:   s,
		socket:   socket,
		client:   socket,
		toClient: wire.NewWriter(socket),
		canceled: make(chan chan struct{}, 1),
		log:      s.config.Log.With("conn", s.serial.Add(1), "client", socket.RemoteAddr().String()),
	}
	c.ctx, c.abort = context.WithCancel(context.Background())
	return c
}

// closeWithConn closes a socket when the connection ends.
func (c *conn) closeWithConn(socket io.Closer) {
	context.AfterFunc(c.ctx, func() { _ = socket.Close() })
}

func (c *conn) serve() {
	c.closeWithConn(c.socket)
	defer c.abort()
	defer c.contain()

	loginCtx, cancel := context.WithTimeout(c.ctx, c.server.config.LoginTimeout)
	defer cancel()
	startup, err := c.handshake(loginCtx)
	c.nameTenantInLog()
	if err == nil && startup.Code() == wire.CancelRequest {
		c.server.cancel(loginCtx, startup, c.serverName)
		return
	}
	if err == nil {
		defer c.server.clients.Add(-1)
		if c.server.clients.Add(1) > int64(c.server.config.MaxConnections) {
			err = c.server.full()
		}
	}
	if err == nil {
		err = c.login(loginCtx, startup)
		c.server.noteLogin(err)
	}
	if err != nil {
		c.failLogin(loginCtx, err)
		return
	}
	cancel()

	c.server.stats.Opened()
	defer c.server.stats.Closed()
	c.run()
}

// contain recovers from a panic, and ends only the connection that it happened on. It must be deferred.
func (c *conn) contain() {
	cause := recover()
	if cause != nil {
		c.server.stats.Panicked()
		c.log.Error("connection ended by a panic", "panic", cause, "stack", string(debug.Stack()))
		if c.clientMu.TryLock() { // If the lock is held, a message may be half written.
			c.clientMu.Unlock()
			c.fatal("XX000", "catproxy: internal error; see its log")
		}
		c.abort()
	}
}

// run relays messages in both directions, until the replies from the upstream have ended.
func (c *conn) run() {
	defer c.relay.close()
	var replies sync.WaitGroup
	defer replies.Wait()
	defer c.contain() // After a panic this closes the sockets, without which the wait above would not end.

	replies.Go(func() {
		defer c.abort()
		defer c.contain()
		err := c.relayReplies()
		if !c.clientDone.Load() && c.ctx.Err() == nil {
			c.log.Debug("connection ended on the upstream's side", "error", err)
			c.fatal("08006", "catproxy: lost the connection to the upstream: "+howLost(err))
		}
	})

	err := c.relayRequests()
	if refused, ok := errors.AsType[*refusal](err); ok {
		c.fatal(refused.code, refused.Error())
	} else if errors.Is(err, wire.ErrFraming) {
		c.fatal("08P01", "catproxy: "+err.Error())
	}
	if c.toUpstream.Err() == nil { // After a failed write, the reply goroutine has yet to tell the client.
		c.clientDone.Store(true)
	}
	// Tell the upstream that no more requests will come, and let it answer those that it has been sent.
	_ = c.flush()
	if half, ok := c.upstream.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	c.linger()
}

// howLost describes the error that ended a read from the upstream.
func howLost(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it closed the connection"
	}
	return err.Error()
}
