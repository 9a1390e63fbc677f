package answers

import (
	"time"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Cache is shared by all connections.
type Cache struct {
	*snapshotcache.Cache
	// Options have a clock, whether or not NewCache was given one.
	Options snapshotcache.Options
}

// NewCache returns an empty Cache.
func NewCache(opts snapshotcache.Options) *Cache {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	return &Cache{Cache: snapshotcache.New(opts), Options: opts}
}

// Now returns the time by the cache's clock.
func (c *Cache) Now() time.Time { return c.Options.Now() }

// EntryLimit is the most bytes that one entry may have, so that no entry empties the cache.
func (c *Cache) EntryLimit() int { return int(c.Options.MaxBytes / 4) }

// AnswerLimit is the most bytes that the answer to one read may have.
func (c *Cache) AnswerLimit() int { return min(c.EntryLimit(), request.MaxAnswer) }

// A Store is one connection's access to the cache. It is not safe for concurrent use.
type Store struct {
	Cache *Cache
	run   *runner.Runner

	// buffer and lastKey spare each key an allocation.
	buffer  []byte
	lastKey string
}

// NewStore returns the Store of the connection that run serves.
func NewStore(cache *Cache, run *runner.Runner) *Store { return &Store{Cache: cache, run: run} }

// Constant returns the slot for something that no DDL changes. It lasts until --max-age or a flush.
func (s *Store) Constant(key string) Slot { return Slot{s.Cache.Constant(), key} }

// Get returns what is kept in a slot, or nil.
func (s *Store) Get(at Slot) snapshotcache.Value {
	value, _ := s.Cache.Get(at.Generation, at.Key)
	return value
}

// Put keeps a value in a slot.
func (s *Store) Put(at Slot, value snapshotcache.Value) { s.Cache.Put(at.Generation, at.Key, value) }

// Remove empties a slot.
func (s *Store) Remove(at Slot) { s.Cache.Remove(at.Generation, at.Key) }

// Mark fills a slot whose only use is to be filled or empty.
func (s *Store) Mark(at Slot) { s.Put(at, mark{}) }

// IsMarked reports whether a slot is filled.
func (s *Store) IsMarked(at Slot) bool { return s.Get(at) != nil }

type mark struct{}

func (mark) Size() int { return 0 }

// A Claim is the duty to fill one slot, for which other connections may be waiting. It may be nil.
type Claim func()

// Release lets the other connections go on. It may be called more than once.
func (c Claim) Release() {
	if c != nil {
		c()
	}
}

// These bound a wait for another connection. Every wait has to end, because the upstream cannot
// see a deadlock that runs through the proxy.
const (
	usualPatience = 30 * time.Second
	// PinnedPatience is for a duckgres transaction. That holds a connection to the metadata database,
	// which may be the very thing that the other connection is waiting for.
	PinnedPatience = 2 * time.Second
	// beginPatience is for the time before a client's BEGIN. The other connection may be waiting
	// minutes for a worker, and a BEGIN should not wait with it.
	beginPatience = time.Second
)

// Claim lets equal misses share one read. If no other connection is filling the slot, the caller gets
// the claim, and releases it when it is done. Otherwise Claim waits, and the caller looks into the slot again.
//
// A caller waits only once. If the other's read fails, all who waited then read at the same time,
// and not one after another.
func (s *Store) Claim(r *request.Read, at Slot) (claim Claim, waited bool) {
	// While a connection has unread rows, any of its statements can hang. So nobody may wait for it.
	if r.HasRowsPending || !at.Generation.Valid() {
		return nil, false
	}
	s.run.Deliver()
	filled, release := s.Cache.Join(at.Generation, at.Key)
	if filled == nil {
		return release, false
	}
	patience := usualPatience
	switch {
	case r.Topic == session.Preparation:
		patience = beginPatience
	case s.run.InLakeTransaction():
		patience = PinnedPatience
	}
	s.run.Wait(filled, patience)
	return nil, true
}

// A pointer is a value for the cache that can be nil.
type pointer interface {
	comparable
	snapshotcache.Value
}

// Load returns the value in a slot. If there is none, and no other connection is about to put one
// there, it calls read and keeps the result. A nil result stands for a failure, and is not kept.
func Load[V pointer](s *Store, r *request.Read, at Slot, read func() V) V {
	if value, found := s.Get(at).(V); found {
		return value
	}
	claim, _ := s.Claim(r, at)
	defer claim.Release()
	if value, found := s.Get(at).(V); found {
		return value
	}
	var failure V
	value := read()
	if value != failure {
		s.Put(at, value)
	}
	return value
}
