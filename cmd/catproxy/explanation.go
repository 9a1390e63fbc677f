package main

import (
	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/rewrite"
)

// An explanation words what becomes of one statement.
type explanation struct {
	catalog.Forecast
	// handling is "passed through", "answered by catproxy", or those of "probed", "light",
	// "cached" and "listed" that apply.
	handling string
	why      string
}

const passedThrough = "passed through"

func explainStatement(sql string, traits *dialect.Traits) explanation {
	effect := new(rewrite.Scanner).Scan([]byte(sql), nil)
	if !effect.Has(rewrite.MentionsCatalog) {
		return explanation{handling: passedThrough, why: explainEffect(effect, traits)}
	}
	f := catalog.Predict(sql, effect, traits)
	switch {
	case f.Refusal != "" && f.Scans && f.BuiltIn == "":
		return explanation{f, "light", "It runs over the light source, but its answer is not kept. " + f.Refusal.Explain()}
	case f.Refusal != "":
		return explanation{f, passedThrough, f.Refusal.Explain()}
	case f.Plan.Stats:
		return explanation{f, "answered by catproxy", "It shows this login's figures."}
	}
	e := explanation{f, "cached", "It reads nothing but the catalog."}
	if f.Lookup != "" {
		e.handling, e.why = "probed, cached", e.why+" The lake's names answer it, so a miss fetches no statistics."
	} else if f.Scans && f.BuiltIn == "" {
		e.handling, e.why = "light, cached", e.why+" A miss runs over the light source, and fetches no statistics."
	}
	if traits.Lake && f.Plan.UsesOIDs {
		e.why += " It returns or is given an OID, so its answer is kept for its own connection."
	}
	if f.Plan.Question != nil {
		e.handling, e.why = e.handling+", listed", e.why+" It asks about one table, so from the fourth table on one listing answers for all."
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
