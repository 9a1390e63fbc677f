package admin

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/stats"
)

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
		{"ready by default", "/readyz", nil, 200, "ok"},
		{"not ready", "/readyz", down, 503, "upstream refuses connections"},
		{"metrics", "/metrics", nil, 200, `catproxy_reads_total{outcome="hit"} 0`},
		{"runtime metrics", "/metrics", nil, 200, "go_goroutines"},
		{"page", "/", nil, 200, "No catalog reads yet"},
		{"live page", "/?live", nil, 200, `http-equiv="refresh"`},
		{"style", "/style.css", nil, 200, "color-scheme"},
		{"icon", "/icon.svg", nil, 200, "<svg"},
		{"no template", "/page.html", nil, 404, ""},
		{"no flush by GET", "/flush", nil, 405, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := Options{Stats: stats.New(nil), Ready: tc.ready, Flush: func() { t.Error("flushed") }}
			w := serve(o, httptest.NewRequest(http.MethodGet, "http://catproxy.test:9543"+tc.path, http.NoBody))
			if w.Code != tc.status || !strings.Contains(w.Body.String(), tc.body) {
				t.Errorf("got %d %q, want %d with %q", w.Code, w.Body, tc.status, tc.body)
			}
			if csp := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") {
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
			w := serve(Options{Stats: stats.New(nil), Flush: func() { flushed = true }}, r)
			if w.Code != tc.status || flushed != (tc.status != http.StatusForbidden) {
				t.Errorf("status %d, flushed %v; want status %d", w.Code, flushed, tc.status)
			}
		})
	}
}

func TestPageSaysWhatMatters(t *testing.T) {
	for _, tc := range []struct {
		name, mode string
		gauges     stats.Gauges
		record     func(*stats.Recorder)
		want       []string
	}{
		{name: "relay", mode: "off", want: []string{"plain relay"}},
		{name: "metadata database down", gauges: stats.Gauges{Watcher: "down"}, want: []string{"does not answer"}},
		{
			name: "shadow", mode: "shadow",
			record: func(r *stats.Recorder) { r.Compared(true, stats.Agree, 90e9) },
			want:   []string{"Would have saved", "1.5 min"},
		},
		{
			name:   "mismatch",
			record: func(r *stats.Recorder) { r.Compared(false, stats.Mismatch, 0) },
			want:   []string{"staleness does not explain it"},
		},
		{
			name:   "pass-through",
			record: func(r *stats.Recorder) { r.Login("id").Read(stats.Read{Outcome: stats.Passed, Reason: "bypass"}) },
			want:   []string{"Because of &lt;bypass&gt;."},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			recorder := stats.New(func() stats.Gauges { return tc.gauges })
			if tc.record != nil {
				tc.record(recorder)
			}
			o := Options{Stats: recorder, Mode: tc.mode, Explain: func(s string) string { return "Because of <" + s + ">." }}
			body := serve(o, httptest.NewRequest(http.MethodGet, "/", http.NoBody)).Body.String()
			for _, want := range tc.want {
				if !strings.Contains(body, want) {
					t.Errorf("the page lacks %q:\n%s", want, body)
				}
			}
		})
	}
}
