package cache

import (
	"fmt"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestStatementIsParsedOnceWhateverItsComments(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		for _, s := range r.connectMany(2) {
			for i := range 10 {
				r.same(s, fmt.Sprintf("/* job %d */ %s", i, columnsSQL), "@", "orders")
				r.run(s, fmt.Sprintf("SELECT %d FROM @.orders", i))
			}
		}
		r.wantMetric("parses_total", 1)
		r.wantSent(1, "column reads", columnRead)
	})
}

func TestPreparedStatementWithAWarmAnswerSendsNothing(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		for i, sql := range []string{existsSQL, columnsSQL} {
			name := fmt.Sprint("s", i)
			prepare := []harness.Message{
				&pgproto3.Parse{Name: name, Query: sql}, &pgproto3.Describe{ObjectType: 'S', Name: name}, &pgproto3.Sync{},
			}
			execute := []harness.Message{
				&pgproto3.Bind{PreparedStatement: name, Parameters: harness.Values(r.schema, "orders")}, &pgproto3.Execute{}, &pgproto3.Sync{},
			}
			r.equal(sql, s.Do(prepare...), r.direct.Do(prepare...))
			want := r.direct.Do(execute...)
			r.equal(sql, s.Do(execute...), want)
			r.tap.Reset()
			for range 10 {
				r.equal(sql, s.Do(execute...), want)
			}
			sent := r.tap.Traffic().Sent
			if delete(sent, 'S'); len(sent) > 0 { // a Sync keeps an idle connection open
				t.Errorf("messages went upstream, by type: %v", sent)
			}
		}
	})
}

func TestHundredEqualMissesMakeOneRead(t *testing.T) {
	parallel(t)
	eachUpstreamWithRoom := map[string]func(*testing.T) *harness.Upstream{
		"postgres": func(t *testing.T) *harness.Upstream {
			return harness.NewPostgresServer(t, harness.PostgresOptions{Settings: map[string]string{"max_connections": "120"}})
		},
		"duck": func(t *testing.T) *harness.Upstream { return harness.NewTestServer(t, duckserver.Config{}) },
	}
	for name, upstream := range eachUpstreamWithRoom {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, upstream(t))
			sessions := r.connectMany(100)
			want := r.try(r.direct, columnsSQL, "@", "orders")
			hold := r.tap.HoldReply(columnRead)
			var finishes []func() harness.Replies
			for _, s := range sessions {
				finishes = append(finishes, r.start(s, columnsSQL, "@", "orders"))
			}
			r.await(hold)
			hold.Release()
			for _, finish := range finishes {
				r.equal(columnsSQL, finish(), want)
			}
			r.wantSent(1, "column reads", columnRead)
		})
	}
}

func TestWaitersDoNotShareTheLeadersFate(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		leader, waiter := r.connect(), r.connect()
		hold := r.tap.HoldReply(columnRead)
		r.start(leader, columnsSQL, "@", "orders")
		r.await(hold)
		finish := r.start(waiter, columnsSQL, "@", "orders")
		hold.Cut()
		r.equal(columnsSQL, finish(), r.try(r.direct, columnsSQL, "@", "orders"))
	})
}
