package harness

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgproto3/v2"
)

// A Wait is one stretch in which a client's connection had requests unanswered:
// from the first of them to the ReadyForQuery that follows the last.
type Wait struct {
	// SQL has the statements that the requests parsed, bound, described or ran.
	// It is empty for a login.
	SQL  []string
	Took time.Duration
}

// Stopwatch is a relay that times how long its clients wait for an upstream.
// Its endpoint is the upstream's login at the Stopwatch's address. Clients reach
// it without TLS, whatever the upstream speaks.
type Stopwatch struct {
	Endpoint

	upstream Endpoint
	listener net.Listener
	stop     context.CancelFunc
	relays   sync.WaitGroup

	mu    sync.Mutex
	waits []Wait
}

// StartStopwatch starts a Stopwatch in front of upstream.
func StartStopwatch(ctx context.Context, upstream Endpoint) (*Stopwatch, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Stopwatch{Endpoint: upstream.At(listener.Addr().String()), upstream: upstream, listener: listener}
	s.TLS = false
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			s.relays.Go(func() { s.relay(ctx, client) })
		}
	})
	return s, nil
}

// Waits returns the waits that have ended. Each is recorded before its client
// gets the last reply.
func (s *Stopwatch) Waits() []Wait {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.waits)
}

// Close cuts all connections and stops listening.
func (s *Stopwatch) Close() error {
	err := s.listener.Close()
	s.stop()
	s.relays.Wait()
	return err
}

// relay serves one connection. Any failure closes both sides, which is how the
// client gets to see it.
func (s *Stopwatch) relay(ctx context.Context, client net.Conn) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	c := &timedConn{watch: s, began: time.Now(), statements: map[string]string{}, portals: map[string]string{}}

	startup, err := readPlainStartup(client)
	if err != nil {
		return
	}
	opened, err := s.upstream.Open(ctx)
	if err != nil {
		return
	}
	server := opened.conn
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if server.SetDeadline(time.Time{}) != nil {
		return
	}
	if _, err := server.Write(startup); err != nil {
		return
	}
	s.relays.Go(func() {
		defer cut()
		newPipe(client, server).copyFrames(c.request)
	})
	newPipe(server, client).copyFrames(c.reply)
}

// readPlainStartup declines encryption, and returns the startup message or cancel request.
func readPlainStartup(client net.Conn) ([]byte, error) {
	for {
		packet, err := readStartupPacket(client)
		if err != nil || len(packet) != 8 {
			return packet, err
		}
		if code := binary.BigEndian.Uint32(packet[4:]); code != sslRequestCode && code != gssRequestCode {
			return packet, nil
		}
		if _, err := client.Write([]byte{'N'}); err != nil {
			return nil, err
		}
	}
}

// copyFrames shows each message to see and then passes it on, until either side fails.
func (p *pipe) copyFrames(see func(kind byte, body []byte)) {
	for {
		frame, err := readFrame(p.in)
		if err != nil {
			return
		}
		see(frame[0], frame[frameHeader:])
		if _, err := p.out.Write(frame); err != nil {
			return
		}
	}
}

// timedConn cuts one connection's traffic into waits.
type timedConn struct {
	watch *Stopwatch

	// Only the client's direction uses these. They map names to SQL.
	statements, portals map[string]string

	mu      sync.Mutex
	pending pending
	began   time.Time // zero between waits
	sql     []string
}

func (c *timedConn) request(kind byte, body []byte) {
	sql := c.subject(kind, body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.push(kind, nil)
	if c.began.IsZero() && len(c.pending.queue) > 0 {
		c.began = time.Now()
	}
	if sql != "" && !slices.Contains(c.sql, sql) {
		c.sql = append(c.sql, sql)
	}
}

func (c *timedConn) reply(kind byte, _ []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending.answer(kind)
	if kind != 'Z' || len(c.pending.queue) > 0 || c.began.IsZero() {
		return
	}
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	c.watch.waits = append(c.watch.waits, Wait{SQL: c.sql, Took: time.Since(c.began)})
	c.began, c.sql = time.Time{}, nil
}

// subject returns the statement that a request has the upstream work on, if any.
func (c *timedConn) subject(kind byte, body []byte) string {
	switch kind {
	case 'Q':
		var m pgproto3.Query
		if m.Decode(body) == nil {
			return m.String
		}
	case 'P':
		var m pgproto3.Parse
		if m.Decode(body) == nil {
			c.statements[m.Name] = m.Query
			return m.Query
		}
	case 'B':
		var m pgproto3.Bind
		if m.Decode(body) == nil {
			c.portals[m.DestinationPortal] = c.statements[m.PreparedStatement]
			return c.portals[m.DestinationPortal]
		}
	case 'D':
		var m pgproto3.Describe
		if m.Decode(body) != nil {
			return ""
		}
		if m.ObjectType == 'S' {
			return c.statements[m.Name]
		}
		return c.portals[m.Name]
	case 'E':
		var m pgproto3.Execute
		if m.Decode(body) == nil {
			return c.portals[m.Portal]
		}
	}
	return ""
}
