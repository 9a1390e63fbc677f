package bench

import (
	"fmt"
	"math"
	"strings"
)

// A target bounds one contender's figure: by itself, or against another's.
type target struct {
	of, against string
	// difference compares by subtraction instead of division.
	difference bool
	relation   relation
	bound      float64
}

// A relation says on which side of its bound a figure should lie.
type relation string

const (
	anywhere relation = ""
	above    relation = "≥"
	below    relation = "≤"
)

func atLeast(bound float64, of, against string) target {
	return target{of: of, against: against, relation: above, bound: bound}
}

func atMost(bound float64, of, against string) target {
	return target{of: of, against: against, relation: below, bound: bound}
}

// ratio asks for a ratio in the table, with no bound on it.
func ratio(of, against string) target { return target{of: of, against: against} }

func (t target) describe(u unit) string {
	switch {
	case t.relation == anywhere:
		return t.of + " ÷ " + t.against
	case t.against == "":
		return fmt.Sprintf("%s %s %g%s", t.of, t.relation, t.bound, u)
	case t.difference:
		return fmt.Sprintf("%s %s %s + %g%s", t.of, t.relation, t.against, t.bound, u)
	}
	return fmt.Sprintf("%s %s %.3g × %s", t.of, t.relation, t.bound, t.against)
}

// A verdict says how a figure stands to its target.
type verdict string

const (
	met         verdict = "met"
	missed      verdict = "MISSED"
	undecided   verdict = "undecided"
	unverified  verdict = "UNVERIFIED"
	notMeasured verdict = "not measured"
)

// judge gives met or missed only if the whole interval says so.
func (t target) judge(e estimate, doubted bool) verdict {
	switch {
	case math.IsNaN(e.Value):
		return notMeasured
	case doubted:
		return unverified
	case t.relation == anywhere:
		return ""
	case t.relation == above && e.Low >= t.bound, t.relation == below && e.High <= t.bound:
		return met
	case t.relation == above && e.High < t.bound, t.relation == below && e.Low > t.bound:
		return missed
	}
	return undecided
}

// A finding is a target and what was measured for it, in words.
type finding struct {
	Target, Measured string
	Verdict          verdict
}

func (f finding) String() string {
	return strings.Trim(f.Measured+", "+string(f.Verdict), ", ")
}

// finding takes the figures of the two contenders, and e for their ratio or difference.
func (t target) finding(u unit, of, against float64, e estimate, doubted bool) finding {
	f := finding{Target: t.describe(u), Verdict: t.judge(e, doubted)}
	switch {
	case f.Verdict == notMeasured:
	case t.against == "":
		f.Measured = e.describe(u.format)
	case t.difference:
		f.Measured = fmt.Sprintf("%s against %s: %s", u.format(of), u.format(against), e.describe(u.format))
	default:
		f.Measured = fmt.Sprintf("%s against %s: %s", u.format(of), u.format(against), e.describe(number))
	}
	return f
}
