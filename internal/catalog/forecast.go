package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Route is the way in which a read is answered when nothing is cached.
type Route uint8

// The routes.
const (
	AsWritten       Route = iota // the client's statement, which fetches no statistics
	ByLookup                     // a probe of DuckLake's tables of names
	OverLight                    // the client's statement over the light source
	OverListedNames              // a probe of the names that the lake's columns and views give
	ByScan                       // the client's statement, which fetches every table's statistics
)

// A Path is a Route, and what has kept the read from the light source, if anything has.
type Path struct {
	Route    Route
	NotLight reason.Reason
}

// A Forecast says what becomes of a text that mentions the catalog. It assumes the default
// flags, a connection in its initial state, and a login that may run everything.
type Forecast struct {
	Plan *rewrite.Plan
	// Refusal is set if its answer is never kept.
	Refusal reason.Reason
	// Outside and Inside are its paths outside a transaction and in one.
	Outside, Inside Path
	// Private is set if its answer is kept for one connection only.
	Private bool
	// DependsOn has all that DDL must touch to end the answer, or nil if any DDL ends it.
	// An empty part stands for any name, and $n for a parameter's value.
	DependsOn []rewrite.Target
	// The statements that may run in its place. Lookup reads snapshot 0 here, and
	// Limit0 has $n for a name that is a parameter.
	Lookup, Limit0, Listing string
}

// Predict works out a Forecast offline. effect is that of sql.
func Predict(sql string, effect rewrite.Effect, traits *dialect.Traits) Forecast {
	text, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := rewrite.Parse(string(text))
	r := read{session.Question{Plan: plan, Refusal: refusal(plan, effect, bypass, traits)}}
	for i := range plan.Params {
		r.Params = append(r.Params, fmt.Appendf(nil, "$%d", i+1))
	}

	f := Forecast{
		Plan: plan, Refusal: r.Refusal,
		Outside: supposedTask(r, traits, session.NoTransaction).coldPath(effect),
		Inside:  supposedTask(r, traits, session.Open).coldPath(effect),
	}
	if f.Refusal == "" && traits.Lake && plan.UsesOIDs && plan.Reach.Cheap { // see findInstance
		f.Refusal = reason.PrivateOIDs
	}
	if f.Refusal != "" {
		return f
	}
	if traits.Lake {
		f.Private, f.DependsOn = plan.UsesOIDs, r.dependencies()
	}
	if f.Outside.Route == ByLookup {
		f.Lookup = plan.Substitute(ducklake.StandIn{Names: ducklake.NewMetadata("").Names(0), Ordinary: r.asksOrdinaryName()}.Query)
		if relation, ok := r.onlyRelation(); ok {
			f.Limit0 = relation.Probe()
		}
	}
	if plan.Question != nil {
		f.Listing, _, _ = plan.Listing() // empty on an error
	}
	return f
}

// supposedTask returns the task of a read in the circumstances that a Forecast assumes, so
// that the rules for real reads can judge it. It has no link, and must not run anything.
func supposedTask(r read, traits *dialect.Traits, transaction session.Transaction) *task {
	r.Transaction = transaction
	return &task{
		Conn: &Conn{Service: &Service{opts: Options{Light: true}}, traits: traits},
		read: r,
		can:  abilities{light: true, facts: true},
		view: view{survey: &ducklake.Survey{}},
	}
}

// coldPath returns the first that applies of the ways that fromGeneration and withoutScan try.
func (t *task) coldPath(effect rewrite.Effect) Path {
	if !t.scans() {
		return Path{Route: AsWritten}
	}
	asks := t.Refusal == "" || mayTakeLight(t.Plan, effect, t.Refusal, t.traits) && t.lightRefusal(t.Plan.Reach) == ""
	if !asks { // as in PlanOf
		return Path{ByScan, t.Unasked(session.Passed{Plan: t.Plan, Reason: t.Refusal}).BuiltIn}
	}
	probeable := t.Refusal == "" && hasStandIns(t.Plan)
	switch notLight := t.whyNotLight(t.Plan.Reach, wire.Call{}); { // without arguments, none is amiss
	case probeable && !t.inTransaction():
		return Path{Route: ByLookup}
	case notLight == "":
		return Path{Route: OverLight}
	case probeable && t.Plan.Total:
		return Path{OverListedNames, notLight}
	default:
		return Path{ByScan, notLight}
	}
}

// dependencies spells out the read's scope, or returns nil if that is everything.
func (r *read) dependencies() (targets []rewrite.Target) {
	if !scope.OfRead(r.Plan, r.Params).Narrow() {
		return nil
	}
	for _, subject := range r.Plan.Subjects {
		name := func(key rewrite.Key) string {
			switch {
			case key.Param > 0:
				return string(r.Params[key.Param-1])
			case subject.Pattern && strings.ContainsAny(key.Literal, `%_\`):
				return ""
			}
			return key.Literal
		}
		target := rewrite.Target{Schema: name(subject.Schema), Table: name(subject.Table)}
		if target.Contents = target.Table == ""; !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
