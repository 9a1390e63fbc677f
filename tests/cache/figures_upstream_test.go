package cache

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestPageWarnsOfAnUpstreamThatHangsAndThenStops(t *testing.T) {
	rig.Parallel(t)
	for _, sslmode := range []string{"require", "disable"} {
		t.Run(sslmode, func(t *testing.T) {
			t.Parallel()
			// As for a process that hangs, the kernel takes connections and nothing answers them.
			hung, err := net.Listen("tcp", "127.0.0.1:0")
			rig.Must(t, err)
			address := hung.Addr().String()
			proxy := rig.NewProxy(t, harness.Endpoint{}.At(address), "--upstream", "postgres://"+address+"?sslmode="+sslmode)
			if page := rig.Page(t, proxy, "/"); !strings.Contains(page, `id="upstream"`) {
				t.Errorf("the page has no warning: %s", page)
			}

			rig.Must(t, hung.Close())
			rig.Eventually(t, "the page gives the cause", func() bool {
				return strings.Contains(rig.Page(t, proxy, "/"), "ago: connect to upstream "+address)
			})
			if up := rig.Scrape(t, proxy).Value(t, "catproxy_upstream_up"); up != 0 {
				t.Errorf("catproxy_upstream_up is %v", up)
			}
		})
	}
}

func TestLoginsAndReadinessChecksTellWhetherTheUpstreamIsUp(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.Connect()
		r.WantMetric("catproxy_upstream_up", 1)
		r.Tap.Refuse(true)
		if _, err := r.Proxy.Dial(t.Context()); err == nil {
			t.Fatal("the login went through")
		}
		r.WantMetric("catproxy_upstream_up", 0)
		if status, body := rig.Request(t, r.Proxy, http.MethodGet, "/readyz"); status != http.StatusServiceUnavailable {
			t.Errorf("/readyz: %d %s", status, body)
		}
		r.Tap.Refuse(false)
		rig.Page(t, r.Proxy, "/readyz")
		r.WantMetric("catproxy_upstream_up", 1)
	})
}

func TestAWrongPasswordDoesNotMarkTheUpstreamDown(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}))
	r.Connect()
	if _, err := r.Proxy.As("postgres", "wrong").Dial(t.Context()); err == nil {
		t.Fatal("the login went through")
	}
	r.WantMetric("catproxy_upstream_up", 1)
}
