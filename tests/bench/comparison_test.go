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
	c := &comparison{contenders: []*contender{enter("a", 0), enter("b", 0), enter("slow", 1)}, turns: 2, maxRounds: 2}
	r := &rig{Options: Options{Rounds: 5, Progress: io.Discard}, report: &Report{}}
	if err := r.compare(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(order, " "), "a b slow b a b a a b"; got != want {
		t.Errorf("order = %s, want %s", got, want)
	}
	if got, want := c.contenders[0].rounds, []float64{3, 7.5}; !slices.Equal(got, want) {
		t.Errorf("a's rounds = %v, want %v", got, want)
	}
}

func measured() *comparison {
	return &comparison{title: "a < b", unit: millis, contenders: []*contender{
		{name: "a", rounds: []float64{2, 90, 1}},
		{name: "b", rounds: []float64{4}},
		{name: "c", rounds: []float64{1}, doubt: "not warm"},
	}}
}

func TestJudge(t *testing.T) {
	for target, want := range map[target]verdict{
		atMost(2, "b", "a"):     {"2.00 ×", met},
		atMost(1.9, "b", "a"):   {"2.00 ×", missed},
		atLeast(0.5, "a", "b"):  {"0.500 ×", met},
		atLeast(0.6, "a", "b"):  {"0.500 ×", missed},
		atMost(3, "b", ""):      {"4.00 ms", missed},
		atMost(1, "c", "a"):     {"0.500 ×", unverified},
		atLeast(1, "a", "c"):    {"2.00 ×", unverified},
		atLeast(1, "a", "gone"): {"", notMeasured},

		{of: "b", against: "a", difference: true, bound: 2}: {"2.00 ms", met},
	} {
		if got := measured().judge(target); got != want {
			t.Errorf("%s: got %v, want %v", target.describe(millis), got, want)
		}
	}
}

func TestReportShowsDoubts(t *testing.T) {
	r := &Report{comparisons: []*comparison{measured()}}
	if r.doubts() == nil || !strings.Contains(r.Markdown(), "c: not warm") || !strings.Contains(r.Chart(), "unverified") {
		t.Errorf("a doubt is hidden: %v\n%s\n%s", r.doubts(), r.Markdown(), r.Chart())
	}
	if err := xml.Unmarshal([]byte(r.Chart()), new(struct{})); err != nil {
		t.Errorf("the chart is not XML: %v", err)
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
