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
	connect := func(p *harness.Proxy, i int) *harness.Session {
		return harness.NewSession(b, inTenant(p.As(fmt.Sprint("svc_", i), "pw"), fmt.Sprint("org", i%tenants)))
	}
	read := columnsSQL("app", "t")

	for b.Loop() {
		for i := range logins {
			s := connect(proxy, i)
			s.Run(read)
			rig.Must(b, s.Close())
		}
	}

	unused := rig.NewDefaultProxy(b, u.Endpoint)
	withMany, withOne := medianTimes(read, connect(proxy, 0), connect(unused, 0))
	b.ReportMetric(withMany, "µs/hit")
	b.ReportMetric(withOne, "µs/hit-with-one-login")
	const noise = 1.1
	if withMany > noise*withOne {
		b.Errorf("a hit takes %.0f µs after %d logins, and %.0f µs with one", withMany, logins, withOne)
	}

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

// medianTimes returns how many microseconds a statement takes on each of two sessions. They take turns,
// so that a change in the machine's speed falls on both alike.
func medianTimes(sql string, first, second *harness.Session) (onFirst, onSecond float64) {
	const turns = 20001
	var took [2][]float64
	for range turns {
		for i, s := range []*harness.Session{first, second} {
			began := time.Now()
			s.Run(sql)
			took[i] = append(took[i], float64(time.Since(began))/float64(time.Microsecond))
		}
	}
	slices.Sort(took[0])
	slices.Sort(took[1])
	return took[0][turns/2], took[1][turns/2]
}
