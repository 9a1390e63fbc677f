package cache

import (
	"fmt"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const statsSQL = "SHOW catproxy.stats"

func showStats(s *harness.Session) map[string]string { return figures(s.Run(statsSQL)) }

func figures(replies harness.Replies) map[string]string {
	byName := map[string]string{}
	for _, row := range replies.Rows() {
		byName[row[0]] = row[1]
	}
	return byName
}

func TestShowStatsGivesCurrentFiguresInEveryWay(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		r.Must(s.Do(&pgproto3.Parse{Name: "stats", Query: statsSQL}, &pgproto3.Describe{ObjectType: 'S', Name: "stats"}, &pgproto3.Sync{}).Err())
		rerun := way{"prepared earlier", func(string, []string) []harness.Message {
			return []harness.Message{&pgproto3.Bind{PreparedStatement: "stats"}, &pgproto3.Execute{}, &pgproto3.Sync{}}
		}}
		for hits, w := range append([]way{rerun, rerun}, everyWay...) {
			r.WantColumns(s, "orders", "id note")
			replies := s.Do(w.messages(statsSQL, nil)...)
			if got := figures(replies); got["reads_hit"] != fmt.Sprint(hits) || got["reads_miss"] != "1" || replies.Err() != nil {
				t.Errorf("%s, after %d hits:\n%s", w.name, hits, replies)
			}
		}
	})
}

func TestShowStatsIsLimitedToItsLogin(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	first, second, stranger := r.Connect(), r.Connect(), r.ConnectTo(newRole(r, r.Proxy.Endpoint))
	r.WantColumns(first, "orders", "id note")
	if own, other := showStats(second)["reads"], showStats(stranger)["reads"]; own != "1" || other != "0" {
		t.Errorf("the same login sees %s reads and another %s, want 1 and 0", own, other)
	}
}

func TestMetricsCountReadsByOutcome(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	for _, table := range []string{"a", "b", "c", "d", "e", "a"} {
		r.WantExists(s, table, false)
	}
	r.WantColumns(s, "orders", "id note")
	r.Run(s, "select reltuples from pg_class", "select 1 from pg_class /* catproxy:bypass */")
	for outcome, want := range map[string]float64{"probed": 3, "listed": 2, "hit": 1, "miss": 1, "light": 1, "passed": 1} {
		r.WantMetric(`catproxy_reads_total{outcome="`+outcome+`"}`, want)
		r.WantMetric(`catproxy_read_duration_seconds_count{outcome="`+outcome+`"}`, want)
	}
	r.WantMetric(`catproxy_passed_total{reason="bypassed"}`, 1)
	r.WantMetric("catproxy_reads_awaiting_timing", 7)
	r.WantMetric(`catproxy_scans_avoided_total{mode="on"}`, 7)
	r.WantMetric(`catproxy_scans_paid_total{mode="on",reason="bypassed"}`, 1)
	r.WantMetric(`catproxy_own_statement_duration_seconds_count{purpose="probe"}`, 3)
	r.WantMetric("catproxy_connections", 1)
	r.WantMetric("catproxy_invalidations_total", 0)
	if r.Metric("catproxy_cache_bytes") <= 0 {
		t.Error("the cache is said to be empty")
	}

	generation := r.Metric("catproxy_generation")
	r.Run(s, "CREATE TABLE @.a (i int)")
	r.WantExists(s, "a", true)
	r.WantMetric("catproxy_generation", generation+1)
	r.WantMetric("catproxy_invalidations_total", 1)
}
