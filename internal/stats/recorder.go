// Package stats counts what catproxy does, for Prometheus, the status page and SHOW catproxy.stats.
//
// Recording a read takes one short lock and, for a statement already seen, allocates nothing. Tenants, statements,
// costs, logins and history are bounded, and callers give only constants as reasons and purposes. No tenant can push
// out the figures of one that has fewer. A login's id appears in no output, and its rows hold only its own figures.
//
// Each read is rated once, and that rating goes into the tallies of its login, its tenant, its statement and the
// proxy, so all tell one story. Time counts as saved only against a direct cost that was measured: see [Basis].
package stats

import (
	"crypto/sha256"
	"sync"
	"time"
)

// A Recorder holds the figures of one proxy. It is safe for concurrent use.
type Recorder struct {
	mode    string
	gauges  func() Gauges
	started time.Time
	metrics *metrics

	mu         sync.Mutex // also guards every tenant and every Login
	account    Account
	statements *statementTable
	history    []Sample
	tenants    map[string]*tenant // by name
	logins     *fairLRU[[sha256.Size]byte, *Login]
	costs      *fairLRU[costKey, *costs]
}

// New returns an empty Recorder for a proxy in the given mode: "on", "shadow" or "off". gauges may be nil. It is
// called with no lock held, possibly from several goroutines.
func New(mode string, gauges func() Gauges) *Recorder {
	if gauges == nil {
		gauges = func() Gauges { return Gauges{} }
	}
	return &Recorder{
		mode: mode, gauges: gauges, started: time.Now(), metrics: newMetrics(),
		account:    newAccount(),
		statements: newStatementTable(maxStatements, maxText),
		tenants:    map[string]*tenant{},
		logins:     newFairLRU[[sha256.Size]byte, *Login](maxLogins),
		costs:      newFairLRU[costKey, *costs](maxCosts),
	}
}

// Mode returns the proxy's mode.
func (r *Recorder) Mode() string { return r.mode }

// Shadow reports whether the proxy is in shadow mode, where the figures say what would have happened with the mode
// on.
func (r *Recorder) Shadow() bool { return r.mode == "shadow" }

// Own records a statement that catproxy itself sent upstream.
func (r *Recorder) Own(purpose string, took time.Duration) {
	r.metrics.own.WithLabelValues(purpose).Observe(seconds(took))
}

// Opened records a new client connection.
func (r *Recorder) Opened() {
	r.metrics.opened.Inc()
	r.metrics.open.Inc()
}

// Closed records the end of a connection that Opened recorded.
func (r *Recorder) Closed() { r.metrics.open.Dec() }

// Refused records a client that catproxy turned away.
func (r *Recorder) Refused(reason string) { r.metrics.refused.WithLabelValues(reason).Inc() }

// Uncached records that a connection was taken off the shared cache.
func (r *Recorder) Uncached(reason string) { r.metrics.uncached.WithLabelValues(reason).Inc() }

// Panicked records a panic that ended one connection.
func (r *Recorder) Panicked() { r.metrics.panics.Inc() }
