package loginguard

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// upstream counts failures as duckgres does. Every login's password is "right".
type upstream struct {
	guard    *Guard
	now      time.Time
	failures []time.Time
	attempts int
}

func newUpstream() *upstream {
	u := &upstream{now: time.Unix(1000, 0)}
	u.guard = New(func() time.Time { return u.now })
	return u
}

var errWrong = errors.New("rejected upstream")

func (u *upstream) login(user, password string) error {
	report, err := u.guard.Admit(context.Background(), Attempt{Host: "h", Login: user, Password: []byte(password)})
	if err != nil {
		return err
	}
	if u.attempts++; password == "right" {
		u.failures = nil
		report(Accepted)
		return nil
	}
	u.failures = slices.DeleteFunc(append(u.failures, u.now), func(at time.Time) bool { return u.now.Sub(at) > window })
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
	if u.attempts != sourceBudget {
		t.Errorf("%d attempts reached the upstream", u.attempts)
	}
	u.want(t, "a", "right", ErrThrottled)
	u.want(t, "b", "right", nil)
	u.want(t, "a", "right", nil)
}

func TestKnownPasswordGetsInWhenTheBudgetIsSpent(t *testing.T) {
	u := newUpstream()
	u.want(t, "sink", "right", nil)
	for i := range budget {
		u.want(t, fmt.Sprint(i), "wrong", errWrong)
	}
	u.want(t, "new", "right", ErrThrottled)
	u.want(t, "sink", "right", nil)
	u.want(t, "new", "right", nil)
}

func TestGuardIsNoOracleForKnownPasswords(t *testing.T) {
	u := newUpstream()
	u.want(t, "a", "right", nil)
	for i := range maxGuesses {
		_ = u.login("a", fmt.Sprint(i))
	}
	u.want(t, "a", "right", ErrThrottled)
	u.now = u.now.Add(window + 1)
	u.want(t, "a", "right", nil)
}

func TestUpstreamNeverReachesItsBan(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	rapid.Check(t, func(t *rapid.T) {
		u := newUpstream()
		for range 60 {
			u.now = u.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute}).Draw(t, "pause"))
			_ = u.login(rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"}).Draw(t, "user"),
				rapid.SampledFrom([]string{"1", "2", "3", "4", "5", "right"}).Draw(t, "password"))
			if len(u.failures) > budget {
				t.Fatal("banned")
			}
		}
	})
}

func TestPoolWhosePasswordWasChangedStaysWithinTheBudget(t *testing.T) {
	for _, known := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			g, attempt := New(time.Now), Attempt{Host: "h", Login: "a", Password: []byte("old")}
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
			if failures == 0 || failures > sourceBudget {
				t.Errorf("known before: %v; %d failures", known, failures)
			}
		})
	}
}
