package bench

import (
	"context"
	"encoding/xml"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestContendersTakeTurns(t *testing.T) {
	var order []string
	enter := func(name string, maxRuns int) *contender {
		return &contender{name: name, maxRuns: maxRuns, run: func(context.Context) (sample, error) {
			order = append(order, name)
			return sample{value: float64(len(order))}, nil
		}}
	}
	c := &comparison{contenders: []*contender{enter("a", 0), enter("b", 0), enter("slow", 1)}, turns: 2, maxTurns: 5}
	r := &rig{Options: Options{Rounds: 3, Progress: io.Discard}, report: &Report{}}
	if err := r.compare(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(order, " "), "a b slow b a a b b a a b"; got != want {
		t.Errorf("order = %s, want %s", got, want)
	}
	if got, want := c.contenders[0].values, []float64{1, 5, 6, 9, 10}; !slices.Equal(got, want) {
		t.Errorf("a's values = %v, want %v", got, want)
	}
}

func measured() *comparison {
	return &comparison{title: "a < b", unit: millis, contenders: []*contender{
		{name: "a", values: []float64{2, 2, 2, 2, 2, 8}},
		{name: "b", values: []float64{4, 4, 4, 4, 4, 16}},
		{name: "c", values: []float64{1, 1, 1, 1, 1, 4}, doubt: "not warm"},
		{name: "slow", values: []float64{200, 400}, maxRuns: 2},
	}}
}

func TestFindings(t *testing.T) {
	for target, want := range map[target]string{
		atMost(2, "b", "a"):     "b ≤ 2 × a: 4.00 ms against 2.00 ms: 2.00, met",
		atMost(1.9, "b", "a"):   "b ≤ 1.9 × a: 4.00 ms against 2.00 ms: 2.00, MISSED",
		atLeast(0.5, "a", "b"):  "a ≥ 0.5 × b: 2.00 ms against 4.00 ms: 0.500, met",
		atMost(5, "b", ""):      "b ≤ 5 ms: 4.00 ms (4.00 ms to 16.0 ms), undecided",
		atMost(1, "c", "a"):     "c ≤ 1 × a: 1.00 ms against 2.00 ms: 0.500, UNVERIFIED",
		atLeast(1, "a", "c"):    "a ≥ 1 × c: 2.00 ms against 1.00 ms: 2.00, UNVERIFIED",
		atLeast(1, "a", "gone"): "a ≥ 1 × gone: not measured",
		ratio("slow", "a"):      "slow ÷ a: 300 ms against 2.00 ms: 150 (range 100 to 200)",

		{of: "b", against: "a", difference: true, relation: below, bound: 8}: "b ≤ a + 8 ms: 4.00 ms against 2.00 ms: 2.00 ms (2.00 ms to 8.00 ms), met",
	} {
		if f := measured().find(target); f.Target+": "+f.String() != want {
			t.Errorf("got  %s: %v\nwant %s", f.Target, f, want)
		}
	}
}

func TestMeansShowACostThatFallsOnFewTurns(t *testing.T) {
	even, spiky := &contender{values: []float64{1, 1, 1, 1, 1, 1}}, &contender{values: []float64{1, 1, 1, 1, 1, 7}}
	byMedian, byMean := (&comparison{}).between(spiky, even, false), (&comparison{byMean: true}).between(spiky, even, false)
	if byMedian.Value != 1 || byMean.Value != 2 {
		t.Errorf("ratio = %v by median and %v by mean, want 1 and 2", byMedian.Value, byMean.Value)
	}
}

func TestReportShowsDoubts(t *testing.T) {
	r := &Report{results: []*result{measured().result()}}
	if r.doubts() == nil || !strings.Contains(r.Markdown(), "c: not warm") || !strings.Contains(r.Chart(), "unverified") {
		t.Errorf("a doubt is hidden: %v\n%s\n%s", r.doubts(), r.Markdown(), r.Chart())
	}
	if err := xml.Unmarshal([]byte(r.Chart()), new(struct{})); err != nil || strings.Contains(r.Chart(), "NaN") {
		t.Errorf("the chart is malformed: %v\n%s", err, r.Chart())
	}
}

func TestSavedRunsGiveOneTable(t *testing.T) {
	dir := t.TempDir()
	var report *Report
	for _, run := range []struct{ on, measured string }{{postgreSQL, "1"}, {standalone, "2"}, {controlPlane, "3"}, {standalone, "4"}} {
		report = &Report{results: []*result{{Title: "Job", On: run.on, Findings: []finding{{"a ≤ b", run.measured, met}}}}}
		if err := report.Save(dir); err != nil {
			t.Fatal(err)
		}
	}
	const want = "| Job | a ≤ b | 4, met | 3, met |\n| Job, on PostgreSQL | a ≤ b | 1, met |  |\n"
	if got := report.Markdown(); !strings.HasSuffix(got, "|---|\n"+want) {
		t.Errorf("the report does not end in\n%s\n%s", want, got)
	}
}

func TestClaims(t *testing.T) {
	const (
		hits    = `catproxy_reads_total{outcome="hit"} `
		listed  = `catproxy_reads_total{outcome="listed"} `
		probed  = `catproxy_reads_total{outcome="probed"} `
		listing = `catproxy_own_statement_duration_seconds_count{purpose="listing"} 1` + "\n"
		age     = "# TYPE catproxy_generation_age_seconds gauge\ncatproxy_generation_age_seconds "
	)
	for _, tt := range []struct {
		claim claim
		after string
		want  bool
	}{
		{warm, hits + "1e+03\n" + probed + "1\n", true},
		{warm, hits + "1\n" + probed + "1\n", false},
		{warm, listed + "100\n" + listing, false},
		{warm, hits + "1\n" + `catproxy_reads_total{outcome="light"} 1`, false},
		{warm, "", false},
		{oneColdProbe, probed + "1\n" + age + "0.01\n", true},
		{oneColdProbe, probed + "1\n" + age + "0.5\n", false},
		{oneColdProbe, listed + "1\n" + listing + age + "0.01\n", false},
		{coldWalk, listed + "100\n" + listing, true},
		{coldWalk, listed + "100\n", false},
	} {
		a := activity{after: parseMetrics(tt.after), took: 20 * time.Millisecond}
		if got := tt.claim.holds(a); got != tt.want {
			t.Errorf("%s, given %v: got %t", tt.claim.name, a, got)
		}
	}
}
