package facts

import (
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// An Observation is what a connection to duckgres sees when it makes one read: a version of the
// lake, and a DuckDB instance.
type Observation struct {
	// Lake is equal for logins that have proved to see the same lake. Any other login has a number of its own.
	Lake uint64
	// Generation is the version of the lake's catalog. It is the zero Generation if that cannot be told.
	Generation snapshotcache.Generation
	// Began is a generation that no DDL ends. Its life counts from the start of the observation.
	Began snapshotcache.Generation
	// Pin has the snapshot at which the metadata tables are to be read. Its other fields are set
	// only in a transaction, and for a read of OIDs.
	Pin ducklake.Pin

	// Footprint has the tables that the read's answer depends on.
	Footprint footprint.Read
	// Log says in which generation each table of the lake has last changed.
	Log *footprint.Log
	// Since is the first generation that is known to give the read the same answer as Generation does.
	Since snapshotcache.Generation
	// IsIsolated is set if the answer depends on nothing beyond its Footprint. That is not so for the
	// columns of a view, which can come from anywhere.
	IsIsolated bool

	// Instance changes whenever the connection may have moved to another DuckDB instance.
	Instance session.Worker
	// Survey lists what that instance holds beside the lake. It is Failed if the instance holds too much.
	Survey Fact[*ducklake.Survey]
	// Changes counts the possible changes that clients of this proxy had made by the end of the observation.
	Changes session.Changes
}

// Collates reports whether names that differ may compare as equal for a read. On a worker, another
// session can have set a collation for all.
func Collates(r *request.Read, can *Abilities, survey Fact[*ducklake.Survey]) bool {
	return r.Collates || can.HasWorkers && survey.IsKnown() && survey.Value.Collates
}

// FootprintOf returns the tables that a read's answer depends on. In any doubt, that is all of them.
func FootprintOf(r *request.Read, can *Abilities, survey Fact[*ducklake.Survey]) footprint.Read {
	var everything footprint.Read
	namesItsTables := len(r.Plan.Subjects) > 0 && r.WhyUncached == "" && r.IsPlain()
	if !namesItsTables || r.Private || Collates(r, can, survey) {
		return everything
	}
	named := footprint.OfRead(r.Plan, r.Params)
	if named.NeedsViews() && !knowsAllViewsAmong(named, can, survey) {
		return everything
	}
	return named
}

// knowsAllViewsAmong reports whether the log of changes would know of any view that has one of some names.
func knowsAllViewsAmong(names footprint.Read, can *Abilities, survey Fact[*ducklake.Survey]) bool {
	if !can.CanReadMetadata {
		// This login's log has the views that information_schema.views lists, and that leaves out some names.
		return names.HasOnlyTables(func(table string) bool { return !ducklake.Special(table) })
	}
	// The metadata tables have the lake's views, but not those that sessions have left on the instance.
	return survey.IsKnown() && !survey.Value.HasLeftovers
}

// Usual returns the facts that hold for a read on most lakes: the connection knows its generation,
// and neither the instance nor the lake has anything unusual. What the login may not find out is NotAllowed.
func Usual(r *request.Read, flags *Flags, can Abilities, tables int) Facts {
	survey := Without[*ducklake.Survey](NotAllowed)
	if can.CanUseDuckDB {
		survey = Of(&ducklake.Survey{AllowsLight: true, ShowsMetadata: can.ShowsMetadata})
	}
	seen := Observation{Footprint: FootprintOf(r, &can, survey), Survey: survey, Instance: can.WorkerFor(r)}
	if can.CanUseDuckDB {
		seen.Pin.Catalog = 1
	}
	audit := Without[*ducklake.Audit](NotAllowed)
	tableCount := Without[int](NotAllowed)
	if can.CanReadMetadata {
		seen.Generation = anyGeneration
		seen.Since = anyGeneration
		seen.IsIsolated = seen.Footprint.Narrow()
		audit = Of(&ducklake.Audit{Tables: tables})
		tableCount = Of(tables)
	}
	return Facts{
		Flags:             flags,
		Asker:             &Asker{Connection: 1},
		Can:               Of(can),
		Tables:            tableCount,
		Seen:              Of(seen),
		WorkerIsUnchanged: Of(true),
		Audit:             audit,
	}
}

// anyGeneration lets the usual facts say that the generation is known. Nothing is ever kept under it.
var anyGeneration = new(snapshotcache.Cache).Constant()
