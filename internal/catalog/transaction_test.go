package catalog_test

import (
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestUnsharedAnswerIsKeptUntilItsTransactionRunsSomethingElse(t *testing.T) {
	for name, end := range map[string]func(*scripted.Client){
		"another statement":   func(c *scripted.Client) { c.Status.Statements++ },
		"another transaction": (*scripted.Client).Begin,
		"a change to workers": func(c *scripted.Client) { c.Conn.WorkerChanged() },
		"a flush":             func(c *scripted.Client) { c.Flush() },
		"time":                func(c *scripted.Client) { c.Pass(1) },
	} {
		t.Run(name, func(t *testing.T) {
			w := scripted.NewWorld(t, catalog.Options{})
			c, other := w.Duck(false), w.Duck(false)
			for _, each := range []*scripted.Client{c, other} {
				each.Status.HasObjects = true
				each.Begin()
				first := each.Read(scripted.Columns, "app", "a")
				if first != (outcome.Report{WhyUncached: reason.PrivateState}) {
					t.Errorf("got %+v", first)
				}
			}
			c.Pass(route.TransactionLifetime - 1)
			c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Hit, "")
			c.Want(c.Read(scripted.Columns, "app", "b"), outcome.Passed, "")
			end(c)
			got := c.Read(scripted.Columns, "app", "a")
			if got.Outcome != outcome.Passed {
				t.Errorf("afterwards: got %+v", got)
			}
			c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Hit, "")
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
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Status = status
		d := c.Ask(scripted.Columns, "app", "a")
		if d.Action != catalog.Forward || d.RecordLimit > 0 {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestNothingRunsAfterTheClientsOwnReadInATransaction(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Begin()
	d := c.Ask("select oid from pg_class")
	c.Purposes = nil
	c.Now = c.Now.Add(route.TransactionLifetime) // as if it had scanned
	c.Want(d.Forwarded(wire.Reply{Result: scripted.Rows([]string{"1"})}), outcome.Miss, "")
}
