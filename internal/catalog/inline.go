package catalog

import (
	"errors"
	"slices"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs a read with the light source inside its own text. That takes one statement, which
// is still a plain read to duckgres. An error would quote the changed text, so the client never gets
// one from here: its own text runs instead.

// mayInline reports whether the read's text can take a light source.
func mayInline(r *read, p *place) bool {
	// A temporary table can take the place of a catalog relation, and no survey shows one.
	mayBeShadowed := r.HasObjects && len(r.Plan.Reach.Hideable) > 0
	if p.survey == nil || !p.survey.AllowsLight || mayBeShadowed {
		return false
	}
	if r.Plan.Parts == nil {
		return p.inlines(r.Plan)
	}
	cannotBeInlined := func(part *planner.Plan) bool { return part.Reach.Scans && !p.inlines(part) }
	// In the extended protocol, duckgres gives one result for all of a text's statements.
	return r.Simple && !slices.ContainsFunc(r.Plan.Parts, cannotBeInlined)
}

// inlines reports whether the instance's views are known for all that one statement reads.
func (p *place) inlines(plan *planner.Plan) bool {
	if p.survey.Views == nil { // The place is only assumed.
		return plan.Outline != nil
	}
	_, ok := p.survey.Views.Inline(plan.Outline)
	return ok
}

// runInlined answers a read over a source. It runs each statement of a text that has several by itself,
// since among others a control plane would hide its error.
func (l *lakeConn) runInlined(r *read, p *place, source ducklake.Light, way runner.Purpose, outcome Outcome) attempt {
	parts := r.Plan.Parts
	if parts == nil {
		parts = []*planner.Plan{r.Plan}
	}
	a := attempt{answer: answer{outcome: outcome}}
	next, size := &a.result, 0
	for _, plan := range parts {
		part := *r
		part.Plan, part.limit = plan, r.limit-size
		reply := l.runPart(&part, p, source, r.mainPurpose(way), len(parts) > 1)
		if reply.Err != nil {
			return attempt{whyScanned: whyFailed(reply.Err), err: reply.Err}
		}
		*next = l.withOwnNames(&part, p, reply.Result, len(parts) > 1)
		if *next == nil {
			return attempt{whyScanned: reason.LightFailed}
		}
		next, size = &reply.Result.Next, size+len(reply.Result.Rows)
	}
	if source.ReadsMetadata() {
		return l.verify(r, p, a)
	}
	return a
}

func whyFailed(err error) reason.Reason {
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		return reason.TooLarge
	case errors.Is(err, errMetadataBusy):
		return reason.MetadataBusy
	}
	return reason.LightFailed
}

// rewritten makes duckgres parse a text and write it out again, as it does each of several statements.
// That folds the case of its names. Any name of three parts has this effect, even in a comment.
const rewritten = " /* among.other.statements */"

func (l *lakeConn) runPart(
	r *read, p *place, source ducklake.Light, purpose runner.Purpose, isAmongOthers bool,
) wire.Reply {
	call := r.asWritten()
	inlining, readsTables := p.survey.Views.Inline(r.Plan.Outline)
	call.Verbatim = readsTables
	if readsTables {
		call.SQL = inlining.Over(source, purpose.Comment())
	}
	if isAmongOthers {
		call.SQL += rewritten
	}
	statement := func() wire.Reply { return l.run.Run(purpose, r.limit, call) }
	if readsTables && source.ReadsMetadata() {
		return l.metadata.read(p.can, statement)
	}
	return statement()
}

// describeInlined answers a Describe for which duckgres would run the statement.
func (l *lakeConn) describeInlined(r *read, p *place) attempt {
	inlining, _ := p.survey.Views.Inline(r.Plan.Outline)
	reply := l.run.Run(runner.ForDescribe, 0, describing(r.withSQL(inlining.OverNoTables())))
	if reply.Err != nil {
		return attempt{err: reply.Err}
	}
	return attempt{answer: answer{result: l.withOwnNames(r, p, reply.Result, false), outcome: Light}}
}

// withOwnNames gives a result the description of the client's own statement, or returns nil if that cannot be
// had. DuckDB names a column without an alias after its SQL, which may be a part that catproxy has changed.
func (l *lakeConn) withOwnNames(r *read, p *place, result *wire.Result, isAmongOthers bool) *wire.Result {
	if r.isOwn || !ducklake.HasInlinedName(result.Description) {
		return result
	}
	var described *wire.Result
	switch {
	case r.Plan.Describable && !isAmongOthers:
		described = l.describer.describe(r, p)
	case !runsToBeDescribed(r.Plan):
		call := describing(r.asWritten())
		if isAmongOthers {
			call.SQL += rewritten
		}
		described = inResultFormats(r, l.run.Run(runner.ForDescribe, 0, call).Result, nil)
	}
	if described == nil || !sameTypes(result, described) {
		return nil
	}
	result.Description = described.Description
	return result
}

// verify returns an attempt only if nothing has changed since the read was located. It is for one that has read
// one thing after another, or the metadata tables beside the lake. Across a change, its result may be true of
// neither side.
func (l *lakeConn) verify(r *read, p *place, a attempt) attempt {
	if a.result == nil {
		return a
	}
	a.state = new(l.recheck(r, p))
	if !l.holds(p, *a.state) {
		return attempt{overtaken: true, whyScanned: reason.LightFailed}
	}
	return a
}
