package bench

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// scanShare is the most that a statement may take of a direct scan's time.
const scanShare = 1.0 / 9

// A shapeTally holds what came of the statements that scan directly.
type shapeTally struct {
	direct *contender
	passes []*pass
}

// A pass is one of the ways in which each statement goes through catproxy.
type pass struct {
	name        string
	afterOwnDDL bool
	target      float64 // the least percentage without a scan

	took           map[string]float64 // by ID, for those without a scan
	scanned, wrong []string           // IDs
}

func newShapeTally() *shapeTally {
	return &shapeTally{
		direct: &contender{name: "direct scan", maxRuns: 2},
		passes: []*pass{
			{name: "cold", target: 97, took: map[string]float64{}},
			{name: "repeated", target: 97, took: map[string]float64{}},
			{name: "after own DDL", afterOwnDDL: true, target: 88, took: map[string]float64{}},
		},
	}
}

func (p *pass) add(id string, o outcome) {
	if o.scanned {
		p.scanned = append(p.scanned, id)
	} else {
		p.took[id] = o.took
	}
}

func (t *shapeTally) result(on string) *result {
	c := &comparison{
		title: "Tools' statements that scan directly",
		on:    on,
		method: "Each follows an INSERT. Cold is with an empty cache, and own DDL is a CREATE TABLE in the same transaction. " +
			"Scans are counted in the metadata database. Times are of the statements that did not scan, and a turn is a statement.",
		unit:       millis,
		contenders: []*contender{t.direct},
	}
	var (
		findings []finding
		notes    []string
		all      []float64
		doubted  bool
	)
	for _, p := range t.passes {
		who, slowest := &contender{name: catproxy + ", " + p.name}, ""
		for id, took := range p.took {
			if who.values = append(who.values, took); took >= p.took[slowest] {
				slowest = id
			}
		}
		slices.Sort(who.values)
		if len(p.wrong) > 0 {
			who.doubt, doubted = "the answer was not the upstream's for "+strings.Join(p.wrong, ", "), true
		}
		c.contenders, all, findings = append(c.contenders, who), append(all, who.values...), append(findings, p.finding())
		if len(p.scanned) > 0 {
			notes = append(notes, fmt.Sprintf("Still scanning, %s: %s.", p.name, strings.Join(p.scanned, ", ")))
		}
		if slowest != "" {
			notes = append(notes, fmt.Sprintf("Slowest without a scan, %s: %s, in %s.", p.name, slowest, millis.format(p.took[slowest])))
		}
	}
	cold, slowest := slices.Collect(maps.Values(t.passes[0].took)), math.NaN()
	if len(all) > 0 {
		slowest = slices.Max(all)
	}
	findings = append(findings, t.timeFinding("median without a scan, cold", median(cold), doubted), t.timeFinding("slowest without a scan", slowest, doubted))
	res := c.result()
	res.Findings, res.Notes = findings, notes
	return res
}

// finding has no interval: the statements are all that there are, and not a sample.
func (p *pass) finding() finding {
	free, all := len(p.took), len(p.took)+len(p.scanned)
	share := exactly(100 * float64(free) / float64(all))
	f := atLeast(p.target, "no scan, "+p.name, "").finding(percent, share.Value, math.NaN(), share, len(p.wrong) > 0)
	f.Measured = fmt.Sprintf("%d of %d = %s", free, all, f.Measured)
	return f
}

func (t *shapeTally) timeFinding(which string, took float64, doubted bool) finding {
	share := overFewRuns(t.direct.values, func(scan float64) float64 { return took / scan })
	return atMost(scanShare, which, t.direct.name).finding(millis, took, median(t.direct.values), share, doubted)
}
