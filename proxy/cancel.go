package proxy

import (
	"context"
	"io"

	"github.com/catproxy/catproxy/internal/wire"
)

// register files a connection under the upstream's own cancel key. Since clients
// get that key unchanged, any replica can pass on their cancel requests.
func (s *Server) register(c *conn, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.cancelKey, s.byKey[key] = key, c
}

// cancel stops whatever catproxy is doing for the connection that request names,
// and passes the request on. It returns when the upstream has acted on it: the
// client waits for that before it sends its next statement, which a late cancel
// would kill.
func (s *Server) cancel(ctx context.Context, request wire.Startup, serverName string) {
	s.mu.Lock()
	target := s.byKey[string(request.Payload())]
	s.mu.Unlock()
	if target != nil {
		serverName = target.serverName
		passedOn := make(chan struct{})
		defer close(passedOn)
		select {
		case target.canceled <- passedOn:
		default:
		}
	}

	upstream, err := s.opts.Upstream.Dial(ctx, serverName)
	if err != nil {
		s.opts.Log.Warn("cannot pass on a cancel request", "error", err)
		return
	}
	defer func() { _ = upstream.Close() }()
	defer context.AfterFunc(ctx, func() { _ = upstream.Close() })()
	if _, err := upstream.Write(request); err == nil {
		_, _ = io.Copy(io.Discard, upstream) // the only answer is the end of the connection
	}
}
