// Package ways carries out a route on duckgres: it answers a read without the scan, and returns what came of it.
// Whether a way is open to a read has been decided in package route. Here are only the obstacles that take a
// statement to find.
//
// Each way makes a list of tables that has no statistics. That list reaches the statement in one of three forms:
//
//	inline.go   written into the statement's own text
//	macro.go    as a temporary macro, while the statement runs unchanged
//	probe.go    as an imitation of information_schema.tables or pg_tables
//
// Invariants:
//
//   - In the client's transaction, a statement runs only if it cannot fail, or if the client's own would fail too.
//   - A result that was put together from several reads is returned only if no DDL has come between them.
package ways

import (
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/describe"
	"github.com/catproxy/catproxy/internal/catalog/knowledge"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Conn runs the ways over one client's connection.
type Conn struct {
	Run       *runner.Runner
	Knowledge *knowledge.Conn
	Describer *describe.Describer
	// InShadow is set in shadow mode, where the client must get the upstream's own error.
	InShadow bool
}

// An Attempt is what has come of trying to answer a read.
type Attempt struct {
	// Result is nil unless Way has answered the read.
	Result *wire.Result
	Way    route.Way
	// ReadIn is set if the Result is already known to have been read in that place.
	ReadIn *answers.Place

	// The rest is for an attempt without a Result.

	// WhyScanned says why the read has not been spared its scan.
	WhyScanned reason.Reason
	// Err is what the upstream has last said to the read, if it has rejected it.
	Err error
	// Described and Partial are what the statement had sent before Err.
	// If the client is to get Err, it gets these first.
	Described, Partial *wire.Result
	// MayWorkLater is set if a way has met passing trouble, and not something that stays in its way.
	MayWorkLater bool
	// isOvertaken is set if a result was given up, because the catalog has changed while it was read.
	isOvertaken bool
}

// failure returns the attempt of a way that is closed to the read, for some reason.
func failure(why reason.Reason) Attempt { return Attempt{WhyScanned: why} }

// trouble returns the attempt of a way that has met passing trouble.
func trouble(why reason.Reason) Attempt { return Attempt{WhyScanned: why, MayWorkLater: true} }

// MaxTries bounds how often the ways are tried for a read that DDL keeps overtaking.
const MaxTries = 3

// Try tries the ways of a route in turn.
func (c *Conn) Try(rt *route.Route) Attempt {
	attempt := c.tryEach(rt)
	for tries := 1; attempt.isOvertaken && tries < MaxTries; tries++ {
		next := c.Knowledge.RouteContended(*rt)
		attempt = c.tryEach(&next)
		if attempt.Result != nil && attempt.ReadIn == nil {
			attempt.ReadIn = new(c.Knowledge.Recheck(&next))
		}
	}
	return attempt
}

func (c *Conn) tryEach(rt *route.Route) Attempt {
	last := failure(rt.WhyScanned)
	for _, way := range rt.Ways {
		attempt := c.tryOne(rt, way)
		attempt.Way = way
		// What the upstream refuses in one way, it would refuse in all.
		if attempt.Result != nil || attempt.isOvertaken || duckerr.Refused(attempt.Err) || c.Run.Stopped() {
			return attempt
		}
		// That the light source is closed to the read tells the operator more than that a probe has failed.
		last.WhyScanned = cmp.Or(rt.WhyScanned, attempt.WhyScanned, last.WhyScanned)
		last.MayWorkLater = last.MayWorkLater || attempt.MayWorkLater
		last.Err = cmp.Or(attempt.Err, last.Err)
	}
	return last
}

func (c *Conn) tryOne(rt *route.Route, way route.Way) Attempt {
	switch way {
	case route.ByLookup:
		return c.byLookup(rt)
	case route.ByLimit0:
		return c.byLimit0(rt)
	case route.OverListedNames:
		return c.overListedNames(rt)
	}
	return c.overLight(rt)
}

// unlessOvertaken returns an attempt's result only if nothing has changed since the read was routed.
// It is for a way that has read one thing after another, or the metadata tables beside the lake.
// Across a change, such a result may be true neither before nor after it.
func (c *Conn) unlessOvertaken(rt *route.Route, attempt Attempt) Attempt {
	if attempt.Result == nil {
		return attempt
	}
	before := rt.Place()
	after := c.Knowledge.Recheck(rt)
	if !before.Accepts(&after) {
		return Attempt{WhyScanned: reason.LightFailed, MayWorkLater: true, isOvertaken: true}
	}
	attempt.ReadIn = &after
	return attempt
}

// RunAsWritten runs a statement of catproxy's own as it is, with the scan if it has one.
func (c *Conn) RunAsWritten(rt *route.Route) wire.Reply {
	r := rt.Read
	statement := func() wire.Reply { return c.Run.Run(r.MainPurpose(runner.ForProbe), r.Limit, r.AsWritten()) }
	switch {
	case r.Scans && c.Knowledge.MetadataIsBusy():
		// Later reads will be spared the scan again, so this one would not pay.
		return wire.Reply{Err: knowledge.ErrMetadataBusy}
	case r.Scans && rt.Can().ShowsMetadata:
		// That build lists the metadata tables among the others, so its scan reads them too.
		return c.Knowledge.ReadMetadata(rt.Can(), statement)
	}
	return statement()
}

// findRow runs a query for an obstacle. It reports whether that has a row, or has failed.
func (c *Conn) findRow(r *request.Read, call wire.Call) bool {
	reply := c.Run.Run(r.Purpose(runner.ForLight), runner.SmallResult, call)
	return reply.Err != nil || reply.Result.Count > 0
}

// describe returns the description of the client's own statement, or nil.
func (c *Conn) describe(rt *route.Route, r *request.Read) *wire.Result {
	return c.Describer.Describe(r, new(rt.Place()))
}
