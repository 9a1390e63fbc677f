package route

import (
	"slices"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
)

// The light source gives the rows of DuckDB's duckdb_tables() without fetching statistics. This file
// says whether a read may run over it, and what it is made from for that read.

// whyNeverLight says why a statement takes the light source on no connection, if it does not.
func whyNeverLight(flags *facts.Flags, reach *planner.Reach) reason.Reason {
	switch {
	case !flags.Light:
		return reason.LightOff
	case !reach.ReadOnly:
		return reason.MayWrite
	case reach.Details:
		return reason.InexactColumn
	}
	return ""
}

// whyNotLight says why OverLight is closed to the read, if it is.
func (rt *Route) whyNotLight() reason.Reason {
	r := rt.Read
	why := whyNeverLight(rt.Facts.Flags, &r.Plan.Reach)
	if why != "" {
		return why
	}
	survey, isSurveyed := rt.Survey()
	switch {
	case !isSurveyed || !survey.AllowsLight:
		return reason.LightUnavailable
	case rt.mayMeanUsersObject():
		return reason.AmbiguousName
	case rt.mayReadUsersView():
		// A view can call anything, so it may write. A statement that writes must never be run twice.
		return reason.MayWrite
	case rt.mayReadInexactColumn():
		return reason.InexactColumn
	case r.InTransaction():
		return rt.whyNotLightInTransaction()
	case rt.MayInline():
		return ""
	}
	return rt.whyNoTransactionOfOwn()
}

// whyNotLightInTransaction makes sure that the light source adds no error, which would abort the transaction.
func (rt *Route) whyNotLightInTransaction() reason.Reason {
	r := rt.Read
	// With a collation, a subquery that asks for one name can find several rows, and then fails.
	if !r.IsSteady() || r.Plan.Reach.NamesAreKeys && rt.collates() {
		return reason.MayFail
	}
	return ""
}

// whyNoTransactionOfOwn is for a text that cannot take the light source into itself. The source then has
// to be a temporary macro, and that needs a transaction of catproxy's own.
func (rt *Route) whyNoTransactionOfOwn() reason.Reason {
	switch {
	case rt.Can().WorkerFor(rt.Read) != session.LastWorker:
		// catproxy's BEGIN would move the session to a larger worker.
		return reason.WouldMove
	case rt.Read.HasCursor:
		// catproxy's ROLLBACK would close the cursor.
		return reason.OpenCursor
	}
	return ""
}

// mayReadUsersView reports whether a name in the statement that is no catalog relation may be that of a view.
func (rt *Route) mayReadUsersView() bool {
	others := rt.Read.Plan.Reach.UserRelations
	if len(others) == 0 {
		return false
	}
	survey, _ := rt.Survey()
	audit, isAudited := rt.audit()
	return !isAudited || audit.MayHaveView(others) || survey.MayHaveView(others) || rt.Read.SeesOwnObjects()
}

// mayReadInexactColumn reports whether the read may show a value that the light source would get wrong.
func (rt *Route) mayReadInexactColumn() bool {
	r := rt.Read
	reach := &r.Plan.Reach
	if (reach.RowCounts || reach.Comments) && !rt.Can().CanReadMetadata {
		return true
	}
	// Once a transaction has written to a table, DuckDB's own list has no row count for it.
	if reach.RowCounts && (r.MayHaveWritten || r.FollowsOwnDDL()) {
		return true
	}
	if reach.Comments && rt.mayShowOtherComments() {
		return true
	}
	// A newer DuckDB's list has columns that the light source lacks. Outside a transaction, to read one is
	// an error, and the read is forwarded. Inside one it would be NULL. Package ways makes sure that no
	// view of duckgres's reads such a column, but the statement itself could.
	survey, _ := rt.Survey()
	return survey.OtherColumns && r.InTransaction() && reach.Catalogs == planner.AllCatalogs
}

// mayShowOtherComments reports whether the read may show a comment that is not in the metadata tables:
// one that the transaction has set, or that of a table outside the lake.
func (rt *Route) mayShowOtherComments() bool {
	r := rt.Read
	if r.FollowsOwnDDL() && r.Targets == nil {
		return true
	}
	if r.Plan.Reach.Catalogs == planner.Lake {
		return false
	}
	survey, _ := rt.Survey()
	othersMayHaveCommented := rt.Can().HasWorkers && (survey.HasLeftovers || survey.Attached)
	clientMayHaveCommented := (r.HasObjects || r.Private) && r.RanWideDDL
	return othersMayHaveCommented || clientMayHaveCommented
}

