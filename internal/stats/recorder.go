// Package stats counts what catproxy does, for Prometheus, the status page and SHOW catproxy.stats.
//
// Recording takes at most one short lock and, for a label or statement already seen, allocates nothing. Everything is
// bounded: labels, statements, logins and history. A login's id appears in no output, and its rows hold only its own
// figures.
package stats

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/client_golang/prometheus"
)

// Gauges are the figures that other packages own. The Recorder asks for them when someone looks.
type Gauges struct {
	CacheBytes, CacheLimit int64
	CacheEntries           int
	Generation             int64
	GenerationAge          time.Duration // since the generation was last confirmed
	HasGeneration          bool
	Invalidations          uint64
	Parses                 uint64
	Watcher                string // the metadata connection: "up", "down", or "" if there is none
}

// A Recorder holds the figures of one proxy. It is safe for concurrent use.
type Recorder struct {
	gauges  func() Gauges
	started time.Time
	metrics *metrics

	mu         sync.Mutex // also guards every Login, and the children of the metrics
	statements statementTable
	history    history
	logins     *simplelru.LRU[[sha256.Size]byte, *Login]
}

// Seconds is a sum of durations. A time.Duration would overflow: at 10 s saved a read, within a billion reads.
type Seconds float64

func (s *Seconds) add(d time.Duration) { *s += Seconds(seconds(d)) }

// seconds counts a negative duration as none, since a counter must not go down.
func seconds(d time.Duration) float64 { return max(d, 0).Seconds() }

// New returns an empty Recorder. gauges may be nil. It is called with no lock held, possibly from several goroutines.
func New(gauges func() Gauges) *Recorder {
	if gauges == nil {
		gauges = func() Gauges { return Gauges{} }
	}
	logins, _ := simplelru.NewLRU[[sha256.Size]byte, *Login](maxLogins, nil) // fails only for a size below 1
	return &Recorder{gauges: gauges, started: time.Now(), metrics: newMetrics(gauges), logins: logins}
}

// Compared records how an answer of catproxy's compared with the upstream's, under --mode shadow or else --verify.
// wouldSave counts only in shadow mode, where no Read reports a saving.
func (r *Recorder) Compared(shadow bool, v Verdict, wouldSave time.Duration) {
	if shadow {
		r.metrics.shadow[v].Inc()
		r.metrics.wouldSave.Add(seconds(wouldSave))
	} else {
		r.metrics.verify[v].Inc()
	}
}

// Own records a statement that catproxy itself sent upstream.
func (r *Recorder) Own(purpose string, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	durations, _ := r.metrics.own.get(purpose)
	durations.Observe(seconds(took))
}

// Opened records a new client connection.
func (r *Recorder) Opened() { r.metrics.opened.Inc() }

// Closed records the end of a connection that Opened recorded.
func (r *Recorder) Closed() { r.metrics.closed.Add(1) }

// Refused records a client that catproxy turned away.
func (r *Recorder) Refused(reason string) { r.count(r.metrics.refused, reason) }

// Uncached records that a connection was taken off the shared cache.
func (r *Recorder) Uncached(reason string) { r.count(r.metrics.uncached, reason) }

func (r *Recorder) count(counters children[prometheus.Counter], reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counter, _ := counters.get(reason)
	counter.Inc()
}

// Panicked records a panic that ended one connection.
func (r *Recorder) Panicked() { r.metrics.panics.Inc() }
