package catalog

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"regexp"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// A connection has what a lakeConn and each of its parts work with.
type connection struct {
	service *Service
	login   *login
	log     *slog.Logger
	run     *runner.Runner
	store   *store
}

// A lakeConn is the upstream of a connection to duckgres.
type lakeConn struct {
	*connection
	describer describer
	metadata  *metadataReader
	snapshots snapshots
	worker    worker

	// used is set once catproxy has done more than relay the connection.
	used bool
	// cheapWalks follows the reads that are forwarded for being cheap, and foreseenWalks those of shadow mode.
	cheapWalks, foreseenWalks walk.Walks[struct{}]
	// foreseenIn is the transaction of the last read that shadow mode has foreseen.
	foreseenIn runner.TransactionID
}

func newLakeConn(c *Conn, login *login, lake string) *lakeConn {
	shared := &connection{service: c.Service, login: login, log: c.log, run: c.run, store: c.store}
	metadata := &metadataReader{connection: shared, lake: lake}
	return &lakeConn{
		connection: shared, describer: c.describer, metadata: metadata, worker: worker{connection: shared},
		snapshots: snapshots{
			connection: shared, metadata: metadata, proof: proof{connection: shared, watcher: c.opts.Watcher},
		},
	}
}

var neverAQuery = regexp.MustCompile(`(?i)^(copy|pragma)\b`)

func (l *lakeConn) moveFor(r *read) runner.Move {
	isPreparation := r.Topic == session.Preparation
	if r.Worker == session.LastWorker || r.inTransaction() || !isPreparation && !r.Plan.Reach.Moves {
		return runner.Move{}
	}
	switch can := l.login.load().can; {
	case can.kind != unchecked && !can.workers:
		return runner.Move{}
	case isPreparation:
		return runner.MoveAsBegin
	case neverAQuery.MatchString(r.Plan.SQL):
		return runner.MoveAlways
	}
	return runner.MoveAsQuery(r.Plan.SQL)
}

func (l *lakeConn) locate(r *read) place {
	l.used = true
	p := place{opts: &l.service.opts, lifetime: l.service.opts.Cache.MaxAge, unshared: whyUnshared(r)}
	if p.unshared == "" && (r.Private || r.HasObjects && !r.Plan.NamesOnly) {
		p.unshared = reason.PrivateState
	}
	mayKeep, cheap := p.unshared == "" || mayKeepForTransaction(r, p.unshared), r.Plan.Reach.Cheap()
	if r.Transaction == session.Unclear || !mayKeep && !r.scans {
		return p
	}
	if why := l.noteCheap(r); why != "" {
		return p.unkept(why)
	}
	can := l.findAbilities(r)
	if can.kind <= noLake {
		return place{opts: p.opts, unshared: reason.NoLake}
	}
	if p.small = l.isSmall(r, can); p.small && !cheap && (!mayKeep || !l.noteRepeat(r)) {
		return p.unkept(reason.SmallLake)
	}

	p.can = can
	p = l.observe(r, p, false)
	switch readsOIDs := r.Topic == session.Read && r.Plan.UsesOIDs; {
	case l.run.Denied(): // The login's access rules have changed.
		l.login.update(func(known *knowledge) { known.can, known.recheckAt = abilities{}, l.service.now() })
		return place{opts: p.opts, unshared: reason.Fault}
	case p.unshared != "":
		return p
	case p.seesOwnDDL:
		return p.unkept(reason.ChangedInTransaction)
	case r.Topic != session.Read:
		return p
	case readsOIDs && p.pin.Catalog == 0:
		return p.unkept(reason.PrivateOIDs)
	case readsOIDs:
		return l.store.withSlot(r, p, l.service.cache.Constant())
	case r.inTransaction() && !p.gen.Valid():
		return p.unkept(reason.SnapshotUnknown)
	}
	return l.store.withSlot(r, p, p.since)
}

