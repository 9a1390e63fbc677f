package snapshotcache

import "sync/atomic"

// A changeCount counts the announcements of changes. A change is under way while its two numbers differ.
type changeCount struct {
	begun, ended atomic.Uint64
	// lastCounted is the newest generation that has been counted from it.
	lastCounted atomic.Uint64
}

// load returns the number of changes begun, and whether all have ended.
func (n *changeCount) load() (begun uint64, quiet bool) {
	// The ended changes are counted first. A change that comes between the two reads
	// can then only make it look busy, and never quiet.
	ended := n.ended.Load()
	begun = n.begun.Load()
	return begun, begun == ended
}

// A Tenant is a part of a Cache whose changes are announced apart from the others'. Its lakes and its
// counted generations heed the changes that are announced to it, and those announced to the whole Cache.
// It is safe for concurrent use.
type Tenant struct {
	cache *Cache
	id    uint64
	own   changeCount
}

// NewTenant returns a Tenant whose generations are distinct from all others.
func (c *Cache) NewTenant() *Tenant { return &Tenant{cache: c, id: c.newEra()} }

// BeginChange is like [Cache.BeginChange], for this Tenant alone.
func (t *Tenant) BeginChange() { t.own.begun.Add(1) }

// EndChange is like [Cache.EndChange], for this Tenant alone.
func (t *Tenant) EndChange() { t.own.ended.Add(1) }

// changes returns the number of changes begun that concern the Tenant, and whether all have ended.
func (t *Tenant) changes() (begun uint64, quiet bool) {
	forAll, allQuiet := t.cache.forAll.load()
	own, ownQuiet := t.own.load()
	return forAll + own, allQuiet && ownQuiet
}

// NewLake is like [Cache.NewLake], for a lake of this Tenant's.
func (t *Tenant) NewLake() *Lake {
	lake := t.cache.NewLake()
	lake.tenant = t
	return lake
}

// Counted is like [Cache.Counted], for this Tenant alone.
func (t *Tenant) Counted() Generation {
	now := t.cache.now()
	begun, quiet := t.changes()
	g := t.cache.counted(&t.own, begun, quiet, now)
	if g.Valid() {
		g.id.tenant = t.id
	}
	return g
}
