//go:build !race

package catalog

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMillionDistinctKeysStayWithinTheCacheSize(t *testing.T) {
	const keys, overhead = 1_000_000, 1 << 20
	c := newWorld(t, Options{}).connect(dialect.Postgres)
	q, empty := session.Question{Plan: planner.Parse("SELECT 1 FROM pg_namespace WHERE nspname = $1")}, rows()

	before := liveHeap()
	for i := range keys {
		q.Params = [][]byte{[]byte(strconv.Itoa(i))}
		if c.conn.Decide(q).Forwarded(wire.Reply{Result: new(*empty)}).Outcome != Miss {
			t.Fatalf("key %d was not a miss", i)
		}
	}
	if grown := liveHeap() - before; grown > cacheSize+overhead {
		t.Errorf("the heap grew by %d bytes, with a cache of %d", grown, cacheSize)
	}
	if c.conn.Decide(q).Outcome != Hit {
		t.Error("the last key is not cached")
	}
}
