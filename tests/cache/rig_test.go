package cache

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
)

// The sink's two catalog reads.
const (
	existsSQL  = "select 1 from information_schema.tables where table_schema = $1 and table_name = $2 limit 1"
	columnsSQL = "select column_name from information_schema.columns where table_schema = $1 and table_name = $2"
)

// A rig is catproxy, a tap behind it, and a direct connection to the upstream.
type rig struct {
	t      *testing.T
	up     *harness.Upstream
	direct *harness.Session
	schema string // the test's own; @ stands for it in SQL and parameters
	tap    *harness.Tap
	proxy  *harness.Proxy
}

// newRig creates the table @.orders and starts a proxy as by withProxy.
func newRig(t *testing.T, up *harness.Upstream, flags ...string) *rig {
	t.Helper()
	return newLake(t, up).withProxy(t, flags...)
}

// newLake returns a rig that has no proxy yet.
func newLake(t *testing.T, up *harness.Upstream) *rig {
	t.Helper()
	r := &rig{t: t, up: up, direct: harness.NewSession(t, up.Endpoint), schema: "test_" + strings.ToLower(rand.Text()[:10])}
	if up.Kind == harness.TestServer {
		r.outside("SET threads = 1") // more only cost time, on a catalog this small
	}
	r.outside("CREATE SCHEMA @", "CREATE TABLE @.orders (id bigint, note text)")
	r.afterwards("DROP SCHEMA IF EXISTS @ CASCADE")
	return r
}

// withProxy returns the rig with a new proxy. Unless flags say otherwise nothing
// expires there, so that counts do not depend on the machine's speed.
func (r *rig) withProxy(t *testing.T, flags ...string) *rig {
	t.Helper()
	next := *r
	next.t, next.tap = t, harness.NewTap(t, r.up.Endpoint)
	next.proxy = harness.NewProxy(t, next.tap.Endpoint, append([]string{"--max-staleness", "1h", "--max-age", "1h"}, flags...)...)
	return &next
}

// afterwards tidies up a real duckgres, which outlives the test.
func (r *rig) afterwards(sql ...string) {
	if r.up.Kind == harness.Duckgres {
		r.t.Cleanup(func() {
			r.direct.Try("ROLLBACK")
			r.outside(sql...)
		})
	}
}

func (r *rig) expand(text string) string { return strings.ReplaceAll(text, "@", r.schema) }

func (r *rig) expandAll(texts []string) []string {
	expanded := make([]string, len(texts))
	for i, text := range texts {
		expanded[i] = r.expand(text)
	}
	return expanded
}

// connect logs in through the proxy, and forgets the traffic so far.
func (r *rig) connect() *harness.Session { return r.connectTo(r.proxy.Endpoint) }

func (r *rig) connectTo(e harness.Endpoint) *harness.Session {
	r.t.Helper()
	s := harness.NewSession(r.t, e)
	s.Run("SELECT 1") // by now the proxy has found out what the login may run
	r.tap.Reset()
	return s
}

