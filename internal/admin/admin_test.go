package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/stats"
)

var etl = stats.Client{Login: "etl"}

func withCache() stats.Gauges { return stats.Gauges{CacheLimit: 1 << 20} }

// options returns those of a proxy whose upstream answers.
func options(recorder *stats.Recorder) Options {
	reach := NewReach(func(context.Context) error { return nil })
	reach.Note(nil)
	return Options{
		Stats: recorder, Reach: reach, Ready: reach.Check, Flush: func() {},
		Listening: func() []string { return []string{"[::]:6543"} },
		Version:   "v1.2.3", Upstream: "duckgres.internal:5432",
	}
}

func serve(o Options, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler(o).ServeHTTP(w, r)
	return w
}

func TestEndpointsAnswerByAnyHostName(t *testing.T) {
	down := func(context.Context) error { return errors.New("upstream refuses connections") }
	up := func(ctx context.Context) error {
		if _, ok := ctx.Deadline(); !ok {
			return errors.New("no deadline")
		}
		return nil
	}
	for _, tc := range []struct {
		name, path string
		ready      func(context.Context) error
		status     int
		body       string
	}{
		{"alive although not ready", "/healthz", down, 200, "ok"},
		{"ready", "/readyz", up, 200, "ok"},
		{"not ready", "/readyz", down, 503, "upstream refuses connections"},
		{"metrics", "/metrics", up, 200, `catproxy_reads_total{outcome="hit"} 0`},
		{"runtime metrics", "/metrics", up, 200, "go_goroutines"},
		{"page", "/", up, 200, "No catalog reads yet"},
		{"live page", "/?live", up, 200, `http-equiv="refresh" content="5; url=./?live"`},
		{"style", "/style.css", up, 200, "color-scheme"},
		{"icon", "/icon.svg", up, 200, "<svg"},
		{"no template", "/page.html", up, 404, ""},
		{"no flush by GET", "/flush", up, 405, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := options(stats.New("on", nil))
			o.Ready = NewReach(tc.ready).Check
			o.Flush = func() { t.Error("flushed") }
			w := serve(o, httptest.NewRequest(http.MethodGet, "http://catproxy.test:9543"+tc.path, http.NoBody))
			if w.Code != tc.status || !strings.Contains(w.Body.String(), tc.body) {
				t.Errorf("got %d %q, want %d with %q", w.Code, w.Body, tc.status, tc.body)
			}
			csp := w.Header().Get("Content-Security-Policy")
			if !strings.HasPrefix(csp, "default-src 'none'") {
				t.Errorf("Content-Security-Policy is %q", csp)
			}
		})
	}
}

func TestFlush(t *testing.T) {
	for _, tc := range []struct {
		name, host, origin, site string
		status                   int
	}{
		{"curl", "127.0.0.1:9543", "", "", 200},
		{"curl by name", "catproxy.test:9543", "", "", 200},
		{"own page", "127.0.0.1:9543", "http://127.0.0.1:9543", "same-origin", 303},
		{"own page as localhost", "localhost:9543", "http://localhost:9543", "same-origin", 303},
		{"own page over IPv6", "[::1]:9543", "http://[::1]:9543", "same-origin", 303},
		{"own page without fetch metadata", "192.0.2.1:9543", "http://192.0.2.1:9543", "", 303},
		{"other site", "127.0.0.1:9543", "https://other.test", "cross-site", 403},
		{"other site without fetch metadata", "192.0.2.1:9543", "http://other.test", "", 403},
		{"other port", "localhost:9543", "http://localhost:3000", "same-site", 403},
		{"other scheme", "localhost", "https://localhost", "cross-site", 403},
		{"sandboxed frame", "192.0.2.1:9543", "null", "", 403},
		{"origin stripped", "127.0.0.1:9543", "", "cross-site", 403},
		{"rebound name", "other.test:9543", "http://other.test:9543", "same-origin", 403},
		{"rebound name without fetch metadata", "other.test:9543", "http://other.test:9543", "", 403},
		{"rebound name behind a reverse proxy", "127.0.0.1:9543", "https://other.test", "same-origin", 403},
		{"rebound lookalike", "127.0.0.1.other.test", "http://127.0.0.1.other.test", "", 403},
	} {
		t.Run(tc.name, func(t *testing.T) {
			flushed := false
			r := httptest.NewRequest(http.MethodPost, "http://"+tc.host+"/flush", http.NoBody)
			r.Header.Set("Origin", tc.origin)
			r.Header.Set("Sec-Fetch-Site", tc.site)
			o := options(stats.New("on", nil))
			o.Flush = func() { flushed = true }
			w := serve(o, r)
			if w.Code != tc.status || flushed != (tc.status != http.StatusForbidden) {
				t.Errorf("status %d, flushed %v; want status %d", w.Code, flushed, tc.status)
			}
		})
	}
}

