package cache

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/stats"
	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func underServerName(e harness.Endpoint, serverName string) harness.Endpoint {
	e.ServerName = serverName
	return e
}

// tenantsInLog returns the tenant of each line of the log that has text.
func tenantsInLog(r *rig.Rig, text string) (tenants []string) {
	r.T.Helper()
	r.WantLog(text)
	for line := range strings.Lines(r.Proxy.Log()) {
		if strings.Contains(line, text) {
			var entry struct{ Tenant string }
			r.Must(json.Unmarshal([]byte(line), &entry))
			tenants = append(tenants, entry.Tenant)
		}
	}
	return tenants
}

func TestEachTenantHasItsOwnFigures(t *testing.T) {
	rig.Parallel(t)
	// Both names lead to the same lake here, so nothing but the name keeps their figures apart.
	r := rig.NewWithDefaults(t, harness.NewTestServer(t, duckserver.Config{Users: map[string]duckserver.User{
		"svc_1": {Password: "pw"}, "svc_2": {Password: "pw"},
	}}))
	connect := func(tenant, user string) *harness.Session {
		return harness.NewSession(t, underServerName(r.Proxy.As(user, "pw"), tenant))
	}
	timer, sameTenant, otherTenant := connect("a.test", "svc_1"), connect("a.test", "svc_2"), connect("b.test", "svc_1")
	before := showStats(otherTenant)

	timedSlow(r, timer, rig.ExistsSQL+" /* catproxy:bypass */", "@", "orders")
	r.WantExists(sameTenant, "orders", true)
	if after := showStats(otherTenant); !maps.Equal(before, after) {
		t.Errorf("another tenant's reads have changed a login's figures from\n%v to\n%v", before, after)
	}
	r.WantExists(otherTenant, "orders", true)

	if got := showStats(sameTenant); got["reads"] != "1" || got["awaiting_timing"] != "0" {
		t.Errorf("a login does not have its tenant's direct cost: %v", got)
	}
	if got := showStats(otherTenant); got["reads"] != "1" || got["awaiting_timing"] != "1" {
		t.Errorf("a login has another tenant's direct cost: %v", got)
	}
	r.WantMetric(`catproxy_tenant_reads_total{tenant="a.test",outcome="passed"}`, 1)
	r.WantMetric(`catproxy_tenant_reads_total{tenant="b.test",outcome="passed"}`, 0)
	r.WantMetric(`catproxy_tenant_scans_avoided_total{tenant="b.test",mode="on"}`, 1)
	r.WantMetric(`catproxy_tenant_saved_seconds_total{tenant="b.test",mode="on"}`, 0)
	r.WantMetric(`catproxy_tenant_connections{tenant="a.test"}`, 2)
	for tenant, want := range map[string]bool{"a.test": true, "b.test": false} {
		if page := rig.Page(t, r.Proxy, "/?tenant="+tenant); strings.Contains(page, "bypassed") != want {
			t.Errorf("the page of %s is %s", tenant, page)
		}
	}

	r.Must(timer.Close())
	r.Eventually("the connection is counted as closed", func() bool {
		return r.Metric(`catproxy_tenant_connections{tenant="a.test"}`) == 1
	})
}

func TestOnlyAnAuthenticatedTenantTakesALabelButTheLogNamesAll(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewWithDefaults(t, harness.NewTestServer(t, duckserver.Config{}))
	const odd = "odd\xff\n<b>"
	harness.NewSession(t, underServerName(r.Proxy.Endpoint, odd)).Run("SELECT 1")
	if _, err := underServerName(r.Proxy.As("etl", "wrong"), "stranger.test").Dial(t.Context()); err == nil {
		t.Fatal("a wrong password was accepted")
	}

	if got := tenantsInLog(r, "login failed"); len(got) != 1 || got[0] != "stranger.test" {
		t.Errorf("the failed login is logged for the tenants %q", got)
	}
	var labels []string
	for _, sample := range rig.Scrape(t, r.Proxy) {
		if sample.Metric["__name__"] == "catproxy_tenant_connections" {
			labels = append(labels, string(sample.Metric["tenant"]))
		}
	}
	if len(labels) != 1 || labels[0] != stats.TenantName(odd) {
		t.Errorf("the labels are %q", labels)
	}
}

func TestAClientWithoutAServerNameBelongsToTheTenantOfTheDSN(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewLake(t, harness.NewTestServer(t, duckserver.Config{}))
	byName := strings.Replace(r.Upstream.UpstreamDSN(), "127.0.0.1", "localhost", 1)
	r.Proxy = harness.NewProxy(t, r.Upstream.Endpoint, "--upstream", byName)
	r.Dial(t).Run("SELECT 1")
	logins := r.Upstream.Server.Logins()
	r.WantMetric(`catproxy_tenant_connections{tenant="`+logins[len(logins)-1].ServerName+`"}`, 1)
}

func TestTheWarningOfAnotherLakeNamesTheTenant(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewTestServer(t, duckserver.Config{
		MirrorDSN: harness.NewDatabase(t).DSN(), Tenants: []string{"b.test"},
	})
	r := watching(rig.NewLake(t, up), up.CatalogDSN)
	awaitWatcher(r, r.ConnectTo(underServerName(r.Proxy.Endpoint, "a.test"))) // It gets the lake of --catalog-dsn.

	stranger := r.ConnectTo(underServerName(r.Proxy.Endpoint, "b.test"))
	r.WantExists(stranger, "orders", false)
	if got := tenantsInLog(r, watcherWrong); len(got) != 1 || got[0] != "b.test" {
		t.Errorf("the warning names the tenants %q", got)
	}
}
