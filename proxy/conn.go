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

// lingerTime is how long a silent upstream is listened to after the client has
// stopped sending, and how long a last error may take to reach a client.
const lingerTime = 3 * time.Second

// A relay moves one connection's messages after login. Each call of request or
// reply consumes at least the message whose header it is given.
type relay interface {
	request(kind byte, size int) error
	reply(kind byte, size int) error
	// idle reports whether the connection can end without the client losing
	// anything. It is called by the request goroutine.
	idle() bool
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

	// The request goroutine's.
	fromClient      *wire.Reader
	toUpstream      *wire.Writer
	readAhead       []byte // by checkClient, and not yet by fromClient
	betweenMessages bool
	wroteClient     bool

	// The reply goroutine's.
	fromUpstream *wire.Reader

	clientMu sync.Mutex
	toClient *wire.Writer
	// mute is set once the client can be told nothing more: it has had a FATAL
	// error, or half a message.
	mute bool

	draining   atomic.Bool
	clientDone atomic.Bool
	// canceled holds a token after a cancel request. The token is closed once the
	// upstream has acted on the request.
	canceled chan chan struct{}
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		server: s, socket: socket, client: socket, toClient: wire.NewWriter(socket), canceled: make(chan chan struct{}, 1),
		log: s.opts.Log.With("conn", s.serial.Add(1), "client", socket.RemoteAddr().String()),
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

	loginCtx, cancel := context.WithTimeout(c.ctx, c.server.opts.LoginTimeout)
	defer cancel()
	startup, err := c.handshake(loginCtx)
	if err == nil && startup.Code() == wire.CancelRequest {
		c.server.cancel(loginCtx, startup, c.serverName)
		return
	}
	if err == nil {
		defer c.server.clients.Add(-1)
		if c.server.clients.Add(1) > int64(c.server.opts.MaxConnections) {
			err = c.server.full()
		}
	}
	if err == nil {
		err = c.login(loginCtx, startup)
	}
	if err != nil {
		c.failLogin(loginCtx, err)
		return
	}
	cancel()

	stats := c.server.opts.Catalog.Stats()
	stats.Opened()
	defer stats.Closed()
	c.run()
}

// contain keeps a panic to the connection that it happened on.
func (c *conn) contain() {
	if cause := recover(); cause != nil {
		c.server.opts.Catalog.Stats().Panicked()
		c.log.Error("connection ended by a panic", "panic", cause, "stack", string(debug.Stack()))
		if c.clientMu.TryLock() { // else a message may be half written
			c.clientMu.Unlock()
			c.fatal("XX000", "catproxy: internal error; see its log")
		}
		c.abort()
	}
}

// run relays both directions until the upstream's has ended.
func (c *conn) run() {
	defer c.relay.close()
	var replies sync.WaitGroup
	defer replies.Wait()
	defer c.contain() // before the wait, which needs the sockets closed

	replies.Go(func() {
		defer c.abort()
		defer c.contain()
		if err := c.relayReplies(); !c.clientDone.Load() && c.ctx.Err() == nil {
			c.log.Debug("connection ended on the upstream's side", "error", err)
			c.fatal("08006", "catproxy: lost the connection to the upstream: "+describe(err))
		}
	})

	err := c.relayRequests()
	if refused, ok := errors.AsType[*refusal](err); ok {
		c.fatal(refused.code, refused.Error())
	} else if errors.Is(err, wire.ErrFraming) {
		c.fatal("08P01", "catproxy: "+err.Error())
	}
	if c.toUpstream.Err() == nil { // else the reply goroutine has yet to tell the client
		c.clientDone.Store(true)
	}
	// Pass the end on, and let the upstream answer what it has been sent.
	_ = c.flush()
	if half, ok := c.upstream.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = c.upstream.SetReadDeadline(time.Now().Add(lingerTime))
}

func (c *conn) relayRequests() error {
	if preparer, ok := c.relay.(interface{ prepare() }); ok {
		preparer.prepare()
	}
	for {
		c.betweenMessages = c.fromClient.Buffered() == 0
		kind, size, err := c.nextRequest()
		c.betweenMessages = false
		if err == nil {
			err = c.relay.request(kind, size)
		}
		if err != nil {
			return err
		}
	}
}

