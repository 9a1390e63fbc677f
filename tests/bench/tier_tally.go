package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver"
)

var tierModes = []string{"on", "shadow"}

// A tierPass is one of the ways in which each statement goes through catproxy.
type tierPass struct{ mode, cache string }

func passesIn(mode string) []tierPass { return []tierPass{{mode, "cold"}, {mode, "repeated"}} }

func (p tierPass) String() string { return "mode " + p.mode + ", " + p.cache }

// shapeVisits are all the visits of one statement.
type shapeVisits struct {
	id      string
	direct  visit
	through map[tierPass]visit
}

func tierResult(shapes []shapeVisits, on string) *result {
	c := &comparison{
		title: "Tools' statements on new connections, with the exploratory tier",
		on:    on,
		method: "Each follows an INSERT. Cold is through a new catproxy, and repeated is on its second connection. " +
			"Workers are read from the control plane's log, and scans are counted in the metadata database. " +
			"Answers are compared in any order of rows. A turn is a statement, and includes the wait for a worker.",
		unit:       millis,
		contenders: []*contender{{name: direct}},
	}
	var passes []tierPass
	for _, mode := range tierModes {
		passes = append(passes, passesIn(mode)...)
	}
	for _, s := range shapes {
		c.contenders[0].add(sample{value: s.direct.took})
	}
	for _, pass := range passes {
		who := &contender{name: pass.String()}
		for _, s := range shapes {
			who.add(sample{value: s.through[pass].took})
		}
		c.contenders = append(c.contenders, who)
	}
	res := c.result()
	scanning := slices.DeleteFunc(slices.Clone(shapes), func(s shapeVisits) bool {
		return !s.direct.scanned || s.direct.tiers != duckserver.Small
	})
	for _, pass := range passes {
		res.limitShare(0, "other workers, "+pass.String(), shapes, func(s shapeVisits) bool {
			return s.through[pass].tiers != s.direct.tiers
		})
		res.limitShare(0, "another answer, "+pass.String(), shapes, func(s shapeVisits) bool {
			return s.through[pass].differs
		})
		if pass.mode == "on" {
			scans := func(s shapeVisits) bool { return s.through[pass].scanned }
			res.limitShare(5, "a scan as directly on a small worker, "+pass.String(), scanning, scans)
		}
	}
	return res
}

// limitShare adds the finding that at most a percentage of the statements are bad, and a note that names those.
func (res *result) limitShare(bound float64, what string, shapes []shapeVisits, isBad func(shapeVisits) bool) {
	var bad []string
	for _, s := range shapes {
		if isBad(s) {
			bad = append(bad, s.id)
		}
	}
	share := exactly(100 * float64(len(bad)) / float64(len(shapes)))
	f := atMost(bound, what, "").finding(percent, share.Value, math.NaN(), share, false)
	if len(shapes) > 0 {
		f.Measured = fmt.Sprintf("%d of %d = %s", len(bad), len(shapes), f.Measured)
	}
	res.Findings = append(res.Findings, f)
	if len(bad) > 0 {
		res.Notes = append(res.Notes, fmt.Sprintf("Statements with %s: %s.", what, strings.Join(bad, ", ")))
	}
}
