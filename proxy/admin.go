package proxy

import (
	"context"
	"errors"
	"net/http"

	"github.com/catproxy/catproxy/internal/admin"
	"github.com/catproxy/catproxy/internal/reason"
)

// AdminHandler returns the handler of the status page, /metrics, /healthz, /readyz and
// POST /flush. It has no login, so keep it private.
func (s *Server) AdminHandler() http.Handler {
	options := admin.Options{
		Stats:   s.stats,
		Ready:   s.ready,
		Explain: func(why string) string { return reason.Reason(why).Explain() },
		Version: s.config.Version, Mode: string(s.config.Mode),
		Flush: func() {
			if s.catalog != nil {
				s.catalog.Flush()
			}
		},
	}
	if s.upstream != nil {
		options.Upstream = s.upstream.String()
	}
	return admin.Handler(options)
}

// ready says why clients cannot be served now. It sends the upstream no startup packet,
// so it cannot count as a failed login.
func (s *Server) ready(ctx context.Context) error {
	switch {
	case s.stopping.Err() != nil:
		return errors.New("shutting down")
	case s.upstream == nil:
		return errNoUpstream
	}
	socket, err := s.upstream.Dial(ctx, "")
	if err != nil {
		return err
	}
	return socket.Close()
}
