package catalog

import (
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

func TestUnsharedAnswerIsKeptUntilItsTransactionRunsSomethingElse(t *testing.T) {
	for name, end := range map[string]func(*client){
		"another statement":   func(c *client) { c.status.Statements++ },
		"another transaction": (*client).begin,
		"a change to workers": func(c *client) { c.WorkerChanged() },
		"a flush":             func(c *client) { c.Flush() },
		"time":                func(c *client) { c.now = c.now.Add(1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Options{})
			c, other := w.duck(false), w.duck(false)
			for _, each := range []*client{c, other} {
				each.status.HasObjects = true
				each.begin()
				first := each.read(columns, "app", "a")
				if first != (Report{WhyUncached: reason.PrivateState}) {
					t.Errorf("got %+v", first)
				}
			}
			c.now = c.now.Add(repinAfter - 1)
			c.want(c.read(columns, "app", "a"), Hit, "")
			c.want(c.read(columns, "app", "b"), Passed, "")
			end(c)
			if got := c.read(columns, "app", "a"); got.Outcome != Passed {
				t.Errorf("afterwards: got %+v", got)
			}
			c.want(c.read(columns, "app", "a"), Hit, "")
		})
	}
}

func TestSomeUnsharedAnswersAreNotEvenKeptForTheTransaction(t *testing.T) {
	for name, status := range map[string]session.Status{
		"outside a transaction":    {HasObjects: true},
		"in a failed transaction":  {HasObjects: true, Transaction: session.Unclear},
		"with a macro of its own":  {Private: true, Transaction: session.Open},
		"with a macro and its DDL": {Private: true, Transaction: session.Changed},
	} {
		c := newWorld(t, Options{}).duck(false)
		c.status = status
		if d := c.ask(columns, "app", "a"); d.Action != Forward || d.RecordLimit > 0 {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestNothingRunsAfterTheClientsOwnReadInATransaction(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.begin()
	d := c.ask("select oid from pg_class")
	c.purposes, c.now = nil, c.now.Add(repinAfter) // as if it had scanned
	c.want(d.Forwarded(wire.Reply{Result: rows([]string{"1"})}), Miss, "")
}
