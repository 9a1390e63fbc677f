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

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/tests/chromium"
)

const (
	fitsWindow = "document.documentElement.scrollWidth <= innerWidth"
	refresh    = "import('./page.js').then(page => page.refresh())"
)

// site serves the admin port for a recorder, and counts its flushes.
func site(t *testing.T, recorder *stats.Recorder) (url string, flushes *atomic.Int32) {
	flushes = new(atomic.Int32)
	o := options(recorder)
	o.Flush = func() { flushes.Add(1) }
	server := httptest.NewServer(Handler(o))
	t.Cleanup(server.Close)
	return server.URL, flushes
}

// failingSite serves the admin port for a recorder, but drops every request while failing is set.
func failingSite(t *testing.T, recorder *stats.Recorder) (url string, failing *atomic.Bool) {
	failing = new(atomic.Bool)
	handler := Handler(options(recorder))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failing.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, failing
}

// inSight returns an expression that is true if all of an element is within the window.
func inSight(selector string) string {
	return fmt.Sprintf(`(box => box.height > 0 && box.top >= 0 && box.bottom <= innerHeight)(
		document.querySelector('%s').getBoundingClientRect())`, selector)
}

const existsSQL = "SELECT ? FROM information_schema.tables WHERE table_schema = $1 AND table_name = $2 LIMIT ?"

var longSQL = "SELECT " + strings.Repeat("pg_catalog.pg_get_userbyid(c.relowner), ", 40) + "c.reltuples FROM pg_class c"

// busyRecorder returns a recorder with something in every section of the page.
func busyRecorder(mode string) *stats.Recorder {
	r := stats.New(mode, func() stats.Gauges {
		return stats.Gauges{
			CacheBytes: 7 << 20, CacheLimit: 256 << 20, CacheEntries: 3173,
			Generation: 8235, GenerationAge: 400 * time.Millisecond, HasGeneration: true, Invalidations: 12, Parses: 41,
		}
	})
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	r.Run(ended) // takes one sample
	const columnsSQL = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = $1"
	login := r.Login(etl)
	login.Read(stats.Read{
		Outcome: outcome.Light, Statement: "SELECT oid FROM pg_class", WhyUncached: "private_oids", Scans: true,
		Took: 90 * time.Millisecond,
	})
	login.Read(stats.Read{
		Outcome: outcome.Probed, Statement: existsSQL, Scans: true,
		Took: 9010 * time.Millisecond, Direct: 9 * time.Second, Verdict: outcome.Agree,
	})
	for range 4 {
		r.Opened()
		for range 30 {
			login.Read(stats.Read{Outcome: outcome.Hit, Statement: existsSQL, Scans: true, Took: 21 * time.Microsecond})
		}
		login.Read(stats.Read{Outcome: outcome.Miss, Statement: columnsSQL, Took: 130 * time.Millisecond})
		login.Read(stats.Read{
			Outcome: outcome.Passed, Statement: longSQL, WhyUncached: "statistics",
			Scans: true, WhyScanned: "inexact_column", Took: 10 * time.Second,
		})
		r.Own("probe", 10*time.Millisecond)
		r.Own("generation", 2*time.Millisecond)
	}
	r.Refused("too_many_connections")
	r.Uncached("private_state")
	return r
}

