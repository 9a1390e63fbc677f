package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/catproxy/catproxy/internal/wire"
)

// tlsHandshake is the first byte of a TLS session, and of no startup packet.
const tlsHandshake = 0x16

// handshake negotiates encryption, and returns the client's StartupMessage or
// CancelRequest.
func (c *conn) handshake(ctx context.Context) (wire.Startup, error) {
	deadline, _ := ctx.Deadline()
	_ = c.socket.SetDeadline(deadline)

	first := make([]byte, 1)
	if _, err := io.ReadFull(c.socket, first); err != nil {
		return nil, err
	}
	source := io.MultiReader(bytes.NewReader(first), c.socket)
	if first[0] == tlsHandshake {
		if err := c.startTLS(ctx, replayConn{c.socket, source}, true); err != nil {
			return nil, err
		}
		source = c.client
	}

	for declinedGSS := false; ; source = c.client {
		startup, err := wire.ReadStartup(source)
		if errors.Is(err, wire.ErrFraming) {
			return nil, refuse("bad_startup", "08P01", "%v", err)
		}
		if err != nil {
			return nil, err
		}
		code := startup.Code()
		switch {
		case code == wire.SSLRequest && !c.encrypted():
			if _, err = c.socket.Write([]byte{'S'}); err == nil {
				err = c.startTLS(ctx, c.socket, false)
			}
		case code == wire.GSSENCRequest && !c.encrypted() && !declinedGSS:
			declinedGSS = true
			_, err = c.socket.Write([]byte{'N'})
		case code == wire.CancelRequest, code>>16 == 3: // the upstream negotiates the minor version
			return startup, nil
		default:
			err = refuse("bad_startup", "0A000", "unsupported frontend protocol %d.%d: only version 3 is spoken here",
				code>>16, code&0xffff)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (c *conn) startTLS(ctx context.Context, socket net.Conn, direct bool) error {
	secure := tls.Server(socket, c.server.config.TLS)
	if err := secure.HandshakeContext(ctx); err != nil {
		c.log.Info("TLS handshake failed", "error", err)
		return err
	}
	c.clientMu.Lock()
	c.client = secure
	c.toClient = wire.NewWriter(secure)
	c.clientMu.Unlock()
	state := secure.ConnectionState()
	// "localhost" names this proxy, never a tenant.
	if !c.server.config.UpstreamSNI && state.ServerName != "localhost" {
		c.serverName = state.ServerName
	}
	if direct && state.NegotiatedProtocol == "" {
		return refuse("bad_startup", "08P01", `a direct TLS connection has to ask for the ALPN protocol "postgresql"`)
	}
	return nil
}

func (c *conn) encrypted() bool { return isTLS(c.client) }

func isTLS(socket net.Conn) bool {
	_, ok := socket.(*tls.Conn)
	return ok
}

// A replayConn is a connection whose reads begin with the byte that was already read to recognize a TLS handshake.
type replayConn struct {
	net.Conn
	source io.Reader
}

func (r replayConn) Read(p []byte) (int, error) { return r.source.Read(p) }
