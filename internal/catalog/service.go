package catalog

import (
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/gate"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/sizedlru"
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
	// Light lets statements run over the light source.
	Light bool
	// SmallLake is the number of tables below which the scan is cheaper than avoiding it. With 0
	// no read counts as cheap.
	SmallLake int
	// MetadataSchema is the schema of DuckLake's tables, or empty for the default one.
	MetadataSchema string
	// Watcher may be nil.
	Watcher *ducklake.Watcher
	// Shadow forwards every read, and compares the answer with catproxy's own.
	Shadow bool
	// Verify is the share of catproxy's answers that are compared likewise.
	Verify float64
}

func (o *Options) allows(probe string) bool { return o.Probe == ProbeAuto || o.Probe == probe }

// A Service holds what all connections share.
type Service struct {
	opts    Options
	cache   *snapshotcache.Cache
	logins  *lru.Cache[string, *login]
	conns   atomic.Uint64 // numbers them
	pending footprint.Pending
	gates   *gate.Gates
	// workerChanges counts the events after which a worker has to be surveyed again.
	workerChanges atomic.Uint64

	parses  atomic.Uint64
	plansMu sync.Mutex
	plans   *sizedlru.Map[string, func() *planner.Plan]
}

// NewService returns a Service with an empty cache.
func NewService(opts Options) *Service {
	if opts.Cache.Now == nil {
		opts.Cache.Now = time.Now
	}
	s := &Service{
		opts:  opts,
		cache: snapshotcache.New(opts.Cache),
		gates: gate.New(opts.Cache.Now),
		plans: sizedlru.New[string, func() *planner.Plan](planCacheBytes),
	}
	s.logins, _ = lru.New[string, *login](maxLogins) // the only error is for a size below 1
	return s
}

// BeginChange announces a request that may commit a catalog change of that scope.
func (s *Service) BeginChange(change *footprint.Change) {
	s.pending.Begin(change)
	s.cache.BeginChange()
}

// EndChange announces its end.
func (s *Service) EndChange(change *footprint.Change) {
	s.pending.End(change)
	s.cache.EndChange()
}

// WorkerChanged announces a possible change outside the lake, on any worker.
func (s *Service) WorkerChanged() { s.workerChanges.Add(1) }

// Changes returns how many of each kind have been announced.
func (s *Service) Changes() session.Changes {
	return session.Changes{Ended: s.pending.Ended(), InWorkers: s.workerChanges.Load()}
}

// Flush forgets every answer, and what is known of each worker.
func (s *Service) Flush() {
	s.pending.Begin(nil)
	defer s.pending.End(nil)
	s.WorkerChanged()
	s.cache.Flush()
}

// CacheStats returns the cache's figures.
func (s *Service) CacheStats() snapshotcache.Stats { return s.cache.Stats() }

// Parses returns how many statements have been given to the parser.
func (s *Service) Parses() uint64 { return s.parses.Load() }

func (s *Service) now() time.Time { return s.opts.Cache.Now() }

// plan returns the plan of a normalized statement, which is parsed only once.
func (s *Service) plan(sql string) *planner.Plan {
	const perEntry = 256
	s.plansMu.Lock()
	plan, found := s.plans.Get(sql)
	if !found {
		plan = sync.OnceValue(func() *planner.Plan {
			s.parses.Add(1)
			return planner.Parse(sql)
		})
		s.plans.Put(sql, plan, perEntry+len(sql))
	}
	s.plansMu.Unlock()
	parsed := plan()
	if !found { // only now is its size known
		s.plansMu.Lock()
		defer s.plansMu.Unlock()
		s.plans.Put(sql, plan, perEntry+parsed.Size())
	}
	return parsed
}

// answerLimit and listingLimit keep any one entry from emptying the cache.
func (s *Service) answerLimit() int  { return min(s.listingLimit(), maxAnswer) }
func (s *Service) listingLimit() int { return int(s.opts.Cache.MaxBytes / 4) }
