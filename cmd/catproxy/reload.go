package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/catproxy/catproxy/internal/certs"
)

// A reloader reads the certificates again on a signal. Its metrics say whether that failed, and when the clients'
// certificate expires.
type reloader struct {
	certificates *certs.Store
	failed       prometheus.Gauge
}

func newReloader(certificates *certs.Store) reloader {
	return reloader{certificates, prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "catproxy_reload_failed", Help: "Whether the last reload of certificates has failed.",
	})}
}

func (r reloader) metrics() prometheus.Collector {
	all := prometheus.NewRegistry()
	all.MustRegister(r.failed, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "catproxy_certificate_expiry_timestamp_seconds",
		Help: "When the certificate that clients are shown expires.",
	}, func() float64 { return float64(r.certificates.Expiry().Unix()) }))
	return all
}

// run reloads the clients' certificate, and calls reloadUpstream, at each signal until ctx ends.
func (r reloader) run(ctx context.Context, signals <-chan os.Signal, log *slog.Logger, reloadUpstream func() error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if err := errors.Join(r.certificates.Reload(), reloadUpstream()); err != nil {
			r.failed.Set(1)
			log.Error("certificates not reloaded; the old ones stay in use", "error", err)
		} else {
			r.failed.Set(0)
			log.Info("certificates reloaded")
		}
	}
}
