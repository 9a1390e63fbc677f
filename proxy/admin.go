package proxy

import (
	"net"
	"net/http"
	"slices"

	"github.com/catproxy/catproxy/internal/admin"
)

// AdminHandler returns the handler of the status page, /metrics, /healthz, /readyz and
// POST /flush. It has no login, so keep it private.
func (s *Server) AdminHandler() http.Handler {
	return admin.Handler(admin.Options{
		Stats:     s.stats,
		Reach:     s.reach,
		Ready:     s.checkReady,
		Listening: s.listening,
		Version:   s.config.Version,
		Upstream:  s.upstream.String(),
		Metrics:   s.config.Metrics,
		Flush: func() {
			if s.catalog != nil {
				s.catalog.Flush()
			}
		},
	})
}

// announce has the status page show that clients connect to address, until withdraw is called.
func (s *Server) announce(address net.Addr) (withdraw func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, address.String())
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.listeners, address.String())
		s.listeners = slices.Delete(s.listeners, i, i+1)
	}
}

func (s *Server) listening() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.listeners)
}
