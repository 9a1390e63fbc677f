package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/internal/wire"
)

// Cancel delivers a CancelRequest before TLS, and returns when the server has acted on it. Every server takes one
// that way, whereas duckgres's control plane ignores one inside TLS and counts it as a failed login. The exception is
// a DSN that asks for direct TLS, which duckgres does not offer and which may be the only way to that server.
func (t *Target) Cancel(ctx context.Context, request []byte, serverName string) error {
	config := t.Config()
	if !directTLS(config) {
		config.TLSConfig = nil
	}
	return t.cancel(ctx, config, request, serverName)
}

// CancelInsideTLS is Cancel for a server that is known not to be duckgres. It connects as Dial does.
func (t *Target) CancelInsideTLS(ctx context.Context, request []byte, serverName string) error {
	return t.cancel(ctx, t.config.Load(), request, serverName)
}

func (t *Target) cancel(ctx context.Context, config *pgconn.Config, request []byte, serverName string) error {
	conn, err := t.dialWith(ctx, config, serverName)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = deliver(conn, request); err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	}
	return fmt.Errorf("cancel request to upstream %s: %w", t, err)
}

// deliver sends a cancel request, to which the only good answer is the end of the connection.
func deliver(conn net.Conn, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	reply, err := wire.NewReader(conn).Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	case reply[0] == wire.ErrorResponse:
		refusal := wire.ParseError(reply)
		return fmt.Errorf("refused with SQLSTATE %s: %s", refusal.Code, refusal.Message)
	default:
		return fmt.Errorf("answered with a message of type %q", reply[0])
	}
}

func directTLS(config *pgconn.Config) bool { return config.SSLNegotiation == "direct" }
