package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// An answer is a cached result.
type answer struct {
	*wire.Result
	cost time.Duration // of getting it
}

// Size adds what tiny answers were measured to cost beyond their bytes, when
// each new one evicts another.
func (a answer) Size() int {
	const slack = 128
	return a.Result.Size() + slack
}

// A task is one Read on its way to an answer.
type task struct {
	*Read
	view dialect.View
	can  abilities
	inTx bool
	gen  snapshotcache.Generation
	key  string

	listingKey string // if the answer was cut from a listing
	record     stats.Read
}

// Answer returns the result to send the client. If it returns nil, the client's
// own messages go upstream, unless the link has already forwarded them.
func (c *Conn) Answer(r *Read) *wire.Result {
	if r.Plan.Stats {
		return c.showStats(r)
	}
	began := time.Now()
	t := task{Read: r, record: stats.Read{Statement: r.Plan.Label}}
	result := c.resolve(&t)
	t.record.Took = time.Since(began)
	t.record.Saved = max(t.record.Saved-t.record.Took, 0)
	if result != nil && c.sampled() {
		c.compare(&t, result)
		result = nil
	}
	c.figures.Read(t.record)
	return result
}

// Passed counts a statement that mentions the catalog and is forwarded unseen.
func (c *Conn) Passed(why Reason, label string) {
	c.figures.Read(stats.Read{Outcome: stats.Passed, Reason: string(why), Statement: label})
}

func (t *task) pass(why Reason) *wire.Result {
	t.record.Outcome, t.record.Reason = stats.Passed, string(why)
	return nil
}

func (t *task) hit(value snapshotcache.Value) *wire.Result {
	a := value.(answer)
	t.record.Outcome, t.record.Saved = stats.Hit, a.cost
	return a.Result
}

// resolve tries each way to an answer, cheapest first.
func (c *Conn) resolve(t *task) *wire.Result {
	if why := c.admit(t); why != "" {
		return t.pass(why)
	}
	if why := c.findGeneration(t); why != "" {
		return t.pass(why)
	}

	t.key = c.answerKey(t.view.Key, t.Read)
	if value, ok := c.cache.Get(t.gen, t.key); ok {
		c.noteHit(t)
		return t.hit(value)
	}
	if result := c.fromListing(t); result != nil {
		return result
	}

	value, release := c.share(t.gen, t.key)
	defer release()
	if value != nil {
		return t.hit(value)
	}
	began := time.Now()
	if result := c.probe(t); result != nil {
		if result.Size() <= c.answerLimit() {
			c.cache.Put(t.gen, t.key, answer{result, time.Since(began)})
		}
		t.record.Outcome = stats.Probed
		return result
	}
	return c.forward(t, release)
}

// admit says why a read has to go upstream untouched, if it does.
func (c *Conn) admit(t *task) Reason {
	switch tx := c.session.Transaction(); {
	case tx == dialect.Doubtful:
		return FailedTransaction
	case t.Transaction.Changed:
		return ChangedInTransaction
	case !t.hasStableTypes():
		return ParameterType
	default:
		t.inTx = tx == dialect.Open || t.Transaction.Implicit
	}

	var err error
	if t.view, err = c.session.View(c.readSettings); err != nil {
		return Fault
	}
	if t.view.Private || t.view.HasObjects && !t.Plan.NamesOnly {
		if !c.saidPrivate {
			c.saidPrivate = true
			c.stats.Uncached(string(PrivateState))
			c.log.Info("connection is off the shared cache", "reason", PrivateState.Explain())
		}
		return PrivateState
	}
	if c.traits.Lake {
		if t.can = c.abilities(t.inTx); !t.can.lake {
			return NoLake
		}
	}
	return ""
}

func (c *Conn) readSettings(sql string) (*wire.Result, error) { return c.query(forSettings, sql) }

// forward sends the client's own statement, and keeps the answer if it can.
func (c *Conn) forward(t *task, release func()) *wire.Result {
	if !t.gen.Valid() {
		return t.pass(NoGeneration)
	}
	if c.answerLimit() == 0 {
		return t.pass(CacheOff)
	}
	began := time.Now()
	result, err := c.link.Forward(c.answerLimit(), release)
	cost := time.Since(began)
	if errors.Is(err, ErrTooLarge) {
		return t.pass(TooLarge)
	}
	if err != nil {
		return t.pass(NotAResult)
	}
	if c.stillCurrent(t) {
		c.cache.Put(t.gen, t.key, answer{result, cost})
	}
	t.record.Outcome = stats.Miss
	return nil
}
