package cache

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// explained returns what "catproxy explain" prints about a message, by label.
func explained(r *rig.Rig, sql string) map[string]string {
	r.T.Helper()
	binary, err := harness.Binary(r.T.Context())
	r.Must(err)
	output, err := exec.CommandContext(r.T.Context(), binary, "explain", "--one-message", r.Expand(sql)).Output()
	r.Must(err)
	values := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(\w[\w ]*): +(.*(?:\n +.*)*)`).FindAllStringSubmatch(string(output), -1) {
		values[match[1]] = match[2]
	}
	return values
}

// observe runs a read, and returns the outcome that the proxy has counted for it, and
// whether the server has scanned.
func observe(r *rig.Rig, s *harness.Session, sql string) (outcome string, scanned bool) {
	r.T.Helper()
	before, scans := rig.Scrape(r.T, r.Proxy).Reads(), r.Upstream.Server.Scans()
	r.Run(s, sql)
	r.Eventually("the read is counted", func() bool {
		after := rig.Scrape(r.T, r.Proxy).Reads()
		for _, name := range []string{"hit", "probed", "listed", "light", "miss", "passed"} {
			if after[name] > before[name] {
				outcome = name
			}
		}
		return outcome != ""
	})
	return outcome, r.Upstream.Server.Scans() > scans
}

func wantColdRead(r *rig.Rig, s *harness.Session, sql, cost string, cached bool) {
	r.T.Helper()
	want := "passed"
	switch {
	case strings.Contains(cost, "lookup"), strings.Contains(cost, "a probe"):
		want = "probed"
	case strings.Contains(cost, "light source"):
		want = "light"
	case cached:
		want = "miss"
	}
	if got, scanned := observe(r, s, sql); got != want || scanned != strings.Contains(cost, "scan of every table") {
		r.T.Errorf("%s: %s, scanned: %t, but explain says %q", sql, got, scanned, cost)
	}
}

func TestExplainForetellsWhatTheProxyDoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, harness.NewTestServer(t, duckserver.Config{}))
	s, other := r.Connect(), r.Connect()
	for i, sql := range []string{
		"select 1 from information_schema.tables where table_schema = '@' and table_name = 'orders'",
		"select tablename from pg_tables union all select viewname from pg_views",
		"select 1 from pg_tables where tablename ~ '^o'",
		"select column_name from information_schema.columns where table_schema = '@' and table_name = 'orders'",
		"select attname from pg_attribute a join pg_class c on c.oid = a.attrelid where relname = 'orders'",
		"select oid from pg_class where relname = 'orders'",
		"select to_regclass('@.orders') is not null",
		"select description from pg_class c join pg_description d on d.objoid = c.oid where relname = 'orders'",
		"select relname, reltuples from pg_class",
		"select sql from duckdb_tables()",
		"show all tables",
		"select relname from pg_class; select 1 from pg_tables",
		"select relname from pg_class; select 1 from @.orders",
		"select 1 from pg_tables /* catproxy:bypass */",
	} {
		says := explained(r, sql)
		cached := strings.Contains(says["handling"], "cached")
		outside, inside, differ := strings.Cut(says["cold read"], "\n")
		if !differ {
			inside = outside
		}
		wantHit := func(s *harness.Session, when string, want bool) {
			t.Helper()
			if got, _ := observe(r, s, sql); (got == "hit") != want {
				t.Errorf("%s, %s: %s, but explain says %q", sql, when, got, says)
			}
		}

		r.Flush()
		r.Run(s, "BEGIN")
		wantColdRead(r, s, sql, inside, cached)
		r.Run(s, "ROLLBACK")
		r.Flush()
		wantColdRead(r, s, sql, outside, cached)
		wantHit(s, "again", cached)
		wantHit(other, "on another connection", cached && says["not shared"] == "")
		r.Run(other, fmt.Sprintf("CREATE TABLE @.unrelated%d (id bigint)", i))
		wantHit(s, "after unrelated DDL", strings.HasPrefix(says["survives"], "Any DDL"))
	}
}
