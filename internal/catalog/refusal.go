package catalog

import (
	"bytes"
	"cmp"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/rewrite"
)

// This file says what follows from a text alone, before any connection is asked.

// PlanOf returns the plan of SQL that mentions the catalog, why its answer is never kept if
// it is not, and whether there is anything to decide about it.
func (c *Conn) PlanOf(sql []byte, effect rewrite.Effect) (plan *planner.Plan, why reason.Reason, asks bool) {
	var bypass bool
	c.normalized, bypass = rewrite.Normalize(c.normalized[:0], sql)
	plan = c.plan(string(c.normalized))
	why = refusal(plan, effect, bypass, c.traits)
	// duckgres finds the options of a COPY by patterns, which see its comments too.
	if effect.Has(rewrite.Copies) && (bytes.Contains(sql, []byte("/*")) || bytes.Contains(sql, []byte("--"))) {
		return plan, cmp.Or(why, reason.Unsupported), false
	}
	return plan, why, why == "" || c.opts.wantsRefused(plan, effect, why, c.traits)
}

func refusal(plan *planner.Plan, effect rewrite.Effect, bypass bool, traits *dialect.Traits) reason.Reason {
	switch {
	case bypass:
		return reason.Bypassed
	case plan.WhyUncached != "":
		return reason.Reason(plan.WhyUncached)
	case effect.Has(traits.Changes): // the server may read the text otherwise than the parser did
		return reason.Unsupported
	case plan.DuckDBOnly && !traits.Lake:
		return reason.NotCatalog
	}
	return ""
}

// wantsRefused reports whether a statement whose answer is never kept may still take the light source.
func (o *Options) wantsRefused(plan *planner.Plan, effect rewrite.Effect, why reason.Reason, traits *dialect.Traits) bool {
	const harmless = rewrite.MentionsCatalog | rewrite.Opaque | rewrite.Several | rewrite.Copies
	copiesAmongOthers := effect.Has(rewrite.Copies) && effect.Has(rewrite.Several)
	return scans(plan, traits) && !copiesAmongOthers && why != reason.Bypassed && effect&^harmless == 0 && o.refusesLight(&plan.Reach) == ""
}

// scans reports whether the upstream fetches every table's statistics for a statement. plan may be nil.
func scans(plan *planner.Plan, traits *dialect.Traits) bool {
	return traits.Lake && plan != nil && plan.Reach.Scans
}

// Unasked returns the report of a statement that has gone upstream without being decided.
func (c *Conn) Unasked(passed session.Passed) Report {
	tooComplex := passed.Reason == reason.TooComplex
	report := Report{WhyUncached: passed.Reason, Scans: scans(passed.Plan, c.traits) || c.traits.Lake && tooComplex && passed.ListsTables}
	if report.Scans {
		report.WhyScanned = c.opts.whyScanned(passed.Plan, passed.Reason)
	}
	if c.opts.Shadow && report.Scans && passed.Plan != nil && passed.Plan.Separable {
		report.WhyUncached, report.WhyScanned = reason.ShadowTransaction, reason.ShadowTransaction
	}
	return report
}

// whyScanned says what has kept a statement from the light source that was passed on for a reason.
func (o *Options) whyScanned(plan *planner.Plan, passed reason.Reason) reason.Reason {
	if passed == reason.TooComplex || passed == reason.Bypassed || passed == reason.Prepared {
		return passed
	}
	return cmp.Or(o.refusesLight(&plan.Reach), passed)
}
