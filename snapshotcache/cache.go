// Package snapshotcache stores answers under the generation of the catalog that
// they were read from. It knows neither SQL nor sockets.
//
// Nothing is ever invalidated in place. The generation is part of the key, so a
// catalog change makes readers look elsewhere, and a load that was overtaken by
// one lands where nobody looks. What remains is to hand each reader a
// [Generation] that is fresh enough:
//
//   - [Lake.Current], [Lake.Confirm] and [Lake.Pinned] follow DuckLake's
//     schema version. A possible change, announced with [Cache.BeginChange],
//     evicts nothing: it only makes the next reader confirm the version.
//   - [Cache.Counted] serves upstreams without a version. There every possible
//     change starts a generation, and entries live for MaxStaleness.
//
// Where one Cache serves lakes that are known to be apart, a [Tenant] keeps the
// changes of one from the others.
package snapshotcache

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/catproxy/catproxy/internal/sizedlru"
)

// Options configure a Cache.
type Options struct {
	// MaxBytes bounds the size of all entries. With 0 nothing is stored.
	MaxBytes int64
	// MaxStaleness is how long a change that was not announced may go unseen.
	MaxStaleness time.Duration
	// MaxAge is how long after its read any entry expires.
	MaxAge time.Duration
	// Now is the clock. It defaults to time.Now.
	Now func() time.Time
}

// A Value is what the cache stores. It must not change once it is stored.
type Value interface {
	// Size returns the number of bytes that the value keeps alive.
	Size() int
}

// maxSize keeps sums of sizes from overflowing.
const maxSize = math.MaxInt / 4

// A Cache is safe for concurrent use. The zero value has the zero Options, so it
// stores nothing.
type Cache struct {
	opts Options

	// forAll counts the calls of BeginChange and EndChange.
	forAll changeCount

	eras          atomic.Uint64 // the source of unique era numbers
	flushes       atomic.Uint64
	invalidations atomic.Uint64
	lastLake      atomic.Pointer[Lake]

	mu      sync.Mutex
	entries *sizedlru.Map[key, entry] // nil until first use, so that the zero Cache works
	flights map[key]*flight
}

type key struct {
	generation generationID
	name       string
}

type entry struct {
	value   Value
	expires time.Time
}

// New returns an empty Cache.
func New(opts Options) *Cache {
	return &Cache{opts: opts, flights: map[key]*flight{}}
}

func (c *Cache) now() time.Time {
	if c.opts.Now == nil {
		return time.Now()
	}
	return c.opts.Now()
}

// stored returns the map of entries, and makes it on first use. The caller holds c.mu.
func (c *Cache) stored() *sizedlru.Map[key, entry] {
	if c.entries == nil {
		c.entries = sizedlru.New[key, entry](c.opts.MaxBytes)
	}
	return c.entries
}

// Get returns the value stored under name in g. A hit does not extend the entry's life.
func (c *Cache) Get(g Generation, name string) (Value, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.get(g, name)
}

func (c *Cache) get(g Generation, name string) (Value, bool) {
	e, ok := c.stored().Get(key{g.id, name})
	if !ok || !g.asked.Before(e.expires) {
		return nil, false
	}
	return e.value, true
}

// Put stores a value that is known to belong to g, and whose read began after g
// was handed out. A value that is nil or has a negative size is not stored.
func (c *Cache) Put(g Generation, name string, value Value) {
	if !g.Valid() || value == nil {
		return
	}
	size := value.Size()
	if size < 0 || size > maxSize {
		return
	}
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored().Trim(func(e entry) bool { return e.expires.Before(now) })
	c.stored().Put(key{g.id, name}, entry{value, g.expires()}, len(name)+size)
}

// Remove drops the value stored under name in g.
func (c *Cache) Remove(g Generation, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored().Remove(key{g.id, name})
}

// Flush drops every entry, those of loads under way included, and every
// confirmation of a generation.
func (c *Cache) Flush() {
	c.flushes.Add(1)
	c.invalidations.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored().Clear()
}

// Stats describe a Cache at one moment.
type Stats struct {
	Bytes   int64
	Entries int
	// Invalidations counts the times that readers moved on to a new generation.
	Invalidations uint64
	// SchemaVersion is that of the lake that was confirmed last, at Confirmed.
	// Confirmed is zero if none has been.
	SchemaVersion int64
	Confirmed     time.Time
}

// Stats returns the cache's current figures.
func (c *Cache) Stats() Stats {
	s := Stats{Invalidations: c.invalidations.Load()}
	lake := c.lastLake.Load()
	if lake != nil {
		state := lake.load()
		s.SchemaVersion = state.newest.SchemaVersion
		s.Confirmed = state.confirmed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.Bytes = c.stored().Bytes()
	s.Entries = c.stored().Len()
	return s
}
