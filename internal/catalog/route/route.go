// Package route decides how a catalog read on duckgres is answered. It does no I/O.
//
// [Choose] is the only router. Mode on gives it facts that it has asked the upstream for. Shadow mode and
// catproxy explain give it facts that they assume. So all three agree wherever their facts do.
//
// Choose decides in this order, and stops at the first fact that it lacks:
//
//	direct.go    Is the read left to the upstream, with no statement of catproxy's?
//	keep.go      May its answer come from the cache, and where is a new one kept?
//	ahead.go     May it be answered from one read for many tables?
//	probe.go     Which probes can spare it the scan?
//	light.go     Can the light source spare it the scan?
//
// Three files serve those: text.go says what follows from the text alone, cost.go what is worth
// doing, and audience.go who may share an answer.
//
// To add a cause for which a read is not cached, or has to scan: name it in package reason, and
// return it from keep.go or from light.go. Choose also routes catproxy's own listings and batches, so a rule
// that is meant only for the client's statements has to ask [request.Read.IsClients].
package route

import (
	"cmp"
	"slices"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
)

// A Need is a fact that the router lacks. The caller fetches it, and calls [Choose] again.
type Need uint8

// The needs. Each is named after its field of [facts.Facts].
const (
	NeedsNothing Need = iota
	NeedsIsRepeat
	NeedsCan
	NeedsSeen
	NeedsWorkerIsUnchanged
	NeedsAudit
)

// OnlyForMiss reports whether the cache can be looked into without the fact. A hit then never pays for it.
func (n Need) OnlyForMiss() bool { return n == NeedsWorkerIsUnchanged || n == NeedsAudit }

// A Way answers a read without the scan. All but OverLight are called probes.
type Way uint8

// The ways, in the order in which they are tried. The cheapest comes first.
const (
	// NoWay stands for the client's own statement.
	NoWay Way = iota
	// ByLookup reads the tables' names from DuckLake's metadata tables.
	ByLookup
	// ByLimit0 selects nothing from one table, which fails if there is no such table.
	ByLimit0
	// OverLight runs the statement over the light source, a list of tables that has no statistics.
	OverLight
	// OverListedNames takes the tables' names from information_schema.columns and .views.
	OverListedNames
)

// Outcome returns how a read is reported that this way has answered.
func (w Way) Outcome() outcome.Outcome {
	if w == OverLight {
		return outcome.Light
	}
	return outcome.Probed
}

// A Route says what becomes of one read. It is never changed once Choose has returned it.
type Route struct {
	// Read and Facts are what it was chosen from.
	Read  *request.Read
	Facts facts.Facts

	// Needs is the next fact to fetch. If that is OnlyForMiss, UsesShared and Keep already say where to look for
	// a hit. All the fields below are final only once it is NeedsNothing.
	Needs Need

	// IsDirect is set if the read goes upstream as it is, and neither the cache nor any way is tried.
	IsDirect bool
	// UsesShared is set if an answer that another read has left in the cache may serve this one.
	UsesShared bool
	// Keep says where a new answer is kept.
	Keep Keep
	// WhyUncached says why a new answer is not shared with later reads, if it is not.
	WhyUncached reason.Reason

	// Ways are those that are open to the read, in the order in which to try them.
	Ways []Way
	// ScanIsCheap is set if the lake is so small that no way would be faster than the scan.
	ScanIsCheap bool
	// WhyScanned says why OverLight is not among them, if the read scans.
	WhyScanned reason.Reason
}

// Choose returns the route of a read, as far as the facts decide it.
func Choose(r *request.Read, known facts.Facts) Route {
	rt := Route{Read: r, Facts: known, WhyUncached: whyNotShared(r)}
	if rt.chooseDirect() {
		return rt
	}
	rt.chooseKeep()
	if rt.needsWorkerCheck() {
		if !known.WorkerIsUnchanged.IsFetched() {
			rt.Needs = NeedsWorkerIsUnchanged
			return rt
		}
		if !known.WorkerIsUnchanged.Value {
			rt.keepNothing(reason.Fault)
		}
	}
	if rt.needsAudit() {
		if !known.Audit.IsFetched() {
			rt.Needs = NeedsAudit
			return rt
		}
		rt.applyAudit()
	}
	rt.chooseWays()
	return rt
}

