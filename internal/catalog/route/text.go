package route

import (
	"bytes"
	"cmp"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// A Text is SQL that mentions the catalog, as the client has sent it. Some texts are not worth
// routing, on any connection. The session passes those on without holding them back.
type Text struct {
	SQL    []byte
	Plan   *planner.Plan
	Effect rewrite.Effect
	// Bypass is set if the text has a catproxy:bypass comment.
	Bypass bool
}

// Judge says why the text's answer is never cached, if it is not, and whether the text needs a route.
// It works for either kind of upstream.
func (t *Text) Judge(flags *facts.Flags, traits *dialect.Traits) (whyUncached reason.Reason, needsRoute bool) {
	whyUncached = t.whyUncached(traits)
	// duckgres finds the options of a COPY by patterns that also see its comments, and the plan has lost those.
	if t.Effect.Has(rewrite.Copies) && t.mayHaveComment() {
		return cmp.Or(whyUncached, reason.Unsupported), false
	}
	if whyUncached == "" {
		return "", true
	}
	return whyUncached, !t.Bypass && t.mayTakeLight(flags, traits)
}

func (t *Text) whyUncached(traits *dialect.Traits) reason.Reason {
	switch {
	case t.Bypass:
		return reason.Bypassed
	case t.Plan.WhyUncached != "":
		return t.Plan.WhyUncached
	case t.Effect.Has(traits.Changes):
		// The parser has found a plain read, but the lexer has not. The server may side with the lexer.
		return reason.Unsupported
	case t.Plan.DuckDBOnly && !traits.Lake:
		return reason.NotCatalog
	}
	return ""
}

func (t *Text) mayHaveComment() bool {
	return bytes.Contains(t.SQL, []byte("/*")) || bytes.Contains(t.SQL, []byte("--"))
}

// mayTakeLight reports whether a text whose answer is never cached can still be spared its scan.
func (t *Text) mayTakeLight(flags *facts.Flags, traits *dialect.Traits) bool {
	const harmless = rewrite.MentionsCatalog | rewrite.Opaque | rewrite.Several | rewrite.Copies
	copiesAmongOthers := t.Effect.Has(rewrite.Copies) && t.Effect.Has(rewrite.Several)
	if t.Effect&^harmless != 0 || copiesAmongOthers {
		return false
	}
	return request.Scans(t.Plan, traits) && whyNeverLight(flags, &t.Plan.Reach) == ""
}

// WhyScannedWithoutRoute says why a statement has scanned that the session has passed on for some reason.
// plan may be nil if that reason is TooComplex.
func WhyScannedWithoutRoute(flags *facts.Flags, plan *planner.Plan, whyPassed reason.Reason) reason.Reason {
	switch whyPassed {
	case reason.TooComplex, reason.Bypassed, reason.Prepared:
		return whyPassed
	}
	return cmp.Or(whyNeverLight(flags, &plan.Reach), whyPassed)
}
