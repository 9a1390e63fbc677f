package catalog

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// A Forecast says what becomes of a statement that mentions the catalog, on a
// connection in its initial state with a login that may run everything.
type Forecast struct {
	Plan *rewrite.Plan
	// Refusal is set if it passes through.
	Refusal reason.Reason
	// The statements that may run in its place. Lookup reads snapshot 0 here, and
	// Limit0 has $n for a name that is a parameter.
	Lookup, Limit0, Listing string
}

// Predict works out a Forecast offline. effect is that of sql.
func Predict(sql string, effect rewrite.Effect, traits *dialect.Traits) Forecast {
	text, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := rewrite.Parse(string(text))
	f := Forecast{Plan: plan, Refusal: refusal(plan, effect, bypass, traits)}
	if f.Refusal != "" {
		return f
	}

	var r read
	r.Plan = plan
	for i := range plan.Params {
		r.Params = append(r.Params, fmt.Appendf(nil, "$%d", i+1))
	}
	if traits.Lake && plan.Probeable() {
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
