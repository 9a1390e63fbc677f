package relay_test

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// blocked waits until the upstream cannot send more of the reply to a statement.
func blocked(t *testing.T, observer *harness.Session, sql string) {
	t.Helper()
	rig.Eventually(t, "the upstream is held up by the reader", func() bool {
		return observer.Value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'ClientWrite' AND query = $1", sql) == "1"
	})
}

func TestSlowReaderHoldsUpOnlyItsOwnUpstreamConnection(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewPostgres(t)
	schema, proxy := rig.NewLake(t, u).Schema, rig.NewProxy(t, u.Endpoint)
	slow, other := harness.NewSession(t, proxy.Endpoint), harness.NewSession(t, proxy.Endpoint)
	const sql = "SELECT repeat('x', 10000) FROM generate_series(1, 5000)"
	rig.Must(t, slow.Send(query(sql)))
	blocked(t, harness.NewSession(t, u.Endpoint), sql)

	for range 2 {
		wantRows(t, other.Run(existsSQL(schema, "orders")), 1)
	}
	if rig.Hits(t, proxy) != 1 {
		t.Error("the cache is not in use")
	}
	wantRows(t, receive(t, slow, 1, 'Z'), 5000)
}

func TestSlowLeaderOfASharedMissHoldsUpNobody(t *testing.T) {
	rig.Parallel(t)
	// The first answer is cached, and the second is too large for that. Both are more than sockets hold.
	for name, cacheSize := range map[string]string{"kept": "256MiB", "streamed": "1MiB"} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, harness.NewPostgres(t), "--cache-size", cacheSize)
			r.DialDirect(t).Run(r.Expand("CREATE TABLE @.wide AS SELECT 1 a, 1 b, 1 c, 1 d, 1 e, 1 f, 1 g, 1 h, 1 i, 1 j, 1 k, 1 l"))
			sql := r.Expand("SELECT '" + strings.Repeat("x", 8000) + "' FROM information_schema.columns a, information_schema.columns b, " +
				"information_schema.columns c WHERE a.table_name = 'wide' AND b.table_name = 'wide' AND c.table_name = 'wide'")
			leader, waiter, hold := startSharedMiss(t, r, sql)
			hold.Release()
			waiter.Timeout = harness.Timeout / 3 // less than catproxy waits for a leader
			wantRows(t, receive(t, waiter, 1, 'Z'), 12*12*12)
			wantRows(t, receive(t, leader, 1, 'Z'), 12*12*12)
			if name == "kept" && r.Tap.Count(harness.Containing(sql)) != 1 {
				t.Error("the read was not shared")
			}
		})
	}
}
