package loginguard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// upstream takes one attempt at a time. Every login's password is "right".
type upstream struct {
	guard    *Guard
	now      time.Time
	host     string // of the next attempts
	tenant   string // of the next attempts
	changed  bool   // no password is right any more
	attempts int
}

func newUpstream() *upstream {
	u := &upstream{now: time.Unix(1000, 0), host: "h"}
	u.guard = New(func() time.Time { return u.now })
	return u
}

var errWrong = errors.New("rejected upstream")

func (u *upstream) login(user, password string) error {
	attempt := Attempt{Host: u.host, Tenant: u.tenant, User: user, Password: []byte(password)}
	report, err := u.guard.Admit(context.Background(), attempt)
	if err != nil {
		return err
	}
	u.attempts++
	if password == "right" && !u.changed {
		report(Accepted)
		return nil
	}
	report(Rejected)
	return errWrong
}

func (u *upstream) want(t *testing.T, user, password string, want error) {
	t.Helper()
	if err := u.login(user, password); !errors.Is(err, want) {
		t.Fatalf("%s with %s: %v, want %v", user, password, err, want)
	}
}

func TestRepeatedWrongPasswordCostsOneFailure(t *testing.T) {
	u := newUpstream()
	u.want(t, "a", "wrong", errWrong)
	for range 100 {
		u.now = u.now.Add(time.Second)
		u.want(t, "a", "wrong", ErrRejected)
	}
	u.want(t, "a", "right", nil)
	u.want(t, "a", "wrong", errWrong) // it may have become the right one
}

func TestOneSourceLeavesRoomForOthers(t *testing.T) {
	u := newUpstream()
	for i := range 10 {
		_ = u.login("a", fmt.Sprint(i))
	}
	if u.attempts != 2 {
		t.Errorf("%d attempts reached the upstream", u.attempts)
	}
	u.want(t, "a", "right", ErrThrottled)
	u.want(t, "b", "right", nil)
	u.want(t, "a", "right", nil)
}

// fail has n new hosts cause one failure each.
func (u *upstream) fail(t *testing.T, n int) {
	t.Helper()
	defer func(host string) { u.host = host }(u.host)
	for range n {
		u.host = fmt.Sprint("other", u.attempts)
		u.want(t, u.host, "wrong", errWrong)
	}
}

func TestKnownPasswordGetsInWhenItsHostHasSpentItsShare(t *testing.T) {
	u := newUpstream()
	u.want(t, "sink", "right", nil)
	for i := range 3 {
		u.want(t, fmt.Sprint(i), "wrong", errWrong)
	}
	u.want(t, "new", "right", ErrThrottled)
	u.want(t, "sink", "right", nil)
	u.want(t, "new", "right", nil)
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		user, password string        // of an earlier login from the same host
		ago            time.Duration // its age
		next           string        // the user who comes now, with the right password
		limit          int
	}{
		"a clean host":                   {"other", "right", 0, "a", 4},
		"a lasting password":             {"a", "right", 24 * time.Hour, "a", 4},
		"a young service password":       {"svc_1", "right", 14 * time.Minute, "svc_1", 4},
		"an old service password":        {"svc_1", "right", 15 * time.Minute, "svc_1", 2},
		"a host that has failed":         {"other", "wrong", 59 * time.Minute, "a", 3},
		"a login that has failed":        {"a", "wrong", 59 * time.Minute, "a", 2},
		"a login that has failed before": {"a", "wrong", 61 * time.Minute, "a", 4},
	} {
		t.Run(name, func(t *testing.T) {
			for standing, want := range map[int]error{c.limit - 1: nil, c.limit: ErrThrottled} {
				u := newUpstream()
				_ = u.login(c.user, c.password)
				u.now = u.now.Add(c.ago)
				u.fail(t, standing)
				u.want(t, c.next, "right", want)
			}
		})
	}
}

func TestFleetWithAChangedPasswordCostsOneFailure(t *testing.T) {
	u := newUpstream()
	u.want(t, "a", "right", nil)
	u.changed = true
	u.want(t, "a", "right", errWrong)
	for i := range 10 {
		u.host = fmt.Sprint(i)
		u.want(t, "a", "right", ErrRejected)
	}
}

// With process isolation, or with several control planes, a success may clear nothing.
func TestRepeatedWrongPasswordAmongSuccessesCostsTwoFailuresInAWindow(t *testing.T) {
	u := newUpstream()
	failures := 0
	for range Window / time.Second {
		u.now = u.now.Add(time.Second)
		u.want(t, "b", "right", nil)
		if errors.Is(u.login("a", "wrong"), errWrong) {
			failures++
		}
	}
	if failures != 2 {
		t.Errorf("%d failures", failures)
	}
}

func TestWhatAVerdictCosts(t *testing.T) {
	for name, c := range map[string]struct {
		own      bool
		verdict  Verdict
		standing int // afterwards, with one before
	}{
		"a success":                   {false, Accepted, 0},
		"a success of catproxy's own": {true, Accepted, 1},
		"a wrong password":            {true, Refusal("28P01"), 2},
		"a disabled user":             {false, Refusal("28000"), 1},
		"none":                        {false, Unknown, 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpstream()
			u.fail(t, 1)
			report, err := u.guard.Admit(t.Context(), Attempt{User: "a", Own: c.own})
			if err != nil {
				t.Fatal(err)
			}
			report(c.verdict)
			u.fail(t, 4-c.standing)
			u.want(t, "b", "right", ErrThrottled)
		})
	}
}

func TestOwnLoginsLeaveHalfTheBudgetToClients(t *testing.T) {
	u := newUpstream()
	own := Attempt{User: "root", Password: []byte("right"), Own: true}
	for _, verdict := range []Verdict{Accepted, Unknown, Unknown} {
		report, err := u.guard.Admit(t.Context(), own)
		if err != nil {
			t.Fatal(err)
		}
		report(verdict)
	}
	if _, err := u.guard.Admit(t.Context(), own); !errors.Is(err, ErrThrottled) {
		t.Errorf("got %v", err)
	}
}

func TestGuardIsNoOracleForKnownPasswords(t *testing.T) {
	u := newUpstream()
	u.want(t, "a", "right", nil)
	for i := range maxGuesses {
		_ = u.login("a", fmt.Sprint(i))
	}
	u.want(t, "a", "right", ErrThrottled)
	u.now = u.now.Add(Window + 1)
	u.want(t, "a", "right", nil)
}

func TestPoolWhosePasswordWasChangedStaysWithinTheBudget(t *testing.T) {
	for _, known := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			g := New(time.Now)
			attempt := Attempt{Host: "h", User: "a", Password: []byte("old")}
			if known {
				report, _ := g.Admit(t.Context(), attempt)
				report(Accepted)
			}
			admitted := make(chan func(Verdict), 20)
			var pool sync.WaitGroup
			for range cap(admitted) {
				pool.Go(func() {
					if report, err := g.Admit(t.Context(), attempt); err == nil {
						admitted <- report
					}
				})
			}
			failures := 0
			for synctest.Wait(); len(admitted) > 0; synctest.Wait() {
				failures++
				(<-admitted)(Rejected)
			}
			pool.Wait()
			if failures == 0 || failures > 3 || !known && failures > 1 {
				t.Errorf("known before: %v; %d failures", known, failures)
			}
		})
	}
}
