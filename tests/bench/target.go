package bench

import (
	"fmt"
	"math"
)

// A target bounds one contender's figure: by itself, or against another's.
type target struct {
	of, against string
	// difference compares by subtraction instead of division.
	difference bool
	atLeast    bool
	bound      float64
}

func atLeast(bound float64, of, against string) target {
	return target{of: of, against: against, bound: bound, atLeast: true}
}

func atMost(bound float64, of, against string) target {
	return target{of: of, against: against, bound: bound}
}

func (t target) isRatio() bool { return t.against != "" && !t.difference }

func (t target) describe(u unit) string {
	relation := "≤"
	if t.atLeast {
		relation = "≥"
	}
	switch {
	case t.isRatio():
		return fmt.Sprintf("%s %s %g × %s", t.of, relation, t.bound, t.against)
	case t.difference:
		return fmt.Sprintf("%s %s %s + %g%s", t.of, relation, t.against, t.bound, u)
	}
	return fmt.Sprintf("%s %s %g%s", t.of, relation, t.bound, u)
}

// The outcomes of a target.
const (
	met         = "met"
	missed      = "MISSED"
	unverified  = "UNVERIFIED"
	notMeasured = "not measured"
)

type verdict struct{ measured, outcome string }

func (c *comparison) judge(t target) verdict {
	value, doubted := c.figure(t.of)
	other, otherDoubted := c.figure(t.against)
	v := verdict{outcome: missed}
	switch {
	case t.isRatio():
		value /= other
		v.measured = number(value) + " ×"
	case t.difference:
		value -= other
		fallthrough
	default:
		v.measured = c.unit.format(value)
	}
	switch {
	case math.IsNaN(value):
		return verdict{outcome: notMeasured}
	case doubted || otherDoubted:
		v.outcome = unverified
	case t.atLeast && value >= t.bound, !t.atLeast && value <= t.bound:
		v.outcome = met
	}
	return v
}
