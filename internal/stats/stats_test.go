package stats

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/catproxy/catproxy/internal/outcome"
)

//go:embed testdata/released_metrics.txt
var releasedMetrics string

var etl = Client{Login: "etl"}

func scrape(t *testing.T, r *Recorder) string {
	t.Helper()
	w := httptest.NewRecorder()
	handler := promhttp.HandlerFor(r.Registry(), promhttp.HandlerOpts{})
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func TestMetrics(t *testing.T) {
	r := New("on", func() Gauges {
		return Gauges{
			CacheBytes:    10,
			Generation:    7,
			GenerationAge: time.Second,
			HasGeneration: true,
			Invalidations: 3,
			Watcher:       "down",
			Upstream:      "up",
		}
	})
	login := r.Login(Client{Login: "private_login"})
	login.Read(Read{
		Outcome:   outcome.Hit,
		Statement: "SELECT private_column",
		Scans:     true,
		Took:      time.Hour,
		Direct:    2 * time.Second,
		Verdict:   outcome.Mismatch,
	})
	login.Read(Read{Outcome: outcome.Hit, Statement: "SELECT private_column", Scans: true, Took: time.Millisecond})
	login.Read(Read{
		Outcome:     outcome.Passed,
		WhyUncached: "bypass",
		Scans:       true,
		WhyScanned:  "may_fail",
		Took:        3 * time.Second,
	})
	login.Read(Read{Outcome: outcome.Passed, Scans: true, Took: -time.Second})
	r.Own("probe", time.Second)
	r.Opened()
	r.Opened()
	r.Closed()
	r.Refused("plaintext")
	r.Uncached("temp_table")
	r.Panicked()

	text := scrape(t, r)
	for _, want := range []string{
		`reads_total{outcome="hit"} 2`,
		`reads_total{outcome="miss"} 0`,
		`read_duration_seconds_bucket{outcome="hit",le="0.00025"} 0`,
		`read_duration_seconds_bucket{outcome="hit",le="0.001"} 1`,
		`read_duration_seconds_bucket{outcome="hit",le="25"} 1`,
		`read_duration_seconds_bucket{outcome="hit",le="+Inf"} 2`,
		`passed_total{reason="bypass"} 1`,
		`passed_total{reason="other"} 1`,
		`passed_seconds_total{reason="bypass"} 3`,
		`passed_seconds_total{reason="other"} 0`,
		`saved_seconds_total 1.999`,
		`added_seconds_total{mode="on"} 3598`,
		`sped_up_total{basis="compared",mode="on"} 1`,
		`scans_avoided_total{mode="on"} 1`,
		`scans_paid_total{mode="on",reason="verified"} 1`,
		`scans_paid_total{mode="on",reason="may_fail"} 1`,
		`comparison_seconds_total{outcome="hit"} 2`,
		`comparisons_total{mode="shadow",verdict="mismatch"} 0`,
		`comparisons_total{mode="verify",verdict="mismatch"} 1`,
		`shadow_saved_seconds_total 0`,
		`own_statement_duration_seconds_sum{purpose="probe"} 1`,
		`cache_bytes 10`, `generation 7`, `generation_age_seconds 1`, `invalidations_total 3`,
		`catalog_up 0`, `upstream_up 1`,
		`connections 1`, `connections_total 2`, `panics_total 1`,
		`connections_refused_total{reason="plaintext"} 1`,
		`connections_uncached_total{reason="temp_table"} 1`,
	} {
		if !strings.Contains(text, "\ncatproxy_"+want+"\n") {
			t.Errorf("no catproxy_%s", want)
		}
	}
	if strings.Contains(text, "private") {
		t.Error("a client's text reached the metrics")
	}
	withoutGauges := scrape(t, New("on", nil))
	if strings.Contains(withoutGauges, "catproxy_generation") || strings.Contains(withoutGauges, "_up ") {
		t.Error("unknown figures must be absent, not 0")
	}
}

// Dashboards and alerts depend on what has been released: each line of the file
// is a line of the metrics page without its value. More may be added.
func TestReleasedMetricsKeepTheirNamesLabelsTypesAndBuckets(t *testing.T) {
	r := New("on", func() Gauges { return Gauges{HasGeneration: true, Watcher: "up"} })
	r.Login(etl).Read(Read{Outcome: outcome.Passed, WhyUncached: "bypassed"})
	r.Own("probe", time.Second)
	r.Refused("plaintext")
	r.Uncached("private_state")

	page := map[string]bool{}
	for line := range strings.Lines(scrape(t, r)) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") {
			line, _, _ = strings.Cut(line, " ")
		}
		page[line] = true
	}
	for line := range strings.Lines(releasedMetrics) {
		if !page[strings.TrimSpace(line)] {
			t.Errorf("the page no longer has %s", line)
		}
	}
}

