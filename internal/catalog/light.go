package catalog

import (
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file chooses a statement's light source, and how that gets to it. Outside a transaction it goes
// into the statement's own text (inline.go). Otherwise it is a temporary macro (macro.go).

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
		// findUnexpectedViews sees only duckgres's views.
		p.survey.MoreColumns && r.inTransaction() && reach.Catalogs == planner.AllCatalogs:
		return reason.InexactColumn
	case r.inTransaction() && (!isSteady(r) || reach.NamesAreKeys && p.collates):
		return reason.MayFail
	case r.inTransaction() || mayInline(r, p):
	case workerOf(r, p.can) != session.LastWorker: // The macro needs a transaction of catproxy's own.
		return reason.WouldMove
	case r.HasCursor:
		return reason.OpenCursor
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
	beyondLake := reach.Catalogs == planner.AllCatalogs && (otherCatalogs || reach.Widths)
	// The columns are of the same snapshot as the rest of the statement, so no change can overtake them.
	outrunsChanges := p.isContended && mayBindViews(r, p)
	return reach.NeedsOIDs || !p.trustsMetadata() || p.seesOwnDDL || beyondLake || outrunsChanges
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
	return r.Plan.Reach.NeedsOIDs || p.isContended && !r.Plan.Reach.Widths // Binding gives a view its width.
}

func (l *lakeConn) overLight(r *read, p *place) attempt {
	switch {
	case r.inTransaction():
		return l.overMacroInClientsTransaction(r, p)
	case !mayInline(r, p):
		return l.overMacroInOwnTransaction(r, p)
	case r.Topic == session.Description:
		return l.describeInlined(r, p)
	}
	source, failed := l.findSource(r, p)
	if failed.whyScanned != "" {
		return failed
	}
	return l.runInlined(r, p, source, runner.ForLight, Light)
}

// findSource returns the light source for a read, or else an attempt that says why there is none.
func (l *lakeConn) findSource(r *read, p *place) (source ducklake.Light, failed attempt) {
	reach := &r.Plan.Reach
	source = ducklake.Light{
		RealOIDs: needsColumns(r, p), Version: p.version(),
		RowCounts: reach.RowCounts, Comments: reach.Comments, Widths: reach.Widths,
		UncountedIsNull: p.survey.ShowsMetadata, MustNotFail: r.inTransaction(),
	}
	if reach.Catalogs > planner.Lake {
		source.InMemory = p.survey.InMemory
	}
	why := l.findObstacle(r, p, source)
	if l.metadata.gaveUp() && r.forMany { // The wait would count against reading many tables at once.
		return source, attempt{whyScanned: reason.MetadataBusy, err: errMetadataBusy}
	}
	if l.metadata.gaveUp() && !source.RealOIDs { // The catalog that the instance has loaded may do instead.
		source.RealOIDs = true
		why = l.findObstacle(r, p, source)
	}
	if l.metadata.gaveUp() && (why != "" || source.ReadsMetadata()) {
		why = reason.MetadataBusy
	}
	return source, attempt{whyScanned: why}
}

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
	case facts && !p.trustsMetadata():
		return reason.InexactColumn
	case source.RealOIDs && !mayBindViews(r, p) && l.findRow(r, wire.Call{SQL: ducklake.UnboundViews}):
		return reason.UnboundViews
	case source.ReadsMetadata() && !l.snapshots.reachPin(p.can):
		return reason.SnapshotUnknown
	case source.RowCounts && source.UncountedIsNull && !l.findUncountedNull(r, p):
		return reason.InexactColumn
	case !r.inTransaction():
		return ""
	case source.RowCounts && l.findRowCountsInDoubt(r, p),
		!l.findUnexpectedViews(r, p.survey).areNone(), source.Comments && p.seesOwnDDL && l.findTouchedComment(r, p):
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
