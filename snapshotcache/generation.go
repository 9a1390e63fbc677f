package snapshotcache

import "time"

// A Generation is one reader's view of the cache: a state of the catalog, and
// the moment at which the reader asked. Under the zero Generation nothing is
// found, stored or shared.
type Generation struct {
	id       generationID
	asked    time.Time
	lifetime time.Duration
	snapshot int64
}

type generationID struct {
	flushes uint64
	era     uint64 // one lake's unbroken history, or one of the constants below
	version int64
	tenant  uint64 // set only in a generation that a Tenant has counted
}

const (
	eraNone = iota
	eraCounted
	eraConstant
	eraConfirming // names the flights of Lake.Join
	firstLakeEra
)

func (c *Cache) generation(era uint64, version int64, asked time.Time) Generation {
	id := generationID{flushes: c.flushes.Load(), era: era, version: version}
	return Generation{id: id, asked: asked, lifetime: c.opts.MaxAge}
}

// Valid reports whether g is not the zero Generation.
func (g Generation) Valid() bool { return g.id.era != eraNone }

// Same reports whether g and other are views of one state of the catalog.
func (g Generation) Same(other Generation) bool { return g.id == other.id }

// SameHistory reports whether g and other are states of one lake, with neither a
// restore nor a flush between them. Their snapshots then tell which is the earlier.
func (g Generation) SameHistory(other Generation) bool {
	return g.id.era >= firstLakeEra && g.id.era == other.id.era && g.id.flushes == other.id.flushes
}

// Snapshot returns a snapshot of the lake that belongs to g, if g is a lake's.
func (g Generation) Snapshot() (id int64, ok bool) { return g.snapshot, g.id.era >= firstLakeEra }

// SchemaVersion returns that of the lake in g. It means nothing unless g is a lake's.
func (g Generation) SchemaVersion() int64 { return g.id.version }

// Lifetime returns how long entries of g live.
func (g Generation) Lifetime() time.Duration { return g.lifetime }

// Within returns g with entries that live no longer than lifetime.
func (g Generation) Within(lifetime time.Duration) Generation {
	g.lifetime = min(g.lifetime, lifetime)
	return g
}

func (g Generation) expires() time.Time { return g.asked.Add(g.lifetime) }

// Renew returns g as seen by a reader that asks now. It is for a transaction,
// whose generation stays while time passes.
func (c *Cache) Renew(g Generation) Generation {
	g.asked = c.now()
	g.id.flushes = c.flushes.Load()
	return g
}

// BeginChange announces a statement that may commit a catalog change. Until the
// matching EndChange, and for one read after it, no generation counts as
// confirmed. That holds for every lake, since two names can be one lake.
func (c *Cache) BeginChange() { c.forAll.begun.Add(1) }

// EndChange announces that a statement for which BeginChange was called has ended,
// whether it succeeded or not.
func (c *Cache) EndChange() { c.forAll.ended.Add(1) }

// Counted returns the generation for an upstream without a schema version. It
// is the zero Generation while a change is under way.
func (c *Cache) Counted() Generation {
	now := c.now()
	begun, quiet := c.forAll.load()
	return c.counted(&c.forAll, begun, quiet, now)
}

// counted returns the generation after some number of changes. count remembers the last such number.
func (c *Cache) counted(count *changeCount, begun uint64, quiet bool, now time.Time) Generation {
	if !quiet || c.opts.MaxStaleness == 0 {
		return Generation{}
	}
	if count.lastCounted.Load() != begun {
		// Several readers may get here at once. Only the one that replaces the old number counts.
		previous := count.lastCounted.Swap(begun)
		if previous != begun {
			c.invalidations.Add(1)
		}
	}
	g := c.generation(eraCounted, int64(begun), now)
	g.lifetime = min(c.opts.MaxStaleness, c.opts.MaxAge)
	return g
}

// Constant returns the generation of facts that no catalog change alters.
func (c *Cache) Constant() Generation { return c.generation(eraConstant, 0, c.now()) }
