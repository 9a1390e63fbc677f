package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/socket"
)

const defaultConnectTimeout = 10 * time.Second

// dialer notices a vanished peer after a minute of silence. TCP_USER_TIMEOUT stays unset: it would also cut off a
// healthy server that does not read for a minute, as when a COPY waits for a lock.
var dialer = net.Dialer{
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 10 * time.Second, Count: 3},
}

// sslRequest is the protocol's SSLRequest message: its length, then the code 80877103.
var sslRequest = []byte{0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f}

var errHandshake = errors.New("TLS handshake")

// Dial connects and negotiates TLS as the DSN's sslmode asks, all within its connect_timeout. The connection is a
// *tls.Conn if TLS is in use, and is ready for a startup message. Once Dial has returned, ctx has no hold on it.
//
// A non-empty serverName is sent as SNI in place of the DSN's host. It never changes whose certificate is accepted.
func (t *Target) Dial(ctx context.Context, serverName string) (net.Conn, error) {
	return t.dialWith(ctx, t.config.Load(), serverName)
}

func (t *Target) dialWith(ctx context.Context, config *pgconn.Config, serverName string) (net.Conn, error) {
	timeout := cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()

	conn, err := connect(ctx, config, serverName)
	if err != nil {
		cause := context.Cause(ctx)
		if cause != nil {
			err = cause
		}
		return nil, fmt.Errorf("connect to upstream %s: %w", t, err)
	}
	return conn, nil
}

func connect(ctx context.Context, config *pgconn.Config, serverName string) (net.Conn, error) {
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	raw, err := dial(ctx, network, address)
	if err != nil || config.TLSConfig == nil {
		return raw, err
	}
	conn, err := negotiate(ctx, raw, config, serverName)
	if err == nil {
		return conn, nil
	}
	_ = raw.Close()
	if errors.Is(err, errHandshake) && plaintextAllowed(config) {
		return dial(ctx, network, address) // as libpq does
	}
	return nil, err
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return socket.Tune(conn), nil
}

// plaintextAllowed reports whether sslmode is allow or prefer. With a single host, only those modes make pgconn add
// a fallback without TLS.
func plaintextAllowed(config *pgconn.Config) bool {
	return len(config.Fallbacks) > 0 && config.Fallbacks[0].TLSConfig == nil
}

func negotiate(ctx context.Context, raw net.Conn, config *pgconn.Config, serverName string) (net.Conn, error) {
	direct := directTLS(config)
	if !direct {
		accepted, err := requestTLS(ctx, raw)
		switch {
		case err != nil:
			return nil, err
		case !accepted && plaintextAllowed(config):
			return raw, nil
		case !accepted:
			return nil, errors.New("the server does not offer TLS, which sslmode demands: " +
				"turn TLS on there, or use sslmode=prefer")
		}
	}
	conn := tls.Client(raw, withServerName(config.TLSConfig, serverName))
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
	}
	if direct && conn.ConnectionState().NegotiatedProtocol != "postgresql" {
		return nil, errors.New("the server does not offer direct TLS: remove sslnegotiation=direct")
	}
	return conn, nil
}

// requestTLS reads exactly one byte. Anything behind it came in the clear, and must not pass for part of the
// encrypted stream (CVE-2021-23222).
func requestTLS(ctx context.Context, conn net.Conn) (accepted bool, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var reply [1]byte
	if _, err = conn.Write(sslRequest); err == nil {
		_, err = io.ReadFull(conn, reply[:])
	}
	switch {
	case !stop():
		return false, ctx.Err()
	case err != nil:
		return false, fmt.Errorf("no reply to the request for TLS: %w", err)
	case reply[0] == 'S' || reply[0] == 'N':
		return reply[0] == 'S', nil
	case reply[0] == 'E': // The server's text is not shown, since nothing has authenticated its sender.
		return false, errors.New("the server refused the connection before TLS: see its log")
	default:
		return false, errors.New("the server does not speak the PostgreSQL protocol: check the host and port")
	}
}

// withServerName returns a configuration that sends name as SNI but trusts exactly whom base trusts.
func withServerName(base *tls.Config, name string) *tls.Config {
	if name == "" || name == base.ServerName {
		return base
	}
	config := base.Clone()
	config.ServerName = name
	if base.InsecureSkipVerify { // below verify-full, no name is checked
		return config
	}
	// crypto/tls would check the certificate against name, which a client chose.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		opts := x509.VerifyOptions{DNSName: base.ServerName, Roots: base.RootCAs, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			opts.Intermediates.AddCert(intermediate)
		}
		_, err := state.PeerCertificates[0].Verify(opts)
		return err
	}
	return config
}

// A timeoutError says that connect_timeout has run out. Its value is that timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no answer within %s (connect_timeout)", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }
