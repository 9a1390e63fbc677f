package catalog

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

const (
	atPrepare = "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "
	inResult  = "rpc error: code = Unknown desc = "
	lookup    = "ducklake_table WHERE"
)

var outage = serverError("42000", inResult+"IO Error: Unable to connect to Postgres")

func TestEachWayToAnAnswer(t *testing.T) {
	c := newWorld(t, Options{}).duck(false)
	c.want(c.read(exists, "app", "a"), Probed, "describe probe")
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.want(c.read(exists, "app", "b"), Probed, "probe")
	c.want(c.read(exists, "app", "c"), Probed, "probe")
	c.want(c.read(exists, "app", "d"), Listed, "listing")
	c.want(c.read(exists, "app", "e"), Listed, "")
	c.want(c.read(columns, "app", "a"), Miss, "generation")
	if got := c.read(columns, "app", "a"); got.Outcome != Hit {
		t.Errorf("got %+v", got)
	}

	c.BeginChange(nil)
	c.EndChange(nil)
	c.want(c.read(exists, "app", "a"), Hit, "generation")
	c.newest++
	c.now = c.now.Add(time.Minute)
	c.want(c.read(exists, "app", "a"), Probed, "generation changes probe")
}

func TestStatesInWhichNothingIsRunOrKept(t *testing.T) {
	for why, status := range map[reason.Reason]session.Status{
		reason.FailedTransaction:    {Transaction: session.Unclear},
		reason.ChangedInTransaction: {Transaction: session.Changed, Private: true},
		reason.PrivateState:         {Private: true},
	} {
		c := newWorld(t, Options{}).duck(false)
		c.status = status
		if d := c.ask(columns, "app", "a"); d != pass(why) || len(c.sql) > 0 {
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
		if got := c.ask(columns, "app", "b").Forwarded(wire.Reply{Err: err}); got != (Report{Reason: why}) {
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

func TestWhoHearsOfAFailedStatement(t *testing.T) {
	canceled := serverError(queryCanceled, "canceling statement due to user request")
	timedOut := serverError(queryCanceled, "canceling statement due to statement timeout")
	for _, c := range []struct {
		err           error
		inTransaction bool
		fails         bool
	}{
		{outage, false, false}, {timedOut, false, false}, {wire.ErrTooLarge, false, false}, {wire.ErrTooLarge, true, false},
		{outage, true, true}, {timedOut, true, true}, {canceled, false, true}, {io.EOF, false, true},
	} {
		client := newWorld(t, Options{Probe: map[bool]string{false: ProbeLookup, true: ProbeAuto}[c.inTransaction]}).duck(false)
		const probe = "AS table_catalog"
		if client.failures[probe] = c.err; c.inTransaction {
			client.begin()
		}
		d := client.ask(exists, "app", "a")
		if c.fails && (d.Action != Fail || !errors.Is(d.Err, c.err)) || !c.fails && d.Action != Forward {
			t.Errorf("%v (in a transaction: %t): got %+v", c.err, c.inTransaction, d)
		}
		if last := client.purposes[len(client.purposes)-1]; last != string(ForProbe) {
			t.Errorf("%v: a statement for %s ran afterwards", c.err, last)
		}
		d.Release()
		if delete(client.failures, probe); client.read(exists, "app", "a").Outcome != Probed || slices.Contains(client.purposes, "wait") {
			t.Errorf("%v: the next read took %q", c.err, client.purposes)
		}
	}
}

func TestACancelInATransactionFailsItUpstreamToo(t *testing.T) {
	for inTransaction, purposes := range map[bool]string{false: "", true: "cancel"} {
		c := newWorld(t, Options{}).duck(false)
		if c.canceled = true; inTransaction {
			c.begin()
		}
		d := c.ask(exists, "app", "a")
		if c.want(d.Report, Passed, purposes); d.Action != Fail || wire.SQLState(d.Err) != queryCanceled {
			t.Errorf("got %+v", d)
		}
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
		if d := c.ask(exists, "app", "b"); d.Action != Forward || d.Reason != reason.ShadowTransaction || len(c.sql) > 0 || c.conn.WantsPreparation() {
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

func TestALookupAtAnExpiredSnapshotIsMadeAgain(t *testing.T) {
	for _, earlier := range []int{0, singleQuestions} { // as a probe, and as a listing
		c := newWorld(t, Options{}).duck(false)
		for i := range earlier {
			c.read(exists, "app", strings.Repeat("t", i+1))
		}
		c.oldest, c.newest = 2, 2
		got := c.read(exists, "app", "a")
		lookups := slices.DeleteFunc(c.sql, func(sql string) bool { return !strings.Contains(sql, lookup) })
		if got.Outcome != Probed || len(lookups) != 2 || !strings.Contains(lookups[1], "begin_snapshot <= 2") {
			t.Errorf("got %+v after %q", got, c.purposes)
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
		for i := range 2 * (singleQuestions + 1) {
			if c.read(columns, "app", strings.Repeat("t", i+1)); slices.Contains(c.purposes, string(ForListing)) {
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

func TestPostgreSQLSaysWhetherATransactionHasHiddenDDL(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Postgres)
	c.want(c.read(exists, "app", "a"), Miss, "settings")
	c.begin()
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.status.Statements, c.status.RanInTransaction = 1, true
	c.want(c.read(exists, "app", "a"), Hit, "settings")
	c.want(c.read(exists, "app", "a"), Hit, "")

	c.status.Statements, c.wroteCatalog = 2, true
	if d := c.ask(exists, "app", "a"); d.Action != Forward || d.RecordLimit > 0 || !d.FoundChange {
		t.Errorf("got %+v", d)
	}
}

func TestPostgreSQLsSettingsAreAskedForAgainWhenTheyMayHaveChanged(t *testing.T) {
	c := newWorld(t, Options{}).connect(dialect.Postgres)
	c.read(exists, "app", "a")
	c.status.Statements++
	c.want(c.read(exists, "app", "a"), Hit, "")
	c.status.SettingChanges++
	c.want(c.read(exists, "app", "a"), Hit, "settings")
	c.now = c.now.Add(time.Minute)
	c.want(c.read(exists, "app", "a"), Miss, "")
	c.status.Statements++
	c.want(c.read(exists, "app", "a"), Hit, "settings")
}
