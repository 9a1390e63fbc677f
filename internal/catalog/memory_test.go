//go:build !race

package catalog_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/catproxy/catproxy/internal/catalog"
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/tests/scripted"
)

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMillionDistinctKeysStayWithinTheCacheSize(t *testing.T) {
	const keys, overhead = 1_000_000, 1 << 20
	c := scripted.NewWorld(t, catalog.Options{}).Connect(dialect.Postgres)
	q := session.Question{Plan: planner.Parse("SELECT 1 FROM pg_namespace WHERE nspname = $1")}
	empty := scripted.Rows()

	before := liveHeap()
	for i := range keys {
		q.Params = [][]byte{[]byte(strconv.Itoa(i))}
		if c.Conn.Decide(q).Forwarded(wire.Reply{Result: new(*empty)}).Outcome != outcome.Miss {
			t.Fatalf("key %d was not a miss", i)
		}
	}
	grown := liveHeap() - before
	if grown > scripted.CacheSize+overhead {
		t.Errorf("the heap grew by %d bytes, with a cache of %d", grown, scripted.CacheSize)
	}
	if c.Conn.Decide(q).Outcome != outcome.Hit {
		t.Error("the last key is not cached")
	}
}
