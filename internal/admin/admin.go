// Package admin serves the admin port: metrics, health checks, the status page and the cache flush.
//
// The port has no login, so a browser is the threat to it. The page runs no script, loads nothing from elsewhere and
// shows clients' text only as text, and no other site can make a browser flush the cache.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/catproxy/catproxy/internal/stats"
)

const (
	readyTimeout = 5 * time.Second

	contentSecurityPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'"
)

// Options are what the endpoints show and do. Only Stats is required.
type Options struct {
	Stats   *stats.Recorder
	Ready   func(context.Context) error // why clients cannot be served now; its text is shown by /readyz
	Flush   func()                      // empties the cache
	Explain func(reason string) string  // a sentence on why reads pass through for that reason

	Version, Upstream, Mode string // shown on the status page
}

// Handler returns the handler for the whole admin port.
func Handler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", o.status)
	mux.Handle("GET /style.css", asset("style.css"))
	mux.Handle("GET /icon.svg", asset("icon.svg"))
	mux.Handle("GET /metrics", promhttp.HandlerFor(o.Stats.Registry(), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, "ok") })
	mux.HandleFunc("GET /readyz", o.ready)
	if o.Flush != nil {
		mux.HandleFunc("POST /flush", o.flush)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin") // no-referrer would blank the Origin of the page's own form
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (o Options) ready(w http.ResponseWriter, r *http.Request) {
	if o.Ready != nil {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := o.Ready(ctx); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	reply(w, "ok")
}

func reply(w http.ResponseWriter, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, line)
}
