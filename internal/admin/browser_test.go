package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/stats"
)

const fitsWindow = "document.documentElement.scrollWidth <= innerWidth"

// site serves the admin port for a recorder, and counts its flushes.
func site(t *testing.T, recorder *stats.Recorder) (url string, flushes *atomic.Int32) {
	flushes = new(atomic.Int32)
	server := httptest.NewServer(Handler(Options{
		Stats: recorder,
		Flush: func() { flushes.Add(1) },
		Explain: func(string) string {
			return "The transaction may have changed the catalog, so only the upstream knows."
		},
		Version: "v1.2.3", Upstream: "duckgres.internal:5432", Mode: "on",
	}))
	t.Cleanup(server.Close)
	return server.URL, flushes
}

// busyRecorder returns a recorder with something in every section of the page.
func busyRecorder() *stats.Recorder {
	r := stats.New(func() stats.Gauges {
		return stats.Gauges{
			CacheBytes: 7 << 20, CacheLimit: 256 << 20, CacheEntries: 3173,
			Generation: 8235, GenerationAge: 400 * time.Millisecond, HasGeneration: true, Invalidations: 12, Parses: 41,
		}
	})
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	const (
		exists  = "SELECT $1 FROM information_schema.tables WHERE table_schema = $2 AND table_name = $3 LIMIT $4"
		columns = "SELECT column_name, data_type, is_nullable FROM information_schema.columns " +
			"WHERE table_schema = $1 AND table_name = $2 ORDER BY ordinal_position"
	)
	login := r.Login("etl")
	for i := range 40 {
		r.Run(ended) // takes one sample
		r.Opened()
		for range 3 * i {
			login.Read(stats.Read{Outcome: stats.Hit, Statement: exists, Took: 21 * time.Microsecond, Saved: 280 * time.Millisecond})
		}
		login.Read(stats.Read{Outcome: stats.Probed, Statement: exists, Took: 10 * time.Millisecond, Saved: time.Second})
		login.Read(stats.Read{Outcome: stats.Miss, Statement: columns, Took: 130 * time.Millisecond})
		login.Read(stats.Read{Outcome: stats.Passed, Reason: "after_ddl", Statement: columns, Took: time.Second})
		r.Own("probe", 10*time.Millisecond)
		r.Own("generation", 7*time.Millisecond)
		r.Compared(false, stats.Agree, 0)
	}
	r.Refused("too_many_connections")
	r.Uncached("temp_table")
	return r
}

func TestInChromium(t *testing.T) {
	chromium := startBrowser(t)

	t.Run("empty page", func(t *testing.T) {
		b := chromium.in(t)
		url, _ := site(t, stats.New(nil))
		b.emulate(1240, "light")
		b.open(url)
		b.expect("document.querySelector('.notice').innerText.startsWith('No catalog reads yet')", "true")
		b.expect("/NaN|Inf/.test(document.body.innerText)", "false")
		b.screenshot("empty")
	})

	for _, tc := range []struct {
		name, scheme, background string
		width                    int
	}{
		{"light", "light", "rgb(245, 246, 248)", 1240},
		{"dark", "dark", "rgb(15, 19, 24)", 1240},
		{"phone", "light", "rgb(245, 246, 248)", 390},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := chromium.in(t)
			url, _ := site(t, busyRecorder())
			b.emulate(tc.width, tc.scheme)
			b.open(url)
			b.expect("getComputedStyle(document.body).backgroundColor", tc.background)
			b.expect("[...document.querySelectorAll('path.line')].map(p => p.getBoundingClientRect().height > 50)", "true,true")
			b.expect("performance.getEntriesByType('resource').every(r => r.name.startsWith(origin))", "true")
			b.expect(fitsWindow, "true")
			if complaints := b.seen("Log.entryAdded"); complaints != nil {
				t.Errorf("the console has %s", complaints)
			}
			b.screenshot(tc.name)
		})
	}

	t.Run("hostile statements stay text", func(t *testing.T) {
		b := chromium.in(t)
		statements := []string{
			`SELECT "<script>document.title = 'run'</script>"`,
			`SELECT "</code></td></table><img src=x onerror=document.title='run'>"`,
			`SELECT "<style>body { display: none }</style><meta http-equiv=refresh content=0;url=/healthz>"`,
			"SELECT \"{{.Version}} &lt; \u202e reversed <!--",
			strings.Repeat("W", 4000),
		}
		recorder := stats.New(nil)
		for i, text := range statements {
			recorder.Login("etl").Read(stats.Read{Outcome: stats.Miss, Statement: text, Took: time.Hour >> i})
		}
		url, _ := site(t, recorder)
		b.emulate(1240, "light")
		b.open(url)
		for i, text := range statements {
			b.expect(fmt.Sprintf("document.querySelectorAll('.sql')[%d].textContent", i), text)
		}
		b.expect("document.querySelectorAll('.sql *, script').length", "0")
		b.expect("document.title", "catproxy status")
		b.expect(fitsWindow, "true")
		b.screenshot("hostile")
	})

	t.Run("the button flushes", func(t *testing.T) {
		b := chromium.in(t)
		url, flushes := site(t, stats.New(nil))
		b.open(url)
		b.click("button")
		b.expect("document.querySelector('[role=status]').innerText", "The cache was flushed.")
		if n := flushes.Load(); n != 1 {
			t.Errorf("%d flushes, want 1", n)
		}
	})

	t.Run("a foreign page cannot flush", func(t *testing.T) {
		b := chromium.in(t)
		url, flushes := site(t, stats.New(nil))
		foreign := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/flush"><button>`, url)
		}))
		defer foreign.Close()
		b.open(foreign.URL)
		b.click("button")
		b.expect("document.body.innerText.startsWith('a browser may flush only')", "true")

		// After DNS rebinding, a foreign page has the same origin as the admin port under the foreign name.
		b.open(strings.Replace(url, "127.0.0.1", "rebound.test", 1) + "/healthz")
		b.eval(`document.body.innerHTML = '<form method="post" action="/flush"><button>'`)
		b.click("button")
		b.expect("document.body.innerText.startsWith('a browser may flush only')", "true")
		if n := flushes.Load(); n != 0 {
			t.Errorf("%d flushes, want none", n)
		}
	})
}
