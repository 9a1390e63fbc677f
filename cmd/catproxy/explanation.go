package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/catalog/forecast"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// An explanation words what becomes of one message. Each of its methods returns a line of
// the report, or nothing if that does not apply.
type explanation struct {
	// Forecast has no Plan unless the message is a catalog read.
	forecast.Forecast
	traits *dialect.Traits
	effect rewrite.Effect
	// handling is "passed through", "taken apart", "answered by catproxy", or those of "probed", "light",
	// "cached" and "listed" that apply.
	handling string
	why      string
	// changes says which answers it may change.
	changes string
	// meantForCatalog is set for a catalog read, and for a statement whose words only suggest one, as with a
	// misspelt SELECT.
	meantForCatalog bool
}

const passedThrough, takenApart = "passed through", "taken apart"

func explainStatement(sql string, traits *dialect.Traits) explanation {
	e := explanation{traits: traits, handling: passedThrough}
	e.effect = new(rewrite.Scanner).ScanEach([]byte(sql), nil, func(st rewrite.Statement) {
		e.meantForCatalog = e.meantForCatalog || st.Effect.Has(rewrite.MentionsCatalog)
	})
	e.changes = changesOf(sql, e.effect, traits)
	f := forecast.Of(sql, e.effect, traits)
	switch {
	case !e.meantForCatalog:
		e.why = explainEffect(e.effect, traits)
		e.meantForCatalog = f.Plan.Reach.Scans && !isParsed(f)
		if f.Plan.Reach.Scans && traits.Lake && isParsed(f) {
			e.why += "\nWhat it reads of the catalog along the way costs " + statisticsScan + "."
		}
	case f.WhyUncached == "" && f.Plan.Stats:
		e.handling = "answered by catproxy"
		e.why = "It shows this login's figures."
	default:
		e.Forecast = f
		e.handling, e.why = e.handlingOfRead()
		if e.handling == takenApart {
			e.Forecast = forecast.Forecast{}
		}
	}
	return e
}

func isParsed(f forecast.Forecast) bool {
	return f.Plan.WhyUncached != reason.Unparsed && f.Plan.WhyUncached != reason.TooComplex
}

func explainEffect(effect rewrite.Effect, traits *dialect.Traits) string {
	switch {
	case traits.Lake && effect.Has(rewrite.Shadows|rewrite.AddsPrivate):
		return "It may make an object that only this connection sees, which takes the connection off the shared cache."
	case effect.Has(traits.Changes) && traits.Lake:
		return "It may change the catalog, so the next read of an answer in doubt checks the generation."
	case effect.Has(traits.Changes):
		return "It may change the catalog, so it starts a new generation."
	case effect.Has(rewrite.Begins | rewrite.Ends | rewrite.Steers):
		return "It controls a transaction, which catproxy follows."
	case effect.Has(rewrite.Sets):
		return "It changes a setting, which catproxy follows."
	}
	return "It is neither a catalog read nor a change to the catalog, and is not parsed."
}

func (e explanation) handlingOfRead() (handling, why string) {
	switch {
	case e.Plan.Separable && e.traits.Lake && e.WhyUncached != reason.Bypassed:
		return takenApart, "Its statements are sent one by one, so each fares as if it had come alone."
	case e.WhyUncached != "" && e.Outside.Way == route.OverLight:
		return "light", "It only reads, so it runs over the light source, every time."
	case e.WhyUncached != "":
		return passedThrough, "It goes upstream as the client wrote it, every time."
	}
	handling = "cached"
	why = "It reads nothing but the catalog."
	switch {
	case e.Outside.Way == route.ByLookup:
		handling = "probed, cached"
		why = "It reads nothing but the catalog, and DuckLake's metadata has the tables' names."
	case e.Outside.Way == route.OverLight:
		handling = "light, cached"
	case e.traits.Lake && e.Plan.Reach.Cheap():
		why += "\nIt is so cheap that it is cached only once it is repeated."
	}
	switch {
	case e.Listing != "":
		handling += ", listed"
		why += "\nIt asks about one table, so from the fourth table on one listing answers for all."
	case e.Outside.ReadsAhead:
		handling += ", listed"
		why += "\nIt asks about one table, so from the fourth table on it is run for many at once."
	}
	return handling, why
}

const statisticsScan = "the statistics scan of every table"

func (e explanation) cost() string {
	if e.Plan == nil {
		return ""
	}
	outside, inside := e.work(e.Outside), e.work(e.Inside)
	provisos := e.provisos()
	if e.Inside.Way == route.OverLight && len(provisos) > 0 {
		inside += ", provided that " + strings.Join(provisos, " and ")
	}
	if outside == inside {
		return "Outside or inside a transaction: " + outside + "."
	}
	return "Outside a transaction: " + outside + ".\nInside one: " + inside + "."
}

