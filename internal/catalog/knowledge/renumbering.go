package knowledge

import (
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// If two sessions of one worker load a version of the catalog at the same time, DuckLake keeps the load that ends
// last, and with it other OIDs. A statement that is running at that moment can see the old OIDs in one relation
// and the new ones in the next, so that its joins lose rows. A direct read has that fault too, but only once.
// This file keeps such an answer out of the cache, by comparing the catalog's OID before and after the read.

// A numbering is the catalog that the connection's instance had loaded when it was last asked.
type numbering struct {
	// oid is as in [ducklake.Pin.Catalog], or 0 if it is not known.
	oid        int64
	instance   session.Worker
	generation snapshotcache.Generation
}

// NoteNumbering is called before a miss is read. Outside a transaction it may ask for the catalog's OID.
func (c *Conn) NoteNumbering(rt *route.Route) {
	if !rt.MayBeRenumbered() {
		return
	}
	seen := rt.Seen()
	last := &c.snapshots.numbering
	if last.oid != 0 && last.instance == seen.Instance && last.generation.Same(seen.Generation) {
		return
	}
	*last = numbering{oid: seen.Pin.Catalog, instance: seen.Instance, generation: seen.Generation}
	if last.oid == 0 {
		last.oid = c.askCatalogOID(rt)
	}
}

// FindNumberingKept is called after a miss has been read. It reports whether the catalog has kept its OIDs since
// NoteNumbering, as far as that matters to the read. In a transaction, its statement can fail that transaction.
func (c *Conn) FindNumberingKept(rt *route.Route) bool {
	if !rt.MayBeRenumbered() {
		return true
	}
	last := &c.snapshots.numbering
	before := last.oid
	last.oid = c.askCatalogOID(rt)
	return before != 0 && before == last.oid
}

// askCatalogOID returns 0 on a fault.
func (c *Conn) askCatalogOID(rt *route.Route) int64 {
	pin, _ := c.askPin(rt.Can(), nil)
	return pin.Catalog
}
