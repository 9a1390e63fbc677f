package catalog

import (
	"cmp"
	"hash/maphash"
	"time"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file says, in shadow mode, what mode on would do with a read in a transaction, where nothing
// of catproxy's may run. The ways' refusals give its path, and rehearsals before a BEGIN what that
// costs. It would be a hit if the login has lately had the same answer to it. Only figures depend on this.

// wayCosts are the times of a login's last rehearsals.
type wayCosts struct {
	timedAt time.Time
	// check is that of finding out what the connection sees, which a transaction does once.
	check, probe, light, overColumns time.Duration
	// lightRefused is set if the light source has been found not to serve.
	lightRefused bool
}

// columnListing takes the light source over the lake's columns, and finds nothing.
const columnListing = "SELECT oid FROM pg_catalog.pg_class WHERE relname LIKE 'catproxy_check%'"

func (l *lakeConn) rehearsalIsDue() bool {
	return l.service.now().Sub(l.login.load().costs.timedAt) >= max(l.service.opts.Cache.MaxAge, time.Minute)
}

// timeWays rehearses a read in each way, unless another connection has just begun to.
func (l *lakeConn) timeWays(status session.Status) {
	if !l.rehearsalIsDue() {
		return
	}
	costs := wayCosts{timedAt: l.service.now()}
	l.login.update(func(known *knowledge) { known.costs.timedAt = costs.timedAt })
	rehearse := func(sql string) Rehearsal {
		if l.run.Stopped() || l.metadata.gaveUp() {
			return Rehearsal{}
		}
		return l.rehearse(sql, status)
	}
	rehearse(ExistenceCheck) // The first pays for what is done once.
	costs.probe = rehearse(ExistenceCheck).Took
	listing := rehearse(TableListing)
	costs.light, costs.lightRefused = cmp.Or(listing.Took, costs.probe), listing.WhyScanned == reason.LightUnavailable
	costs.overColumns = cmp.Or(rehearse(columnListing).Took, costs.light)
	if l.metadata.gaveUp() { // These are not the usual costs, so the next BEGIN times them again.
		l.login.update(func(known *knowledge) { known.costs.timedAt = time.Time{} })
		return
	}
	if l.run.Stopped() {
		return
	}
	r := l.beginRehearsal(ExistenceCheck, status)
	l.observe(r, place{opts: &l.service.opts, can: l.login.load().can}, true)
	costs.check = l.service.now().Sub(r.began)
	l.login.update(func(known *knowledge) { known.costs = costs })
}

// untried returns the report of a read about which shadow mode can say nothing.
func untried(r *read) Report {
	return Report{WhyUncached: reason.ShadowTransaction, Scans: r.scans, WhyScanned: reason.ShadowTransaction}
}

func (l *lakeConn) foresee(r *read) (Decision, bool) {
	if !l.service.opts.Shadow || !r.inTransaction() {
		return Decision{}, false
	}
	known := l.login.load()
	p := l.assumedPlace(r, known)
	passed := func(why reason.Reason) (Decision, bool) {
		return Decision{Action: Forward, Report: Report{WhyUncached: why, Scans: r.scans, WhyScanned: why}}, true
	}
	switch {
	case p.can.kind == unchecked:
		return Decision{Action: Forward, Report: untried(r)}, true
	case p.can.kind == noLake:
		return passed(reason.NoLake)
	case r.Transaction == session.Unclear:
		return passed(reason.FailedTransaction)
	case p.small && !r.Plan.Reach.Cheap() && (p.unshared != "" || !l.noteRepeat(r)):
		return passed(reason.SmallLake)
	}
	if why := l.noteCheap(r); why != "" {
		return passed(why)
	}
	kept := *r
	foreseen := func(result *wire.Result) Report { return l.reportOn(&kept, &p, known.costs, result) }
	return Decision{Action: Forward, RecordLimit: maxAnswer, Report: Report{Scans: r.scans}, pending: &pending{foreseen: foreseen}}, true
}

// assumedPlace returns the read's place as far as it can be told without asking.
func (l *lakeConn) assumedPlace(r *read, known *knowledge) place {
	p := usualPlace
	p.opts, p.can, p.survey, p.unshared = &l.service.opts, known.can, new(*p.survey), whyUnshared(r)
	p.survey.AllowsLight, p.survey.ShowsMetadata = !known.costs.lightRefused, p.can.fetchesAtOnce
	p.scope = scopeOf(r, p.survey, p.can)
	p.seesOwnDDL = r.Transaction == session.Changed && r.Targets.Touches(p.scope)
	if p.can.kind < withMetadata {
		p.audit = nil
		return p.unkept(reason.SnapshotUnknown)
	}
	switch p.small = p.can.scanCost(known.size.Extent) < p.can.avoidingCost(r, p.opts); {
	case r.Private || r.HasObjects && !r.Plan.NamesOnly:
		return p.unkept(reason.PrivateState)
	case p.seesOwnDDL:
		return p.unkept(reason.ChangedInTransaction)
	}
	return p
}

// A seenAnswer stands for an answer that mode on would have kept.
type seenAnswer struct {
	digest uint64
	// changes counts the possible changes of the catalog, if any would end the answer.
	changes uint64
}

func (seenAnswer) Size() int { return 0 }

var digestSeed = maphash.MakeSeed()

// reportOn returns the report that mode on would give of a read with that result.
func (l *lakeConn) reportOn(r *read, p *place, costs wayCosts, result *wire.Result) Report {
	report := Report{WhyUncached: p.unshared, Scans: r.scans, Foreseen: true}
	if l.foreseenIn != l.run.Transaction() {
		l.foreseenIn, report.Cost = l.run.Transaction(), costs.check
	}
	if p.unshared == "" {
		if report.Outcome = Miss; l.noteAnswer(r, p, result) {
			report.Outcome = Hit
			return report
		}
		values, ok := r.variables()
		isWalking := ok && l.foreseenWalks.Ask(r.walkID(), values, l.service.now()).PastSingles()
		if isWalking && walk.MayBeBatched(r.Plan.Batchable, result) {
			report.Outcome = Listed
			return report
		}
	}
	if !r.scans {
		return report
	}
	switch path := firstOpenWay(r, p); {
	case p.small:
		report.WhyScanned = reason.SmallLake
	case path.Route == ByScan:
		report.WhyScanned = path.WhyScanned
	case path.OverColumns:
		report.Outcome, report.Cost = Light, report.Cost+costs.overColumns
	case path.Route == OverLight:
		report.Outcome, report.Cost = Light, report.Cost+costs.light
	default:
		report.Outcome, report.Cost = Probed, report.Cost+costs.probe
	}
	return report
}

// noteAnswer remembers a read's answer, and reports whether mode on would still have had it.
func (l *lakeConn) noteAnswer(r *read, p *place, result *wire.Result) bool {
	var seen seenAnswer
	for row := range wire.Messages(result.Rows) { // Their order may differ from one run to the next.
		seen.digest += maphash.Bytes(digestSeed, row)
	}
	if !p.scope.Narrow() {
		seen.changes = l.service.Changes().Ended
	}
	if r.Plan.UsesOIDs {
		seen.digest += l.store.conn
	}
	at := slot{l.service.cache.Constant(), l.store.sightingKey(r) + "\x00seen"}
	if l.store.get(at) == seen {
		return true
	}
	l.store.put(at, seen)
	return false
}
