package catalog

import (
	"log/slog"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// emptyUpstream is a PostgreSQL whose catalog has no rows.
type emptyUpstream struct {
	Link
	forwarded int
}

func (*emptyUpstream) Run(wire.Call, int) (*wire.Result, error) {
	settings := [][]byte{[]byte("pg_catalog"), []byte("read committed"), nil}
	return &wire.Result{Rows: wire.Encode(&pgproto3.DataRow{Values: settings}), Count: 1}, nil
}

func (*emptyUpstream) Deliver() {}

func (u *emptyUpstream) Forward(int, func()) (*wire.Result, error) {
	u.forwarded++
	return &wire.Result{Complete: wire.SelectComplete(0)}, nil
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMillionDistinctKeysStayWithinTheCacheSize(t *testing.T) {
	const keys, cacheSize, overhead = 1_000_000, 8 << 20, 1 << 20
	s := NewService(Options{Cache: snapshotcache.Options{MaxBytes: cacheSize, MaxStaleness: time.Hour, MaxAge: time.Hour}})
	upstream := &emptyUpstream{}
	c := s.NewConn(Identity{}, dialect.Postgres, s.NewSession(dialect.Postgres), upstream, slog.New(slog.DiscardHandler))
	read := Read{Plan: s.Plan([]byte("SELECT 1 FROM pg_namespace WHERE nspname = $1"))}

	before := liveHeap()
	for i := range keys {
		read.Params = [][]byte{[]byte(strconv.Itoa(i))}
		c.Answer(&read)
	}
	if grown := liveHeap() - before; grown > cacheSize+overhead {
		t.Errorf("the heap grew by %d bytes, with a cache of %d", grown, cacheSize)
	}
	if c.Answer(&read) == nil || upstream.forwarded != keys {
		t.Errorf("the last key is not cached, or the %d misses made %d reads", keys, upstream.forwarded)
	}
}
