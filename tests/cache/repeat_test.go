package cache

import (
	"fmt"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestStatementIsParsedOnceWhateverItsComments(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		sessions := connectMany(r, 2)
		parsed := r.Metric("catproxy_parses_total")
		for _, s := range sessions {
			for i := range 10 {
				r.Same(s, fmt.Sprintf("/* job %d */ %s", i, rig.ColumnsSQL), "@", "orders")
				r.Run(s, fmt.Sprintf("SELECT %d FROM @.orders", i))
			}
		}
		r.WantMetric("catproxy_parses_total", parsed+1)
		r.WantSent(1, "column reads", rig.ColumnRead)
	})
}

func TestPreparedStatementWithAWarmAnswerSendsNothing(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		for i, sql := range []string{rig.ExistsSQL, rig.ColumnsSQL} {
			name := fmt.Sprint("s", i)
			prepare := []harness.Message{
				&pgproto3.Parse{Name: name, Query: sql}, &pgproto3.Describe{ObjectType: 'S', Name: name}, &pgproto3.Sync{},
			}
			execute := []harness.Message{
				&pgproto3.Bind{PreparedStatement: name, Parameters: harness.Values(r.Schema, "orders")}, &pgproto3.Execute{}, &pgproto3.Sync{},
			}
			r.Equal(sql, s.Do(prepare...), r.Direct.Do(prepare...))
			want := r.Direct.Do(execute...)
			r.Equal(sql, s.Do(execute...), want)
			r.Tap.Reset()
			for range 10 {
				r.Equal(sql, s.Do(execute...), want)
			}
			sent := r.Tap.Traffic().Sent
			if delete(sent, 'S'); len(sent) > 0 { // a Sync keeps an idle connection open
				t.Errorf("messages went upstream, by type: %v", sent)
			}
		}
	})
}

func TestHundredEqualMissesMakeOneRead(t *testing.T) {
	rig.Parallel(t)
	eachUpstreamWithRoom := map[string]func(*testing.T) *harness.Upstream{
		"postgres": func(t *testing.T) *harness.Upstream {
			return harness.NewPostgresServer(t, harness.PostgresOptions{Settings: map[string]string{"max_connections": "120"}})
		},
		"duck": func(t *testing.T) *harness.Upstream { return harness.NewTestServer(t, duckserver.Config{}) },
	}
	for name, upstream := range eachUpstreamWithRoom {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, upstream(t))
			sessions := connectMany(r, 100)
			want := r.Try(r.Direct, rig.ColumnsSQL, "@", "orders")
			hold := r.Tap.HoldReply(rig.ColumnRead)
			var finishes []func() harness.Replies
			for _, s := range sessions {
				finishes = append(finishes, r.Start(s, rig.ColumnsSQL, "@", "orders"))
			}
			r.Await(hold)
			hold.Release()
			for _, finish := range finishes {
				r.Equal(rig.ColumnsSQL, finish(), want)
			}
			r.WantSent(1, "column reads", rig.ColumnRead)
		})
	}
}

func TestWaitersDoNotShareTheLeadersFate(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		leader, waiter := r.Connect(), r.Connect()
		hold := r.Tap.HoldReply(rig.ColumnRead)
		r.Start(leader, rig.ColumnsSQL, "@", "orders")
		r.Await(hold)
		finish := r.Start(waiter, rig.ColumnsSQL, "@", "orders")
		hold.Cut()
		r.Equal(rig.ColumnsSQL, finish(), r.Try(r.Direct, rig.ColumnsSQL, "@", "orders"))
	})
}
