package proxy

import (
	"context"

	"github.com/catproxy/catproxy/internal/wire"
)

// A cancelTarget is the connection that a cancel key names.
type cancelTarget struct {
	*conn
	// notDuckgres is set if the upstream is known not to be duckgres. The cancel request is then sent inside TLS,
	// which duckgres would count as a failed login.
	notDuckgres bool
}

// register files a connection under the upstream's own cancel key. Since clients
// get that key unchanged, any replica can pass on their cancel requests.
func (s *Server) register(c *conn, key string, notDuckgres bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.cancelKey = key
	s.byKey[key] = cancelTarget{c, notDuckgres}
}

// cancel stops whatever catproxy is doing for the connection that request names,
// and passes the request on. It returns when the upstream has acted on it: the
// client waits for that before it sends its next statement, which a late cancel
// would kill.
func (s *Server) cancel(ctx context.Context, request wire.Startup, serverName string) {
	s.mu.Lock()
	target := s.byKey[string(request.Payload())]
	s.mu.Unlock()
	if target.conn != nil {
		serverName = target.serverName
		passedOn := make(chan struct{})
		defer close(passedOn)
		select {
		case target.canceled <- passedOn:
		default:
		}
	}

	send := s.upstream.Cancel
	if target.notDuckgres {
		send = s.upstream.CancelInsideTLS
	}
	if err := send(ctx, request, serverName); err != nil {
		s.config.Log.Warn("cannot pass on a cancel request", "error", err)
	}
}
