package gate

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so their sleeps take no time.

const patience = time.Second

func wait(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// wantEntry enters a lake's gate, and checks that this takes no time.
func wantEntry(t *testing.T, g *Gates, lake string) (leave func()) {
	t.Helper()
	began := time.Now()
	leave, ok := g.Enter(lake, patience, wait)
	took := time.Since(began)
	if !ok || took != 0 {
		t.Fatalf("Enter reported %t after %v, want true at once", ok, took)
	}
	return leave
}

// wantRefusal expects a connection to give up on a lake's gate, and checks how long that takes.
func wantRefusal(t *testing.T, g *Gates, lake string, after time.Duration) {
	t.Helper()
	began := time.Now()
	_, ok := g.Enter(lake, patience, wait)
	took := time.Since(began)
	if ok || took != after {
		t.Fatalf("Enter reported %t after %v, want false after %v", ok, took, after)
	}
}

func TestQueueThatMovesIsServedInOrderHoweverLongItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stay = patience * 3 / 4
		g := New(time.Now)
		began := time.Now()
		got, want := make([]time.Duration, 10), make([]time.Duration, 10)
		var visitors sync.WaitGroup
		for i := range got {
			want[i] = time.Duration(i) * stay
			visitors.Go(func() {
				if leave, ok := g.Enter("lake", patience, wait); ok {
					got[i] = time.Since(began)
					time.Sleep(stay)
					leave()
				}
			})
			synctest.Wait()
		}
		visitors.Wait()
		if !slices.Equal(got, want) {
			t.Errorf("the connections entered at %v, want %v", got, want)
		}
		if len(g.queues) > 0 {
			t.Errorf("%d queues are left", len(g.queues))
		}
	})
}

func TestOthersGiveUpOnlyWhileOneIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(time.Now)
		leave := wantEntry(t, g, "lake")
		time.Sleep(patience / 4)
		wantRefusal(t, g, "lake", patience*3/4)
		wantRefusal(t, g, "lake", 0)
		wantEntry(t, g, "another lake")
		if !g.Busy("lake") {
			t.Error("those who gave up have opened the gate")
		}
		leave()
		if g.Busy("lake") {
			t.Error("those who gave up are still in the queue")
		}
		wantEntry(t, g, "lake")
	})
}

func TestCancelEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(time.Now)
		wantEntry(t, g, "lake")
		waits := 0
		_, ok := g.Enter("lake", patience, func(<-chan struct{}, time.Duration) bool {
			waits++
			return false
		})
		if ok || waits != 1 {
			t.Errorf("Enter reported %t after %d waits, want false after 1", ok, waits)
		}
	})
}

func TestConnectionThatHangsLosesTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(time.Now)
		leaveLate := wantEntry(t, g, "lake")
		time.Sleep(longestStay)
		wantEntry(t, g, "lake")
		leaveLate()
		wantRefusal(t, g, "lake", patience)
	})
}
