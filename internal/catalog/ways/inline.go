package ways

import (
	"errors"

	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs a read with the light source inside its own text. That takes one statement, and to
// duckgres it is still a plain read. An error would quote the changed text, so outside a transaction
// the client never gets one from here: its own text runs instead.

// runInlined answers a read over a source. If the text has several statements, each runs by itself,
// because a control plane would hide the error of one that came among others.
func (c *Conn) runInlined(rt *route.Route, source ducklake.Light, purpose runner.Purpose) Attempt {
	r := rt.Read
	plans := r.Plan.Parts
	if plans == nil {
		plans = []*planner.Plan{r.Plan}
	}
	var attempt Attempt
	link := &attempt.Result
	bytesLeft := r.Limit
	for _, plan := range plans {
		part := r.Part(plan, bytesLeft)
		reply := c.runPart(rt, part, source, r.MainPurpose(purpose))
		if reply.Err != nil {
			return Attempt{WhyScanned: whyFailed(reply.Err), Err: reply.Err}
		}
		if !c.restoreNames(rt, part, reply.Result) {
			return trouble(reason.LightFailed)
		}
		*link = reply.Result
		link = &reply.Result.Next
		bytesLeft -= len(reply.Result.Rows)
	}
	if source.ReadsMetadata() {
		return c.unlessOvertaken(rt, attempt)
	}
	return attempt
}

func whyFailed(err error) reason.Reason {
	switch {
	case errors.Is(err, wire.ErrTooLarge):
		return reason.TooLarge
	case errors.Is(err, knowledge.ErrMetadataBusy):
		return reason.MetadataBusy
	}
	return reason.LightFailed
}

// hasSeveralStatements reports whether the client's text has.
func hasSeveralStatements(rt *route.Route) bool { return len(rt.Read.Plan.Parts) > 1 }

// asAmongOthers makes duckgres treat a statement as it treats each of several in one text: it parses it and
// writes it out again, which folds the case of its names. Any name of three parts has that effect, even in a comment.
const asAmongOthers = " /* among.other.statements */"

// runPart runs one statement of the client's text, with the source in it if it reads the list of tables.
func (c *Conn) runPart(rt *route.Route, part *request.Read, source ducklake.Light, purpose runner.Purpose) wire.Reply {
	survey, _ := rt.Survey()
	inlining, readsTables := survey.Views.Inline(part.Plan.Outline)
	call := part.AsWritten()
	// An inlining has the purpose's comment after its WITH. In front, that would make a worker run the statement twice.
	call.Verbatim = readsTables
	if readsTables {
		call.SQL = inlining.Over(source, purpose.Comment())
	}
	if hasSeveralStatements(rt) {
		call.SQL += asAmongOthers
	}
	statement := func() wire.Reply { return c.Run.Run(purpose, part.Limit, call) }
	if readsTables && source.ReadsMetadata() {
		return c.Knowledge.ReadMetadata(rt.Can(), statement)
	}
	return statement()
}

// describeInlined answers a Describe for which duckgres would run the statement. It runs it over no tables at all.
func (c *Conn) describeInlined(rt *route.Route) Attempt {
	r := rt.Read
	survey, _ := rt.Survey()
	inlining, _ := survey.Views.Inline(r.Plan.Outline)
	reply := c.Run.Run(runner.ForDescribe, 0, describe.Call(r.WithSQL(inlining.OverNoTables())))
	if reply.Err != nil {
		return Attempt{Err: reply.Err}
	}
	if !c.restoreNames(rt, r, reply.Result) {
		return Attempt{}
	}
	return Attempt{Result: reply.Result}
}

// restoreNames gives a result the column names that the client's own statement would have, and reports whether
// it could. DuckDB names a column without an alias after its SQL, which may be a part that catproxy has changed.
func (c *Conn) restoreNames(rt *route.Route, part *request.Read, result *wire.Result) bool {
	if !part.IsClients() || !ducklake.HasInlinedName(result.Description) {
		return true
	}
	described := c.describePart(rt, part)
	if described == nil || !describe.SameTypes(result, described) {
		return false
	}
	result.Description = described.Description
	return true
}

// describePart returns the description of one statement of the client's text, or nil if that would take the scan.
func (c *Conn) describePart(rt *route.Route, part *request.Read) *wire.Result {
	if part.Plan.Describable && !hasSeveralStatements(rt) {
		return c.describe(rt, part)
	}
	if part.RunsToBeDescribed() {
		return nil
	}
	call := describe.Call(part.AsWritten())
	if hasSeveralStatements(rt) {
		call.SQL += asAmongOthers
	}
	return describe.InResultFormats(part, c.Run.Run(runner.ForDescribe, 0, call).Result)
}
