package catalog_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/catalog/route"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/scripted"
)

func TestEachWayToAnAnswer(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed, "survey audit probe generation")
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
	c.Want(c.Read(scripted.Exists, "app", "b"), outcome.Probed, "probe generation")
	c.Want(c.Read(scripted.Exists, "app", "c"), outcome.Probed, "probe generation")
	c.Want(c.Read(scripted.Exists, "app", "d"), outcome.Listed, "describe listing generation")
	c.Want(c.Read(scripted.Exists, "app", "e"), outcome.Listed, "")
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, "changes generation")
	got := c.Read(scripted.Columns, "app", "a")
	if got.Outcome != outcome.Hit {
		t.Errorf("got %+v", got)
	}

	c.RunDDL(nil)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "generation")
	c.Newest++
	c.Pass(time.Minute)
	c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Probed, "generation changes audit probe generation")
}

func TestStatesInWhichNothingIsRunOrKept(t *testing.T) {
	for why, status := range map[reason.Reason]session.Status{
		reason.FailedTransaction:    {Transaction: session.Unclear},
		reason.ChangedInTransaction: {Transaction: session.Changed, Private: true},
		reason.PrivateState:         {Private: true},
	} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Status = status
		d := c.Ask(scripted.Columns, "app", "a")
		if d != (catalog.Decision{Report: outcome.Report{WhyUncached: why}}) || len(c.SQL) > 0 {
			t.Errorf("%s: got %+v after %q", why, d, c.Purposes)
		}
	}
}

func TestAnAnswerIsNotKeptIfItMayBelongToAnotherGeneration(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
	d := c.Ask(scripted.Columns, "app", "a")
	c.Newest++
	d.Forwarded(wire.Reply{Result: scripted.Rows()})
	c.Want(c.Read(scripted.Columns, "app", "a"), outcome.Miss, "changes generation")

	for why, err := range map[reason.Reason]error{
		reason.NotAResult: scripted.Outage,
		reason.TooLarge:   wire.ErrTooLarge,
	} {
		got := c.Ask(scripted.Columns, "app", "b").Forwarded(wire.Reply{Err: err})
		if got != (outcome.Report{WhyUncached: why}) {
			t.Errorf("after %v: got %+v", err, got)
		}
	}
}

func TestEqualMissesShareOneRead(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	leader, waiter := w.Duck(false), w.Duck(false)
	d := leader.Ask(scripted.Columns, "app", "a")
	waiter.OnWait = func() { d.Forwarded(wire.Reply{Result: scripted.Rows()}) }
	waiter.Want(waiter.Read(scripted.Columns, "app", "a"), outcome.Hit, "wait")

	d = leader.Ask(scripted.Columns, "app", "b")
	waiter.OnWait = d.Release
	waiter.Want(waiter.Read(scripted.Columns, "app", "b"), outcome.Miss, "wait generation")
}

func TestAFailedProbeIsForwardedOrFailsTheTransactionAndIsThenForgotten(t *testing.T) {
	const probe = "catproxy_listed"
	for inTransaction, want := range map[bool]catalog.Action{false: catalog.Forward, true: catalog.Fail} {
		c := scripted.NewWorld(t, catalog.Options{}).Duck(false)
		c.Failures[probe] = scripted.Outage
		if inTransaction {
			c.Begin()
		}
		d := c.Ask(scripted.Exists, "app", "a")
		d.Release()
		if d.Action != want || want == catalog.Fail && !errors.Is(d.Err, scripted.Outage) {
			t.Errorf("in a transaction (%t): got %+v", inTransaction, d)
		}
		clear(c.Failures)
		if c.Read(scripted.Exists, "app", "a").Outcome != outcome.Probed || slices.Contains(c.Purposes, "wait") {
			t.Errorf("the next read took %q", c.Purposes)
		}
	}
}

