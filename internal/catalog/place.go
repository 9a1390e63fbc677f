package catalog

import (
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A visibility is equal for those connections of a login that may share an answer.
type visibility struct {
	settings, worker string
	// owner is set for an answer that is kept for one connection alone.
	owner string
}

// A state is what a connection sees at one time.
type state struct {
	visibility
	// gen is the zero Generation if the state of the catalog cannot be told.
	gen snapshotcache.Generation
}

// A slot is where an answer is kept. The zero value is nowhere.
type slot struct {
	gen snapshotcache.Generation
	key string
}

// A place says where a read's answer belongs, and has all that the ways need to judge the read.
type place struct {
	state
	// scope is what the answer depends on, and since the first generation that is known to give
	// the same answers of that scope as gen.
	scope footprint.Read
	since snapshotcache.Generation
	// lifetime bounds how long anything that is read here is kept.
	lifetime time.Duration
	slot     slot
	// unshared says why no other connection gets the answer, if none does. It may still have a slot.
	unshared reason.Reason

	// The rest is for duckgres.

	opts *Options
	can  abilities
	// survey is nil if the DuckDB instance could not be surveyed.
	survey *ducklake.Survey
	// collates is set if names that differ may compare as equal.
	collates bool
	// pin has the snapshot at which the metadata tables are to be read. Its other fields are set
	// only in a transaction and for a read of OIDs.
	pin ducklake.Pin
	// seesOwnDDL is set if uncommitted DDL of the connection's may show in the answer.
	seesOwnDDL bool
	// audit is set once the place has been examined, if the read needs one and it could be had.
	audit *ducklake.Audit
	// small is set if the lake is so small that no way would be faster than the scan.
	small bool
	// hidden is set if a name in the statement may mean a user's object.
	hidden bool
	// isContended is set once a change of the lake has overtaken an attempt to answer the read.
	isContended bool
}

// unkept returns p without a slot. The reason is why, unless there is one already.
func (p place) unkept(why reason.Reason) place {
	if p.slot = (slot{}); p.unshared == "" {
		p.unshared = why
	}
	return p
}

// trustsMetadata reports whether the metadata tables say what DuckLake shows at the pinned snapshot.
func (p *place) trustsMetadata() bool { return p.audit != nil && !p.audit.Clashes }

func (p *place) version() ducklake.Version {
	return ducklake.Version{Metadata: p.can.metadata, Snapshot: p.pin.Snapshot, Audit: p.audit}
}

func isVersioned(g snapshotcache.Generation) bool {
	_, versioned := g.Snapshot()
	return versioned
}
