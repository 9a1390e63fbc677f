package catalog

import (
	"cmp"
	"fmt"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// A Forecast says what becomes of a statement that mentions the catalog, on a
// connection in its initial state with a login that may run everything.
type Forecast struct {
	Plan *rewrite.Plan
	// Refusal is set if its answer is never kept.
	Refusal reason.Reason
	// Scans is set if duckgres fetches every table's statistics for it. BuiltIn then says why it
	// cannot take the light source, and BuiltInInTransaction why not inside a transaction.
	Scans                         bool
	BuiltIn, BuiltInInTransaction reason.Reason
	// The statements that may run in its place. Lookup reads snapshot 0 here, and
	// Limit0 has $n for a name that is a parameter.
	Lookup, Limit0, Listing string
}

// Predict works out a Forecast offline. effect is that of sql.
func Predict(sql string, effect rewrite.Effect, traits *dialect.Traits) Forecast {
	text, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := rewrite.Parse(string(text))
	f := Forecast{Plan: plan, Refusal: refusal(plan, effect, bypass, traits)}
	if f.Scans = traits.Lake && plan.Reach.Scans; f.Scans {
		c := Conn{Service: &Service{opts: Options{Light: true}}, traits: traits}
		t := task{Conn: &c, can: abilities{light: true, facts: true}, view: view{survey: &ducklake.Survey{}}}
		if f.Refusal != "" && (!mayTakeLight(plan, effect, f.Refusal, traits) || c.lightRefusal(plan.Reach) != "") {
			f.BuiltIn = c.Unasked(session.Passed{Plan: plan, Reason: f.Refusal}).BuiltIn
		}
		f.BuiltIn = cmp.Or(f.BuiltIn, t.whyNotLight(plan.Reach, wire.Call{}))
		t.Transaction = session.Open
		f.BuiltInInTransaction = cmp.Or(f.BuiltIn, t.whyNotLight(plan.Reach, wire.Call{}))
	}
	if f.Refusal != "" {
		return f
	}

	var r read
	r.Plan = plan
	for i := range plan.Params {
		r.Params = append(r.Params, fmt.Appendf(nil, "$%d", i+1))
	}
	if traits.Lake && hasStandIns(plan) {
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