func TestSnapshotShowsWhatWasRecorded(t *testing.T) {
	r := New("on", nil)
	r.Login(etl).Read(Read{
		Outcome: outcome.Passed, Statement: "s", WhyUncached: "bypassed", Scans: true, WhyScanned: "bypassed",
		Took: time.Second,
	})
	r.Own("probe", time.Second)
	r.Own("probe", 3*time.Second)
	r.Opened()
	r.Opened()
	r.Closed()
	r.Refused("plaintext")
	r.Uncached("private_state")
	r.Panicked()

	got := r.Snapshot()
	tally := Tally{
		Outcomes:  [len(outcome.All)]uint64{outcome.Passed: 1},
		Waited:    [len(outcome.All)]Seconds{outcome.Passed: 1},
		ScansPaid: 1,
	}
	bypassed := map[string]Histogram{"bypassed": {1, 1}}
	want := &Snapshot{
		Account: Account{Tally: tally, Passed: bypassed, Paid: bypassed},
		Open:    1, Opened: 2, Panics: 1,
		Refused:  map[string]uint64{"plaintext": 1},
		Uncached: map[string]uint64{"private_state": 1},
		Own:      map[string]Histogram{"probe": {2, 4}},
		Uptime:   got.Uptime,
		Statements: []Statement{{
			ID:      uint64(identify("s")),
			Text:    "s",
			Tally:   tally,
			Causes:  map[string]Cause{"bypassed": {Reads: 1}},
			Direct:  Estimate{Forwarded, time.Second, 1},
			TimedOn: UnnamedTenant,
		}},
		Tenants: []Tenant{{Name: UnnamedTenant, Tally: tally, Slow: 1, Open: 1}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestRowsHoldOnlyTheLoginsOwnFigures(t *testing.T) {
	r := New("on", func() Gauges { return Gauges{CacheEntries: 99} })
	alice, bob := Client{Login: "alice"}, Client{ServerName: "bob.test", Login: "bob"}
	r.Login(bob).Read(Read{Outcome: outcome.Passed, Statement: "s", WhyUncached: "after_ddl", Took: time.Hour})
	r.Login(Client{Login: "carol"}).Read(Read{Outcome: outcome.Passed, Statement: "t", WhyUncached: "after_ddl"})
	r.Login(alice).Read(Read{Outcome: outcome.Hit, Statement: "s", Scans: true, Took: time.Millisecond})
	r.Login(alice).Read(Read{Outcome: outcome.Passed, WhyUncached: "bypass"})
	want := [][2]string{
		{"reads", "2"}, {"reads_hit", "1"}, {"reads_probed", "0"}, {"reads_listed", "0"}, {"reads_miss", "0"},
		{"reads_passed", "1"}, {"reads_light", "0"}, {"hit_rate", "0.500"},
		{"read_seconds", "0.001"}, {"saved_seconds", "NaN"},
		{"added_seconds", "0.000"}, {"net_seconds", "NaN"},
		{"sped_up", "0"}, {"slower", "0"}, {"sped_up_rate", "0.000"},
		{"sped_up_compared", "0"}, {"sped_up_timed_scan", "0"}, {"sped_up_forwarded", "0"},
		{"sped_up_other_scans", "0"}, {"sped_up_unmeasured", "0"}, {"awaiting_timing", "1"},
		{"scans_avoided", "1"}, {"scans_paid", "0"},
		{"compared_agree", "0"}, {"compared_stale", "0"}, {"compared_mismatch", "0"},
		{"passed_bypass", "1"},
	}
	got := r.Login(alice).Rows()
	if !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestEverythingIsBoundedAndNothingLost(t *testing.T) {
	const workers, each = 5, maxLogins
	r := New("on", nil)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := range each {
				name := fmt.Sprintf("n%d_%d", worker, i)
				login := r.Login(Client{Login: name})
				login.Read(Read{Outcome: outcome.Passed, WhyUncached: name, Statement: name, Took: 1})
				reads := login.Rows()[0][1]
				if reads != "1" {
					t.Errorf("%s sees %s reads", name, reads)
				}
				if i%512 == 0 {
					r.Snapshot()
				}
			}
		})
	}
	wg.Wait()

	s := r.Snapshot()
	var passed uint64
	for _, n := range s.Passed {
		passed += n.Count
	}
	for _, tc := range []struct {
		name      string
		got, want int
	}{
		{"logins", r.logins.size, maxLogins},
		{"costs", r.costs.size, maxCosts},
		{"statements", len(s.Statements), maxStatements},
		{"reads", int(s.Reads()), workers * each},
		{"reads by reason", int(passed), workers * each},
	} {
		if tc.got != tc.want {
			t.Errorf("%d %s, want %d", tc.got, tc.name, tc.want)
		}
	}
}

func TestCostliestStatementsOutlastAFloodOfOthers(t *testing.T) {
	r := New("on", nil)
	login := r.Login(etl)
	login.Read(Read{Outcome: outcome.Miss, Statement: "slow upstream", Took: time.Minute})
	for i := range 10 * maxStatements {
		login.Read(Read{Outcome: outcome.Hit, Statement: strconv.Itoa(i), Took: 10 * time.Millisecond})
		if i > 2*maxStatements {
			login.Read(Read{Outcome: outcome.Hit, Statement: "cheap, late and frequent", Took: 5 * time.Millisecond})
		}
	}
	top := r.Snapshot().Statements
	if top[0].Text != "slow upstream" || top[1].Text != "cheap, late and frequent" {
		t.Errorf("got %v", top[:2])
	}
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	r := New("on", nil)
	login := r.Login(etl)
	long := strings.Repeat("x", 60<<10)
	n := testing.AllocsPerRun(100, func() {
		login.Read(Read{Outcome: outcome.Hit, Statement: "SELECT $1"})
		login.Read(Read{Outcome: outcome.Passed, WhyUncached: "bypass", Statement: long, Scans: true, Took: 1})
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestHistoryKeepsTheLastHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New("on", nil)
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Minute+time.Second)
		defer cancel()
		r.Run(ctx)
		r.Login(etl).Read(Read{Outcome: outcome.Miss, Statement: "s", Took: 3 * time.Second})
		r.Login(etl).Read(Read{Outcome: outcome.Listed, Statement: "s", Took: time.Second})

		history := r.History()
		if !slices.IsSortedFunc(history, func(a, b Sample) int { return a.At.Compare(b.At) }) {
			t.Error("out of order")
		}
		age := time.Since(history[0].At)
		if age.Round(time.Minute) != time.Hour {
			t.Errorf("the oldest sample is %s old", age)
		}
		now := history[len(history)-1]
		if now.Reads != 2 || now.SpedUp != 1 || now.Waited != 4 || now.Saved != 2 {
			t.Errorf("the last sample is %+v", now)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	login := New("on", nil).Login(etl)
	read := Read{Outcome: outcome.Hit, Statement: strings.Repeat("x", 150), Took: 20 * time.Microsecond}
	b.ReportAllocs()
	for b.Loop() {
		login.Read(read)
	}
}