func (e explanation) work(miss forecast.Miss) string {
	switch {
	case miss.Way == route.ByLookup && e.Plan.NamesOnly:
		return "a name lookup"
	case miss.Way == route.ByLookup:
		return "a name lookup, and a read of the other relations that it names"
	case miss.Way == route.OverLight && miss.OverColumns:
		return "one pass over the lake's columns (the light source)"
	case miss.Way == route.OverLight:
		return "one read of all tables' names (the light source)"
	case miss.WhyScanned != "" && !isParsed(e.Forecast):
		return statisticsScan + ", to judge by its words"
	case miss.WhyScanned != "":
		return statisticsScan
	case e.traits.Lake:
		return "the statement as written, which names nothing that starts the statistics scan"
	}
	return "the statement as written"
}

// provisos returns the conditions for using the light source in a transaction that cannot be checked from the
// statement's text.
func (e explanation) provisos() (all []string) {
	reach := e.Plan.Reach
	for _, n := range slices.Compact(slices.Sorted(slices.Values(reach.Numbers))) {
		all = append(all, fmt.Sprintf("$%d is an integer", n))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(reach.Unique))) {
		all = append(all, "no two relations are named "+name)
	}
	for _, n := range slices.Compact(slices.Sorted(slices.Values(reach.UniqueParams))) {
		all = append(all, fmt.Sprintf("no two relations are named $%d", n))
	}
	return all
}

func (e explanation) whyNotProbed() string {
	switch {
	case !e.traits.Lake || e.Plan == nil || !e.Plan.Reach.Scans, e.Inside.Way == route.ByLookup:
		return ""
	case e.Outside.Way == route.ByLookup:
		return "Inside a transaction only. Some row could make it fail."
	case e.WhyUncached != "":
		return "Only a read that can be cached is probed."
	case e.Private:
		return "It returns or is given an OID, and a name lookup has none."
	}
	return "A probe stands in only for plain uses of information_schema.tables and pg_tables, and it needs more."
}

func (e explanation) whyNotLight() string {
	outside, inside := e.Outside.WhyScanned, e.Inside.WhyScanned
	switch {
	case outside != "":
		return fmt.Sprintf("%s (%s)", e.explain(outside), outside)
	case inside != "":
		return fmt.Sprintf("Inside a transaction only. %s (%s)", e.explain(inside), inside)
	}
	return ""
}

func (e explanation) explain(why reason.Reason) string {
	culprit := e.Plan.Culprit(why)
	if culprit != "" {
		return why.Explain() + " The cause is " + culprit + "."
	}
	return why.Explain()
}

func (e explanation) whyNotShared() string {
	if !e.Private {
		return ""
	}
	return "It returns or is given an OID. On duckgres those are private to a connection, and so is this answer."
}

func (e explanation) survives() string {
	switch {
	case e.Plan == nil:
		return ""
	case e.WhyUncached != "":
		return "Nothing: its answer is not kept."
	case e.Private:
		return "No DDL: OIDs change with any."
	case !e.traits.Lake:
		return "No DDL: on PostgreSQL any starts a new generation."
	case e.DependsOn == nil:
		return "No DDL: catproxy cannot tie it to named tables or schemas, so any ends its answer."
	}
	text := "Any DDL that does not touch " + describeTargets(e.DependsOn, " or ") + "."
	if !e.Plan.NamesOnly {
		text += "\nAn answer about a view's columns survives none."
	}
	hasPatternParameter := func(s planner.Subject) bool { return s.Pattern && s.Schema.Param+s.Table.Param > 0 }
	if slices.ContainsFunc(e.Plan.Subjects, hasPatternParameter) {
		text += "\nA parameter with % or _ in it stands for any name."
	}
	if len(e.Plan.Reach.Numbers) > 0 {
		text += "\nWith a parameter that is not sent as text it survives none."
	}
	return text
}

// changesOf says which cached answers a text may change.
func changesOf(sql string, effect rewrite.Effect, traits *dialect.Traits) string {
	if !effect.Has(traits.Changes) {
		return ""
	}
	if !traits.Lake {
		return "Every answer."
	}
	change := footprint.OfSQL(sql)
	if change == nil {
		return "Every answer: its text does not limit what it may change to a few named tables or schemas."
	}
	targets, _ := footprint.Targets(sql)
	for i, target := range targets {
		const unnamedSchema = "\x00"
		if target.Table != "" && change.TouchesTable(unnamedSchema, target.Table) { // its qualifier may be a catalog
			targets[i].Schema = ""
		}
	}
	return "Answers about " + describeTargets(targets, " and ") + ".\n" +
		"Also those that survive no DDL: about the whole catalog, about a view's columns, or with OIDs."
}

func describeTargets(targets []footprint.Target, conjunction string) string {
	var names []string
	for _, t := range targets {
		name := t.Schema + "." + t.Table
		switch {
		case t.Contents:
			name = "schema " + t.Schema + " with all in it"
		case t.Table == "":
			name = "schema " + t.Schema + " itself"
		case t.Schema == "":
			name = t.Table + " in any schema"
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, conjunction)
}