// MayInline reports whether a light source can be written into the read's own text.
func (rt *Route) MayInline() bool {
	r := rt.Read
	survey, isSurveyed := rt.Survey()
	if !isSurveyed || !survey.AllowsLight {
		return false
	}
	// A temporary table can take the place of a catalog relation, and no survey shows temporary tables.
	if r.HasObjects && len(r.Plan.Reach.Hideable) > 0 {
		return false
	}
	if r.Plan.Parts == nil {
		return knowsViewsOf(survey, r.Plan)
	}
	// In the extended protocol duckgres gives one result for all statements of a text, so they cannot be run apart.
	scansUnknownView := func(part *planner.Plan) bool { return part.Reach.Scans && !knowsViewsOf(survey, part) }
	return r.Simple && !slices.ContainsFunc(r.Plan.Parts, scansUnknownView)
}

// knowsViewsOf reports whether catproxy understands the definitions of all catalog views that a statement reads.
func knowsViewsOf(survey *ducklake.Survey, plan *planner.Plan) bool {
	if survey.Views == nil {
		// This is the survey of facts.Usual, which assumes that all definitions are understood.
		return plan.Outline != nil
	}
	_, isKnown := survey.Views.Inline(plan.Outline)
	return isKnown
}

// LightSource returns the list of tables over which OverLight runs the read.
func (rt *Route) LightSource() ducklake.Light {
	r := rt.Read
	reach := &r.Plan.Reach
	survey, _ := rt.Survey()
	source := ducklake.Light{
		Version:         rt.Version(),
		RealOIDs:        rt.LightIsOverColumns(),
		JoinedByOIDs:    reach.JoinsOIDs,
		RowCounts:       reach.RowCounts,
		Comments:        reach.Comments,
		Widths:          reach.Widths,
		UncountedIsNull: survey.ShowsMetadata,
		MustNotFail:     r.InTransaction(),
	}
	if reach.Catalogs != planner.Lake {
		source.InMemory = survey.InMemory
	}
	return source
}

// LightIsOverColumns reports whether the light source has to take its tables from duckdb_columns().
// Otherwise it takes them from the metadata tables, which is cheaper.
func (rt *Route) LightIsOverColumns() bool {
	r := rt.Read
	reach := &r.Plan.Reach
	// The metadata tables have neither OIDs nor a transaction's own DDL.
	if reach.NeedsOIDs || !rt.TrustsMetadata() || rt.SeesOwnDDL() {
		return true
	}
	// The survey adds the names in the memory catalog, but not their widths, and no other catalog.
	survey, _ := rt.Survey()
	hasOtherCatalogs := survey.Attached || survey.ShowsMetadata || r.HasObjects || r.Private
	if reach.Catalogs == planner.AllCatalogs && (hasOtherCatalogs || reach.Widths) {
		return true
	}
	// The columns come from the same snapshot as the rest of the statement, so no DDL can overtake them.
	return rt.Facts.IsContended && rt.MayBindViews()
}

// MayBindViews reports whether the light source may read duckdb_columns() although some views are unbound.
// That read binds them: DuckDB works out each view's columns, and keeps them for later statements.
func (rt *Route) MayBindViews() bool {
	r := rt.Read
	reach := &r.Plan.Reach
	switch {
	case reach.Columns:
		// The client's own statement binds them too.
		return true
	case r.HasObjects || r.Private:
		// A view could get its columns from a table that other sessions do not see.
		return false
	case !rt.isBindingCheaperThanScan():
		return false
	case r.FollowsOwnDDL():
		// A view keeps the columns that uncommitted DDL has given it, even after a ROLLBACK.
		audit, isAudited := rt.audit()
		return isAudited && !audit.ReachesViews(r.Targets)
	}
	// An unbound view has no width, so binding would change what a read of widths shows.
	return reach.NeedsOIDs || rt.Facts.IsContended && !reach.Widths
}
