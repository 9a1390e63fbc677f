package cache

import (
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func wantVerdicts(r *rig.Rig, mode string, agree, stale, mismatch float64) {
	r.T.Helper()
	for verdict, want := range map[string]float64{"agree": agree, "stale": stale, "mismatch": mismatch} {
		r.WantMetric(`catproxy_comparisons_total{mode="`+mode+`",verdict="`+verdict+`"}`, want)
	}
}

func TestModeOffIsAPlainRelay(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--mode", "off")
		s := harness.NewSession(t, r.Proxy.Endpoint)
		for range 2 {
			r.Same(s, rig.ExistsSQL, "@", "orders")
		}
		r.WantSent(2, "statements", rig.Anything)
		r.WantMetric("catproxy_parses_total", 0)
	})
}

func TestShadowModeForwardsEverythingAndCompares(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--mode", "shadow")
		s := r.Connect()
		for _, sql := range []string{rig.ExistsSQL, rig.ColumnsSQL} {
			compare(r, s, comparison{sql: sql, params: []string{"@", "orders"}, want: passed}, everyWay...)
		}
		agreed := float64(2 * len(everyWay)) // each warm read
		if up.IsDuck() {
			// And each probe, but nothing in a transaction, where catproxy would have to ask for the snapshot.
			const transactions = 2
			agreed = float64(3 * (len(everyWay) - transactions))
			r.WantMetric(`catproxy_passed_total{reason="shadow_transaction"}`, 0)
		}
		wantVerdicts(r, "shadow", agreed, 0, 0)
		if r.Metric("catproxy_shadow_saved_seconds_total") <= 0 {
			t.Error("no time would have been saved")
		}
		r.WantMetric("catproxy_saved_seconds_total", 0)

		r.WantColumns(s, "orders", "id note")
		r.Outside("ALTER TABLE @.orders ADD COLUMN x int")
		r.WantColumns(s, "orders", "id note x")
		wantVerdicts(r, "shadow", agreed, 1, 0)
	})
}

func TestVerifyTellsStalenessFromAgreement(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--verify", "1")
		s := r.Connect()
		r.WantColumns(s, "orders", "id note")
		r.WantColumns(s, "orders", "id note")
		wantVerdicts(r, "verify", 1, 0, 0)
		r.Outside("ALTER TABLE @.orders ADD COLUMN x int")
		r.WantColumns(s, "orders", "id note x")
		wantVerdicts(r, "verify", 1, 1, 0)
	})
}

func TestVerifyTakesTheErrorForATableDroppedElsewhereAsStaleness(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--verify", "1")
		s := r.Connect()
		sql := "select relname from pg_class where oid = '@.orders'::regclass"
		if up.IsDuck() {
			sql = "DESCRIBE @.orders"
		}
		r.Same(s, sql)
		r.Outside("DROP TABLE @.orders")
		r.Same(s, sql)
		wantVerdicts(r, "verify", 0, 1, 0)
	})
}

func TestVerifyLogsCountsAndEvictsAMismatch(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--verify", "1")
	s := r.Connect()
	rename := "UPDATE __ducklake_metadata_ducklake.public.ducklake_table SET table_name = "
	r.Outside(rename + "'corrupt'")
	r.WantExists(s, "orders", true)
	wantVerdicts(r, "verify", 0, 0, 1)
	r.WantLog("catproxy's answer differs from the upstream's")

	r.Outside(rename + "'orders'")
	r.WantExists(s, "orders", true)
	wantVerdicts(r, "verify", 1, 0, 1)
	r.WantMetric(`catproxy_reads_total{outcome="probed"}`, 2)
	if strings.Contains(r.Proxy.Log(), r.Schema) {
		t.Error("the log has the client's values")
	}
}

func TestBypassCommentAndFlushGetPastAStaleAnswer(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		r.WantExists(s, "t", false)
		r.Outside("CREATE TABLE @.t (i int)")
		r.WantExists(s, "t", false)
		r.Same(s, rig.ExistsSQL+" /* catproxy:bypass */", "@", "t")
		r.WantMetric(`catproxy_passed_total{reason="bypassed"}`, 1)
		r.WantExists(s, "t", false)

		r.Flush()
		r.WantMetric("catproxy_cache_entries", 0)
		r.WantExists(s, "t", true)
	})
}

func TestInShadowModeNoFaultOfCatproxysReachesAClient(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}), "--mode", "shadow", "--max-staleness", "0", "--max-prepared-statements", "1")
	s := r.Connect()
	r.WantExists(s, "orders", true)
	stop := r.Upstream.Server.Fail("ducklake_", outage)
	for _, w := range everyWay {
		messages := w.messages(rig.ExistsSQL, []string{r.Schema, "other"})
		r.Equal(w.name, s.Do(messages...), r.Direct.Do(messages...))
	}
	if stop() == 0 {
		t.Error("no statement of catproxy's own failed")
	}

	r.Tap.Reset()
	r.Run(s, "BEGIN")
	r.WantExists(s, "orders", true)
	r.WantSent(2, "statements in a transaction", rig.Anything)
	r.Must(s.Do(&pgproto3.Parse{Name: "a"}, &pgproto3.Parse{Name: "b"}, &pgproto3.Sync{}).Err())
}
