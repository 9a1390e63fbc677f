package relay_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// A rig is catproxy in front of a Tap in front of an upstream that has a schema
// with one table, orders (id, note).
type rig struct {
	upstream *harness.Upstream
	tap      *harness.Tap
	proxy    *harness.Proxy
	schema   string
}

func newRig(t *testing.T, u *harness.Upstream, flags ...string) *rig {
	t.Helper()
	r := &rig{upstream: u, schema: newOrders(t, u), tap: harness.NewTap(t, u.Endpoint)}
	r.proxy = newProxy(t, r.tap.Endpoint, flags...)
	return r
}

// newProxy starts a catproxy whose answers do not expire, however slow the machine.
func newProxy(t testing.TB, upstream harness.Endpoint, flags ...string) *harness.Proxy {
	t.Helper()
	return harness.NewProxy(t, upstream, append([]string{"--max-staleness", "1h", "--max-age", "1h"}, flags...)...)
}

func newOrders(t testing.TB, u *harness.Upstream) (schema string) {
	t.Helper()
	schema = harness.NewSchema(t, u)
	must(t, u.Exec(t.Context(), "CREATE TABLE "+schema+".orders (id bigint, note text)"))
	return schema
}

// eachRig runs test on PostgreSQL and on the duck upstream.
func eachRig(t *testing.T, test func(*testing.T, *rig), flags ...string) {
	t.Helper()
	harness.EachUpstream(t, func(t *testing.T, u *harness.Upstream) { test(t, newRig(t, u, flags...)) })
}

func (r *rig) connect(t *testing.T) *harness.Session {
	t.Helper()
	return harness.NewSession(t, r.proxy.Endpoint)
}

func (r *rig) direct(t *testing.T) *harness.Session {
	t.Helper()
	return harness.NewSession(t, r.upstream.Endpoint)
}

// sql fills in the schema's name for each @.
func (r *rig) sql(text string) string { return strings.ReplaceAll(text, "@", r.schema) }

// exists returns a read that is probed on a duck upstream, and cached on both.
func (r *rig) exists(table string) string { return existsSQL(r.schema, table) }

// columns returns a read that is cached.
func (r *rig) columns(table string) string { return columnsSQL(r.schema, table) }

func existsSQL(schema, table string) string {
	return "SELECT 1 FROM information_schema.tables WHERE table_schema = '" + schema + "' AND table_name = '" + table + "' LIMIT 1"
}

func columnsSQL(schema, table string) string {
	return "SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = '" + schema +
		"' AND table_name = '" + table + "' ORDER BY ordinal_position"
}

// endless returns a query that runs until it is canceled.
func (r *rig) endless() string {
	if r.upstream.IsDuck() {
		return "SELECT count(*) AS endless FROM range(10000000000000) t(i) WHERE i % 7 = 9"
	}
	return "SELECT pg_sleep(3600) AS endless"
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a condition that nothing signals.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll, deadline := time.NewTicker(5*time.Millisecond), time.After(harness.Timeout)
	defer poll.Stop()
	for !holds() {
		select {
		case <-poll.C:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func reach(t *testing.T, hold *harness.Hold) harness.Statement {
	t.Helper()
	statement, err := hold.Wait(t.Context())
	must(t, err)
	return statement
}

func adminPage(t testing.TB, p *harness.Proxy, path string) string {
	t.Helper()
	return admin(t, p, http.MethodGet, path)
}

func emptyCache(t testing.TB, p *harness.Proxy) {
	t.Helper()
	if answer := admin(t, p, http.MethodPost, "/flush"); metric(t, p, "catproxy_cache_entries") > 0 {
		t.Fatalf("the cache is not empty after: %s", answer)
	}
}

func admin(t testing.TB, p *harness.Proxy, method, path string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+p.AdminAddr+path, nil)
	must(t, err)
	request.Close = true // or it would count as a descriptor left open
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

// metric returns the value of one series, or 0 if there is none.
func metric(t testing.TB, p *harness.Proxy, series string) int {
	t.Helper()
	for line := range strings.Lines(adminPage(t, p, "/metrics")) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			must(t, err)
			return int(value)
		}
	}
	return 0
}

func hits(t testing.TB, p *harness.Proxy) int {
	t.Helper()
	return metric(t, p, `catproxy_reads_total{outcome="hit"}`)
}

func awaitConnections(t testing.TB, p *harness.Proxy, n int) {
	t.Helper()
	eventually(t, strconv.Itoa(n)+" connections are open", func() bool { return metric(t, p, "catproxy_connections") == n })
}
