package catalog

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
)

// A way answers a read on duckgres without the scan.
type way struct {
	route Route
	// refuses says why the way is closed to a read, if it is. It does no I/O.
	refuses func(*read, *place) reason.Reason
	try     func(*lakeConn, *read, *place) attempt
}

// notProbeable is a probe's refusal. It is never reported, since most reads are no concern of the probes.
const notProbeable reason.Reason = "not_probeable"

// ways has them in the order in which they are tried, the cheapest first.
var ways = []way{
	{ByLookup, refusesLookup, (*lakeConn).byLookup},
	{ByLimit0, refusesLimit0, (*lakeConn).byLimit0},
	{OverLight, refusesLight, (*lakeConn).overLight},
	{OverListedNames, refusesListedNames, (*lakeConn).overListedNames},
}

// firstOpenWay returns the path of the first way that does not refuse a read which scans.
func firstOpenWay(r *read, p *place) Path {
	for _, w := range ways {
		if w.refuses(r, p) == "" {
			return Path{Route: w.route, OverColumns: w.route == OverLight && needsColumns(r, p)}
		}
	}
	return Path{Route: ByScan, WhyScanned: refusesLight(r, p)}
}

// maxTries bounds how often the ways are tried for a read that changes of the lake keep overtaking.
const maxTries = 3

func (l *lakeConn) try(r *read, p *place) attempt {
	switch {
	case r.scans && p.small:
		return attempt{whyScanned: reason.SmallLake}
	case !r.scans || p.can.kind <= noLake:
		return attempt{}
	}
	a := l.tryWays(r, p)
	for tries := 1; a.overtaken && tries < maxTries; tries++ {
		next := l.addAudit(r, l.observe(r, *p, false)) // The attempt has just confirmed the generation.
		next.isContended = true
		a = l.tryWays(r, &next)
		if a.result != nil && a.state == nil {
			a.state = new(l.recheck(r, &next))
		}
	}
	return a
}

func (l *lakeConn) tryWays(r *read, p *place) (last attempt) {
	for _, w := range ways {
		if why := w.refuses(r, p); why != "" {
			if why != notProbeable {
				last.whyScanned = why
			}
			continue
		}
		a := w.try(l, r, p)
		a.route = w.route
		// What the upstream refuses in one way, it refuses in all.
		if a.result != nil || a.overtaken || duckerr.Refused(a.err) || l.run.Stopped() {
			return a
		}
		last.whyScanned, last.err = cmp.Or(a.whyScanned, last.whyScanned), cmp.Or(a.err, last.err)
	}
	return last
}
