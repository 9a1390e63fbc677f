package route

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// A Keep says where the answer to a miss is kept.
type Keep uint8

const (
	// KeepNowhere leaves it out of the cache.
	KeepNowhere Keep = iota
	// KeepShared keeps it for all later reads of its audience.
	KeepShared
	// KeepForTransaction keeps it until the client's transaction runs anything else. It is for an answer
	// that may show the connection's temporary tables or its uncommitted DDL. A duckgres transaction reads
	// a snapshot of every catalog, so until then the same read has the same answer. dbt, for one, asks
	// for the columns of the same two tables five times in a row.
	KeepForTransaction
)

// WhyNeverShared says why the answer to a read can be shared on no upstream, if it cannot.
func WhyNeverShared(r *request.Read) reason.Reason {
	switch {
	case r.Transaction == session.Unclear:
		return reason.FailedTransaction
	case r.WhyUncached != "":
		return r.WhyUncached
	case !r.HasStableTypes():
		return reason.ParameterType
	case r.FollowsOwnDDL() && (r.Targets == nil || len(r.Plan.Subjects) == 0):
		// Either the DDL or the read is not known to keep to named tables, so the two may meet.
		return reason.ChangedInTransaction
	}
	return ""
}

// whyNotShared says why the answer to a read on duckgres cannot be shared, as far as the read itself shows.
func whyNotShared(r *request.Read) reason.Reason {
	why := WhyNeverShared(r)
	if why != "" {
		return why
	}
	// Temporary tables and attached databases change nothing in the lists of the lake's names.
	if r.Private || r.HasObjects && !r.Plan.NamesOnly {
		return reason.PrivateState
	}
	return ""
}

// mayKeepForTransaction reports whether an answer that cannot be shared for some reason can be kept for
// the client's transaction.
func mayKeepForTransaction(r *request.Read, why reason.Reason) bool {
	isHealthy := r.Transaction == session.Open || r.Transaction == session.Changed
	// A Private connection may have put a volatile macro in the place of any function.
	if !isHealthy || r.Private {
		return false
	}
	return why == reason.PrivateState || why == reason.ChangedInTransaction || why == reason.SnapshotUnknown
}

// chooseKeep says whether the read uses the cache, now that it is known what the connection sees.
func (rt *Route) chooseKeep() {
	r := rt.Read
	if rt.WhyUncached == "" && rt.SeesOwnDDL() {
		rt.WhyUncached = reason.ChangedInTransaction
	}
	if !r.WantsRows() {
		// Package describe keeps descriptions.
		return
	}
	if rt.WhyUncached == "" {
		rt.WhyUncached = rt.whyNoSharedSlot()
	}
	rt.UsesShared = rt.WhyUncached == ""

	// A transaction with DDL may read the shared answers about the tables that it has not touched.
	// It adds none to them, so that a mistake about its DDL cannot reach other connections.
	if rt.UsesShared && r.FollowsOwnDDL() {
		rt.WhyUncached = reason.ChangedInTransaction
	}
	switch {
	case rt.WhyUncached == "":
		rt.Keep = KeepShared
	case mayKeepForTransaction(r, rt.WhyUncached) && rt.whyCacheTakesNothing() == "":
		rt.Keep = KeepForTransaction
	}
}

// whyNoSharedSlot says why there is no slot for the answer in the shared cache, if there is none.
func (rt *Route) whyNoSharedSlot() reason.Reason {
	r := rt.Read
	seen := rt.Seen()
	switch {
	case r.UsesOIDs() && seen.Pin.Catalog == 0:
		return reason.PrivateOIDs
	case r.UsesOIDs():
		// Its audience ties it to the catalog that the instance has loaded, so it needs no generation.
	case r.InTransaction() && !seen.Generation.Valid():
		return reason.SnapshotUnknown
	case !seen.Since.Valid():
		return reason.NoGeneration
	}
	return rt.whyCacheTakesNothing()
}

func (rt *Route) whyCacheTakesNothing() reason.Reason {
	flags := rt.Facts.Flags
	switch {
	case rt.lifetime() == 0 && flags.MaxAge > 0:
		// The answer may live for --max-staleness, and that is 0.
		return reason.NoGeneration
	case flags.CacheIsOff:
		return reason.CacheOff
	}
	return ""
}