func TestInChromium(t *testing.T) {
	browser := chromium.Start(t)

	t.Run("empty page", func(t *testing.T) {
		b := browser.In(t)
		url, _ := site(t, stats.New("on", withCache))
		b.Emulate(1240, "light")
		b.Open(url)
		b.ExpectText("#notices", "No catalog reads yet")
		b.Expect("/NaN|Inf/.test(document.body.innerText)", "false")
		b.Screenshot("empty")
	})

	for _, tc := range []struct {
		name, mode, scheme, background string
		width                          int
	}{
		{name: "light", mode: "on", scheme: "light", background: "rgb(245, 246, 248)", width: 1240},
		{name: "dark", mode: "shadow", scheme: "dark", background: "rgb(15, 19, 24)", width: 1240},
		{name: "phone", mode: "on", scheme: "light", background: "rgb(245, 246, 248)", width: 360},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := browser.In(t)
			url, _ := site(t, busyRecorder(tc.mode))
			b.Emulate(tc.width, tc.scheme)
			b.Open(url)
			b.Expect("getComputedStyle(document.body).backgroundColor", tc.background)
			const bars = "[...document.querySelectorAll('figure g')]"
			b.Expect(bars+".map(g => g.getBoundingClientRect().height > 50)", "true,true")
			b.Expect("document.querySelector('#verdicts').getBoundingClientRect().bottom < innerHeight", "true")
			b.Expect("performance.getEntriesByType('resource').every(r => r.name.startsWith(origin))", "true")
			b.Expect(fitsWindow, "true")
			complaints := b.Seen("Log.entryAdded")
			if complaints != nil {
				t.Errorf("the console has %s", complaints)
			}
			b.Screenshot(tc.name)
		})
	}

	t.Run("hostile statements stay text", func(t *testing.T) {
		b := browser.In(t)
		statements := []string{
			`SELECT "<script>document.title = 'run'</script>"`,
			`SELECT "</code></td></table><img src=x onerror=document.title='run'>"`,
			`SELECT "<style>body { display: none }</style><meta http-equiv=refresh content=0;url=/healthz>"`,
			"SELECT \"{{.Version}} &lt; \u202e reversed <!--",
			strings.Repeat("W", 4000),
		}
		recorder := stats.New("on", withCache)
		for i, text := range statements {
			recorder.Login(etl).Read(stats.Read{Outcome: outcome.Miss, Statement: text, Took: time.Hour >> i})
		}
		url, _ := site(t, recorder)
		b.Emulate(1240, "light")
		b.Open(url)
		b.Eval(refresh)
		for i, text := range statements {
			shown := fmt.Sprintf("document.querySelectorAll('.sql')[%d].textContent", i)
			b.Expect(shown, strings.ReplaceAll(text, "\u202e", "<U+202E>"))
		}
		b.Expect("document.querySelectorAll('.sql *, body script').length", "0")
		b.Expect("document.title", "catproxy status")
		b.Expect(fitsWindow, "true")
		b.Screenshot("hostile")
	})

	t.Run("a long statement can be read and copied on a phone", func(t *testing.T) {
		b := browser.In(t)
		url, _ := site(t, busyRecorder("on"))
		b.Emulate(360, "light")
		b.Open(url)
		const allShown = "(sql => sql.scrollHeight <= sql.clientHeight && sql.scrollWidth <= sql.clientWidth)" +
			"(document.querySelector('.sql'))"
		b.Expect(allShown, "false")
		b.Eval("document.querySelector('.unfold').click()")
		b.Expect(allShown, "true")

		// Under a host name the page is no secure context, and has to copy in another way.
		for i, address := range []string{url, strings.Replace(url, "127.0.0.1", "admin.test", 1)} {
			b.Open(address)
			b.Expect(fmt.Sprintf(`new Promise(resolve => {
				const button = document.querySelectorAll('.copy')[%d];
				new MutationObserver(() => resolve(button.textContent)).observe(button, {childList: true});
				button.click();
			})`, i), "Copied")
			got := b.Clipboard()
			want := []string{longSQL, existsSQL}[i]
			if got != want {
				t.Errorf("%s: copied %q, want %q", address, got, want)
			}
		}
	})

	t.Run("a refresh pauses for a selection, and keeps the focus and what is unfolded", func(t *testing.T) {
		b := browser.In(t)
		recorder := busyRecorder("on")
		url, _ := site(t, recorder)
		b.Open(url + "?live")
		b.Eval("document.querySelector('.unfold').click()")
		b.Eval("document.querySelectorAll('.copy')[2].focus()")
		b.Eval("window.focusedIn = document.activeElement.closest('article').id")
		before := b.Text("main")
		b.Eval("getSelection().selectAllChildren(document.querySelectorAll('.sql')[1])")

		// The rows change their order, and a new row and a notice appear above them.
		login := recorder.Login(etl)
		login.Read(stats.Read{
			Outcome: outcome.Hit, Statement: existsSQL,
			Took: time.Minute, Direct: time.Second, Verdict: outcome.Mismatch,
		})
		login.Read(stats.Read{Outcome: outcome.Miss, Statement: "SELECT newcomer", Took: time.Hour})
		b.Eval(`new Promise(resolve => {
			new MutationObserver(resolve).observe(document.querySelector('#paused'), {attributes: true});
		})`)
		b.Expect("document.querySelector('#paused').checkVisibility()", "true")
		b.Expect("getSelection().toString().trim()", existsSQL)
		if b.Text("main") != before {
			t.Errorf("the paused page has changed to %s", b.Text("main"))
		}

		b.Eval("getSelection().removeAllRanges()")
		b.Eval(refresh)
		b.Expect("document.querySelector('#paused').checkVisibility()", "false")
		b.Expect("document.activeElement.matches('.copy')", "true")
		b.Expect("document.activeElement.closest('article').id === focusedIn", "true")
		b.Expect("document.querySelector('.unfold').checked", "true")
		b.ExpectText("#mismatch", "1 answer differed")
		refreshed := b.Text("#statements")
		b.Reload()
		if b.Text("#statements") != refreshed {
			t.Errorf("refreshed: %s\nreloaded:  %s", refreshed, b.Text("#statements"))
		}
	})

	t.Run("after Copy and a restart no old statement stays", func(t *testing.T) {
		b := browser.In(t)
		var current atomic.Pointer[stats.Recorder]
		current.Store(busyRecorder("on"))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			Handler(options(current.Load())).ServeHTTP(w, r)
		}))
		defer server.Close()
		b.Open(strings.Replace(server.URL, "127.0.0.1", "admin.test", 1))
		b.Eval(`new Promise(resolve => {
			const button = document.querySelector('.copy');
			new MutationObserver(resolve).observe(button, {childList: true});
			button.focus();
			button.click();
		})`)
		current.Store(stats.New("on", withCache))
		b.Eval(refresh)
		b.Expect("document.querySelectorAll('article').length", "0")
	})

	t.Run("a refresh that fails says so", func(t *testing.T) {
		b := browser.In(t)
		url, failing := failingSite(t, stats.New("on", nil))
		b.Open(url)
		for _, fails := range []bool{true, false} {
			failing.Store(fails)
			b.Eval(refresh)
			b.Expect("document.querySelector('#outdated').checkVisibility()", fmt.Sprint(fails))
		}
	})

	t.Run("the notice that the figures are old stays in sight", func(t *testing.T) {
		b := browser.In(t)
		url, failing := failingSite(t, busyRecorder("on"))
		b.Emulate(360, "light")
		b.Open(url)
		b.Eval("scrollTo(0, document.body.scrollHeight)")
		b.Expect("scrollY > innerHeight", "true")

		failing.Store(true)
		b.Eval(refresh)
		b.Expect(inSight("#outdated"), "true")
		b.Screenshot("outdated")

		failing.Store(false)
		b.Eval("getSelection().selectAllChildren(document.querySelector('.sql'))")
		b.Eval(refresh)
		b.Expect(inSight("#paused"), "true")
		b.Expect("document.querySelector('#outdated').checkVisibility()", "false")
	})

	t.Run("a long name fits a phone", func(t *testing.T) {
		b := browser.In(t)
		name := strings.Repeat("orders_", 9)
		recorder := stats.New("on", withCache)
		recorder.Login(etl).Read(stats.Read{
			Outcome: outcome.Passed, Statement: "SELECT * FROM pg_class, " + name,
			WhyUncached: "not_catalog", Culprit: "the relation " + name,
		})
		url, _ := site(t, recorder)
		b.Emulate(360, "light")
		b.Open(url)
		b.ExpectText("article li", name)
		b.Expect(fitsWindow, "true")
		b.Screenshot("long-name")
	})

	t.Run("the list of all statements has a way back", func(t *testing.T) {
		b := browser.In(t)
		recorder := stats.New("on", withCache)
		for i := range shownStatements + 1 {
			recorder.Login(etl).Read(stats.Read{Outcome: outcome.Miss, Statement: fmt.Sprint("SELECT ", i)})
		}
		url, _ := site(t, recorder)
		b.Open(url)
		const listed = "document.querySelectorAll('article').length"
		for _, wayBack := range []string{"#fewer", "#all"} {
			b.Click("#all")
			b.Expect(listed, fmt.Sprint(shownStatements+1))
			b.ExpectText(wayBack, "Show fewer")
			b.Screenshot("all")
			b.Click(wayBack)
			b.Expect(listed, fmt.Sprint(shownStatements))
		}
	})

	t.Run("the button flushes, says so once and keeps the view", func(t *testing.T) {
		b := browser.In(t)
		url, flushes := site(t, stats.New("on", withCache))
		b.Open(url)
		b.Click("#live")
		b.Click("#flush")
		b.ExpectText("#flushed", "The cache was flushed.")
		b.ExpectText("#live", "Stop refreshing")
		b.Reload()
		b.Expect("document.querySelector('#flushed')", "null")
		n := flushes.Load()
		if n != 1 {
			t.Errorf("%d flushes, want 1", n)
		}
	})

	t.Run("a foreign page cannot flush", func(t *testing.T) {
		b := browser.In(t)
		url, flushes := site(t, stats.New("on", withCache))
		foreign := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/flush"><button>`, url)
		}))
		defer foreign.Close()
		b.Open(foreign.URL)
		b.Click("button")
		b.Expect("document.body.innerText.startsWith('a browser may flush only')", "true")

		// After DNS rebinding, a foreign page has the same origin as the admin port under the foreign name.
		b.Open(strings.Replace(url, "127.0.0.1", "rebound.test", 1) + "/healthz")
		b.Eval(`document.body.innerHTML = '<form method="post" action="/flush"><button>'`)
		b.Click("button")
		b.Expect("document.body.innerText.startsWith('a browser may flush only')", "true")
		n := flushes.Load()
		if n != 0 {
			t.Errorf("%d flushes, want none", n)
		}
	})
}
