package snapshotcache

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

type text string

func (t text) Size() int { return len(t) + 16 }

type clock struct{ now time.Time }

func (c *clock) advance(d time.Duration) { c.now = c.now.Add(d) }

const (
	staleness = time.Second
	maxAge    = time.Minute
)

func newCache(maxBytes int64) (*Cache, *clock) {
	c := &clock{now: time.Unix(1000, 0)}
	now := func() time.Time { return c.now }
	return New(Options{MaxBytes: maxBytes, MaxStaleness: staleness, MaxAge: maxAge, Now: now}), c
}

func wantHit(t *testing.T, c *Cache, g Generation, want bool) {
	t.Helper()
	if _, got := c.Get(g, "k"); got != want {
		t.Fatalf("hit is %v, want %v", got, want)
	}
}

func change(c *Cache) {
	c.BeginChange()
	c.EndChange()
}

func TestCountedEntryExpiresFromTheStartOfItsReadAndHitsDoNotRenewIt(t *testing.T) {
	c, clock := newCache(1 << 20)
	g := c.Counted()
	clock.advance(staleness / 2)
	c.Put(g, "k", text("v"))
	clock.advance(staleness/2 - 1)
	wantHit(t, c, c.Counted(), true)
	clock.advance(1)
	wantHit(t, c, c.Counted(), false)
}

func TestNothingIsCountedWhileAChangeIsUnderWay(t *testing.T) {
	c, _ := newCache(1 << 20)
	c.Put(c.Counted(), "k", text("before"))
	c.BeginChange()
	during := c.Counted()
	wantHit(t, c, during, false)
	c.Put(during, "k", text("during"))
	c.EndChange()
	wantHit(t, c, c.Counted(), false)
}

func TestOvertakenLoadLandsWhereNobodyLooks(t *testing.T) {
	for name, overtake := range map[string]func(*Cache){"change": change, "flush": (*Cache).Flush} {
		t.Run(name, func(t *testing.T) {
			c, _ := newCache(1 << 20)
			g := c.Counted()
			overtake(c)
			c.Put(g, "k", text("old"))
			wantHit(t, c, c.Counted(), false)
			n := c.Stats().Invalidations
			if n != 1 {
				t.Errorf("%d invalidations, want 1", n)
			}
		})
	}
}

func TestJoinSharesOneLoad(t *testing.T) {
	c, clock := newCache(1 << 20)
	g := c.Counted()
	_, release := c.Join(g, "k")
	done, second := c.Join(c.Counted(), "k")
	if release == nil || second != nil {
		t.Fatal("want one leader and one waiter")
	}
	select {
	case <-done:
		t.Fatal("the waiter was released early")
	default:
	}
	c.Put(g, "k", text("v"))
	release()
	release()
	<-done
	done, _ = c.Join(c.Counted(), "k")
	if done == nil {
		t.Error("a reader that missed just before the Put was told to load again")
	}

	c.Join(g, "slow")
	clock.advance(staleness)
	_, release = c.Join(c.Counted(), "slow")
	if release == nil {
		t.Error("a reader waits for a load that is too old for it")
	}
}

func TestExpiredEntriesMakeWay(t *testing.T) {
	c, clock := newCache(1 << 20)
	for i := range 100 {
		c.Put(c.Counted(), strconv.Itoa(i), text("v"))
	}
	clock.advance(2 * staleness)
	c.Put(c.Counted(), "k", text("v"))
	n := c.Stats().Entries
	if n != 1 {
		t.Errorf("%d entries, want 1", n)
	}
}

func TestSizeIsBounded(t *testing.T) {
	const limit = 64 << 10
	c, _ := newCache(limit)
	g := c.Counted()
	c.Put(g, "k", text("in use"))
	for i := range 10000 {
		c.Put(g, strconv.Itoa(i), text(strings.Repeat("v", i%500)))
		wantHit(t, c, g, true)
		s := c.Stats()
		if s.Bytes > limit {
			t.Fatalf("%d bytes", s.Bytes)
		}
	}
	c.Put(g, "huge", text(strings.Repeat("v", limit)))
	wantHit(t, c, g, true)
}

// BenchmarkMillionKeys reports the live heap as a share of the limit.
func BenchmarkMillionKeys(b *testing.B) {
	const limit = 64 << 20
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for b.Loop() {
		before := heap()
		c, _ := newCache(limit)
		for i := range 1_000_000 {
			c.Put(c.Counted(), strings.Repeat("k", 150)+strconv.Itoa(i), text(strings.Repeat("v", 100)))
		}
		share := (heap() - before) / limit
		b.ReportMetric(share, "heap/limit")
		if share > 1.05 {
			b.Errorf("the cache holds %.2f times its limit", share)
		}
		runtime.KeepAlive(c)
	}
}
