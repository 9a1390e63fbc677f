// Package admin serves the admin port: metrics, health checks, the status page and the cache flush.
//
// The port has no login, so a browser is the threat to it. The page loads nothing from elsewhere, runs no script
// but its own file and shows clients' text only as text, and no other site can make a browser flush the cache.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/catproxy/catproxy/internal/stats"
)

const (
	// These are how old the news of the upstream may be before a look at the page, or a scrape, has it checked.
	pageMaxAge   = 2 * time.Second
	scrapeMaxAge = 15 * time.Second

	contentSecurityPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Options are what the endpoints show and do. All but Metrics are required.
type Options struct {
	Stats     *stats.Recorder
	Reach     *Reach
	Ready     func(context.Context) error // why clients cannot be served now; its text is shown by /readyz
	Flush     func()                      // empties the cache
	Listening func() []string             // the addresses that clients connect to

	Version, Upstream string               // shown on the status page
	Metrics           prometheus.Collector // served beside those of Stats
}

// Handler returns the handler for the whole admin port.
func Handler(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", o.status)
	for _, name := range []string{"style.css", "page.js", "icon.svg"} {
		mux.Handle("GET /"+name, asset(name))
	}
	mux.Handle("GET /metrics", o.metrics())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, "ok") })
	mux.HandleFunc("GET /readyz", o.ready)
	mux.HandleFunc("POST /flush", o.flush)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin") // no-referrer would blank the Origin of the page's own form
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (o Options) metrics() http.Handler {
	version := prometheus.NewGauge(prometheus.GaugeOpts{
		Name:        "catproxy_build_info",
		Help:        "Always 1.",
		ConstLabels: prometheus.Labels{"version": o.Version, "mode": o.Stats.Mode()},
	})
	version.Set(1)
	registry := o.Stats.Registry()
	registry.MustRegister(version)
	if o.Metrics != nil {
		registry.MustRegister(o.Metrics)
	}
	serve := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Just after the start there is no check, since a client's login will soon show whether the upstream answers.
		if time.Since(o.Reach.created) >= scrapeMaxAge {
			o.Reach.refresh(scrapeMaxAge)
		}
		serve.ServeHTTP(w, r)
	})
}

func (o Options) ready(w http.ResponseWriter, r *http.Request) {
	if err := o.Ready(r.Context()); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	reply(w, "ok")
}

func reply(w http.ResponseWriter, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, line)
}