var markup = regexp.MustCompile(`(<[^>]*>|\s)+`)

// pageText returns the words of the page at an address.
func pageText(o Options, address string) string {
	body := serve(o, httptest.NewRequest(http.MethodGet, address, http.NoBody)).Body.String()
	return html.UnescapeString(markup.ReplaceAllString(body, " "))
}

// wantText checks that a text has each of want, and none of never.
func wantText(t *testing.T, text string, want, never []string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("the page lacks %q:\n%s", part, text)
		}
	}
	for _, part := range never {
		if strings.Contains(text, part) {
			t.Errorf("the page has %q:\n%s", part, text)
		}
	}
}

func TestPageSaysWhatMatters(t *testing.T) {
	probe := stats.Read{Outcome: outcome.Probed, Statement: "exists", Scans: true, Took: time.Millisecond}
	compared := stats.Read{
		Outcome: outcome.Hit, Statement: "exists", Scans: true,
		Took: 90001 * time.Millisecond, Direct: 90 * time.Second, Verdict: outcome.Agree,
	}
	mismatch := compared
	mismatch.Verdict = outcome.Mismatch
	for _, tc := range []struct {
		name, mode, host string
		gauges           stats.Gauges
		reads            []stats.Read
		want, never      []string
	}{
		{
			name: "addresses",
			want: []string{"Clients connect to port 6543 of any interface Upstream duckgres.internal:5432 reachable"},
		},
		{
			name: "relay", mode: "off", gauges: withCache(),
			want:  []string{"plain relay", "Connections"},
			never: []string{"Flush", "sped up", "Cache"},
		},
		{name: "no cache", want: []string{"--cache-size is 0"}, never: []string{"Flush"}},
		{name: "by IP address", gauges: withCache(), want: []string{"Flush cache"}, never: []string{"host name"}},
		{
			name: "by host name", host: "catproxy.test", gauges: withCache(),
			want:  []string{"open this page by IP address"},
			never: []string{"Flush cache"},
		},
		{name: "a lake", gauges: stats.Gauges{CacheLimit: 1, HasGeneration: true}, want: []string{"Generation"}},
		{
			name: "PostgreSQL", gauges: withCache(), reads: []stats.Read{{Outcome: outcome.Hit}},
			never: []string{"Generation", "Scans"},
		},
		{
			name: "metadata database down", gauges: stats.Gauges{Watcher: "down"},
			want: []string{"--catalog-dsn does not answer"},
		},
		{
			name: "probes alone", reads: []stats.Read{probe, probe},
			want: []string{
				"Reads sped up unknown 0 of 2 catalog reads; 2 not timed", "Scans avoided 2",
				"Net time saved not known yet", "Direct read unknown",
				"Saved unknown on 2 reads",
			},
			never: []string{" 0 s "},
		},
		{
			name: "verified", reads: []stats.Read{probe, compared, probe},
			want: []string{
				"Reads sped up 33.3% 1 of 3 catalog reads; 1 not timed", "1 agreed", "1 still ran",
				"Net time saved 1.5 min 1.5 min saved less 1 ms added; it leaves out 1 read whose",
				"Direct read 1.5 min from 1 direct read", "verified (1 read) --verify chose",
				"Do not judge the gain by this run.", "1 of 3 reads waited for the upstream's answer too",
			},
		},
		{
			name: "seldom verified", reads: append(slices.Repeat([]stats.Read{probe}, 10), compared),
			never: []string{"Do not judge"},
		},
		{
			name:  "a miss that has waited for checks",
			reads: []stats.Read{{Outcome: outcome.Miss, Statement: "a", Took: 3 * time.Second, Direct: time.Second}},
			want:  []string{"Net time lost 2 s", "Lost 2 s to catproxy's checks"},
		},
		{
			name: "shadow", mode: "shadow", reads: []stats.Read{compared},
			want: []string{
				"Mismatches 0 1 agreed", "Would have saved 1.5 min", "1 hit · 1 ms", "Would save 1.5 min",
				"Clients waited 1.5 min",
			},
			never: []string{"saved 0 s", "verified", "No answer has been compared.", "Do not judge"},
		},
		{
			name: "shadow in a transaction", mode: "shadow",
			reads: []stats.Read{{Outcome: outcome.Passed, WhyUncached: "shadow_transaction"}},
			want:  []string{"leave out what it would gain on 1 read that shadow mode cannot try"},
		},
		{
			name: "shadow with reads in transactions alone", mode: "shadow",
			reads: []stats.Read{{Outcome: outcome.Probed, Took: time.Second, Direct: time.Second, Foreseen: true}},
			want: []string{
				"No answer has been compared.", "only in transactions is never compared", "--mode on and --verify",
			},
			never: []string{"compared yet"},
		},
		{
			name: "shadow before any read", mode: "shadow",
			want:  []string{"nothing compared yet"},
			never: []string{"No answer has been compared."},
		},
		{
			name: "words", gauges: stats.Gauges{CacheLimit: 1, HasGeneration: true},
			want: []string{"Scan To list tables, duckgres fetches", "Generation The version of the lake's schema."},
		},
		{
			name: "mismatch", reads: []stats.Read{mismatch},
			want: []string{"staleness does not explain it", "1 mismatched"},
		},
		{
			name: "pass-through",
			reads: []stats.Read{{
				Outcome: outcome.Passed, Statement: "slow", WhyUncached: "private_oids",
				Scans: true, WhyScanned: "may_fail", Culprit: "the cast to int4", Took: 3 * time.Second,
			}},
			want: []string{
				"slow 1 passed · 3 s", "Waited 3 s", "Why scans were not avoided Reason Reads Waited may_fail",
				reason.MayFail.Explain() + " The cause is the cast to int4." +
					" What you can do: " + reason.MayFail.Advice().Operator +
					" For the author of the SQL: " + reason.MayFail.Advice().Author,
			},
			never: []string{reason.PrivateOIDs.Advice().Author},
		},
		{
			name: "a loss", mode: "shadow",
			reads: []stats.Read{{
				Outcome: outcome.Light, Statement: "s", Scans: true,
				Took: time.Second, Direct: time.Second, Foreseen: true, Cost: 3 * time.Second,
			}},
			want: []string{
				"Would have lost 2 s", "Would be sped up 0% 0 of 1 catalog read; 1 would be slower",
				"Would lose 2 s", "no_gain (1 read)",
			},
		},
		{
			name:  "no text",
			reads: []stats.Read{{Outcome: outcome.Passed, WhyUncached: "too_complex", Took: time.Second}},
			want:  []string{"text is not kept, such as very long ones 1 passed · 1 s"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			recorder := stats.New(cmp.Or(tc.mode, "on"), func() stats.Gauges { return tc.gauges })
			for _, read := range tc.reads {
				recorder.Login(etl).Read(read)
			}
			text := pageText(options(recorder), "http://"+cmp.Or(tc.host, "127.0.0.1")+"/")
			wantText(t, text, tc.want, tc.never)
		})
	}
}

func TestStatementsAreListedAsTheViewAsks(t *testing.T) {
	recorder := stats.New("on", nil)
	login := recorder.Login(etl)
	for i := range shownStatements {
		login.Read(stats.Read{Outcome: outcome.Miss, Statement: fmt.Sprint("slow", i), Took: time.Minute})
	}
	login.Read(stats.Read{Outcome: outcome.Miss, Statement: "saver", Took: time.Second})
	login.Read(stats.Read{Outcome: outcome.Hit, Statement: "saver"})
	for address, want := range map[string]int{"/": -1, "/?saved": 0, "/?all": shownStatements} {
		listed := regexp.MustCompile(`slow\d|saver`).FindAllString(pageText(options(recorder), address), -1)
		if slices.Index(listed, "saver") != want {
			t.Errorf("%s lists %v", address, listed)
		}
	}
}
