package relay_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// Run with: go test ./tests/relay -run '^$' -bench ManyServiceLogins -benchtime 1x -timeout 1h
func BenchmarkManyServiceLogins(b *testing.B) {
	const (
		logins, tenants = 10000, 200
		// The manual's limit for the default flags is the cache, 64 MiB, and 64 KiB for each allowed connection.
		limit = 256<<20 + 64<<20 + 2000*64<<10
	)
	users := map[string]duckserver.User{}
	for i := range logins {
		users[fmt.Sprint("svc_", i)] = duckserver.User{Password: "pw"}
	}
	u := harness.NewControlPlane(b, duckserver.Config{Users: users})
	rig.Enlarge(b, u)
	proxy := rig.NewDefaultProxy(b, u.Endpoint)
	connect := func(i int) *harness.Session {
		return harness.NewSession(b, inTenant(proxy.As(fmt.Sprint("svc_", i), "pw"), fmt.Sprint("org", i%tenants)))
	}
	read := columnsSQL("app", "t")
	medianHit := func() float64 {
		s := connect(0)
		took := make([]time.Duration, 2001)
		for i := range took {
			began := time.Now()
			s.Run(read)
			took[i] = time.Since(began)
		}
		rig.Must(b, s.Close())
		slices.Sort(took)
		return float64(took[len(took)/2].Microseconds())
	}

	before := medianHit()
	for b.Loop() {
		for i := range logins {
			s := connect(i)
			s.Run(read)
			rig.Must(b, s.Close())
		}
	}
	b.ReportMetric(before, "µs/hit-before")
	b.ReportMetric(medianHit(), "µs/hit-after")

	peak := peakMegabytes(b, proxy.PID())
	b.ReportMetric(peak, "peak-MB")
	if peak*megabyte > limit {
		b.Errorf("catproxy's resident memory reached %.0f MB", peak)
	}
	var reads float64
	for _, sample := range rig.Scrape(b, proxy) {
		if sample.Metric["__name__"] == "catproxy_tenant_reads_total" && sample.Metric["tenant"] == "org1" {
			reads += float64(sample.Value)
		}
	}
	if want := float64(b.N * logins / tenants); reads != want {
		b.Errorf("a tenant has %v reads, want %v", reads, want)
	}
}
