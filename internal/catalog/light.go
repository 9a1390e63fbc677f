package catalog

import (
	"errors"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs a statement over the light source. Outside a transaction that is
//
//	BEGIN, the pin, CREATE MACRO, the statement, ROLLBACK
//
// and inside the client's it is
//
//	CREATE MACRO, the statement, DROP MACRO
//
// Either way the macro is never committed. If the connection ends in between, the upstream
// rolls it back.

// refusesLight says why no statement of that reach takes the light source, on any connection.
func (o *Options) refusesLight(reach *planner.Reach) reason.Reason {
	switch {
	case !o.Light:
		return reason.LightOff
	case !reach.ReadOnly:
		return reason.MayWrite
	case reach.Details:
		return reason.InexactColumn
	}
	return ""
}

func refusesLight(r *read, p *place) reason.Reason {
	reach := &r.Plan.Reach
	if why := p.opts.refusesLight(reach); why != "" {
		return why
	}
	switch {
	case p.survey == nil || !p.survey.AllowsLight:
		return reason.LightUnavailable
	case p.hidden:
		return reason.AmbiguousName
	case len(reach.Others) > 0 && mayReadView(r, p):
		return reason.MayWrite
	case (reach.RowCounts || reach.Comments) && p.can.kind < withMetadata,
		reach.RowCounts && (r.MayHaveWritten || r.Transaction == session.Changed), // The built-in then has none for some tables.
		reach.Comments && mayHaveOtherComments(r, p),
		p.survey.MoreColumns && r.inTransaction() && reach.Catalogs == planner.AllCatalogs: // checkViews sees only duckgres's views.
		return reason.InexactColumn
	case !r.inTransaction() && r.HasCursor:
		return reason.OpenCursor
	case r.inTransaction() && (!isSteady(r) || reach.NamesAreKeys && p.collates):
		return reason.MayFail
	}
	return ""
}

// mayReadView reports whether one of the statement's other names may be that of a view.
func mayReadView(r *read, p *place) bool {
	others := r.Plan.Reach.Others
	return p.audit == nil || p.audit.MayHaveView(others) || p.survey.MayHaveView(others) || r.seesOwnObjects()
}

// mayHaveOtherComments reports whether the read may show a comment that is not in the metadata
// tables: one that the transaction has set, or that of a table outside the lake.
func mayHaveOtherComments(r *read, p *place) bool {
	leftBehind := p.can.workers && (p.survey.HasLeftovers || p.survey.Attached)
	own := (r.HasObjects || r.Private) && r.RanWideDDL
	return r.Transaction == session.Changed && r.Targets == nil || r.Plan.Reach.Catalogs > planner.Lake && (leftBehind || own)
}

// needsColumns reports whether the light source has to take its tables from duckdb_columns(). The
// metadata tables have neither OIDs nor a transaction's own DDL, and the survey adds only the memory catalog.
func needsColumns(r *read, p *place) bool {
	reach := &r.Plan.Reach
	otherCatalogs := p.survey.Attached || p.survey.ShowsMetadata || r.HasObjects || r.Private
	return reach.NeedsOIDs || !p.trustsMetadata() || p.seesOwnDDL || reach.Catalogs == planner.AllCatalogs && (otherCatalogs || reach.Widths)
}

// mayBindViews reports whether the light source may do so. It may if the statement does anyway.
// Otherwise that has to cost less than the scan, and no view may get its columns from what others do not see.
func mayBindViews(r *read, p *place) bool {
	switch {
	case r.Plan.Reach.Columns:
		return true
	case r.HasObjects || r.Private || !bindingPays(p.can, p.audit):
		return false
	case r.Transaction == session.Changed:
		return p.audit != nil && !p.audit.ReachesViews(r.Targets)
	}
	return r.Plan.Reach.NeedsOIDs
}

func (l *lakeConn) overLight(r *read, p *place) attempt {
	if r.inTransaction() {
		return l.overLightInTransaction(r, p)
	}
	a := attempt{whyScanned: reason.LightFailed}
	l.run.InOwnTransaction(r.purpose(runner.ForLight), func() {
		// The transaction has a snapshot of its own, and its BEGIN may have moved the connection to another worker.
		inner := l.addAudit(r, l.observe(r, *p, p.slot.gen.Valid() || r.isOwn))
		if a.whyScanned = refusesLight(r, &inner); a.whyScanned != "" {
			return
		}
		if a = l.overLightInTransaction(r, &inner); !isVersioned(p.gen) {
			inner.gen = p.gen
		}
		a.state = &inner.state
	})
	if wouldFailAlike(r, p, a.err) {
		l.run.Fail(a.err)
	}
	return a
}

// wouldFailAlike reports whether the built-in would give the read the same error, after its scan.
func wouldFailAlike(r *read, p *place, err error) bool {
	several := r.Refusal == reason.Reason(planner.NotCatalog)
	return r.Topic == session.Read && !r.isOwn && !p.opts.Shadow && isSteady(r) && !several &&
		duckerr.BadValue(err) && strings.HasPrefix(duckerr.Message(err), "Conversion Error:")
}

// overLightInTransaction serves both kinds of transaction. In the client's, the statement fails
// over the light source only if it would fail without it, and the client then gets that error.
func (l *lakeConn) overLightInTransaction(r *read, p *place) attempt {
	reach := &r.Plan.Reach
	source := ducklake.Light{
		RealOIDs: needsColumns(r, p), Version: p.version(), RowCounts: reach.RowCounts, Comments: reach.Comments, Widths: reach.Widths,
		UncountedIsNull: p.survey.ShowsMetadata,
	}
	if reach.Catalogs > planner.Lake {
		source.InMemory = p.survey.InMemory
	}
	if r.inTransaction() {
		source.Began = p.pin.Began
	}
	why := l.findObstacle(r, p, source)
	if l.metadata.gaveUp() && r.forMany { // The wait would count against reading many tables at once.
		return attempt{whyScanned: reason.MetadataBusy, err: errMetadataBusy}
	}
	if l.metadata.gaveUp() && !source.RealOIDs { // The catalog that the instance has loaded may do instead.
		source.RealOIDs = true
		why = l.findObstacle(r, p, source)
	}
	switch {
	case why != "" && l.metadata.gaveUp():
		return attempt{whyScanned: reason.MetadataBusy}
	case why != "":
		return attempt{whyScanned: why}
	}

	a := attempt{whyScanned: reason.LightFailed}
	l.with(r, source.Macro(), func() {
		switch unique := r.uniqueNames(); {
		case r.inTransaction() && len(unique) > 0 && l.findRow(r, ducklake.RelationsOfOneName(unique)):
			a.whyScanned = reason.MayFail
		case reach.Functions:
			l.with(r, ducklake.HideMacros, func() { a = l.runAsWritten(r, p) })
		default:
			a = l.runAsWritten(r, p)
		}
	})
	return a
}

func (l *lakeConn) with(r *read, macro ducklake.Macro, do func()) {
	l.run.With(r.purpose(runner.ForLight), macro.Create, macro.Drop, do)
}

var findsNothing = wire.Call{SQL: "SELECT 1 WHERE false"}

// findRow runs a query, and reports whether it has a row or fails.
func (l *lakeConn) findRow(r *read, call wire.Call) bool {
	reply := l.run.Run(r.purpose(runner.ForLight), runner.SmallResult, call)
	return reply.Err != nil || reply.Result.Count > 0
}

// findObstacle asks the upstream what a refusal cannot know, and says why the source cannot serve.
// If the source reads the metadata tables, reachPin gets the transaction its connection to them.
func (l *lakeConn) findObstacle(r *read, p *place, source ducklake.Light) reason.Reason {
	facts := source.RowCounts || source.Comments
	switch {
	case p.pin.Began == 0:
		return reason.SnapshotUnknown
	case r.HasRowsPending && l.findRow(r, findsNothing): // A busy worker would turn down the macro's DROP too.
		return reason.OpenCursor
	case facts && !p.trustsMetadata():
		return reason.InexactColumn
	case source.RealOIDs && !mayBindViews(r, p) && l.findRow(r, wire.Call{SQL: ducklake.UnboundViews}):
		return reason.UnboundViews
	case (facts || !source.RealOIDs) && !l.snapshots.reachPin(p.can):
		return reason.SnapshotUnknown
	case source.RowCounts && source.UncountedIsNull && !l.findUncountedNull(r, p):
		return reason.InexactColumn
	case !r.inTransaction():
		return ""
	case source.RowCounts && l.findRowCountsInDoubt(r, p),
		!l.checkViews(r, p.survey), source.Comments && p.seesOwnDDL && l.findTouchedComment(r, p):
		return reason.InexactColumn
	case r.Plan.Reach.NamesAreKeys && l.findRow(r, wire.Call{SQL: ducklake.SchemasOfOneName}):
		return reason.MayFail
	}
	return ""
}

// findRowCountsInDoubt reports whether the metadata tables may have other row counts than the snapshot.
func (l *lakeConn) findRowCountsInDoubt(r *read, p *place) bool {
	doubts, err := l.metadata.query(p.can, r.purpose(runner.ForLight), p.version().RowCountsInDoubt())
	return err != nil || doubts.Count > 0
}

// findTouchedComment reports whether the transaction's DDL may have touched a table that has a comment.
func (l *lakeConn) findTouchedComment(r *read, p *place) bool {
	tables, err := l.metadata.query(p.can, runner.ForComments, p.version().CommentedTables())
	return err != nil || slices.ContainsFunc(tables.Text(), func(name []string) bool {
		return len(name) != 2 || r.Targets.TouchesTable(name[0], name[1])
	})
}

// runAsWritten runs the read's own text.
func (l *lakeConn) runAsWritten(r *read, p *place) attempt {
	purpose, call := r.purpose(runner.ForLight), r.asWritten()
	if r.Topic == session.Description {
		call = describing(call)
	}
	// A worker learns a query's columns by running it, in full unless it can add LIMIT 0. An
	// error would quote the changed text, so this is only for a statement that has none.
	if r.Topic == session.Read && p.can.workers && r.Plan.Reach.Bracketed && r.Refusal == "" && r.Plan.CannotFail && r.isPlain() {
		call.SQL, call.Verbatim = "WITH catproxy_once AS (SELECT 1) "+call.SQL, false
	}

	a := attempt{whyScanned: reason.LightFailed}
	// The client expects a description before an error that comes as the statement runs.
	if r.Described && !r.Simple && !r.Plan.CannotFail && r.Plan.Reach.Steady && !runsToBeDescribed(r.Plan) {
		a.described = inResultFormats(r, l.run.Run(purpose, r.limit, describing(call)).Result, nil)
	}
	reply := l.run.Run(r.mainPurpose(runner.ForLight), r.limit, call)
	if reply.Err == nil && call.Manner != wire.Extended && !r.inTransaction() {
		// duckgres may not have reported an error, but that has then aborted the transaction.
		if l.run.Run(purpose, runner.SmallResult, wire.Call{SQL: "SELECT 1"}).Err != nil {
			return a
		}
	}
	if reply.Err == nil {
		return attempt{answer: answer{result: reply.Result, outcome: Light}}
	}
	if a.err, a.partial = reply.Err, reply.Partial; errors.Is(reply.Err, wire.ErrTooLarge) {
		a.whyScanned = reason.TooLarge
	}
	return a
}
