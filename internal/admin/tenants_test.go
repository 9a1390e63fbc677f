package admin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/tests/chromium"
)

func loginAt(r *stats.Recorder, serverName string) *stats.Login {
	return r.Login(stats.Client{ServerName: serverName, Login: "etl"})
}

// recorderWithTenants has 14 tenants. In order of the time waited they are acme, the unnamed one, 11 orgs and idle.
func recorderWithTenants(mode string) *stats.Recorder {
	r := busyRecorder(mode)
	acme := loginAt(r, "acme.dw.example.com")
	acme.Read(stats.Read{
		Outcome: outcome.Passed, Statement: "SELECT acme FROM pg_class", WhyUncached: "bypassed", Scans: true,
		Took: 2 * time.Minute,
	})
	for range 3 {
		acme.Read(stats.Read{Outcome: outcome.Hit, Statement: "SELECT acme FROM pg_class", Scans: true})
	}
	for i := range 11 {
		read := stats.Read{Outcome: outcome.Probed, Statement: existsSQL, Took: time.Second >> i}
		if i%2 == 1 {
			read.Outcome = outcome.Miss
			read.Direct = read.Took / 2
		}
		loginAt(r, fmt.Sprintf("org-%d.dw.example.com", i)).Read(read)
	}
	loginAt(r, "idle.dw.example.com")
	return r
}

func TestPageShowsTenants(t *testing.T) {
	for address, c := range map[string]struct{ want, never []string }{
		"/": {
			want: []string{
				"Reads Sped up Slow Waited Net saved acme.dw.example.com 4 75% 1 2 min 6 min (none) clients without",
				"org-0.dw.example.com 1 unknown 1 1 s unknown", "org-1.dw.example.com 1 0% 0 500 ms −250 ms",
				"Show all 14", "The direct read was timed on acme.dw.example.com",
			},
			never: []string{"org-8", "idle"},
		},
		"/?tenants": {want: []string{"org-8", "idle.dw.example.com 0 – 0 – –"}, never: []string{"Show all 14"}},
		"/?tenant=acme.dw.example.com": {
			want: []string{
				"Tenant acme.dw.example.com All tenants 1 connection open · 1 read took 1 s or longer",
				"Net time saved 6 min", "3 of 4 catalog reads", "SELECT acme", "bypassed (1 read)",
			},
			never: []string{"org-0", "information_schema", "inexact_column", "Cache", "own statements"},
		},
		"/?tenant=idle.dw.example.com": {want: []string{"has not read the catalog"}, never: []string{"SELECT"}},
		"/?tenant=stranger": {
			want:  []string{"no figures for that tenant", "acme.dw.example.com 4"},
			never: []string{"stranger"},
		},
	} {
		t.Run(address, func(t *testing.T) {
			wantText(t, pageText(options(recorderWithTenants("on")), address), c.want, c.never)
		})
	}
}

func TestATenantWithAMismatchIsAlwaysListed(t *testing.T) {
	r := recorderWithTenants("on")
	loginAt(r, "idle.dw.example.com").Read(stats.Read{Outcome: outcome.Hit, Verdict: outcome.Mismatch})
	text := pageText(options(r), "/")
	if !strings.Contains(text, "idle.dw.example.com 1 mismatched") {
		t.Errorf("the page is:\n%s", text)
	}
}

func TestThePageOfOneTenantHasNoWordOfTenants(t *testing.T) {
	r := stats.New("on", withCache)
	for _, user := range []string{"etl", "svc_1"} {
		login := r.Login(stats.Client{ServerName: "acme.example", Login: user})
		login.Read(stats.Read{Outcome: outcome.Miss, Statement: "SELECT only", Took: time.Second})
	}
	text := strings.ToLower(pageText(options(r), "/"))
	if !strings.Contains(text, "select only") || strings.Contains(text, "tenant") || strings.Contains(text, "acme") {
		t.Errorf("the page is:\n%s", text)
	}
}

func TestTenantsInChromium(t *testing.T) {
	browser := chromium.Start(t)

	for _, c := range []struct {
		name, mode, scheme string
		width              int
	}{
		{name: "tenants", mode: "on", scheme: "light", width: 1240},
		{name: "tenants-phone", mode: "shadow", scheme: "dark", width: 360},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := browser.In(t)
			url, _ := site(t, recorderWithTenants(c.mode))
			b.Emulate(c.width, c.scheme)
			b.Open(url + "?live")
			b.Expect(fitsWindow, "true")
			b.Screenshot(c.name)

			b.Click("#all-tenants")
			b.Click("#tenants td a")
			b.Click("#order")
			b.Eval(refresh)
			b.ExpectText("#tenant", "acme.dw.example.com")
			b.ExpectText("#live", "Stop refreshing")
			b.Expect("document.querySelectorAll('article').length", "1")
			b.Expect(fitsWindow, "true")
			b.Screenshot(c.name + "-chosen")

			b.Click("#whole-proxy")
			const listed = "document.querySelectorAll('#tenants td a').length"
			for _, wayBack := range []string{"#fewer-tenants", "#all-tenants"} {
				b.Expect(listed, "14")
				b.ExpectText(wayBack, "Show fewer")
				b.Click(wayBack)
				b.Expect(listed, fmt.Sprint(shownTenants))
				b.Click("#all-tenants")
			}
		})
	}

	t.Run("a name stays text", func(t *testing.T) {
		b := browser.In(t)
		names := []string{
			"</title></a><img src=x onerror=alert(1)>",
			"a&live&tenant=b#c %41+\"'",
			"\u202ereversed\xff\n",
			strings.Repeat("W", 253),
			strings.Repeat("\U0001F600", 10000),
		}
		recorder := stats.New("on", withCache)
		for i, name := range names {
			read := stats.Read{Outcome: outcome.Miss, Statement: fmt.Sprint("SELECT ", i), Took: time.Hour >> i}
			loginAt(recorder, name).Read(read)
		}
		url, _ := site(t, recorder)
		b.Emulate(360, "light")
		for i, name := range names {
			b.Open(url)
			b.Expect("document.querySelectorAll('main img, #tenants code *, code.tenant *').length", "0")
			b.Expect(fitsWindow, "true")
			b.Screenshot("tenants-names")

			b.Click(fmt.Sprintf("#tenants tr:nth-child(%d) a", i+2))
			b.Expect("document.querySelector('#tenant code').textContent", stats.TenantName(name))
			b.Expect("document.title", stats.TenantName(name)+" · catproxy status")
			b.Expect("document.querySelector('.sql').textContent", fmt.Sprint("SELECT ", i))
			b.Expect(fitsWindow, "true")
		}
	})
}
