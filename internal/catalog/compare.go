package catalog

import (
	"bytes"
	"slices"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

// compare judges catproxy's own answer by the upstream's result, or by its error.
func (c *Conn) compare(r *read, p *place, own *answer, actual *wire.Result, err error) Verdict {
	verdict := Mismatch
	if err == nil {
		verdict = compareResults(r.Plan, own, actual)
	}
	switch {
	case err != nil && !duckerr.Refused(err):
		return NotCompared // It was a cancel or a fault, or too much to compare.
	case verdict != Mismatch:
		return verdict
	case !p.slot.gen.Valid():
		return NotCompared // An answer that is not kept may differ from one run to the next.
	}
	for _, at := range []slot{p.slot, own.source} {
		c.cache.Remove(at.gen, at.key)
	}
	// Without a version to go by, the catalog may always have changed between the two answers. An
	// error may come of a table that was dropped meanwhile, and after one the link cannot be asked.
	versioned := isVersioned(p.gen)
	if err == nil && (!versioned && p.pin.Catalog == 0 || !c.upstream.holds(p, c.upstream.recheck(r, p))) ||
		err != nil && (!versioned || !r.inTransaction()) && !r.Plan.NamesOnly {
		return Stale
	}
	c.log.Error("catproxy's answer differs from the upstream's", "statement", r.shortLabel(),
		"source", own.outcome.String(), "rows", own.result.Count, "sqlstate", wire.SQLState(err))
	return Mismatch
}

// compareResults also compares the order of the rows, as far as the statement decides it. Even
// ORDER BY leaves the order of tied rows open.
func compareResults(plan *planner.Plan, own *answer, actual *wire.Result) Verdict {
	sortColumns, areAll := plan.ShownSortColumns()
	switch {
	case !sameInAnyOrder(own.result, actual):
		return Mismatch
	case bytes.Equal(own.result.Rows, actual.Rows):
		return Agree
	case own.hasOneOrder,
		!slices.EqualFunc(valuesIn(own.result, sortColumns), valuesIn(actual, sortColumns), wire.SameValue):
		return Mismatch
	case !areAll:
		return NotCompared // A sort key that the result does not show may have ties.
	}
	return Agree
}

// valuesIn returns the values of some of a result's columns, row after row.
func valuesIn(result *wire.Result, columns []int) (picked [][]byte) {
	for row := range wire.Messages(result.Rows) {
		values, _ := wire.Values(nil, row)
		for _, column := range columns {
			if column < len(values) {
				picked = append(picked, values[column])
			}
		}
	}
	return picked
}

// sameInAnyOrder reports whether two results differ in nothing but the order of their rows.
func sameInAnyOrder(own, actual *wire.Result) bool {
	if own == nil || actual == nil {
		return own == actual
	}
	sorted := func(r *wire.Result) [][]byte { return slices.SortedFunc(wire.Messages(r.Rows), bytes.Compare) }
	sameDescription := actual.Description == nil || bytes.Equal(own.Description, actual.Description)
	return sameDescription && bytes.Equal(own.Complete, actual.Complete) &&
		slices.EqualFunc(sorted(own), sorted(actual), bytes.Equal) && sameInAnyOrder(own.Next, actual.Next)
}
