package proxy

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

func (c *conn) relayRequests() error {
	for {
		c.betweenMessages = c.fromClient.Buffered() == 0
		kind, size, err := c.nextRequest()
		c.betweenMessages = false
		if (kind == wire.Terminate || errors.Is(err, io.EOF)) && !c.clientDone.Load() {
			c.relay.leave()
		}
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

// passRequest streams the client's next message to the upstream.
func (c *conn) passRequest(kind byte, size int) error {
	if kind == wire.Terminate {
		c.clientDone.Store(true)
	}
	return c.fromClient.CopyTo(c.toUpstream, size)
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

// peekReply returns the upstream's next n bytes. Before it waits for them, it flushes what has been written to the
// client.
func (c *conn) peekReply(n int) ([]byte, error) {
	if c.fromUpstream.Buffered() < n {
		if err := c.flushClient(); err != nil {
			return nil, err
		}
		if c.clientDone.Load() {
			c.linger()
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

// passFatal passes a FATAL error of the upstream's on to the client. It always returns an error, which ends the
// relay.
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

// fatal sends the client a FATAL error, unless the client has had one already or has had half a message.
func (c *conn) fatal(code, message string) {
	// Whoever holds clientMu may be blocked on either socket. The timer then frees the lock by closing both.
	defer time.AfterFunc(lingerTime, c.abort).Stop()
	_ = c.socket.SetWriteDeadline(time.Time{}) // The login's deadline may have passed.
	c.clientMu.Lock()
	defer c.clientMu.Unlock()
	if !c.mute {
		c.toClient.Write(wire.Fatal(code, message))
	}
	c.mute = true
	_ = c.toClient.Flush()
}
