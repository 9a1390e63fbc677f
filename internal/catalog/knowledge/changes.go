package knowledge

import (
	"sync/atomic"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
)

// A ChangeFeed follows the possible changes of the catalog that clients make through this proxy. After
// one, the next read that it may concern has to ask the upstream. It is safe for concurrent use.
type ChangeFeed struct {
	cache   *answers.Cache
	pending footprint.Pending
	// inWorkers counts the events after which every worker has to be checked again.
	inWorkers atomic.Uint64
}

// BeginChange announces a request that may commit a change of the catalog.
func (c *ChangeFeed) BeginChange(change *footprint.Change) {
	c.pending.Begin(change)
	c.cache.BeginChange()
}

// EndChange announces that such a request has ended, however it did.
func (c *ChangeFeed) EndChange(change *footprint.Change) {
	c.pending.End(change)
	c.cache.EndChange()
}

// WorkerChanged announces a possible change outside the lake, on any worker.
func (c *ChangeFeed) WorkerChanged() { c.inWorkers.Add(1) }

// Changes returns how many changes of each kind have been announced.
func (c *ChangeFeed) Changes() session.Changes {
	return session.Changes{Ended: c.pending.Ended(), InWorkers: c.inWorkers.Load()}
}

// Flush forgets every answer, and what is known of each worker.
func (c *ChangeFeed) Flush() {
	c.pending.Begin(nil)
	defer c.pending.End(nil)
	c.WorkerChanged()
	c.cache.Flush()
}

// now returns the present time, and the changes so far.
func (c *ChangeFeed) now() session.Moment {
	return session.Moment{Time: c.cache.Now(), Changes: c.Changes()}
}
