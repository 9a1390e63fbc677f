package catalog

import (
	"bytes"
	"slices"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
)

// compare judges catproxy's own answer by the upstream's result, or by its error.
func (c *Conn) compare(r *read, p *place, own *answer, actual *wire.Result, err error) Verdict {
	switch {
	case err != nil && !duckerr.Refused(err):
		return NotCompared // It was a cancel or a fault, or too much to compare.
	case err == nil && sameAnswer(own.result, actual):
		return Agree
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

// sameAnswer ignores the order of rows, which even ORDER BY leaves open among ties.
func sameAnswer(own, actual *wire.Result) bool {
	if own == nil || actual == nil {
		return own == actual
	}
	sorted := func(r *wire.Result) [][]byte { return slices.SortedFunc(wire.Messages(r.Rows), bytes.Compare) }
	return sameAnswer(own.Next, actual.Next) && (actual.Description == nil || bytes.Equal(own.Description, actual.Description)) &&
		bytes.Equal(own.Complete, actual.Complete) && slices.EqualFunc(sorted(own), sorted(actual), bytes.Equal)
}
