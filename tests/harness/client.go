package harness

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgproto3/v2"
)

// Message is a message from a client.
type Message = pgproto3.FrontendMessage

// Client is a connection that sends exactly the messages it is given. Its codec
// is not the one in catproxy, which makes it an independent check. One goroutine
// may send while another receives.
type Client struct {
	// Timeout bounds each write, and the wait for each reply.
	Timeout time.Duration
	// Greeting is all that the server sent during Login.
	Greeting Replies

	endpoint Endpoint
	conn     net.Conn
	in       *bufio.Reader
}

// Dial connects and logs in.
func (e Endpoint) Dial(ctx context.Context) (*Client, error) {
	c, err := e.Open(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Login(0, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Open connects, and negotiates TLS if the endpoint has it, but sends no
// startup message.
func (e Endpoint) Open(ctx context.Context) (*Client, error) {
	conn, err := (&net.Dialer{Timeout: Timeout}).DialContext(ctx, "tcp", e.Addr)
	if err != nil {
		return nil, err
	}
	c := &Client{Timeout: Timeout, endpoint: e, conn: conn}
	if e.TLS {
		if err := c.startTLS(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("negotiate TLS with %s: %w", e.Addr, err), conn.Close())
		}
	}
	c.in = bufio.NewReader(c.conn)
	return c, nil
}

func (c *Client) startTLS(ctx context.Context) error {
	if err := errors.Join(c.conn.SetDeadline(time.Now().Add(c.Timeout)), c.Send(&pgproto3.SSLRequest{})); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(c.conn, answer[:]); err != nil {
		return err
	}
	if answer[0] != 'S' {
		return fmt.Errorf("the server answered %q", answer[0])
	}
	secured := tls.Client(c.conn, unverified(c.endpoint.ServerName))
	c.conn = secured
	return secured.HandshakeContext(ctx)
}

// unverified accepts the self-signed certificates of test servers.
func unverified(serverName string) *tls.Config {
	return &tls.Config{ServerName: serverName, InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}
}

// Login sends a startup message with the given protocol version (0 for 3.0) and
// extra parameters, answers a request for a cleartext password, and reads up to
// ReadyForQuery. A refusal is returned as a *ServerError.
func (c *Client) Login(version uint32, params map[string]string) error {
	startup := &pgproto3.StartupMessage{
		ProtocolVersion: cmp.Or(version, pgproto3.ProtocolVersionNumber),
		Parameters:      map[string]string{"user": c.endpoint.User, "database": c.endpoint.Database},
	}
	maps.Copy(startup.Parameters, params)
	if err := c.Send(startup); err != nil {
		return err
	}
	for {
		r, err := c.Receive()
		if err != nil {
			return err
		}
		c.Greeting = append(c.Greeting, r)
		switch r.Message().(type) {
		case *pgproto3.ReadyForQuery, *pgproto3.ErrorResponse:
			return c.Greeting.Err()
		case *pgproto3.AuthenticationCleartextPassword:
			if err := c.Send(&pgproto3.PasswordMessage{Password: c.endpoint.Password}); err != nil {
				return err
			}
		case *pgproto3.AuthenticationMD5Password, *pgproto3.AuthenticationSASL:
			return fmt.Errorf("the raw client cannot answer %v: use Endpoint.Connect", r)
		}
	}
}

// Send writes messages in one piece.
func (c *Client) Send(messages ...Message) error { return c.SendSplit(nil, messages...) }

// SendSplit writes messages in pieces that end at the given byte positions.
// Positions outside the messages are ignored.
func (c *Client) SendSplit(positions []int, messages ...Message) error {
	data, err := Encode(messages...)
	if err != nil {
		return err
	}
	start := 0
	for _, end := range append(slices.Sorted(slices.Values(positions)), len(data)) {
		if start < end && end <= len(data) {
			if err := c.SendBytes(data[start:end]); err != nil {
				return err
			}
			start = end
		}
	}
	return nil
}

// SendBytes writes any bytes.
func (c *Client) SendBytes(data []byte) error {
	if err := c.conn.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.conn.Write(data)
	return err
}

// Receive reads one reply.
func (c *Client) Receive() (Reply, error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return Reply{}, err
	}
	frame, err := readFrame(c.in)
	if err != nil {
		return Reply{}, err
	}
	return Reply{frame: string(frame)}, nil
}

// ReceiveUntil reads up to and including the nth reply that has one of the given
// type bytes. On an error it also returns what came before.
func (c *Client) ReceiveUntil(n int, types ...byte) (Replies, error) {
	var replies Replies
	for n > 0 {
		r, err := c.Receive()
		if err != nil {
			return replies, fmt.Errorf("after replies %.80q: %w", replies.Types(), errors.Join(err, replies.Err()))
		}
		if replies = append(replies, r); slices.Contains(types, r.Type()) {
			n--
		}
	}
	return replies, nil
}

// Exchange sends messages and reads one ReadyForQuery for each Query and Sync
// among them. An ErrorResponse is a reply, not an error.
func (c *Client) Exchange(messages ...Message) (Replies, error) {
	return c.ExchangeSplit(nil, messages...)
}

// ExchangeSplit is Exchange with the messages split as by SendSplit.
func (c *Client) ExchangeSplit(positions []int, messages ...Message) (Replies, error) {
	ready := 0
	for _, m := range messages {
		switch m.(type) {
		case *pgproto3.Query, *pgproto3.Sync:
			ready++
		}
	}
	// Reading meanwhile keeps a long pipeline from filling both sockets.
	sent := make(chan error, 1)
	go func() { sent <- c.SendSplit(positions, messages...) }()
	replies, err := c.ReceiveUntil(ready, 'Z')
	return replies, errors.Join(err, <-sent)
}

// Query exchanges one simple query.
func (c *Client) Query(sql string) (Replies, error) { return c.Exchange(Query(sql)) }

// Cancel sends a cancel request for this connection, inside TLS if the endpoint
// has TLS and not PlainCancel. It returns once the server has dealt with the
// request. A refusal is returned as a *ServerError.
func (c *Client) Cancel(ctx context.Context) error {
	i := slices.IndexFunc(c.Greeting, func(r Reply) bool { return r.Type() == 'K' })
	if i < 0 {
		return errors.New("the server sent no cancel key")
	}
	key := c.Greeting[i].frame[frameHeader:]
	e := c.endpoint
	e.TLS = e.TLS && !e.PlainCancel
	other, err := e.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = other.Close() }()
	if err := other.SendBytes(startupPacket(cancelRequestCode, key)); err != nil {
		return err
	}
	return other.awaitHangUp()
}

// Terminate ends the session and returns once the server has hung up. By then
// duckgres has freed the session's worker for the next one.
func (c *Client) Terminate() error {
	defer func() { _ = c.Close() }()
	if err := c.Send(&pgproto3.Terminate{}); err != nil {
		return err
	}
	return c.awaitHangUp()
}

// awaitHangUp reads until the server hangs up, and returns any error that it sent.
func (c *Client) awaitHangUp() error {
	var replies Replies
	for {
		r, err := c.Receive()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			return err
		} else if err != nil { // TLS reports a hang-up in several ways.
			return replies.Err()
		}
		replies = append(replies, r)
	}
}

// Close drops the connection without a Terminate message.
func (c *Client) Close() error {
	if secured, ok := c.conn.(*tls.Conn); ok {
		return secured.NetConn().Close()
	}
	return c.conn.Close()
}