// run runs statements that must succeed.
func (r *rig) run(s *harness.Session, sql ...string) {
	r.t.Helper()
	for _, statement := range sql {
		if err := s.Try(r.expand(statement)).Err(); err != nil {
			r.t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// outside runs statements behind the proxy's back.
func (r *rig) outside(sql ...string) {
	r.t.Helper()
	r.run(r.direct, sql...)
}

func (r *rig) try(s *harness.Session, sql string, params ...string) harness.Replies {
	r.t.Helper()
	return s.Try(r.expand(sql), r.expandAll(params)...)
}

// same runs a statement on s and directly, and expects the same replies.
func (r *rig) same(s *harness.Session, sql string, params ...string) harness.Replies {
	r.t.Helper()
	return r.sameAs(r.direct, s, sql, params...)
}

func (r *rig) sameAs(direct, s *harness.Session, sql string, params ...string) harness.Replies {
	r.t.Helper()
	got := r.try(s, sql, params...)
	r.equal(fmt.Sprintf("%s %q", sql, params), got, r.try(direct, sql, params...))
	return got
}

// equal compares the replies to a statement, and their order if it asks for one.
func (r *rig) equal(statement string, got, want harness.Replies) {
	r.t.Helper()
	if !strings.Contains(strings.ToLower(statement), "order by") {
		got, want = got.Sorted(), want.Sorted()
	}
	if !got.Equal(want) {
		r.t.Errorf("%s\nthrough the proxy:\n%.1500s\ndirectly:\n%.1500s", statement, got, want)
	}
}

// wantExists checks what the sink's existence check says of a table in @.
func (r *rig) wantExists(s *harness.Session, table string, want bool) {
	r.t.Helper()
	replies := r.try(s, existsSQL, "@", table)
	if got := len(replies.Rows()) == 1; got != want || replies.Err() != nil {
		r.t.Errorf("%s exists: got %t (error %v), want %t", table, got, replies.Err(), want)
	}
}

// wantColumns checks the columns of a table in @, which want has in alphabetical order.
func (r *rig) wantColumns(s *harness.Session, table, want string) {
	r.t.Helper()
	replies := r.try(s, columnsSQL, "@", table)
	if got := firstColumn(replies); got != want || replies.Err() != nil {
		r.t.Errorf("columns of %s: got %q (error %v), want %q", table, got, replies.Err(), want)
	}
}

// firstColumn returns the first value of each row, sorted and joined by spaces.
func firstColumn(replies harness.Replies) string {
	var values []string
	for _, row := range replies.Rows() {
		values = append(values, row[0])
	}
	slices.Sort(values)
	return strings.Join(values, " ")
}

// The kinds of statement that reach the upstream.
var (
	anything       = harness.Containing()
	columnRead     = harness.Containing("information_schema.columns")
	listing        = harness.Containing("catproxy_key")
	generationRead = harness.Containing("ducklake_snapshot where")
	pinRead        = harness.Containing("ducklake_current_snapshot")
	lookupProbe    = harness.Containing("ducklake_table where")
	limit0Probe    = harness.Containing(`select 1 from "ducklake".`, "limit 0")
)

// scan matches what makes duckgres fetch every table's statistics.
func scan(s harness.Statement) bool {
	sql := strings.ReplaceAll(strings.ToLower(s.SQL), `"`, "")
	return slices.ContainsFunc([]string{"information_schema.tables", "pg_tables", "pg_class", "pg_namespace"}, func(relation string) bool {
		return strings.Contains(sql, "from "+relation) || strings.Contains(sql, "from pg_catalog."+relation)
	})
}

// wantSent checks how many statements of a kind the tap has seen.
func (r *rig) wantSent(want int, what string, match harness.Matcher) {
	r.t.Helper()
	if got := r.tap.Count(match); got != want {
		var seen strings.Builder
		statements := r.tap.Statements()
		for _, s := range statements[:min(len(statements), 30)] {
			fmt.Fprintf(&seen, "\n  %d: %.140s %q", s.Conn, s.SQL, s.Params)
		}
		r.t.Errorf("%s: the upstream got %d, want %d; the first of all statements:%s", what, got, want, &seen)
	}
}

// await waits until a hold is reached.
func (r *rig) await(hold *harness.Hold) {
	r.t.Helper()
	_, err := hold.Wait(r.t.Context())
	r.must(err)
}

// start sends a statement, and returns a function that waits for its replies.
func (r *rig) start(s *harness.Session, sql string, params ...string) (finish func() harness.Replies) {
	r.t.Helper()
	r.must(s.Send(harness.Extended(r.expand(sql), r.expandAll(params)...)...))
	return func() harness.Replies {
		r.t.Helper()
		replies, err := s.ReceiveUntil(1, 'Z')
		r.must(err)
		return replies
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// eventually polls until done holds.
func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	ticker, deadline := time.NewTicker(10*time.Millisecond), time.After(harness.Timeout)
	defer ticker.Stop()
	for !done() {
		select {
		case <-ticker.C:
		case <-deadline:
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) wantLog(text string) {
	r.t.Helper()
	_, err := r.proxy.WaitForLog(r.t.Context(), text)
	r.must(err)
}

func (r *rig) admin(method, path string) string {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.proxy.AdminAddr+path, nil)
	r.must(err)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer func() { r.must(response.Body.Close()) }()
	body, err := io.ReadAll(response.Body)
	r.must(err)
	if response.StatusCode != http.StatusOK {
		r.t.Fatalf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return string(body)
}

func (r *rig) flush() { r.admin(http.MethodPost, "/flush") }

// metric returns a sample, named with its labels and without "catproxy_". One
// that is not there counts as 0.
func (r *rig) metric(name string) float64 {
	r.t.Helper()
	for line := range strings.Lines(r.admin(http.MethodGet, "/metrics")) {
		if text, ok := strings.CutPrefix(line, "catproxy_"+name+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			r.must(err)
			return value
		}
	}
	return 0
}

func (r *rig) wantMetric(name string, want float64) {
	r.t.Helper()
	if got := r.metric(name); got != want {
		r.t.Errorf("catproxy_%s is %v, want %v", name, got, want)
	}
}

// createTables makes @.t0 and so on, each with a column of its own, in one commit.
func (r *rig) createTables(n int) {
	r.t.Helper()
	r.outside("BEGIN")
	for i := range n {
		r.outside(fmt.Sprintf("CREATE TABLE @.t%d (c%[1]d bigint, id bigint)", i))
	}
	r.outside("COMMIT")
}
