package cache

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// These tests have the default flags. To run them on a real duckgres, put its metadata database
// behind PgBouncer in transaction mode with a pool of poolSize, and give it the login other:other.
// The fork also needs pg_pool_max_connections = 0, and enough columns not to count as small.

const (
	poolSize  = 4
	sinkCount = 3 * poolSize
	// sinkTables is enough for the lake not to count as small.
	sinkTables = 2 * sinkCount
)

// A fleet is sinks that each write to a table of their own, and that take turns at two logins.
type fleet struct {
	*rig.Rig
	sinks []*harness.Session
	// changes counts the DDL so far, and want has the direct replies to each sink's reads after it.
	changes int
	want    [sinkCount][]harness.Replies
}

// newFleet returns sinks that have logged in. With a pool of 0 the test server has no pooler.
func newFleet(t *testing.T, pool int, flags ...string) *fleet {
	var up *harness.Upstream
	if os.Getenv(harness.DuckgresEnv) != "" {
		up = harness.NewDuck(t)
	} else {
		users := map[string]duckserver.User{"other": {Password: "other"}}
		up = harness.NewTestServer(t, duckserver.Config{Users: users, MetadataPool: pool})
	}
	f := &fleet{Rig: rig.NewLake(t, up)}
	f.CreateTables(sinkTables)
	f.Tap = harness.NewTap(t, up.Endpoint)
	f.Proxy = harness.NewProxy(t, f.Tap.Endpoint, flags...)
	logins := []harness.Endpoint{f.Proxy.Endpoint, f.Proxy.As("other", "other")}
	for i := range sinkCount {
		f.sinks = append(f.sinks, f.ConnectTo(logins[i%len(logins)]))
	}
	return f
}

// change commits DDL that ends every answer, and finds the right ones.
func (f *fleet) change() {
	f.changes++
	f.Run(f.sinks[0], "BEGIN")
	for i := range sinkCount {
		f.Run(f.sinks[0], fmt.Sprintf("ALTER TABLE @.t%d ADD COLUMN added%d int", i, f.changes))
	}
	f.Run(f.sinks[0], "COMMIT")
	for i := range sinkCount {
		f.want[i] = nil
		for _, read := range f.reads(i) {
			f.want[i] = append(f.want[i], f.Direct.Do(read...))
		}
	}
}

// reads returns a sink's catalog reads. The first is for the lookup, and the second needs no scan or
// else takes the light source.
func (f *fleet) reads(sink int) [][]harness.Message {
	const listing = "select c.relname" + ownClasses + " where n.nspname = $1 and c.relname >= $2"
	table := fmt.Sprint("t", sink)
	second := rig.ColumnsSQL
	if sink%3 == 0 {
		second = listing
	}
	return [][]harness.Message{
		harness.Extended(rig.ExistsSQL, f.Schema, table),
		harness.Extended(second, f.Schema, table),
	}
}

func (f *fleet) insert(sink int) string {
	return f.Expand(fmt.Sprintf("INSERT INTO @.t%d (id) VALUES (1)", sink))
}

// send runs statements that must succeed. It may be called from any goroutine.
func (f *fleet) send(sink int, statements ...string) {
	for _, sql := range statements {
		replies, err := f.sinks[sink].Query(sql)
		if err != nil || replies.Err() != nil {
			f.T.Errorf("sink %d: %s: %v %v", sink, sql, err, replies.Err())
		}
	}
}

// read sends a sink's reads, and expects the direct replies. It may be called from any goroutine.
func (f *fleet) read(sink int) {
	for i, read := range f.reads(sink) {
		got, err := f.sinks[sink].Exchange(read...)
		if err != nil || got.Err() != nil {
			f.T.Errorf("sink %d: read %d: %v %v", sink, i, err, got.Err())
			return
		}
		want := f.want[sink][i]
		last := len(want) - 1 // That one has the transaction's status.
		f.Equal(fmt.Sprintf("sink %d: read %d", sink, i), got[:len(got)-1], want[:last])
	}
}

// runInTransactions has the first sinks pin the lake, which fills the pool, before any of them reads.
func (f *fleet) runInTransactions() {
	f.change()
	for i := range poolSize {
		f.send(i, "BEGIN", f.insert(i))
	}
	var running sync.WaitGroup
	for i := range sinkCount {
		running.Go(func() {
			if i >= poolSize {
				f.send(i, "BEGIN", f.insert(i))
			}
			f.read(i)
			f.send(i, "COMMIT")
		})
	}
	running.Wait()
}

// runOutsideTransactions keeps the pool full until the sinks have begun, so that they ask it together.
func (f *fleet) runOutsideTransactions() {
	others := []*harness.Session{f.Direct}
	for len(others) < poolSize {
		others = append(others, f.DialDirect(f.T))
	}
	f.change()
	sent := f.Tap.Count(rig.Anything)
	for _, other := range others {
		f.Run(other, "BEGIN", "SELECT * FROM @.orders")
	}
	var running sync.WaitGroup
	for i := range sinkCount {
		running.Go(func() {
			f.read(i)
			f.send(i, f.insert(i))
		})
	}
	f.Eventually("a sink waits for the pool", func() bool { return f.Tap.Count(rig.Anything) > sent })
	for _, other := range others {
		f.Run(other, "ROLLBACK")
	}
	running.Wait()
}

// wantRows expects that every sink has committed that many.
func (f *fleet) wantRows(want string) {
	var got []string
	for i := range sinkCount {
		got = append(got, f.Direct.Value(f.Expand(fmt.Sprint("SELECT count(*) FROM @.t", i))))
	}
	if !slices.Equal(got, slices.Repeat([]string{want}, sinkCount)) {
		f.T.Errorf("the sinks' tables have %v rows, want %s each", got, want)
	}
}

func TestMoreSinksThanMetadataConnectionsAllCommit(t *testing.T) {
	rig.Parallel(t)
	f := newFleet(t, poolSize)
	f.runInTransactions()
	f.runOutsideTransactions()
	f.wantRows("2")
	f.WantSent(0, "scans", rig.Scan)
}

// On the fork a client's own scan takes two connections. There this test hangs, as it would without catproxy.
func TestShadowModeLeavesSinksTheirMetadataConnections(t *testing.T) {
	rig.Parallel(t)
	f := newFleet(t, poolSize, "--mode", "shadow")
	f.runOutsideTransactions()
	f.wantRows("1")
}

func TestSinksThatOverlapWithoutAPoolerAllGetTheLookup(t *testing.T) {
	rig.Parallel(t)
	if os.Getenv(harness.DuckgresEnv) != "" {
		t.Skip("the real metadata database may be behind a pooler")
	}
	f := newFleet(t, 0)
	f.runInTransactions()
	f.wantRows("1")
	f.WantSent(sinkCount, "lookups", rig.LookupProbe)
	f.WantSent(0, "scans", rig.Scan)
}