// observe returns p with what the connection sees now. With afresh it asks the upstream even if
// what it has last heard is recent enough for a hit.
func (l *lakeConn) observe(r *read, p place, afresh bool) place {
	check, err := l.worker.begin(r, p.can, afresh)
	readScope := scopeOf(r, l.worker.survey, p.can)
	switch {
	case err != nil:
	case l.run.InTransaction():
		p.pin, p.gen = l.snapshots.findPinned(r, p.can, l.worker.instance(r, p.can), check)
	case r.Topic == session.Description && !r.usesHideableNames():
	case r.Topic == session.Read && r.Plan.UsesOIDs && r.WhyUncached == "":
		p.pin, p.gen = l.snapshots.findLoaded(p.can, l.worker.instance(r, p.can), check)
	default:
		p.gen = l.snapshots.findNewest(r, p.can, readScope, afresh, check)
		p.pin.Snapshot, _ = p.gen.Snapshot()
	}
	if err == nil && check != nil {
		err = l.worker.finish(r, check)
		readScope = scopeOf(r, l.worker.survey, p.can)
	}
	if err != nil {
		return place{opts: p.opts, unshared: cmp.Or(p.unshared, reason.Fault)}
	}

	p.survey, p.scope, p.since = l.worker.survey, readScope, p.gen
	p.collates = collates(r, p.survey, p.can)
	if p.unshared == "" {
		p.since = l.snapshots.findSince(r, p.can, p.gen, p.scope)
	}
	p.seesOwnDDL = r.Transaction == session.Changed && (r.Targets.Touches(p.scope) || !l.login.changes.Isolated(p.gen, p.scope))
	return l.withVisibility(r, p)
}

func collates(r *read, survey *ducklake.Survey, can abilities) bool {
	return r.Collates || can.workers && survey != nil && survey.Collates
}

// scopeOf returns what the read's answer depends on. That is everything unless the
// connection compares names exactly and has no views beside the lake's.
func scopeOf(r *read, survey *ducklake.Survey, can abilities) footprint.Read {
	if len(r.Plan.Subjects) == 0 || r.WhyUncached != "" || r.Private || collates(r, survey, can) || !r.isPlain() {
		return footprint.Read{}
	}
	if s := footprint.OfRead(r.Plan, r.Params); !s.NeedsViews() || survey != nil && !survey.HasLeftovers {
		return s
	}
	return footprint.Read{}
}

// withVisibility returns p with who may share its answer, and for how long.
func (l *lakeConn) withVisibility(r *read, p place) place {
	p.visibility = visibility{settings: r.SettingsKey}
	reach, shortLived := &r.Plan.Reach, true
	switch {
	case p.can.workers && p.survey == nil: // Nothing says what its worker holds, or which rules its views apply.
		p.worker = fmt.Sprint(l.store.conn, l.service.Changes(), l.worker.instance(r, p.can))
	case p.survey != nil && p.survey.Attached && reach.Catalogs == planner.AllCatalogs: // Any DDL may be in that database.
		p.owner = fmt.Sprint(l.store.conn, l.service.Changes())
	case p.can.kind < withMetadata && reach.Columns: // Nothing says whether a view reads files.
		p.owner = fmt.Sprint(l.store.conn)
	default:
		shortLived = p.can.kind < withMetadata && r.usesHideableNames()
	}
	if shortLived {
		p.lifetime = min(p.lifetime, p.opts.Cache.MaxStaleness)
	}
	if p.can.workers && p.survey != nil {
		p.worker = p.survey.Key
	}
	// An OID may not be stale at all, since a client would take it to its next statement, where it
	// means another table or none. So such an answer belongs to the catalog that the instance has loaded.
	if r.Topic == session.Read && r.Plan.UsesOIDs && p.pin.Catalog != 0 {
		changes := l.service.Changes()
		if p.survey != nil && !p.survey.HasLeftovers && !p.survey.Attached { // Otherwise DDL may change OIDs outside the lake.
			changes.Ended = 0
		}
		p.owner = fmt.Sprint(l.store.conn, l.worker.instance(r, p.can), changes, p.pin.Catalog)
	}
	return p
}

