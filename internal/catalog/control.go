package catalog

import (
	"bytes"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
)

// A control is an answer that was read by itself. Every batch asks for it again, and is used only if
// it agrees. So a statement that duckgres translates otherwise inside a batch is read table by table.
//
// It is kept under the batch's key, and so belongs to the whole request: its other arguments, its
// formats and whether it is described. The batch's answers get the control's description.
type control struct {
	keptResult
	values []string
	// place has only what [Conn.serves] needs to tell whether the answer still holds.
	place place
	// took is the least that a read by itself has taken. scanned is set if the last was not spared its scan.
	took    time.Duration
	scanned bool
}

// Size returns an estimate of the bytes that k keeps alive.
func (k *control) Size() int {
	const fixed = 512
	size := fixed + k.keptResult.Size()
	for _, value := range k.values {
		size += 2 * len(value) // Its scope has the names too.
	}
	return size
}

// controlFor returns the control of a batch's key, or nil if none holds in the place's generation.
func (c *Conn) controlFor(key string, p *place) *control {
	k, found := c.store.get(slot{c.homeOf(p), key + controlSuffix}).(*control)
	if !found || !c.serves(span{from: p.gen, to: p.gen}, &k.place) {
		return nil
	}
	return k
}

// offerControl takes a miss that was read by itself, and whose answer has been kept. Of a walk's
// answers the longest becomes its control, since that one proves the most.
func (c *Conn) offerControl(r *read, p *place, a answer) {
	values, ok := c.valuesOf(r, p)
	if !ok || !c.walks.Find(r.walkID()).HasMoved() {
		return
	}
	next := control{
		keptResult: keptResult{Result: a.result},
		values:     values,
		place:      place{state: state{gen: p.gen}, scope: p.scope, since: p.since},
	}
	took := c.now().Sub(r.began)
	key := c.store.batchKey(r, p)
	if last := c.controlFor(key, p); last != nil {
		took = min(took, last.took)
		if last.Count > next.Count {
			next = *last
		}
	}
	next.took, next.scanned = took, a.outcome.Forwards()
	c.store.put(slot{c.homeOf(p), key + controlSuffix}, &next)
	c.store.put(slot{c.homeOf(p), aheadKey(key, values)}, keptAhead{span: span{from: p.gen, to: p.gen}})
}

// agreesWith reports whether a batch has given the control's answer again.
func (k *control) agreesWith(again *wire.Result, inAnyOrder bool) bool {
	if inAnyOrder {
		return sameInAnyOrder(k.Result, again)
	}
	return bytes.Equal(k.Rows, again.Rows) && bytes.Equal(k.Complete, again.Complete)
}

// vouchesFor reports whether the control's agreement says anything of another answer of the batch.
// A control without rows has shown nothing of what the batch's rows look like.
func (k *control) vouchesFor(other *wire.Result) bool { return k.Count > 0 || other.Count == 0 }

// namesAColumnAfterValues reports whether the control's description may not be that of another table's
// answer. duckgres names an expression after its SQL, and only a subquery there can hold a variable.
func (k *control) namesAColumnAfterValues() bool {
	return bytes.Contains(k.Description, []byte("SELECT "))
}
