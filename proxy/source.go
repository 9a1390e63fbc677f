package proxy

import (
	"errors"
	"os"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// clientSource reads from the client. During a shutdown it fails with errShutdown, as soon as the connection is
// idle and between messages, or at once if the client is still logging in.
type clientSource struct{ *conn }

func (c clientSource) Read(p []byte) (int, error) {
	if len(c.readAhead) > 0 {
		n := copy(p, c.readAhead)
		c.readAhead = c.readAhead[n:]
		if len(c.readAhead) == 0 {
			c.readAhead = nil
		}
		return n, nil
	}
	for {
		if c.draining.Load() && (c.relay == nil || c.betweenMessages && c.relay.idle()) {
			return 0, errShutdown
		}
		n, err := c.client.Read(p)
		if n > 0 || c.relay == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		_ = c.socket.SetReadDeadline(time.Time{}) // Clear the deadline by which wake has interrupted the read.
	}
}

// checkEvery is how often the request goroutine calls checkClient while it waits
// for the upstream.
const checkEvery = time.Second

// checkClient notices a client that has gone while nobody is reading from it. The
// connection then ends if the upstream stays silent, which stops its statement.
func (c *conn) checkClient() {
	if c.clientDone.Load() {
		return
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(time.Millisecond))
	defer func() { _ = c.socket.SetReadDeadline(time.Time{}) }()
	var chunk [4 << 10]byte
	for len(c.readAhead) < wire.MaxWhole {
		n, err := c.client.Read(chunk[:])
		c.readAhead = append(c.readAhead, chunk[:n]...)
		if err == nil {
			continue
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			c.noteClientDone()
		}
		return
	}
}

// noteClientDone gives the upstream lingerTime for each reply that it still owes.
func (c *conn) noteClientDone() {
	c.clientDone.Store(true)
	c.linger()
}

// linger ends the connection unless the upstream sends something soon.
func (c *conn) linger() {
	patience := lingerTime
	if c.isTiming.Load() {
		patience = timingPatience
	}
	_ = c.upstream.SetReadDeadline(time.Now().Add(patience))
}
