package snapshotcache

import (
	"sync"
	"time"
)

// A flight is a load under way. It carries no result: waiters look in the cache
// again, so they share neither the leader's error nor an answer too old for them.
type flight struct {
	done    chan struct{}
	expires time.Time // when the entry that the load stores will expire
}

// Join lets equal misses share one load. Exactly one result is set.
//
// If done is set, another reader is loading name, or just has: wait for done
// for as long as you care to, and call Get again. Otherwise load it yourself,
// Put it if you can, and then call release, which may be called more than once.
func (c *Cache) Join(g Generation, name string) (done <-chan struct{}, release func()) {
	if !g.Valid() || c.opts.MaxBytes <= 0 {
		return nil, func() {}
	}
	k := key{g.id, name}
	c.mu.Lock()
	defer c.mu.Unlock()
	running := c.flights[k]
	if running != nil && g.asked.Before(running.expires) {
		return running.done, nil
	}
	// A load may have ended between the caller's Get and this call.
	if _, ok := c.get(g, name); ok {
		return closed, nil
	}
	f := &flight{done: make(chan struct{}), expires: g.expires()}
	c.flights[k] = f
	return nil, sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.flights[k] == f {
			delete(c.flights, k)
		}
		close(f.done)
	})
}

var closed = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()
