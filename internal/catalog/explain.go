package catalog

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// An Explanation says what becomes of a statement on a connection in its
// initial state, with a login that may run everything.
type Explanation struct {
	// Handling is "passed through", "answered by catproxy", or "cached" with
	// "probed" and "listed" added where they apply.
	Handling string
	// Reason is set for a statement that mentions the catalog and passes through.
	Reason Reason
	Why    string

	// The statements that may run in its place. Lookup reads snapshot 0 here, and
	// Limit0 has $n for a name that is a parameter.
	Lookup, Limit0, Listing string
}

const passedThrough = "passed through"

// Explain works out offline what becomes of one statement.
func Explain(sql string, traits *dialect.Traits) Explanation {
	effect := new(rewrite.Scanner).Scan([]byte(sql), nil)
	if !effect.Has(rewrite.MentionsCatalog) {
		return Explanation{Handling: passedThrough, Why: explainEffect(effect, traits)}
	}
	text, bypass := rewrite.Normalize(nil, []byte(sql))
	plan := rewrite.Parse(string(text))
	if why := Refusal(plan, effect, bypass, traits); why != "" {
		return Explanation{Handling: passedThrough, Reason: why, Why: why.Explain()}
	}
	if plan.Stats {
		return Explanation{Handling: "answered by catproxy", Why: "It shows this login's figures."}
	}

	e := Explanation{Handling: "cached", Why: "It reads nothing but the catalog."}
	read := Read{Plan: plan, Call: wire.Call{Params: make([][]byte, plan.Params)}}
	for i := range read.Params {
		read.Params[i] = fmt.Appendf(nil, "$%d", i+1)
	}
	t := &task{Read: &read}
	if traits.Lake && plan.Probeable() {
		e.Handling, e.Why = "probed, cached", e.Why+" The lake's names answer it, so a miss fetches no statistics."
		standIn := ducklake.StandIn{Names: ducklake.NewMetadata("public").Names(0), Ordinary: asksOrdinaryName(t)}
		e.Lookup = plan.Substitute(standIn.Query)
		if relation, ok := onlyRelation(t); ok {
			e.Limit0 = relation.Probe()
		}
	}
	if plan.Question != nil {
		e.Handling, e.Why = e.Handling+", listed", e.Why+" It asks about one table, so from the fourth table on one listing answers for all."
		e.Listing, _, _ = plan.Listing() // empty on an error
	}
	return e
}

func explainEffect(effect rewrite.Effect, traits *dialect.Traits) string {
	switch {
	case traits.Lake && effect.Has(rewrite.Shadows|rewrite.AddsPrivate):
		return "It may make an object that only this connection sees, which takes the connection off the shared cache."
	case effect.Has(traits.Changes) && traits.Lake:
		return "It may change the catalog, so the next catalog read checks the generation."
	case effect.Has(traits.Changes):
		return "It may change the catalog, so it starts a new generation."
	case effect.Has(rewrite.Begins | rewrite.Ends | rewrite.Steers):
		return "It controls a transaction, which catproxy follows."
	case effect.Has(rewrite.Sets):
		return "It changes a setting, which catproxy follows."
	case effect.Has(rewrite.Several):
		return "It holds several statements."
	}
	return "It neither reads nor changes the catalog, and is not parsed."
}
