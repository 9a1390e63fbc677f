package cache

import (
	"fmt"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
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
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		r.must(s.Do(&pgproto3.Parse{Name: "stats", Query: statsSQL}, &pgproto3.Describe{ObjectType: 'S', Name: "stats"}, &pgproto3.Sync{}).Err())
		rerun := way{"prepared earlier", func(string, []string) []harness.Message {
			return []harness.Message{&pgproto3.Bind{PreparedStatement: "stats"}, &pgproto3.Execute{}, &pgproto3.Sync{}}
		}}
		for hits, w := range append([]way{rerun, rerun}, everyWay...) {
			r.wantColumns(s, "orders", "id note")
			replies := s.Do(w.messages(statsSQL, nil)...)
			if got := figures(replies); got["reads_hit"] != fmt.Sprint(hits) || got["reads_miss"] != "1" || replies.Err() != nil {
				t.Errorf("%s, after %d hits:\n%s", w.name, hits, replies)
			}
		}
	})
}

func TestShowStatsIsLimitedToItsLogin(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	first, second, stranger := r.connect(), r.connect(), r.connectTo(r.newRole(r.proxy.Endpoint))
	r.wantColumns(first, "orders", "id note")
	if own, other := showStats(second)["reads"], showStats(stranger)["reads"]; own != "1" || other != "0" {
		t.Errorf("the same login sees %s reads and another %s, want 1 and 0", own, other)
	}
}

func TestMetricsCountReadsByOutcome(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t))
	s := r.connect()
	for _, table := range []string{"a", "b", "c", "d", "e", "a"} {
		r.wantExists(s, table, false)
	}
	r.wantColumns(s, "orders", "id note")
	r.run(s, "select reltuples from pg_class")
	for outcome, want := range map[string]float64{"probed": 3, "listed": 2, "hit": 1, "miss": 1, "passed": 1} {
		r.wantMetric(`reads_total{outcome="`+outcome+`"}`, want)
		r.wantMetric(`read_duration_seconds_count{outcome="`+outcome+`"}`, want)
	}
	r.wantMetric(`passed_total{reason="statistics"}`, 1)
	r.wantMetric(`own_statement_duration_seconds_count{purpose="probe"}`, 3)
	r.wantMetric("connections", 1)
	r.wantMetric("invalidations_total", 0)
	if r.metric("cache_bytes") <= 0 {
		t.Error("the cache is said to be empty")
	}

	generation := r.metric("generation")
	r.run(s, "CREATE TABLE @.a (i int)")
	r.wantExists(s, "a", true)
	r.wantMetric("generation", generation+1)
	r.wantMetric("invalidations_total", 1)
}
