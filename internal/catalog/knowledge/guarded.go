package knowledge

import (
	"sync"
	"sync/atomic"
)

// A guarded is a value that many connections read often, and change seldom. A reader takes no lock.
type guarded[T any] struct {
	mu    sync.Mutex // is held to replace the value
	value atomic.Pointer[T]
}

// load returns the present value, which the caller must not change.
func (g *guarded[T]) load() *T {
	value := g.value.Load()
	if value != nil {
		return value
	}
	return new(T)
}

// update replaces the value by a copy to which change has been applied.
func (g *guarded[T]) update(change func(*T)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	next := *g.load()
	change(&next)
	g.value.Store(&next)
}
