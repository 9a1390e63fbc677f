package rig

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/tests/harness"
)

// With default flags, a lake is large from this many tables on. PostHog's fork of DuckLake
// has a cheap scan, so there the tables must also have this many columns with statistics.
const (
	largeLakeTables = 20
	largeLakeWidth  = 1000
)

// Enlarge adds a schema with enough tables that a catproxy with default flags takes the lake
// for a large one. It leaves alone PostgreSQL, and a real lake that is large already.
func Enlarge(t testing.TB, up *harness.Upstream) {
	t.Helper()
	width := 1
	switch up.Kind {
	case harness.PostgreSQL:
		return
	case harness.Duckgres: // It may have the fork.
		if countColumnStatistics(t, up) >= largeLakeTables*largeLakeWidth {
			return
		}
		width = largeLakeWidth
	}
	columns := make([]string, width)
	for i := range columns {
		columns[i] = fmt.Sprintf("1 AS c%d", i)
	}
	schema := harness.NewSchema(t, up)
	statements := []string{"BEGIN"}
	for i := range largeLakeTables {
		create := fmt.Sprintf("CREATE TABLE %s.filler%d AS SELECT %s", schema, i, strings.Join(columns, ", "))
		statements = append(statements, create)
	}
	Must(t, up.Exec(t.Context(), append(statements, "COMMIT")...))
}

func countColumnStatistics(t testing.TB, up *harness.Upstream) int {
	t.Helper()
	const sql = `SELECT count(*) FROM __ducklake_metadata_ducklake.public.ducklake_table_column_stats
		JOIN __ducklake_metadata_ducklake.public.ducklake_table USING (table_id) WHERE end_snapshot IS NULL`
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
func NewDefaultProxy(t testing.TB, upstream harness.Endpoint, tenantFlags ...string) *harness.Proxy {
	t.Helper()
	proxy := harness.NewProxy(t, upstream, tenantFlags...)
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
