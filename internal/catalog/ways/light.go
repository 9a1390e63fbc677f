package ways

import (
	"slices"

	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// overLight runs a read over the light source. In the client's transaction the source is a macro, so
// that any error is that of the client's own text. Outside one it goes into the text, if it can.
func (c *Conn) overLight(rt *route.Route) Attempt {
	r := rt.Read
	switch {
	case r.InTransaction():
		return c.overMacroInClientsTransaction(rt)
	case !rt.MayInline():
		return c.overMacroInOwnTransaction(rt)
	case !r.WantsRows():
		return c.describeInlined(rt)
	}
	source, why := c.findSource(rt)
	if why != "" {
		return withoutSource(r, why)
	}
	return c.runInlined(rt, source, runner.ForLight)
}

// withoutSource returns the attempt of a read for which findSource has found none.
func withoutSource(r *request.Read, why reason.Reason) Attempt {
	attempt := failure(why)
	attempt.MayWorkLater = why == reason.SnapshotUnknown
	if why == reason.MetadataBusy && r.Kind == request.Ahead {
		// With an error, the read for many tables is not run with the scan instead.
		attempt.Err = knowledge.ErrMetadataBusy
	}
	return attempt
}

// findSource returns the light source for a read, or says why there is none.
func (c *Conn) findSource(rt *route.Route) (ducklake.Light, reason.Reason) {
	source := rt.LightSource()
	why := c.findObstacle(rt, source)
	if !c.Knowledge.MetadataIsBusy() {
		return source, why
	}
	if rt.Read.Kind == request.Ahead {
		// The time lost in waiting would make it seem that reading many tables at once does not pay.
		return source, reason.MetadataBusy
	}
	if !source.RealOIDs {
		// The catalog that the instance has loaded may do in place of the metadata tables.
		source.RealOIDs = true
		why = c.findObstacle(rt, source)
	}
	if why != "" || source.ReadsMetadata() {
		return source, reason.MetadataBusy
	}
	return source, ""
}

// findObstacle asks the upstream what the router cannot know, and says why a source cannot serve, if it cannot.
// If the source reads the metadata tables, this also gets a transaction its connection to them.
func (c *Conn) findObstacle(rt *route.Route, source ducklake.Light) reason.Reason {
	r := rt.Read
	survey, _ := rt.Survey()
	if (source.RowCounts || source.Comments) && !rt.TrustsMetadata() {
		return reason.InexactColumn
	}
	if source.RealOIDs && !rt.MayBindViews() && c.findRow(r, wire.Call{SQL: ducklake.UnboundViews}) {
		return reason.UnboundViews
	}
	if source.ReadsMetadata() && !c.Knowledge.ReachPin(rt.Can()) {
		return reason.SnapshotUnknown
	}
	if source.RowCounts && source.UncountedIsNull && !c.Knowledge.FindUncountedIsNull(r, survey) {
		return reason.InexactColumn
	}
	if r.InTransaction() {
		return c.findObstacleInTransaction(rt, source)
	}
	return ""
}

// findObstacleInTransaction finds beforehand what, outside a transaction, the source would report by an error.
func (c *Conn) findObstacleInTransaction(rt *route.Route, source ducklake.Light) reason.Reason {
	r := rt.Read
	survey, _ := rt.Survey()
	if source.RowCounts && c.findRowCountsInDoubt(rt) {
		return reason.InexactColumn
	}
	unexpected, ok := c.Knowledge.FindUnexpectedViews(r, survey)
	if !ok || len(unexpected) > 0 {
		return reason.InexactColumn
	}
	if source.Comments && rt.SeesOwnDDL() && c.findTouchedComment(rt) {
		return reason.InexactColumn
	}
	if r.Plan.Reach.NamesAreKeys && c.findRow(r, wire.Call{SQL: ducklake.SchemasOfOneName}) {
		return reason.MayFail
	}
	return ""
}

// findRowCountsInDoubt reports whether the metadata tables may have other row counts than the transaction's snapshot.
func (c *Conn) findRowCountsInDoubt(rt *route.Route) bool {
	purpose := rt.Read.Purpose(runner.ForLight)
	doubts, err := c.Knowledge.QueryMetadata(rt.Can(), purpose, rt.Version().RowCountsInDoubt())
	return err != nil || doubts.Count > 0
}

// findTouchedComment reports whether the transaction's DDL may have touched a table that has a comment.
// The metadata tables would still show that comment.
func (c *Conn) findTouchedComment(rt *route.Route) bool {
	tables, err := c.Knowledge.QueryMetadata(rt.Can(), runner.ForComments, rt.Version().CommentedTables())
	if err != nil {
		return true
	}
	return slices.ContainsFunc(tables.Text(), func(name []string) bool {
		return len(name) != 2 || rt.Read.Targets.TouchesTable(name[0], name[1])
	})
}
