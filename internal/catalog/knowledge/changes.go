package knowledge

import (
	"slices"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A ChangeFeed takes the possible changes of the catalog that one connection makes. It passes each on to
// every tenant that may have the same lake, whose next read then has to ask the upstream.
// It is safe for concurrent use.
type ChangeFeed struct {
	registry *Registry
	tenant   *tenant
	// underWay has the changes that have begun and not ended, the oldest first. registry.mu guards it.
	underWay []announcement
}

// An announcement is a change that is under way.
type announcement struct {
	change *footprint.Change
	// told are the tenants that have heard of its beginning, and so have to hear of its end.
	told []*tenant
}

func (a *announcement) tell(t *tenant) {
	t.beginChange(a.change)
	a.told = append(a.told, t)
}

// BeginChange announces a request that may commit a change of the catalog.
func (f *ChangeFeed) BeginChange(change *footprint.Change) {
	reg := f.registry
	reg.mu.Lock()
	defer reg.mu.Unlock()
	begun := announcement{change: change}
	for _, t := range reg.tenants {
		if f.tenant.mayShareLake(t) {
			begun.tell(t)
		}
	}
	f.underWay = append(f.underWay, begun)
	reg.changing[f] = true
}

// EndChange announces that such a request has ended, however it did.
func (f *ChangeFeed) EndChange(change *footprint.Change) {
	reg := f.registry
	reg.mu.Lock()
	defer reg.mu.Unlock()
	i := slices.IndexFunc(f.underWay, func(a announcement) bool { return a.change == change })
	for _, t := range f.underWay[i].told {
		t.endChange(change)
	}
	f.underWay = slices.Delete(f.underWay, i, i+1)
	if len(f.underWay) == 0 {
		delete(reg.changing, f)
	}
}

// WorkerChanged announces a possible change outside the lake, which other sessions of a worker may see.
func (f *ChangeFeed) WorkerChanged() {
	f.registry.mu.Lock()
	defer f.registry.mu.Unlock()
	for _, t := range f.registry.tenants {
		if f.tenant.mayShareLake(t) {
			t.inWorkers.Add(1)
		}
	}
}

// Changes returns how many changes of each kind the connection's tenant has been told of.
func (f *ChangeFeed) Changes() session.Changes { return f.tenant.changes() }

// Counted returns the tenant's generation for a catalog whose version cannot be read.
func (f *ChangeFeed) Counted() snapshotcache.Generation { return f.tenant.cache.Counted() }

// Close is called once, when the connection has ended.
func (f *ChangeFeed) Close() {
	reg := f.registry
	reg.mu.Lock()
	defer reg.mu.Unlock()
	f.tenant.connections--
	f.tenant.lastLeft = reg.cache.Now()
}

// now returns the present time, and the changes so far.
func (f *ChangeFeed) now() session.Moment {
	return session.Moment{Time: f.registry.cache.Now(), Changes: f.Changes()}
}
