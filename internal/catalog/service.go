package catalog

import (
	"sync/atomic"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/snapshotcache"
)

// Options configure a Service.
type Options struct {
	Cache snapshotcache.Options
	// Probe, Light and SmallLake are as in [facts.Flags].
	Probe     string
	Light     bool
	SmallLake int
	// TimeScans lets a connection whose client has left time the lake's scan, now and then.
	TimeScans bool
	// MetadataSchema is the schema of DuckLake's tables, or empty for the default one.
	MetadataSchema string
	// Watcher has the connections of --catalog-dsn. It may be nil.
	Watcher *ducklake.Watcher
	// Shadow forwards every read, and compares the upstream's answer with catproxy's own.
	Shadow bool
	// Verify is the share of catproxy's answers that are compared in that way outside shadow mode.
	Verify float64
}

// A Service holds what all connections share. It is safe for concurrent use.
type Service struct {
	opts     Options
	flags    facts.Flags
	cache    *answers.Cache
	registry *knowledge.Registry
	plans    *plans
	// connections counts those that there have been.
	connections atomic.Uint64
}

// NewService returns a Service with an empty cache.
func NewService(opts Options) *Service {
	s := &Service{opts: opts, cache: answers.NewCache(opts.Cache), plans: newPlans()}
	s.flags = facts.Flags{
		Probe:        opts.Probe,
		Light:        opts.Light,
		SmallLake:    opts.SmallLake,
		CacheIsOff:   s.cache.AnswerLimit() == 0,
		MaxStaleness: opts.Cache.MaxStaleness,
		MaxAge:       opts.Cache.MaxAge,
	}
	s.registry = knowledge.NewRegistry(s.cache, knowledge.Options{
		Flags:          &s.flags,
		MetadataSchema: opts.MetadataSchema,
		Watcher:        opts.Watcher,
	})
	return s
}

// NoteChange announces that the catalog of any tenant may have changed in any way.
func (s *Service) NoteChange() {
	// That tenant never proves which lake it has, so its changes reach all others.
	changes := s.registry.NewChangeFeed(allOfPostgres)
	defer changes.Close()
	changes.BeginChange(nil)
	changes.EndChange(nil)
}

// Flush forgets every answer, and what is known of each worker.
func (s *Service) Flush() { s.registry.Flush() }

// CacheStats returns the cache's figures.
func (s *Service) CacheStats() snapshotcache.Stats { return s.cache.Stats() }

// Parses returns how many statements have been given to the parser.
func (s *Service) Parses() uint64 { return s.plans.parses.Load() }
