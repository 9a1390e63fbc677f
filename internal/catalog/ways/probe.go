package ways

import (
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A probe finds the tables' names without the scan. The client's statement then runs over a light source
// that has those names. For a login that cannot have a light source, it runs over stand-ins: imitations
// of duckgres's views.

func (c *Conn) byLookup(rt *route.Route) Attempt {
	if !c.Knowledge.ReachPin(rt.Can()) {
		return Attempt{}
	}
	return c.probeInlined(rt, rt.LookupSource())
}

func (c *Conn) byLimit0(rt *route.Route) Attempt {
	relation, _ := rt.OnlyRelation()
	// Without a survey, nothing says what an earlier session has left on a worker.
	_, isSurveyed := rt.Survey()
	mayHaveLeftovers := rt.Can().HasWorkers && !isSurveyed
	names, err := relation.Find(mayHaveLeftovers, func(call wire.Call) (*wire.Result, error) {
		reply := c.Run.Run(runner.ForProbe, runner.SmallResult, call)
		return reply.Result, reply.Err
	})
	if err != nil {
		return Attempt{}
	}
	return c.unlessOvertaken(rt, c.overStandIn(rt, ducklake.StandIn{Names: names, Ordinary: true}))
}

func (c *Conn) overListedNames(rt *route.Route) Attempt {
	if rt.MayInline() {
		return c.probeInlined(rt, ducklake.Light{RealOIDs: true, MustNotFail: rt.Read.InTransaction()})
	}
	return c.overStandIn(rt, ducklake.StandIn{Names: ducklake.ListedNames})
}

// probeInlined runs a read of names with a light source in its text.
func (c *Conn) probeInlined(rt *route.Route, source ducklake.Light) Attempt {
	if rt.Read.InTransaction() && !c.findInliningSafe(rt) {
		return Attempt{}
	}
	return c.runInlined(rt, source, runner.ForProbe)
}

// findInliningSafe reports whether a read is sure to work in a transaction with a light source in it.
// The route has made sure that no row can make it fail. This makes sure that it binds, and that its
// views read only columns which the source has.
func (c *Conn) findInliningSafe(rt *route.Route) bool {
	r := rt.Read
	if r.IsClients() && c.describe(rt, r) == nil {
		return false
	}
	survey, _ := rt.Survey()
	inlining, _ := survey.Views.Inline(r.Plan.Outline)
	unexpected, ok := c.Knowledge.FindUnexpectedViews(r, survey)
	return ok && !inlining.Reads(unexpected)
}

// overStandIn runs the read over stand-ins, and gives its rows the description of the client's own statement.
func (c *Conn) overStandIn(rt *route.Route, standIn ducklake.StandIn) Attempt {
	r := rt.Read
	run := func() wire.Reply {
		return c.Run.Run(r.MainPurpose(runner.ForProbe), r.Limit, r.WithSQL(r.Plan.Substitute(standIn.Query)))
	}
	if !r.IsClients() {
		reply := run()
		if reply.Err != nil {
			return Attempt{Err: reply.Err}
		}
		return Attempt{Result: reply.Result}
	}

	described := c.describe(rt, r)
	if described == nil {
		return Attempt{}
	}
	reply := run()
	if reply.Err != nil || !describe.SameTypes(reply.Result, described) {
		return Attempt{}
	}
	reply.Result.Description = described.Description
	return Attempt{Result: reply.Result}
}