func TestNobodyWaitsForAConnectionWithASuspendedPortal(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	suspended, other := w.Duck(false), w.Duck(false)
	suspended.Status.HasRowsPending = true
	defer suspended.Ask(scripted.Columns, "app", "a").Release()
	other.Read(scripted.Columns, "app", "a")
	if slices.Contains(other.Purposes, "wait") {
		t.Errorf("it ran %q", other.Purposes)
	}
}

func TestShadowModeAlwaysForwardsAndRunsNothingInATransaction(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{Shadow: true})
	c := w.Duck(false)
	for answer, want := range map[string]outcome.Verdict{"probe": outcome.Agree, "another": outcome.Mismatch} {
		w.Flush()
		d := c.Ask(scripted.Exists, "app", "a")
		got := d.Forwarded(wire.Reply{Result: scripted.Rows([]string{answer})})
		if d.Action != catalog.Forward || got.Verdict != want {
			t.Errorf("the upstream said %s: got %+v and %+v", answer, d, got)
		}
	}
	for _, c := range []*scripted.Client{c, w.Connect(dialect.Postgres)} {
		c.Begin()
		c.IsCanceled = true
		d := c.Ask(scripted.Exists, "app", "b")
		if d.Action != catalog.Forward || len(c.SQL) > 0 || c.Conn.WantsPreparation() {
			t.Errorf("got %+v after %q", d, c.Purposes)
		}
	}
}

func TestAWrappedRefusalIsAFaultOnlyIfCatproxyHadAnAnswer(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{Verify: 1}).Duck(false)
	for err, want := range map[error]outcome.Verdict{
		scripted.ServerError("XX000", scripted.AtPrepare+"Binder Error: no"): outcome.Mismatch,
		scripted.Outage: outcome.NotCompared,
	} {
		got := c.Ask(scripted.Exists, "app", "a").Forwarded(wire.Reply{Err: err})
		if got.Verdict != want {
			t.Errorf("%v: got %+v", err, got)
		}
	}
}

func TestAServedTransactionKeepsReachingItsWorker(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{}).Duck(true)
	c.Read(scripted.Exists, "app", "a")
	c.Begin()
	for range 3 {
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "generation")
		c.Pass(route.TransactionLifetime - 1)
		c.Want(c.Read(scripted.Exists, "app", "a"), outcome.Hit, "")
		c.Pass(1)
	}
}

func TestAnAnswersLifeCountsFromBeforeItsRead(t *testing.T) {
	const sql = "select table_oid from duckdb_tables()"
	attached := []string{"database", "ext", "", "", "its path"}
	c := scripted.NewWorld(t, catalog.Options{}).Duck(true, attached)
	d := c.Ask(sql)
	c.Pass(50 * time.Second)
	d.Forwarded(wire.Reply{Result: scripted.Rows([]string{"1"})})
	c.Pass(50 * time.Second)
	if c.Read(sql).Outcome == outcome.Hit {
		t.Error("a hit 100 s after its read began, with --max-staleness of 60 s")
	}
}

func TestADescriptionSurvivesAnotherConnectionsLossOfAbilities(t *testing.T) {
	w := scripted.NewWorld(t, catalog.Options{})
	c, other := w.Duck(true), w.Duck(true)
	c.NamesAfterSQL = true
	c.OnInlined = func() {
		c.OnInlined = nil
		other.Failures["fingerprint"] = scripted.Denied
		other.Ask(scripted.Columns, "app", "b").Release()
	}
	d := c.Ask(scripted.Exists, "app", "a")
	if d.Action != catalog.Serve {
		t.Fatalf("got %+v", d)
	}
	name := string(d.Result.Columns()[0].Name)
	if name != "column 'app' 'a'" {
		t.Errorf("it has served the column name %q", name)
	}
}

func TestNoRehearsalFollowsACanceledCheck(t *testing.T) {
	c := scripted.NewWorld(t, catalog.Options{Shadow: true, Light: true}).Duck(false)
	c.Pass(time.Hour)
	c.Failures["AS own_schemas"] = scripted.ServerError("57014", "canceling statement due to user request")
	c.Prepare()
	if len(c.Purposes) > 1 {
		t.Errorf("after the cancel it ran %q", c.Purposes)
	}
}
