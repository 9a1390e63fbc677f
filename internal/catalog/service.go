// Package catalog decides how a client's catalog read is answered: from the
// cache, from a listing, by a probe, or by the upstream itself.
//
// It works through a [Link], the client's own upstream connection, and so needs
// no credentials. Any trouble makes it step back to a slower way, and finally to
// no answer, upon which the proxy forwards the client's bytes. Start reading at
// [Conn.Answer].
package catalog

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/sizedlru"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/rewrite"
	"github.com/catproxy/catproxy/snapshotcache"
)

const (
	planCacheBytes = 16 << 20
	maxLogins      = 10000

	// maxAnswer is the most that is held back from a client in order to cache it.
	maxAnswer = 16 << 20
	// maxWait bounds a wait for another connection's read. It has to end: the
	// upstream cannot see a deadlock that runs through the proxy.
	maxWait = 30 * time.Second
)

// The values of Options.Probe.
const (
	ProbeAuto   = "auto"
	ProbeLookup = "lookup"
	ProbeLimit0 = "limit0"
	ProbeOff    = "off"
)

// Options configure a Service.
type Options struct {
	Cache snapshotcache.Options
	// Probe says which probes may run.
	Probe string
	// MetadataSchema is the schema of DuckLake's tables.
	MetadataSchema string
	// Watcher may be nil.
	Watcher *ducklake.Watcher
	// Shadow forwards every read, and compares the answer with catproxy's own.
	Shadow bool
	// Verify is the share of catproxy's answers that are compared likewise.
	Verify float64
	Log    *slog.Logger
}

// A Service holds what all connections share.
type Service struct {
	opts     Options
	cache    *snapshotcache.Cache
	metadata ducklake.Metadata
	stats    *stats.Recorder
	logins   *lru.Cache[string, *login]

	parses  atomic.Uint64
	plansMu sync.Mutex
	plans   *sizedlru.Map[string, func() *rewrite.Plan]
}

// NewService returns a Service with an empty cache.
func NewService(opts Options) *Service {
	if opts.Cache.Now == nil {
		opts.Cache.Now = time.Now
	}
	s := &Service{
		opts:     opts,
		cache:    snapshotcache.New(opts.Cache),
		metadata: ducklake.NewMetadata(opts.MetadataSchema),
		plans:    sizedlru.New[string, func() *rewrite.Plan](planCacheBytes),
	}
	s.logins, _ = lru.New[string, *login](maxLogins) // the only error is for a size below 1
	s.stats = stats.New(s.gauges)
	return s
}

// Cache returns the cache, to announce changes to or to flush.
func (s *Service) Cache() *snapshotcache.Cache { return s.cache }

// Stats returns the proxy's figures.
func (s *Service) Stats() *stats.Recorder { return s.stats }

// NewSession returns the state of a new connection to the given kind of upstream.
func (s *Service) NewSession(traits *dialect.Traits) dialect.Session {
	return traits.NewSession(s.opts.Cache.MaxStaleness, s.opts.Cache.Now)
}

func (s *Service) now() time.Time { return s.opts.Cache.Now() }

// Plan returns the plan of a normalized statement, which is parsed only once.
func (s *Service) Plan(sql []byte) *rewrite.Plan {
	text := string(sql)
	s.plansMu.Lock()
	plan, ok := s.plans.Get(text)
	if !ok {
		plan = sync.OnceValue(func() *rewrite.Plan {
			s.parses.Add(1)
			return rewrite.Parse(text)
		})
		const fixed, copies = 768, 2 // the text and its shape
		s.plans.Put(text, plan, fixed+copies*len(text))
	}
	s.plansMu.Unlock()
	return plan()
}

// answerLimit and listingLimit keep any one entry from emptying the cache.
func (s *Service) answerLimit() int  { return min(s.listingLimit(), maxAnswer) }
func (s *Service) listingLimit() int { return int(s.opts.Cache.MaxBytes / 4) }

func (s *Service) gauges() stats.Gauges {
	cache := s.cache.Stats()
	g := stats.Gauges{
		CacheBytes: cache.Bytes, CacheLimit: s.opts.Cache.MaxBytes, CacheEntries: cache.Entries,
		Invalidations: cache.Invalidations, Parses: s.parses.Load(),
	}
	if !cache.Confirmed.IsZero() {
		g.HasGeneration, g.Generation, g.GenerationAge = true, cache.SchemaVersion, s.now().Sub(cache.Confirmed)
	}
	if w := s.opts.Watcher; w != nil {
		if g.Watcher = "down"; w.Uptime() != nil {
			g.Watcher = "up"
		}
	}
	return g
}