// nextRequest returns the header of the client's next message.
func (c *conn) nextRequest() (kind byte, size int, err error) {
	if _, err := c.peekRequest(wire.HeaderSize); err != nil {
		return 0, 0, err
	}
	return c.fromClient.Header()
}

// peekRequest returns the client's next n bytes. Writes are gathered for as long
// as more can be read without waiting, so a burst of messages leaves as one.
func (c *conn) peekRequest(n int) ([]byte, error) {
	if c.fromClient.Buffered() < n {
		if err := c.flush(); err != nil {
			return nil, err
		}
	}
	return c.fromClient.Peek(n)
}

// flush sends what the request goroutine has written to either side.
func (c *conn) flush() error {
	err := c.toUpstream.Flush()
	// If the reply goroutine has the lock it will flush. It may be waiting for the
	// rest of a row that the upstream holds back until the client's next message.
	if c.wroteClient && c.clientMu.TryLock() {
		defer c.clientMu.Unlock()
		err = errors.Join(err, c.toClient.Flush())
	}
	c.wroteClient = false
	return err
}

func (c *conn) relayReplies() error {
	for {
		if _, err := c.peekReply(wire.HeaderSize); err != nil {
			return err
		}
		kind, size, err := c.fromUpstream.Header()
		if err == nil {
			err = c.relay.reply(kind, size)
		}
		if err != nil {
			return err
		}
		if kind == wire.ReadyForQuery && c.draining.Load() {
			c.wake()
		}
	}
}

// peekReply is peekRequest for the other direction.
func (c *conn) peekReply(n int) ([]byte, error) {
	if c.fromUpstream.Buffered() < n {
		if err := c.flushClient(); err != nil {
			return nil, err
		}
		if c.clientDone.Load() {
			_ = c.upstream.SetReadDeadline(time.Now().Add(lingerTime))
		}
	}
	return c.fromUpstream.Peek(n)
}

// passReply streams the upstream's next message to the client. The caller holds
// clientMu.
func (c *conn) passReply(size int) error {
	if c.mute {
		return net.ErrClosed
	}
	err := c.fromUpstream.CopyTo(c.toClient, size)
	c.mute = err != nil
	return err
}

var errFatal = errors.New("it sent a FATAL error")

// passFatal passes on the upstream's last message, and returns why it is the last.
func (c *conn) passFatal(size int) error {
	c.clientMu.Lock()
	defer c.clientMu.Unlock()
	err := c.passReply(size)
	c.mute = true
	return errors.Join(errFatal, err, c.toClient.Flush())
}

// tell queues messages for the client, from the request goroutine.
func (c *conn) tell(messages ...[]byte) {
	c.clientMu.Lock()
	defer c.clientMu.Unlock()
	for _, m := range messages {
		if !c.mute {
			c.toClient.Write(m)
		}
	}
	c.wroteClient = true
}

func (c *conn) flushClient() error {
	c.clientMu.Lock()
	defer c.clientMu.Unlock()
	return c.toClient.Flush()
}

// fatal sends the client a last error, unless it has had one.
func (c *conn) fatal(code, message string) {
	defer time.AfterFunc(lingerTime, c.abort).Stop() // the lock's holder may be waiting for either side
	_ = c.socket.SetWriteDeadline(time.Time{})       // that of the login may have passed
	c.clientMu.Lock()
	defer c.clientMu.Unlock()
	if !c.mute {
		c.toClient.Write(wire.Fatal(code, message))
	}
	c.mute = true
	_ = c.toClient.Flush()
}

func describe(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "it closed the connection"
	}
	return err.Error()
}

// drain asks the connection to end once it is idle.
func (c *conn) drain() {
	c.draining.Store(true)
	c.wake()
}

// terminate ends the connection now, with an error if the client can take one.
func (c *conn) terminate() {
	c.fatal(errShutdown.code, errShutdown.Error())
	c.abort()
}

// wake interrupts the request goroutine's wait for the client.
func (c *conn) wake() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

var errShutdown = refuse("shutdown", "57P01", "shutting down")
