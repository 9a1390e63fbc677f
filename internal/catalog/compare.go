package catalog

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/wire"
)

// sampled reports whether the upstream is to answer a read that catproxy could.
func (c *Conn) sampled() bool {
	return c.opts.Shadow || c.opts.Verify > 0 && rand.Float64() < c.opts.Verify
}

// compare judges catproxy's own answer by the upstream's.
func (t *task) compare(from Outcome, actual *wire.Result, err error) Verdict {
	switch {
	case err != nil && !duckerr.Refused(err):
		return NotCompared // a cancel or a fault, or too much to compare
	case err == nil && sameAnswer(t.ownAnswer, actual):
		return Agree
	}
	if t.key == "" { // it is not one to keep, and may differ from one run to the next
		return NotCompared
	}
	if t.cache.Remove(t.keptUnder, t.key); t.cutFrom != nil {
		t.cache.Remove(t.cutFrom.home, t.cutFrom.key)
	}
	if err == nil && t.mayHaveChanged() || err != nil && t.mayHaveLostATable() {
		return Stale
	}
	t.log.Error("catproxy's answer differs from the upstream's", "statement", t.shortLabel(),
		"source", from.String(), "rows", t.ownAnswer.Count, "sqlstate", wire.SQLState(err))
	return Mismatch
}

// mayHaveChanged reports whether the catalog may have changed between the two
// answers. Without a version to go by, it always may.
func (t *task) mayHaveChanged() bool {
	_, versioned := t.gen.Snapshot()
	return !versioned && t.view.instance == "" || !t.stillHolds()
}

// mayHaveLostATable reports whether the upstream's error may come of a table that was
// dropped meanwhile. After an error the link cannot be asked.
func (t *task) mayHaveLostATable() bool {
	_, versioned := t.gen.Snapshot()
	pinned := versioned && t.inTransaction()
	return !pinned && !t.Plan.NamesOnly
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
