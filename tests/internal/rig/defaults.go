package rig

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/tests/harness"
)

// largeLakeTables is the number from which a lake is large, with default flags.
const largeLakeTables = 20

// Enlarge adds a schema with enough tables that a catproxy with default flags takes the lake
// for a large one. It leaves alone PostgreSQL, and a real lake that is large already.
func Enlarge(t testing.TB, up *harness.Upstream) {
	t.Helper()
	if up.Kind == harness.PostgreSQL || up.Kind == harness.Duckgres && countTables(t, up) >= largeLakeTables {
		return
	}
	schema := harness.NewSchema(t, up)
	statements := []string{"BEGIN"}
	for i := range largeLakeTables {
		create := fmt.Sprintf("CREATE TABLE %s.filler%d AS SELECT 1 AS c0", schema, i)
		statements = append(statements, create)
	}
	Must(t, up.Exec(t.Context(), append(statements, "COMMIT")...))
}

func countTables(t testing.TB, up *harness.Upstream) int {
	t.Helper()
	const sql = "SELECT count(*) FROM __ducklake_metadata_ducklake.public.ducklake_table WHERE end_snapshot IS NULL"
	s := harness.NewSession(t, up.Endpoint)
	count, err := strconv.Atoi(s.Value(sql))
	Must(t, err)
	Must(t, s.Close())
	return count
}

// NewWithDefaults is [New] with the flags that users get, on a large lake.
func NewWithDefaults(t *testing.T, up *harness.Upstream) *Rig {
	t.Helper()
	Enlarge(t, up)
	r := NewLake(t, up)
	r.Tap = harness.NewTap(t, up.Endpoint)
	r.Proxy = NewDefaultProxy(t, r.Tap.Endpoint)
	return r
}

// NewDefaultProxy starts a catproxy with the flags that users get. The test fails if that
// catproxy has taken the lake for a small one by the test's end: call [Enlarge] first.
//
// The one exception is that it times no scan. A test's lake would be found so quick to scan that it is read directly.
func NewDefaultProxy(t testing.TB, upstream harness.Endpoint, tenantFlags ...string) *harness.Proxy {
	t.Helper()
	proxy := harness.NewProxy(t, upstream, append([]string{"--time-scans=false"}, tenantFlags...)...)
	t.Cleanup(func() {
		counted := Scrape(t, proxy)
		reads, scans := counted.Reads(), counted.ScansPaid()
		const small = string(reason.SmallLake)
		if reads[small]+scans[small] > 0 {
			t.Errorf("catproxy took the lake for a small one; reads: %v, scans: %v", reads, scans)
		}
	})
	return proxy
}

// WantNoScan runs do, and checks that the upstream has not scanned meanwhile.
// Only the test server can tell.
func WantNoScan(t testing.TB, up *harness.Upstream, proxy *harness.Proxy, do func()) {
	t.Helper()
	before := up.Scans()
	do()
	scans := up.Scans() - before
	if scans > 0 {
		t.Errorf("the upstream scanned %d times behind catproxy, which gives these reasons: %v",
			scans, Scrape(t, proxy).ScansPaid())
	}
}