func (l *lakeConn) examine(r *read, p place) place {
	if p.can.kind <= noLake || p.unshared != "" && !p.slot.gen.Valid() && !r.scans {
		return p
	}
	// In the client's transaction the worker is checked before the read and not after it, when a
	// failure would come too late. The transaction sees the worker's catalogs as it first found them.
	if r.inTransaction() && p.slot.gen.Valid() && !l.worker.confirmSurvey(r, p.can, p.survey) {
		return l.addAudit(r, l.observe(r, p.unkept(reason.Fault), false))
	}
	return l.addAudit(r, p)
}

// addAudit returns p with the lake's audit if the read needs one, and with what follows from that.
func (l *lakeConn) addAudit(r *read, p place) place {
	reach := &r.Plan.Reach
	mayShowViews := reach.Columns && p.slot.gen.Valid() && (r.forMany || !l.login.changes.Isolated(p.gen, p.scope))
	mayTakeWays := r.scans && !p.small && (r.Topic == session.Read || runsToBeDescribed(r.Plan))
	if !mayShowViews && !mayTakeWays && !r.usesHideableNames() {
		return p
	}
	if p.audit = l.snapshots.findAudit(r, p.can, p.gen, p.pin.Snapshot); p.audit != nil && !p.audit.Incomplete {
		l.noteSize(p.audit.Extent)
		p.small = l.isSmall(r, p.can)
	}
	p.hidden = p.survey != nil && p.survey.Hides(reach) || p.audit != nil && p.audit.Hides(reach) || p.audit == nil && len(reach.Hideable) > 0
	switch {
	case p.hidden:
		return p.unkept(reason.AmbiguousName)
	case p.can.kind < withMetadata: // withVisibility has allowed for what an audit could find.
	case p.audit == nil && (mayShowViews || r.usesHideableNames()):
		return p.unkept(reason.Fault)
	case mayShowViews && (p.audit.FileViews > 0 || p.survey != nil && (p.survey.LeftViews || p.survey.Attached)):
		return p.unkept(reason.ViewOverFiles)
	}
	return p
}

func (l *lakeConn) recheck(r *read, p *place) state {
	if r.inTransaction() {
		return p.state
	}
	return l.observe(r, *p, true).state
}

func (l *lakeConn) holds(p *place, seen state) bool {
	if seen.visibility != p.visibility || seen.gen.Valid() != p.gen.Valid() {
		return false
	}
	return seen.gen.Same(p.gen) || l.login.changes.Since(seen.gen, p.scope).Same(p.since)
}

func (*lakeConn) limits() listingLimits {
	return listingLimits{nameLength: math.MaxInt, namesOnly: true}
}

func (l *lakeConn) runAsIs(r *read) wire.Reply {
	statement := func() wire.Reply { return l.run.Run(r.mainPurpose(runner.ForProbe), r.limit, r.asWritten()) }
	switch can := l.login.load().can; {
	case r.scans && l.metadata.gaveUp(): // Later reads will be spared the scan, so it would not pay.
		return wire.Reply{Err: errMetadataBusy}
	case r.scans && can.fetchesAtOnce: // That build lists the metadata tables, so its scan reads them too.
		return l.metadata.read(can, statement)
	}
	return statement()
}

// leave spares standalone duckgres a scan. That reads duckdb_tables() after a disconnect, to see
// whether the lake can still be reached, and then rolls back. On a large lake the read outlasts
// several logins, and slows every other connection. A control plane rolls back first.
func (l *lakeConn) leave(status session.Status) bool {
	can, opts := l.login.load().can, &l.service.opts
	spares := l.used && opts.Light && !opts.Shadow && can.kind >= withoutMetadata && !can.workers &&
		status.Transaction != session.Unclear && !status.HasRowsPending
	if spares {
		l.run.LeaveWith(ducklake.NoTables.Create)
	}
	return spares
}
