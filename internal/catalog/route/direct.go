package route

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// chooseDirect finds the reads for which catproxy can do nothing, or nothing that is worth its cost.
// It asks for as few facts as it can, since each may cost a statement. It reports whether Choose has to
// stop here: the read is direct, or a fact is lacking.
func (rt *Route) chooseDirect() (stop bool) {
	r := rt.Read
	known := &rt.Facts
	if r.Kind == request.Ahead {
		// It runs for a read of the client's that has passed these tests, and has that read's facts.
		return false
	}
	mayKeep := rt.WhyUncached == "" || mayKeepForTransaction(r, rt.WhyUncached)
	if r.Transaction == session.Unclear || !mayKeep && !r.Scans {
		return rt.direct(rt.WhyUncached)
	}

	// A read of neither tables nor columns takes the upstream about as long as catproxy's own statements would.
	isAlwaysCheap := r.Plan.Reach.Cheap()
	if isAlwaysCheap && r.Plan.UsesOIDs {
		// Every hit would need a statement to check the OIDs, so the cache would gain nothing.
		return rt.direct(reason.PrivateOIDs)
	}
	if isAlwaysCheap && known.Flags.SmallLake > 0 && !known.IsRepeat.Value {
		return rt.directUnlessRepeated(reason.CheapRead)
	}

	if !known.Can.IsFetched() {
		return rt.need(NeedsCan)
	}
	if !rt.Can().SeesLake {
		rt.WhyUncached = reason.NoLake
		return rt.direct(reason.NoLake)
	}

	if !isAlwaysCheap && rt.isCheapToScan(known.Tables) {
		rt.ScanIsCheap = true
		rt.WhyScanned = reason.SmallLake
		if !mayKeep {
			return rt.direct(reason.SmallLake)
		}
		if !known.IsRepeat.Value {
			return rt.directUnlessRepeated(reason.SmallLake)
		}
	}

	switch known.Seen.Status {
	case facts.NotFetched:
		return rt.need(NeedsSeen)
	case facts.Known:
		return false
	}
	return rt.direct(reason.Fault)
}

// direct leaves the read to the upstream. A reason that the route has already stays.
func (rt *Route) direct(why reason.Reason) (stop bool) {
	rt.IsDirect = true
	rt.WhyUncached = cmp.Or(rt.WhyUncached, why)
	return true
}

// directUnlessRepeated is for a cheap read that is not known to be a repeat.
func (rt *Route) directUnlessRepeated(why reason.Reason) (stop bool) {
	if !rt.Facts.IsRepeat.IsFetched() {
		return rt.need(NeedsIsRepeat)
	}
	return rt.direct(why)
}

func (rt *Route) need(fact Need) (stop bool) {
	rt.Needs = fact
	return true
}