// chooseWays lists the ways that can spare the read its scan.
func (rt *Route) chooseWays() {
	if !rt.hasScanToAvoid() {
		return
	}
	rt.ScanIsCheap = rt.isCheapToScan(rt.bestTableCount())
	if rt.ScanIsCheap {
		rt.WhyScanned = reason.SmallLake
		return
	}
	if rt.mayLookUp() {
		rt.Ways = append(rt.Ways, ByLookup)
	}
	if rt.maySelectNothing() {
		rt.Ways = append(rt.Ways, ByLimit0)
	}
	rt.WhyScanned = rt.whyNotLight()
	if rt.WhyScanned == "" {
		rt.Ways = append(rt.Ways, OverLight)
	}
	if rt.mayListNames() {
		rt.Ways = append(rt.Ways, OverListedNames)
	}
}

// hasScanToAvoid reports whether the upstream would scan for this very message. It does not for the
// Describe of a statement to which it adds LIMIT 0.
func (rt *Route) hasScanToAvoid() bool {
	r := rt.Read
	return r.Scans && (r.WantsRows() || r.RunsToBeDescribed())
}

// FirstWay returns the way that is tried first, or NoWay.
func (rt *Route) FirstWay() Way {
	if len(rt.Ways) == 0 {
		return NoWay
	}
	return rt.Ways[0]
}

// Allows reports whether a way is open to the read.
func (rt *Route) Allows(way Way) bool { return slices.Contains(rt.Ways, way) }

// Forwarded returns the report of the read if it goes upstream as the client wrote it.
// It is a miss only once its answer has come.
func (rt *Route) Forwarded() outcome.Report {
	report := outcome.Report{WhyUncached: rt.WhyUncached, Scans: rt.Read.Scans}
	if report.Scans {
		report.WhyScanned = cmp.Or(rt.WhyScanned, rt.WhyUncached)
	}
	return report
}

// Can returns what the login may run.
func (rt *Route) Can() *facts.Abilities { return &rt.Facts.Can.Value }

// Seen returns what the connection sees.
func (rt *Route) Seen() *facts.Observation { return &rt.Facts.Seen.Value }

// Survey returns what the connection's DuckDB instance holds beside the lake, and whether that is known.
func (rt *Route) Survey() (*ducklake.Survey, bool) {
	survey := &rt.Seen().Survey
	return survey.Value, survey.IsKnown()
}

// audit returns what is unusual in the lake, and whether that is known.
func (rt *Route) audit() (*ducklake.Audit, bool) {
	return rt.Facts.Audit.Value, rt.Facts.Audit.IsKnown()
}

// collates reports whether names that differ may compare as equal.
func (rt *Route) collates() bool { return facts.Collates(rt.Read, rt.Can(), rt.Seen().Survey) }

// SeesOwnDDL reports whether uncommitted DDL of the client's transaction may show in the answer.
func (rt *Route) SeesOwnDDL() bool {
	seen := rt.Seen()
	return rt.Read.FollowsOwnDDL() && (!seen.IsIsolated || rt.Read.Targets.Touches(seen.Footprint))
}

// TrustsMetadata reports whether the metadata tables are known to say just what DuckLake shows.
func (rt *Route) TrustsMetadata() bool {
	audit, isAudited := rt.audit()
	return isAudited && !audit.Clashes
}

// Version says how to read the metadata tables as of the snapshot that the connection sees.
func (rt *Route) Version() ducklake.Version {
	return ducklake.Version{Metadata: rt.Can().Metadata, Snapshot: rt.Seen().Pin.Snapshot, Audit: rt.Facts.Audit.Value}
}