// keepNothing takes the read off the cache. A reason that the route has already stays.
func (rt *Route) keepNothing(why reason.Reason) {
	rt.UsesShared = false
	rt.Keep = KeepNowhere
	rt.WhyUncached = cmp.Or(rt.WhyUncached, why)
}

// needsWorkerCheck reports whether the worker has to be checked before a miss is read.
//
// Outside a transaction it is checked after the read. Inside one, an error in that check would come
// too late: the client would have its answer, but its transaction would be aborted.
func (rt *Route) needsWorkerCheck() bool {
	return rt.Read.InTransaction() && rt.Keep != KeepNowhere
}

// MayHaveTornJoins reports whether an answer may lack rows, given the generation that is seen after its read.
// If DDL is committed just as a statement starts, each of its lists loads the new catalog with OIDs of its own.
// That holds for DDL on any table.
func (rt *Route) MayHaveTornJoins(after snapshotcache.Generation) bool {
	return rt.Read.Plan.Reach.JoinsOIDs && !after.Same(rt.Seen().Generation)
}

// MayBeRenumbered reports whether the answer is to be kept, and would be wrong if another session of the worker
// gave the lake new OIDs during the read. A login with an access policy has its worker to itself.
func (rt *Route) MayBeRenumbered() bool {
	r := rt.Read
	// The audience of such a read has the catalog's OID already, and is checked after the read.
	isCheckedAnyway := r.UsesOIDs() && !r.InTransaction()
	sharesWorker := rt.Can().HasWorkers && rt.Can().CanUseDuckDB
	return rt.Keep != KeepNowhere && r.Plan.Reach.JoinsOIDs && sharesWorker && !isCheckedAnyway
}

// needsAudit reports whether anything that is left to decide depends on the lake's audit.
func (rt *Route) needsAudit() bool {
	r := rt.Read
	if rt.WhyUncached != "" && rt.Keep == KeepNowhere && !r.Scans {
		return false
	}
	mayTakeWays := rt.hasScanToAvoid() && !rt.isCheapToScan(rt.Facts.Tables)
	return mayTakeWays || rt.mayKeepViewsColumns() || r.UsesHideableNames()
}

// mayKeepViewsColumns reports whether the answer is to be kept, and may list the columns of a view.
func (rt *Route) mayKeepViewsColumns() bool {
	r := rt.Read
	mayBeAboutViews := r.Kind == request.Ahead || !rt.Seen().IsIsolated
	return r.Plan.Reach.Columns && mayBeAboutViews && rt.Keep != KeepNowhere
}

// applyAudit takes the read off the cache if its answer can change without DDL that catproxy would notice.
func (rt *Route) applyAudit() {
	audit, isAudited := rt.audit()
	survey, isSurveyed := rt.Survey()
	switch {
	case rt.mayMeanUsersObject():
		rt.keepNothing(reason.AmbiguousName)
	case !rt.Can().CanReadMetadata:
		// This login can never have an audit. Its answers make up for that by a short life (audience.go).
	case !isAudited:
		if rt.mayKeepViewsColumns() || rt.Read.UsesHideableNames() {
			rt.keepNothing(reason.Fault)
		}
	case rt.mayKeepViewsColumns():
		// Views outside the lake are not audited, so any of them may read files.
		hasOtherViews := isSurveyed && (survey.HasLeftoverViews || survey.Attached)
		if audit.FileViews > 0 || hasOtherViews {
			rt.keepNothing(reason.ViewOverFiles)
		}
	}
}

// mayMeanUsersObject reports whether a user's table or macro may take the place of a catalog relation
// or a function that the statement uses.
func (rt *Route) mayMeanUsersObject() bool {
	reach := &rt.Read.Plan.Reach
	if survey, isSurveyed := rt.Survey(); isSurveyed && survey.Hides(reach) {
		return true
	}
	if audit, isAudited := rt.audit(); isAudited {
		return audit.Hides(reach)
	}
	return len(reach.Hideable) > 0
}
