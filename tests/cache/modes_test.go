package cache

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func (r *rig) wantVerdicts(mode string, agree, stale, mismatch float64) {
	r.t.Helper()
	for verdict, want := range map[string]float64{"agree": agree, "stale": stale, "mismatch": mismatch} {
		r.wantMetric(`comparisons_total{mode="`+mode+`",verdict="`+verdict+`"}`, want)
	}
}

func TestModeOffIsAPlainRelay(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--mode", "off")
		s := harness.NewSession(t, r.proxy.Endpoint)
		for range 2 {
			r.same(s, existsSQL, "@", "orders")
		}
		r.wantSent(2, "statements", anything)
		r.wantMetric("parses_total", 0)
	})
}

func TestShadowModeForwardsEverythingAndCompares(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--mode", "shadow")
		s := r.connect()
		for _, sql := range []string{existsSQL, columnsSQL} {
			r.compare(s, comparison{sql: sql, params: []string{"@", "orders"}, want: passed}, everyWay...)
		}
		agreed := float64(2 * len(everyWay)) // each warm read
		if up.IsDuck() {
			agreed += float64(len(everyWay)) // and each probe
		}
		r.wantVerdicts("shadow", agreed, 0, 0)
		if r.metric("shadow_saved_seconds_total") <= 0 {
			t.Error("no time would have been saved")
		}
		r.wantMetric("saved_seconds_total", 0)

		r.wantColumns(s, "orders", "id note")
		r.outside("ALTER TABLE @.orders ADD COLUMN x int")
		r.wantColumns(s, "orders", "id note x")
		r.wantVerdicts("shadow", agreed, 1, 0)
	})
}

func TestVerifyTellsStalenessFromAgreement(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--verify", "1")
		s := r.connect()
		r.wantColumns(s, "orders", "id note")
		r.wantColumns(s, "orders", "id note")
		r.wantVerdicts("verify", 1, 0, 0)
		r.outside("ALTER TABLE @.orders ADD COLUMN x int")
		r.wantColumns(s, "orders", "id note x")
		r.wantVerdicts("verify", 1, 1, 0)
	})
}

func TestVerifyTakesTheErrorForATableDroppedElsewhereAsStaleness(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--verify", "1")
		s := r.connect()
		sql := "select relname from pg_class where oid = '@.orders'::regclass"
		if up.IsDuck() {
			sql = "DESCRIBE @.orders"
		}
		r.same(s, sql)
		r.outside("DROP TABLE @.orders")
		r.same(s, sql)
		r.wantVerdicts("verify", 0, 1, 0)
	})
}

func TestVerifyLogsCountsAndEvictsAMismatch(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewTestServer(t, duckserver.Config{}), "--verify", "1")
	s := r.connect()
	rename := "UPDATE __ducklake_metadata_ducklake.public.ducklake_table SET table_name = "
	r.outside(rename + "'corrupt'")
	r.wantExists(s, "orders", true)
	r.wantVerdicts("verify", 0, 0, 1)
	r.wantLog("catproxy's answer differs from the upstream's")

	r.outside(rename + "'orders'")
	r.wantExists(s, "orders", true)
	r.wantVerdicts("verify", 1, 0, 1)
	r.wantMetric(`reads_total{outcome="probed"}`, 2)
	if strings.Contains(r.proxy.Log(), r.schema) {
		t.Error("the log has the client's values")
	}
}

func TestBypassCommentAndFlushGetPastAStaleAnswer(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		r.wantExists(s, "t", false)
		r.outside("CREATE TABLE @.t (i int)")
		r.wantExists(s, "t", false)
		r.same(s, existsSQL+" /* catproxy:bypass */", "@", "t")
		r.wantMetric(`passed_total{reason="bypassed"}`, 1)
		r.wantExists(s, "t", false)

		r.flush()
		r.wantMetric("cache_entries", 0)
		r.wantExists(s, "t", true)
	})
}
