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
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

//go:embed testdata/released_metrics.txt
var releasedMetrics string

func scrape(t *testing.T, r *Recorder) string {
	t.Helper()
	w := httptest.NewRecorder()
	promhttp.HandlerFor(r.Registry(), promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", http.NoBody))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func TestMetrics(t *testing.T) {
	r := New(func() Gauges {
		return Gauges{CacheBytes: 10, Generation: 7, GenerationAge: time.Second, HasGeneration: true, Invalidations: 3, Watcher: "down"}
	})
	login := r.Login("private_login")
	login.Read(Read{Outcome: Hit, Statement: "SELECT private_column", Took: time.Millisecond, Saved: 2 * time.Second})
	login.Read(Read{Outcome: Hit, Took: time.Hour, Saved: -time.Second})
	login.Read(Read{Outcome: Passed, Reason: "bypass"})
	login.Read(Read{Outcome: Passed, Reason: "a private client's text \xff"})
	r.Compared(true, Agree, 3*time.Second)
	r.Compared(false, Mismatch, time.Second)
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
		`saved_seconds_total 2`,
		`comparisons_total{mode="shadow",verdict="agree"} 1`,
		`comparisons_total{mode="verify",verdict="mismatch"} 1`,
		`shadow_saved_seconds_total 3`,
		`own_statement_duration_seconds_sum{purpose="probe"} 1`,
		`cache_bytes 10`, `generation 7`, `generation_age_seconds 1`, `invalidations_total 3`, `catalog_up 0`,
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
	if text := scrape(t, New(nil)); strings.Contains(text, "catproxy_generation") || strings.Contains(text, "catproxy_catalog_up") {
		t.Error("unknown figures must be absent, not 0")
	}
}

// Dashboards and alerts depend on what has been released: each line of the file
// is a line of the metrics page without its value. More may be added.
func TestReleasedMetricsKeepTheirNamesLabelsTypesAndBuckets(t *testing.T) {
	r := New(func() Gauges { return Gauges{HasGeneration: true, Watcher: "up"} })
	r.Login("etl").Read(Read{Outcome: Passed, Reason: "bypassed"})
	r.Own("probe", time.Second)
	r.Refused("plaintext")
	r.Uncached("private_state")

	page := map[string]bool{}
	for line := range strings.Lines(scrape(t, r)) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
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
	r := New(nil)
	r.Login("etl").Read(Read{Outcome: Miss, Took: time.Second, Saved: 2 * time.Second})
	r.Login("etl").Read(Read{Outcome: Passed, Reason: "bypassed", Took: -time.Second})
	r.Compared(true, Stale, 3*time.Second)
	r.Compared(false, Mismatch, time.Second)
	r.Own("probe", time.Second)
	r.Own("probe", 3*time.Second)
	r.Opened()
	r.Opened()
	r.Closed()
	r.Refused("plaintext")
	r.Uncached("private_state")
	r.Panicked()

	got := r.Snapshot()
	want := &Snapshot{
		Counts: Counts{
			Reads: [outcomes]Histogram{Miss: {1, 1}, Passed: {1, 0}}, Saved: 2, Opened: 2, Closed: 1, Panics: 1,
			Shadow: Comparisons{Verdicts: [verdicts]uint64{Stale: 1}, WouldSave: 3},
			Verify: Comparisons{Verdicts: [verdicts]uint64{Mismatch: 1}},
		},
		Passed:   map[string]uint64{"bypassed": 1},
		Refused:  map[string]uint64{"plaintext": 1},
		Uncached: map[string]uint64{"private_state": 1},
		Own:      map[string]Histogram{"probe": {2, 4}},
		Uptime:   got.Uptime, Statements: []Statement{},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestRowsHoldOnlyTheLoginsOwnFigures(t *testing.T) {
	r := New(func() Gauges { return Gauges{CacheEntries: 99} })
	r.Login("bob").Read(Read{Outcome: Passed, Reason: "after_ddl", Took: time.Hour})
	r.Login("alice").Read(Read{Outcome: Hit, Took: time.Millisecond, Saved: time.Second})
	r.Login("alice").Read(Read{Outcome: Passed, Reason: "bypass"})
	want := [][2]string{
		{"reads", "2"}, {"reads_hit", "1"}, {"reads_probed", "0"}, {"reads_listed", "0"}, {"reads_miss", "0"},
		{"reads_passed", "1"}, {"reads_light", "0"}, {"hit_rate", "0.500"}, {"read_seconds", "0.001"}, {"saved_seconds", "1.000"},
		{"passed_bypass", "1"},
	}
	if got := r.Login("alice").Rows(); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestEverythingIsBoundedAndNothingLost(t *testing.T) {
	const workers, each = 4, maxLogins
	r := New(nil)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := range each {
				name := fmt.Sprintf("n%d_%d", worker, i)
				login := r.Login(name)
				login.Read(Read{Outcome: Passed, Reason: name, Statement: name, Took: 1})
				if reads := login.Rows()[0][1]; reads != "1" {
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
		passed += n
	}
	for _, tc := range []struct {
		name      string
		got, want int
	}{
		{"logins", r.logins.Len(), maxLogins},
		{"reasons", len(s.Passed), maxLabels},
		{"statements", len(s.Statements), maxStatements},
		{"reads", int(s.Total().Reads()), workers * each},
		{"reads by reason", int(passed), workers * each},
	} {
		if tc.got != tc.want {
			t.Errorf("%d %s, want %d", tc.got, tc.name, tc.want)
		}
	}
}

func TestCostliestStatementsOutlastAFloodOfOthers(t *testing.T) {
	r := New(nil)
	login := r.Login("etl")
	login.Read(Read{Outcome: Hit, Statement: "slow upstream", Saved: time.Minute})
	for i := range 10 * maxStatements {
		login.Read(Read{Statement: strconv.Itoa(i), Took: 10 * time.Millisecond})
		if i > 2*maxStatements {
			login.Read(Read{Statement: "cheap, late and frequent", Took: 5 * time.Millisecond})
		}
	}
	if top := r.Snapshot().Statements; top[0].Text != "slow upstream" || top[1].Text != "cheap, late and frequent" {
		t.Errorf("got %v", top[:2])
	}
}

func TestLongStatementIsCutBetweenCharacters(t *testing.T) {
	r := New(nil)
	r.Login("etl").Read(Read{Statement: strings.Repeat("€", maxStatementLength)})
	if s := r.Snapshot().Statements[0]; !s.Truncated || len(s.Text) > maxStatementLength || !utf8.ValidString(s.Text) {
		t.Errorf("truncated %v to %d bytes", s.Truncated, len(s.Text))
	}
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	r := New(nil)
	login, long := r.Login("etl"), strings.Repeat("x", 2*maxStatementLength)
	if n := testing.AllocsPerRun(100, func() {
		login.Read(Read{Outcome: Hit, Statement: "SELECT $1"})
		login.Read(Read{Outcome: Passed, Reason: "bypass", Statement: long})
		r.Own("probe", 1)
		r.Compared(true, Agree, 1)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestHistoryKeepsTheLastHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(nil)
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Minute+time.Second)
		defer cancel()
		r.Run(ctx)
		r.Login("etl").Read(Read{Outcome: Listed, Saved: time.Second})

		history := r.History()
		if !slices.IsSortedFunc(history, func(a, b Sample) int { return a.At.Compare(b.At) }) {
			t.Error("out of order")
		}
		if age := time.Since(history[0].At); age.Round(time.Minute) != time.Hour {
			t.Errorf("the oldest sample is %s old", age)
		}
		if now := history[len(history)-1]; now.Reads != 1 || now.Hits != 1 || now.Saved != 1 {
			t.Errorf("the last sample is %+v", now)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	login := New(nil).Login("etl")
	read := Read{Outcome: Hit, Statement: strings.Repeat("x", 150), Took: 20 * time.Microsecond, Saved: time.Second}
	b.ReportAllocs()
	for b.Loop() {
		login.Read(read)
	}
}
