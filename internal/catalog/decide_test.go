package catalog

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

const (
	atPrepare = "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "
	inResult  = "rpc error: code = Unknown desc = "
)

var outage = serverError("42000", inResult+"IO Error: Unable to connect to Postgres")

func TestEachWayToAnAnswer(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.want(c.read(exists, "app", "a"), Probed, "survey audit probe generation")
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.want(c.read(exists, "app", "b"), Probed, "probe generation")
	c.want(c.read(exists, "app", "c"), Probed, "probe generation")
	c.want(c.read(exists, "app", "d"), Listed, "describe listing generation")
	c.want(c.read(exists, "app", "e"), Listed, "")
	c.want(c.read(columns, "app", "a"), Miss, "changes generation")
	if got := c.read(columns, "app", "a"); got.Outcome != Hit {
		t.Errorf("got %+v", got)
	}

	c.BeginChange(nil)
	c.EndChange(nil)
	c.want(c.read(exists, "app", "a"), Hit, "generation")
	c.newest++
	c.now = c.now.Add(time.Minute)
	c.want(c.read(exists, "app", "a"), Probed, "generation changes audit probe generation")
}

func TestStatesInWhichNothingIsRunOrKept(t *testing.T) {
	for why, status := range map[reason.Reason]session.Status{
		reason.FailedTransaction:    {Transaction: session.Unclear},
		reason.ChangedInTransaction: {Transaction: session.Changed, Private: true},
		reason.PrivateState:         {Private: true},
	} {
		c := newWorld(t, Options{}).duck(false)
		c.status = status
		if d := c.ask(columns, "app", "a"); d != (Decision{Report: Report{WhyUncached: why}}) || len(c.sql) > 0 {
			t.Errorf("%s: got %+v after %q", why, d, c.purposes)
		}
	}
}

func TestAnAnswerIsNotKeptIfItMayBelongToAnotherGeneration(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	d := c.ask(columns, "app", "a")
	c.newest++
	d.Forwarded(wire.Reply{Result: rows()})
	c.want(c.read(columns, "app", "a"), Miss, "changes generation")

	for why, err := range map[reason.Reason]error{reason.NotAResult: outage, reason.TooLarge: wire.ErrTooLarge} {
		if got := c.ask(columns, "app", "b").Forwarded(wire.Reply{Err: err}); got != (Report{WhyUncached: why}) {
			t.Errorf("after %v: got %+v", err, got)
		}
	}
}

func TestEqualMissesShareOneRead(t *testing.T) {
	w := newWorld(t, Options{})
	leader, waiter := w.duck(false), w.duck(false)
	d := leader.ask(columns, "app", "a")
	waiter.onWait = func() { d.Forwarded(wire.Reply{Result: rows()}) }
	waiter.want(waiter.read(columns, "app", "a"), Hit, "wait")

	d = leader.ask(columns, "app", "b")
	waiter.onWait = d.Release
	waiter.want(waiter.read(columns, "app", "b"), Miss, "wait generation")
}

func TestAFailedProbeIsForwardedOrFailsTheTransactionAndIsThenForgotten(t *testing.T) {
	const probe = "catproxy_listed"
	for inTransaction, want := range map[bool]Action{false: Forward, true: Fail} {
		c := newWorld(t, Options{}).duck(false)
		if c.failures[probe] = outage; inTransaction {
			c.begin()
		}
		d := c.ask(exists, "app", "a")
		if d.Release(); d.Action != want || want == Fail && !errors.Is(d.Err, outage) {
			t.Errorf("in a transaction (%t): got %+v", inTransaction, d)
		}
		if clear(c.failures); c.read(exists, "app", "a").Outcome != Probed || slices.Contains(c.purposes, "wait") {
			t.Errorf("the next read took %q", c.purposes)
		}
	}
}

func TestALookupThatAChangeHasOvertakenIsMadeAgainButNotForEver(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.read(exists, "app", "a")
	c.oldest, c.newest = 2, 2
	c.want(c.read(exists, "app", "b"), Probed, "probe generation generation audit probe generation")

	c.onInlined = func() { c.oldest, c.newest = c.newest+1, c.newest+1 }
	if d := c.ask(exists, "app", "c"); d.Action != Forward || strings.Count(strings.Join(c.purposes, " "), "probe") != maxTries {
		t.Errorf("got %+v after %q", d, c.purposes)
	}
}

func TestNobodyWaitsForAConnectionWithASuspendedPortal(t *testing.T) {
	w := newWorld(t, Options{})
	suspended, other := w.duck(false), w.duck(false)
	suspended.status.HasRowsPending = true
	defer suspended.ask(columns, "app", "a").Release()
	if other.read(columns, "app", "a"); slices.Contains(other.purposes, "wait") {
		t.Errorf("it ran %q", other.purposes)
	}
}

func TestShadowModeAlwaysForwardsAndRunsNothingInATransaction(t *testing.T) {
	w := newWorld(t, Options{Shadow: true})
	c := w.duck(false)
	for answer, want := range map[string]Verdict{"probe": Agree, "another": Mismatch} {
		w.Flush()
		d := c.ask(exists, "app", "a")
		if got := d.Forwarded(wire.Reply{Result: rows([]string{answer})}); d.Action != Forward || got.Verdict != want {
			t.Errorf("the upstream said %s: got %+v and %+v", answer, d, got)
		}
	}
	for _, c := range []*client{c, w.connect(dialect.Postgres)} {
		c.begin()
		c.canceled = true
		if d := c.ask(exists, "app", "b"); d.Action != Forward || len(c.sql) > 0 || c.conn.WantsPreparation() {
			t.Errorf("got %+v after %q", d, c.purposes)
		}
	}
}

func TestAWrappedRefusalIsAFaultOnlyIfCatproxyHadAnAnswer(t *testing.T) {
	c := newWorld(t, Options{Verify: 1}).duck(false)
	for err, want := range map[error]Verdict{serverError("XX000", atPrepare+"Binder Error: no"): Mismatch, outage: NotCompared} {
		if got := c.ask(exists, "app", "a").Forwarded(wire.Reply{Err: err}); got.Verdict != want {
			t.Errorf("%v: got %+v", err, got)
		}
	}
}

func TestAListingIsGivenUpOnlyIfItWouldFailAgain(t *testing.T) {
	for err, triedAgain := range map[error]bool{
		outage: true, wire.ErrTooLarge: false, serverError("42000", inResult+"Conversion Error: no"): false,
	} {
		c := newWorld(t, Options{}).duck(false)
		c.failures["catproxy_key"] = err
		listings := 0
		for i := range 2 * (walk.Singles + 1) {
			if c.read(exists, "app", strings.Repeat("t", i+1)); slices.Contains(c.purposes, string(runner.ForListing)) {
				listings++
			}
		}
		if want := map[bool]int{false: 1, true: 2}[triedAgain]; listings != want {
			t.Errorf("%v: %d listings, want %d", err, listings, want)
		}
	}
}

func TestAServedTransactionKeepsReachingItsWorker(t *testing.T) {
	c := newWorld(t, Options{}).duck(true)
	c.read(exists, "app", "a")
	c.begin()
	for range 3 {
		c.want(c.read(exists, "app", "a"), Hit, "generation")
		c.now = c.now.Add(repinAfter - 1)
		c.want(c.read(exists, "app", "a"), Hit, "")
		c.now = c.now.Add(1)
	}
}
