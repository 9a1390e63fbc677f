package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
)

// A Route is the way in which a read is answered when nothing is cached.
type Route uint8

// The routes.
const (
	AsWritten       Route = iota // the client's statement, which fetches no statistics
	ByLookup                     // a probe of DuckLake's tables of names
	ByLimit0                     // a probe that selects nothing from one table
	OverLight                    // the client's statement over the light source
	OverListedNames              // a probe of the names that the lake's columns and views give
	ByScan                       // the client's statement, which fetches every table's statistics
)

// A Path is a Route, and what has kept the read from the light source, if anything has.
type Path struct {
	Route      Route
	WhyScanned reason.Reason
	// OverColumns is set if the light source takes its tables from the lake's columns, and not from its metadata.
	OverColumns bool
}

// A Forecast says what becomes of a text that mentions the catalog. It assumes the default
// flags, a connection in its initial state, and a login that may run everything.
type Forecast struct {
	Plan *planner.Plan
	// WhyUncached is set if its answer is never kept.
	WhyUncached reason.Reason
	// Outside and Inside are its paths outside a transaction and in one.
	Outside, Inside Path
	// Private is set if its answer is kept for one connection only.
	Private bool
	// DependsOn has all that DDL must touch to end the answer, or nil if any DDL ends it.
	// An empty part stands for any name, and $n for a parameter's value.
	DependsOn []footprint.Target
	// The statements that may run in its place. Lookup is how a lookup reads the names, at snapshot 0, and
	// Limit0 has $n for a name that is a parameter. Batch is for no table at all.
	Lookup, Limit0, Listing, Batch string
}

// Predict works out a Forecast offline. effect is that of sql.
func Predict(sql string, effect rewrite.Effect, traits *dialect.Traits) Forecast {
	text, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := planner.Parse(string(text))
	r := &read{Question: session.Question{Plan: plan, WhyUncached: refusal(plan, effect, bypass, traits)}, scans: scans(plan, traits)}
	for i := range plan.Params {
		r.Params = append(r.Params, fmt.Appendf(nil, "$%d", i+1))
	}

	inside := *r
	inside.Transaction, inside.Params = session.Open, nil // Without arguments, none is amiss.
	if plan.CannotFail {
		inside.Params = r.Params
	}

	f := Forecast{Plan: plan, WhyUncached: r.WhyUncached, Outside: coldPath(r, effect, traits), Inside: coldPath(&inside, effect, traits)}
	if f.WhyUncached == "" && traits.Lake && plan.UsesOIDs && plan.Reach.Cheap() {
		f.WhyUncached = reason.PrivateOIDs
	}
	if f.WhyUncached != "" {
		return f
	}
	if traits.Lake {
		f.Private, f.DependsOn = plan.UsesOIDs, r.dependencies()
	}
	if f.Outside.Route == ByLookup {
		f.Lookup = lookupSource(r, &usualPlace).LakeTables()
		if relation, ok := onlyRelation(r); ok {
			f.Limit0 = relation.Probe()
		}
	}
	switch {
	case plan.Listable != nil && (plan.NamesOnly || !traits.Lake):
		f.Listing, _, _ = plan.Listing() // It is empty on an error.
	case plan.Batchable != nil && traits.Lake:
		f.Batch = sampleBatch(plan)
	}
	return f
}

// sampleBatch returns the batch in which all variables vary, or nothing if there can be none.
func sampleBatch(plan *planner.Plan) string {
	all := make([]int, len(plan.Batchable.Keys))
	for i := range all {
		all[i] = i
	}
	batch, err := plan.Batch(all)
	if err != nil {
		return ""
	}
	return batch.For([][]string{make([]string, len(all))}).SQL
}

// usualPlace has the circumstances that a Forecast assumes.
var usualPlace = place{
	opts: &Options{Probe: ProbeAuto, Light: true}, can: abilities{kind: withMetadata},
	survey: &ducklake.Survey{AllowsLight: true}, audit: &ducklake.Audit{},
}

// coldPath returns the path of a read that is not cached.
func coldPath(r *read, effect rewrite.Effect, traits *dialect.Traits) Path {
	p := &usualPlace
	switch {
	case !r.scans:
		return Path{Route: AsWritten}
	case r.WhyUncached != "" && !p.opts.wantsRefused(r.Plan, effect, r.WhyUncached, traits):
		return Path{Route: ByScan, WhyScanned: p.opts.whyScanned(r.Plan, r.WhyUncached)}
	}
	return firstOpenWay(r, p)
}

// dependencies spells out the read's scope, or returns nil if that is everything.
func (r *read) dependencies() (targets []footprint.Target) {
	if !footprint.OfRead(r.Plan, r.Params).Narrow() {
		return nil
	}
	for _, subject := range r.Plan.Subjects {
		name := func(key planner.Key) string {
			switch {
			case key.Param > 0:
				return string(r.Params[key.Param-1])
			case subject.Pattern && strings.ContainsAny(key.Literal, `%_\`):
				return ""
			}
			return key.Literal
		}
		target := footprint.Target{Schema: name(subject.Schema), Table: name(subject.Table)}
		if target.Contents = target.Table == ""; !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
