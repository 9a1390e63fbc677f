package catalog

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/wire"
)

func (c *Conn) sampled() bool {
	return c.opts.Shadow || c.opts.Verify > 0 && rand.Float64() < c.opts.Verify
}

// compare has the upstream answer the client, and judges catproxy's own answer by it.
func (c *Conn) compare(t *task, own *wire.Result) {
	began := time.Now()
	actual, err := c.link.Forward(maxAnswer, func() {})
	took := time.Since(began)
	wouldSave := max(took-t.record.Took, 0)
	t.record.Took, t.record.Saved = t.record.Took+took, 0
	if err != nil && !refused(err) {
		return // a cancel or a fault, or too much to compare
	}

	verdict := stats.Agree
	if err != nil || !sameAnswer(own, actual) {
		verdict = c.explainDifference(t, err == nil)
		c.cache.Remove(t.gen, t.key)
		c.cache.Remove(t.gen, t.listingKey)
	}
	if verdict == stats.Mismatch {
		c.log.Error("catproxy's answer differs from the upstream's", "statement", t.Plan.Label,
			"source", t.record.Outcome.String(), "rows", own.Count, "sqlstate", sqlState(err))
	}
	c.stats.Compared(c.opts.Shadow, verdict, wouldSave)
}

// explainDifference says whether the catalog may have changed between the two
// answers. Without a version to go by, it always may. After an error the link
// cannot be asked, but a statement that looks up a dropped table fails that way.
func (c *Conn) explainDifference(t *task, canAsk bool) stats.Verdict {
	_, versioned := t.gen.Snapshot()
	pinned := versioned && t.inTx
	if canAsk && (!versioned || !c.stillCurrent(t)) || !canAsk && !pinned && !t.Plan.NamesOnly {
		return stats.Stale
	}
	return stats.Mismatch
}

// sameAnswer ignores the order of rows, which even ORDER BY leaves open among ties.
func sameAnswer(own, actual *wire.Result) bool {
	sorted := func(r *wire.Result) [][]byte { return slices.SortedFunc(wire.Messages(r.Rows), bytes.Compare) }
	return (actual.Description == nil || bytes.Equal(own.Description, actual.Description)) &&
		bytes.Equal(own.Complete, actual.Complete) && slices.EqualFunc(sorted(own), sorted(actual), bytes.Equal)
}
