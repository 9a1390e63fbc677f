package snapshotcache

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// sized is a value that claims any size.
type sized int

func (s sized) Size() int { return int(s) }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestLakeThatCannotReadSaysWhy(t *testing.T) {
	history := func(_, _ int64) (first, last Snapshot, err error) { return first, last, nil }
	for _, c := range []struct {
		lake    *Lake
		history History
		want    error
	}{{new(Lake), history, errNoCache}, {new(Cache).NewLake(), nil, errNoHistory}} {
		if g, err := c.lake.Confirm(c.history); g.Valid() || !errors.Is(err, c.want) {
			t.Errorf("Confirm: %v, want %v", err, c.want)
		}
		if g, err := c.lake.Pinned(0, c.history); g.Valid() || !errors.Is(err, c.want) {
			t.Errorf("Pinned: %v, want %v", err, c.want)
		}
	}
}

// The calls come in any order, with zero, foreign and absurd values. None may
// panic, and the cache has to keep to its size.
func TestAnyValueIsSafeForEveryMethod(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		number := func() int64 { return oneOf[int64](random, math.MinInt64, -1, 0, 1, 1000, 1000, math.MaxInt64) }
		c := oneOf(random, new(Cache), New(Options{}),
			New(Options{MaxBytes: number(), MaxStaleness: time.Duration(number()), MaxAge: time.Duration(number())}),
			New(Options{MaxBytes: 1000, MaxStaleness: time.Hour, MaxAge: time.Hour}))
		lakes := []*Lake{c.NewLake(), new(Lake), new(Cache).NewLake()}
		nonsense := func(_, _ int64) (first, last Snapshot, err error) {
			first = Snapshot{ID: number()}
			last = Snapshot{number(), number(), number()}
			return first, last, oneOf(random, nil, nil, ErrNoSnapshot, errors.ErrUnsupported)
		}
		joined := func(done <-chan struct{}, release func()) {
			if (done == nil) == (release == nil) {
				t.Fatalf("seed %d: Join must set exactly one result", seed)
			}
			for range random.IntN(3) {
				if release != nil {
					release()
				}
			}
		}

		var g Generation
		for range 100 {
			lake := oneOf(random, lakes...)
			name := oneOf(random, "", "a", "b")
			history := oneOf[History](random, nil, nonsense, nonsense)
			oneOf(random,
				func() { g = oneOf(random, Generation{}, c.Counted(), c.Constant(), c.Renew(g)) },
				func() { g, _ = lake.Current() },
				func() { g, _ = lake.Confirm(history) },
				func() { g, _ = lake.Pinned(number(), history) },
				func() { joined(lake.Join()) },
				func() { joined(c.Join(g, name)) },
				func() { c.Put(g, name, oneOf[Value](random, nil, text("a"), sized(number()))) },
				func() { c.Remove(g, name) },
				c.Flush, c.BeginChange, c.EndChange,
			)()
			_, _ = g.Snapshot()
			_, _ = g.Lifetime(), g.Same(Generation{})
			if value, ok := c.Get(g, name); ok && (value == nil || !g.Valid()) {
				t.Fatalf("seed %d: found %v under %+v", seed, value, g)
			}
			s := c.Stats()
			if s.Bytes < 0 || s.Bytes > max(c.opts.MaxBytes, 0) {
				t.Fatalf("seed %d: the cache holds %d of %d bytes", seed, s.Bytes, c.opts.MaxBytes)
			}
		}
	}
}
