// Package forecast says what catproxy would do with a statement, without an upstream. catproxy explain prints it.
//
// It calls the same router as mode on. It assumes the default flags, a large lake, a connection in its
// initial state, and a login that may run everything.
package forecast

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/ahead"
	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
)

// A Forecast says what becomes of a text that mentions the catalog.
type Forecast struct {
	Plan *planner.Plan
	// WhyUncached is set if its answer is never kept.
	WhyUncached reason.Reason
	// Outside and Inside say how a miss is answered outside a transaction, and in one.
	Outside, Inside Miss
	// Private is set if its answer is kept for one connection only.
	Private bool
	// DependsOn has all that DDL must touch to end the answer. It is nil if any DDL ends it.
	// An empty part of a name stands for any, and $n for a parameter's value.
	DependsOn []footprint.Target

	// The rest are the statements that may run in its place. Each is empty if it does not apply.

	// Lookup is how a lookup reads the names, as of snapshot 0.
	Lookup string
	// Limit0 has $n for a name that is a parameter.
	Limit0  string
	Listing string
	// Batch is for two tables that do not exist.
	Batch string
}

// A Miss says how a read is answered when nothing is cached.
type Miss struct {
	// Way is the first that is tried. With NoWay, the statement runs as the client wrote it.
	Way route.Way
	// OverColumns is set if the light source takes its tables from the lake's columns, and not from its metadata.
	OverColumns bool
	// WhyScanned is set if the upstream scans for the statement.
	WhyScanned reason.Reason
	// ReadsAhead is set if a client that asks about one table after another gets a listing or batches.
	ReadsAhead bool
}

// flags count no read as cheap, so that the forecast is that for a large lake, and for a read that is repeated.
var flags = facts.Flags{Probe: facts.ProbeAuto, Light: true, MaxStaleness: time.Second, MaxAge: time.Minute}

// Of returns the Forecast for a text. effect is what the lexer has found in it.
func Of(sql string, effect rewrite.Effect, traits *dialect.Traits) Forecast {
	normalized, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := planner.Parse(string(normalized))
	text := route.Text{SQL: []byte(sql), Plan: plan, Effect: effect, Bypass: bypass}
	whyUncached, needsRoute := text.Judge(&flags, traits)

	f := Forecast{Plan: plan, WhyUncached: whyUncached}
	switch {
	case needsRoute && traits.Lake:
		f.addRoutes()
	case request.Scans(plan, traits):
		f.Outside.WhyScanned = route.WhyScannedWithoutRoute(&flags, plan, whyUncached)
		f.Inside = f.Outside
	case needsRoute && plan.Listable != nil:
		f.Outside.ReadsAhead = true
		f.Listing, _, _ = plan.Listing() // It is empty on an error.
	}
	return f
}

// addRoutes completes the forecast for duckgres.
func (f *Forecast) addRoutes() {
	outside := f.routeIn(session.NoTransaction)
	inside := f.routeIn(session.Open)
	f.Outside = missOf(&outside)
	f.Inside = missOf(&inside)
	f.WhyUncached = outside.WhyUncached
	if f.WhyUncached != "" {
		return
	}

	f.Private = outside.Place().Audience.Rows != (answers.Private{})
	if outside.Seen().Footprint.Narrow() {
		f.DependsOn = targetsOf(f.Plan)
	}
	if outside.Allows(route.ByLookup) {
		f.Lookup = outside.LookupSource().LakeTables()
		if relation, isAboutOne := outside.OnlyRelation(); isAboutOne {
			f.Limit0 = relation.Probe()
		}
	}
	switch outside.Form() {
	case route.Listing:
		f.Listing, _, _ = f.Plan.Listing() // It is empty on an error.
	case route.Batch:
		f.Batch, _ = ahead.SampleBatch(&outside)
	}
}

// routeIn returns the statement's route in some state of the transaction.
func (f *Forecast) routeIn(transaction session.Transaction) route.Route {
	q := session.Question{Topic: session.Read, Plan: f.Plan, WhyUncached: f.WhyUncached}
	q.Transaction = transaction
	q.Params = sampleArguments(f.Plan)
	q.Simple = len(q.Params) == 0
	r := request.Of(q, dialect.Duckgres)
	known := facts.Usual(&r, &flags, facts.Unrestricted, 0)
	return route.Choose(&r, known)
}

// sampleArguments returns a valid argument for each parameter. One that is text shows which parameter it is.
func sampleArguments(plan *planner.Plan) [][]byte {
	var arguments [][]byte
	for n := 1; n <= plan.Params; n++ {
		format := "$%d"
		if slices.Contains(plan.Reach.Numbers, n) {
			format = "%d"
		}
		arguments = append(arguments, fmt.Appendf(nil, format, n))
	}
	return arguments
}

func missOf(rt *route.Route) Miss {
	miss := Miss{Way: rt.FirstWay(), ReadsAhead: rt.MayReadAhead()}
	switch miss.Way {
	case route.NoWay:
		miss.WhyScanned = rt.Forwarded().WhyScanned
	case route.OverLight:
		miss.OverColumns = rt.LightIsOverColumns()
	}
	if miss.ReadsAhead && rt.Form() == route.Batch {
		_, miss.ReadsAhead = ahead.SampleBatch(rt)
	}
	return miss
}

// targetsOf spells out the tables and schemas that a plan's answer depends on.
func targetsOf(plan *planner.Plan) []footprint.Target {
	var targets []footprint.Target
	for _, subject := range plan.Subjects {
		name := func(key planner.Key) string {
			switch {
			case key.Param > 0:
				return fmt.Sprint("$", key.Param)
			case subject.Pattern && strings.ContainsAny(key.Literal, `%_\`):
				return ""
			}
			return key.Literal
		}
		target := footprint.Target{Schema: name(subject.Schema), Table: name(subject.Table)}
		target.Contents = target.Table == ""
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
