package answers

import (
	"time"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Place says where the answer to a read belongs.
type Place struct {
	Audience Audience
	// Generation is the version of the catalog that the connection sees. It is the zero Generation if
	// that cannot be told.
	Generation snapshotcache.Generation
	// Lifetime bounds how long anything that is read here is kept.
	Lifetime time.Duration

	// Footprint has the tables that the answer depends on. The zero value stands for all of them.
	Footprint footprint.Read
	// Log says in which generation each table has last changed. It may be nil if the Footprint is all tables.
	Log *footprint.Log
	// Since is the first generation that is known to give the same answer as Generation does. The
	// answer is kept under that one, so that it outlives DDL on other tables.
	Since snapshotcache.Generation
	// Began is a generation that no DDL ends, taken before the read. An answer is kept under that one if its
	// audience alone ends it at any change of the catalog.
	Began snapshotcache.Generation
}

// HoldsIn reports whether an answer that was read in generation g is the right one for this place.
func (p *Place) HoldsIn(g snapshotcache.Generation) bool {
	if g.Same(p.Generation) {
		return true
	}
	if !p.Footprint.Narrow() || !g.Valid() || !p.Generation.Valid() {
		return false
	}
	return p.Log.Since(g, p.Footprint).Same(p.Since)
}

// Accepts reports whether an answer belongs here that was read while the connection was in another place.
// A miss finds its place again after it has been read, since the catalog may have changed meanwhile.
func (p *Place) Accepts(readIn *Place) bool {
	return readIn.Audience == p.Audience && p.HoldsIn(readIn.Generation)
}

// IsVersioned reports whether a generation is a version of a lake. Otherwise it only counts possible DDL.
func IsVersioned(g snapshotcache.Generation) bool {
	_, isVersioned := g.Snapshot()
	return isVersioned
}
