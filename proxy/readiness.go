package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// This file tells whether the upstream can be reached.

// checkReady returns nil if clients can be served now, and otherwise the reason why not.
func (s *Server) checkReady(ctx context.Context) error {
	if s.stopping.Err() != nil {
		return errors.New("shutting down")
	}
	return s.reach.Check(ctx)
}

// ping returns an error if the upstream does not answer. It sends no startup packet, so it cannot count as a failed
// login.
func (s *Server) ping(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.stopped, cancel)()
	socket, err := s.upstream.Dial(ctx, "")
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	if s.upstream.Config().TLSConfig != nil { // The upstream has answered already, when Dial negotiated TLS.
		return nil
	}

	// A connection alone proves nothing, since the kernel accepts connections for a process that hangs. So ask for
	// TLS, and take any reply as a sign of life.
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	if _, err = socket.Write(wire.Encode(&pgproto3.SSLRequest{})); err == nil {
		_, err = io.ReadFull(socket, make([]byte, 1))
	}
	if err != nil {
		return fmt.Errorf("connect to upstream %s: %s", s.upstream, howLost(cmp.Or(context.Cause(ctx), err)))
	}
	return nil
}

// noteLogin records whether the upstream could be reached, if the result of a client's login shows that.
func (s *Server) noteLogin(err error) {
	if refused, ok := errors.AsType[*refusal](err); ok && refused.reason == "upstream_unreachable" {
		s.reach.Note(errors.New(refused.message))
	} else if err == nil {
		s.reach.Note(nil)
	}
}
