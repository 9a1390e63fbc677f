package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/rewrite"
)

const afterFlush = "cold, after a flush"

// largeLake is the number of tables from which a scan is worth avoiding on every build of DuckLake.
const largeLake = 1000

// shapeTimes are those of one statement, in milliseconds.
type shapeTimes struct {
	id                              string
	direct, cold, repeated, flushed float64
	// shareable is set if it succeeds, and returns neither an OID nor a row count.
	shareable bool
	// failsOtherwise is set if it has not got the same SQLSTATE each time.
	failsOtherwise bool
}

func isShareable(sql string) bool {
	text, _ := rewrite.Normalize(nil, []byte(sql))
	plan := planner.Parse(string(text))
	return !plan.Reach.RowCounts && !plan.UsesOIDs && (plan.WhyUncached == "" || !plan.Reach.NeedsOIDs)
}

// A toolTally holds the times of all statements on one lake.
type toolTally struct {
	tables, fileViews int
	inTransaction     bool
	shapes            []shapeTimes
}

func (t toolTally) result(on string) *result {
	c := &comparison{
		title: fmt.Sprintf("Tools' statements on %s tables", count(t.tables)),
		on:    on,
		method: "Each follows an INSERT, in bursts of eight. Cold is its first time, and repeated is from another connection. " +
			"After a flush, catproxy also has to audit the lake and check the worker again. " +
			"A turn is a statement, with its median over the rounds. Ratios are geometric means over the statements.",
		unit:       millis,
		contenders: []*contender{{name: direct}, {name: "cold"}, {name: "repeated"}, {name: afterFlush}},
	}
	if t.fileViews > 0 {
		c.title += fmt.Sprintf(" and %d views over a file", t.fileViews)
	}
	if t.inTransaction {
		c.title += ", in transactions"
	}
	for _, s := range t.shapes {
		for i, took := range []float64{s.direct, s.cold, s.repeated, s.flushed} {
			c.contenders[i].add(sample{value: took})
		}
	}
	wrong := t.where(func(s shapeTimes) bool { return s.failsOtherwise })
	if len(wrong) > 0 {
		c.contenders[1].doubt = "the outcome was not the upstream's for " + idsOf(wrong)
	}
	res := c.result()
	switch {
	case t.tables < minTables:
		t.judgeSmall(res, len(wrong) > 0)
	case t.tables < largeLake:
		t.judgeMiddling(res, len(wrong) > 0)
	default:
		t.judgeLarge(res, len(wrong) > 0)
	}
	return res
}

func (t toolTally) judgeSmall(res *result, doubted bool) {
	const bound = 1.5
	res.Findings = []finding{
		meanRatio(atMost(bound, "cold", direct), t.shapes, shapeTimes.coldTime, shapeTimes.directTime, doubted),
		meanRatio(atMost(bound, afterFlush, direct), t.shapes, shapeTimes.flushedTime, shapeTimes.directTime, doubted),
	}
	if slower := t.where(func(s shapeTimes) bool { return s.cold > bound*s.direct }); len(slower) > 0 {
		res.Notes = append(res.Notes, fmt.Sprintf("Over %g times direct, cold: %s.", bound, idsOf(slower)))
	}
}

// judgeMiddling is for a lake whose scan may or may not be worth avoiding. catproxy must not lose on either.
func (t toolTally) judgeMiddling(res *result, doubted bool) {
	slower := t.where(func(s shapeTimes) bool { return s.cold > 1.5*s.direct })
	res.Findings = []finding{
		t.findFew(slower, "share over 1.5 × direct, cold", doubted),
		meanRatio(atMost(1.1, "cold", direct), t.shapes, shapeTimes.coldTime, shapeTimes.directTime, doubted),
	}
	if len(slower) > 0 {
		res.Notes = append(res.Notes, "Over 1.5 × direct, cold: "+idsOf(slower)+".")
	}
}

// findFew judges whether some statements are at most 3% of all.
func (t toolTally) findFew(some []shapeTimes, name string, doubted bool) finding {
	share := exactly(100 * float64(len(some)) / float64(len(t.shapes)))
	few := atMost(3, name, "").finding(percent, share.Value, math.NaN(), share, doubted)
	few.Measured = fmt.Sprintf("%d of %d = %s", len(some), len(t.shapes), few.Measured)
	return few
}

func (t toolTally) judgeLarge(res *result, doubted bool) {
	slower := t.where(func(s shapeTimes) bool { return s.cold > 1.25*s.direct+50 })
	few := t.findFew(slower, "share over 1.25 × direct + 50 ms, cold", doubted)

	slow := t.where(func(s shapeTimes) bool { return s.direct > 100 })
	shareable := t.where(func(s shapeTimes) bool { return s.direct > 100 && s.shareable })
	res.Findings = []finding{
		few,
		meanRatio(atLeast(3, "direct, if over 0.1 s", "cold"), slow, shapeTimes.directTime, shapeTimes.coldTime, doubted),
		meanRatio(ratio("direct, if over 0.1 s", afterFlush), slow, shapeTimes.directTime, shapeTimes.flushedTime, doubted),
		meanRatio(atLeast(20, "direct, if also without OIDs and row counts", "repeated"), shareable, shapeTimes.directTime, shapeTimes.repeatedTime, doubted),
	}
	res.Notes = append(res.Notes, fmt.Sprintf("%d statements take over 0.1 s directly, and %d of those return no OID or row count.", len(slow), len(shareable)))
	if len(slower) > 0 {
		res.Notes = append(res.Notes, "Over 1.25 × direct + 50 ms, cold: "+idsOf(slower)+".")
	}
}

func (s shapeTimes) directTime() float64   { return s.direct }
func (s shapeTimes) coldTime() float64     { return s.cold }
func (s shapeTimes) repeatedTime() float64 { return s.repeated }
func (s shapeTimes) flushedTime() float64  { return s.flushed }

func (t toolTally) where(keep func(shapeTimes) bool) []shapeTimes {
	return slices.DeleteFunc(slices.Clone(t.shapes), func(s shapeTimes) bool { return !keep(s) })
}

func idsOf(shapes []shapeTimes) string {
	var ids []string
	for _, s := range shapes {
		ids = append(ids, s.id)
	}
	return strings.Join(ids, ", ")
}

// meanRatio compares geometric means. It has no interval: the statements are all that there are, and not a sample.
func meanRatio(t target, shapes []shapeTimes, of, against func(shapeTimes) float64, doubted bool) finding {
	geometricMean := func(took func(shapeTimes) float64) float64 {
		var logs []float64
		for _, s := range shapes {
			logs = append(logs, math.Log(took(s)))
		}
		return math.Exp(mean(logs))
	}
	a, b := geometricMean(of), geometricMean(against)
	return t.finding(millis, a, b, exactly(a/b), doubted)
}
