package cache

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/chromium"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// These tests hold each figure between two bounds that are true at any speed: the time for
// which the tap held a reply back, and the time on a stopwatch at the client.

// A span is the least and the most that some seconds can be.
type span struct{ least, most float64 }

func (s span) plus(t span) span  { return span{s.least + t.least, s.most + t.most} }
func (s span) minus(t span) span { return span{s.least - t.most, s.most - t.least} }

func (s span) want(t *testing.T, what string, got float64) {
	t.Helper()
	const rounding = 0.001
	if !(got >= s.least-rounding && got <= s.most+rounding) {
		t.Errorf("%s is %.4f s, and by the client's times it is from %.4f to %.4f", what, got, s.least, s.most)
	}
}

// stopwatch times a read at the client. It stops after one more round trip, since catproxy
// may stop its own clock just after the client has the reply.
func stopwatch(r *rig.Rig, s *harness.Session, meanwhile func(), sql string, params ...string) span {
	r.T.Helper()
	began := time.Now()
	finish := r.Start(s, sql, params...)
	meanwhile()
	r.Must(finish().Err())
	s.Run(statsSQL)
	return span{0, time.Since(began).Seconds()}
}

func timed(r *rig.Rig, s *harness.Session, sql string, params ...string) span {
	r.T.Helper()
	return stopwatch(r, s, func() {}, sql, params...)
}

// timedSlow makes the upstream's reply to the client's statement late enough to stand out.
func timedSlow(r *rig.Rig, s *harness.Session, sql string, params ...string) span {
	r.T.Helper()
	const late = 150 * time.Millisecond
	hold := r.Tap.HoldReply(func(statement harness.Statement) bool { return statement.SQL == r.Expand(sql) })
	took := stopwatch(r, s, func() {
		r.Await(hold)
		time.AfterFunc(late, hold.Release)
	}, sql, params...)
	return span{late.Seconds(), took.most}
}

// A story is what SHOW catproxy.stats and /metrics say.
type story struct {
	*rig.Rig
	shown   map[string]string
	metrics rig.Metrics
}

func tell(r *rig.Rig, s *harness.Session) story {
	return story{r, showStats(s), rig.Scrape(r.T, r.Proxy)}
}

// want checks that a row and the sum of some series agree, and are within a span.
func (s story) want(within span, row string, series ...string) {
	s.T.Helper()
	shown, err := strconv.ParseFloat(s.shown[row], 64)
	s.Must(err)
	var scraped float64
	for _, name := range series {
		scraped += s.metrics.Value(s.T, "catproxy_"+name)
	}
	if within.want(s.T, row, shown); math.Abs(shown-scraped) > 0.001 {
		s.T.Errorf("%s is %v, and %v come to %v", row, shown, series, scraped)
	}
}

func (s story) wantWaited(within span) {
	s.T.Helper()
	var series []string
	for _, outcome := range strings.Fields("hit probed listed light miss passed") {
		series = append(series, `read_duration_seconds_sum{outcome="`+outcome+`"}`)
	}
	s.want(within, "read_seconds", series...)
}

func exactly(n float64) span { return span{n, n} }

// wantShown checks the first duration in an element of the page.
func wantShown(t *testing.T, b *chromium.Browser, selector string, within span) {
	t.Helper()
	text := b.Text(selector)
	shown, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
	rig.Must(t, err)
	span{0.95*within.least - 0.001, 1.05*within.most + 0.001}.want(t, selector, shown.Seconds()) // the page has as few as two digits
}

// A pageCheck looks at the status page once the reads are over.
type pageCheck func(*testing.T, *chromium.Browser)

func TestFiguresAgreeWithTheClientsStopwatch(t *testing.T) {
	rig.Parallel(t)
	lake, parent := rig.NewLake(t, harness.NewDuck(t)), t
	pages := map[string]func(*testing.T, *chromium.Browser){}
	for name, scenario := range map[string]struct {
		run   func(*rig.Rig, *harness.Session) pageCheck
		flags []string
	}{
		"unknown, then measured": {run: savingsOnceMeasured},
		"shadow":                 {savingsInShadowMode, []string{"--mode", "shadow"}},
		"verified":               {noSavingsWhenVerified, []string{"--verify", "1"}},
		"passed":                 {run: passedReads},
	} {
		r := lake.WithProxy(parent, scenario.flags...)
		t.Run(name, func(t *testing.T) {
			r.T = t
			check := scenario.run(r, r.Connect())
			pages[name] = func(t *testing.T, b *chromium.Browser) {
				b.Open("http://" + r.Proxy.AdminAddr)
				b.ExpectText("#route", "Clients connect to "+r.Proxy.Addr, "Upstream "+r.Tap.Addr)
				check(t, b)
			}
		})
	}
	t.Run("in Chromium", func(t *testing.T) {
		browser := chromium.Start(t)
		for name, check := range pages {
			t.Run(name, func(t *testing.T) { check(t, browser.In(t)) })
		}
	})
}

// addedSoFar returns the time that catproxy's statements have taken before any read.
func addedSoFar(r *rig.Rig, s *harness.Session) span {
	added, err := strconv.ParseFloat(showStats(s)["added_seconds"], 64)
	if r.Must(err); added == 0 {
		r.T.Error("the login's check is not counted")
	}
	return exactly(added)
}

func savingsOnceMeasured(r *rig.Rig, s *harness.Session) pageCheck {
	var waited, saved span
	added := addedSoFar(r, s)
	for i := range 5 {
		waited = waited.plus(timed(r, s, rig.ExistsSQL, "@", fmt.Sprint("t", i)))
	}
	unmeasured := tell(r, s)
	unmeasured.want(exactly(0), "sped_up", `sped_up_total{mode="on",basis="forwarded"}`)
	unmeasured.want(exactly(5), "awaiting_timing", "reads_awaiting_timing")
	unmeasured.want(exactly(5), "scans_avoided", `scans_avoided_total{mode="on"}`)
	if page := rig.Page(r.T, r.Proxy, "/"); unmeasured.shown["saved_seconds"] != "NaN" || !strings.Contains(page, "not known yet") {
		r.T.Errorf("with nothing measured, saved_seconds is %s, and the page says %s", unmeasured.shown["saved_seconds"], page)
	}

	direct := timedSlow(r, s, rig.ExistsSQL+" /* catproxy:bypass */", "@", "t0")
	waited = waited.plus(direct)
	for range 6 {
		hit := timed(r, s, rig.ExistsSQL, "@", "t0")
		waited, saved = waited.plus(hit), saved.plus(direct.minus(hit))
	}
	measured := tell(r, s)
	measured.wantWaited(waited)
	measured.want(saved, "saved_seconds", "saved_seconds_total")
	measured.want(exactly(6), "sped_up_forwarded", `sped_up_total{mode="on",basis="forwarded"}`)
	measured.want(exactly(1), "scans_paid", `scans_paid_total{mode="on",reason="bypassed"}`)

	return func(t *testing.T, b *chromium.Browser) {
		b.ExpectText("#tiles", "Reads sped up 50% 6 of 12", "Scans avoided 11 1 still ran", "it leaves out 5 reads")
		b.ExpectText("article", "6 hit", "1 passed", "from 1 run", "bypassed (1 read)", "What you can do: Nothing.")
		wantShown(t, b, "#saved b", saved.minus(added))
		wantShown(t, b, "#waited dd", waited)
		wantShown(t, b, "article dl > :nth-child(2) dd", direct)
		wantShown(t, b, "article dl > :nth-child(3) dd", saved)
	}
}

// comparedReads makes three reads that catproxy answers and the upstream is slow to. It returns
// their time, and that of catproxy's own answers.
func comparedReads(r *rig.Rig, s *harness.Session) (waited, own span) {
	for range 3 {
		waited = waited.plus(timedSlow(r, s, rig.ExistsSQL, "@", "orders"))
	}
	return waited, span{0, waited.most - waited.least}
}

func savingsInShadowMode(r *rig.Rig, s *harness.Session) pageCheck {
	added := addedSoFar(r, s)
	waited, own := comparedReads(r, s)
	saved := waited.minus(own)
	told := tell(r, s)
	told.wantWaited(waited)
	told.want(saved, "shadow_saved_seconds", "shadow_saved_seconds_total")
	told.want(exactly(0), "saved_seconds", "saved_seconds_total")
	told.want(exactly(3), "compared_agree", `comparisons_total{mode="shadow",verdict="agree"}`)
	told.want(exactly(3), "scans_avoided", `scans_avoided_total{mode="shadow"}`)

	return func(t *testing.T, b *chromium.Browser) {
		b.ExpectText("#tiles > :first-child", "Would have")
		b.ExpectText("#verdicts", "Mismatches 0 3 agreed")
		net := saved.minus(added)
		if strings.Contains(b.Text("#saved"), "lost") {
			net = added.minus(saved)
		}
		wantShown(t, b, "#saved b", net)
		wantShown(t, b, "#outcome-hit > :last-child", span{0, own.most / 2})
		wantShown(t, b, "article dl > :nth-child(3) dd", saved)
	}
}

func noSavingsWhenVerified(r *rig.Rig, s *harness.Session) pageCheck {
	added := addedSoFar(r, s)
	waited, own := comparedReads(r, s)
	told := tell(r, s)
	told.wantWaited(waited)
	told.want(own.plus(added), "added_seconds", `added_seconds_total{mode="on"}`)
	told.want(exactly(0), "saved_seconds", "saved_seconds_total")
	told.want(exactly(3), "scans_paid", `scans_paid_total{mode="on",reason="verified"}`)

	return func(t *testing.T, b *chromium.Browser) {
		b.ExpectText("#tiles", "Reads sped up 0%", "Scans avoided 0 3 still ran", "3 agreed")
		b.ExpectText("article", "verified (3 reads)", "mean of 3 direct reads")
		wantShown(t, b, "#waited dd", waited)
	}
}

func passedReads(r *rig.Rig, s *harness.Session) pageCheck {
	const from = " from information_schema.columns"
	long := "select " + strings.Repeat("column_name, ", 50) + "random() + 1.5e3"
	var waited span
	for _, sql := range []string{
		long + " as first" + from,
		long + " as second" + from,
		"select 1; select random()" + from,
		"select random(), '" + strings.Repeat("x", 100<<10) + "'" + from + " limit 1",
	} {
		waited = waited.plus(timedSlow(r, s, sql))
	}
	told := tell(r, s)
	told.wantWaited(waited)
	told.want(exactly(4), "reads_passed", `reads_total{outcome="passed"}`)

	return func(t *testing.T, b *chromium.Browser) {
		wantShown(t, b, "#waited dd", waited)
		label := strings.Replace(long, "1.5e3", "?", 1)
		b.ExpectText("#statements", label+" as first"+from, label+" as second"+from, "volatile_function (1 read)",
			"The cause is the function random. What you can do:", "send the rest as a statement of its own")
	}
}
