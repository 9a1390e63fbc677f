//go:build clients

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// pgbenchCounts matches the lines of pgbench's report that do not depend on time.
var pgbenchCounts = regexp.MustCompile(`(?m)^number of .*\n`)

func TestPgbench(t *testing.T) {
	// In each of two runs of ten transactions, only a client's first use of a read can miss.
	for _, c := range []struct {
		name, protocol, script string
		hits                   int
	}{
		{"simple", "simple", "pgbench.sql", 16},
		{"extended", "extended", "pgbench.sql", 16},
		{"prepared", "prepared", "pgbench.sql", 16},
		{"pipelined", "extended", "pgbench_pipeline.sql", 52},
		{"prepared and pipelined", "prepared", "pgbench_pipeline.sql", 52},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
				output, counted := compare(t, u, func(t testing.TB, on target) string {
					return pgbenchSink(t, on, c.protocol, c.script)
				})
				requireShown(t, output, "created", "processed: 10/10", true)
				requireShown(t, output, "altered", "processed: 10/10", true)
				requireShown(t, output, "stored", "[[2 10] [3 10]]", true)
				requireHits(t, counted, c.hits)
			})
		})
	}
}

// pgbenchSink runs a script that stores how many columns it sees, before and
// after one is added.
func pgbenchSink(t testing.TB, on target, protocol, script string) string {
	var out strings.Builder
	// pgbench pastes a variable into a simple query, and else binds it.
	schema := on.schema
	if protocol == "simple" {
		schema = "'" + schema + "'"
	}
	bench := func(stage string) {
		report := on.run(t, "pgbench", "--no-vacuum", "--client=2", "--transactions=5", "--protocol", protocol,
			"--define", "schema="+schema, "--file", on.render(t, script))
		out.WriteString("== " + stage + "\n" + strings.Join(pgbenchCounts.FindAllString(report, -1), ""))
	}

	s := harness.NewSession(t, on.Endpoint)
	table := on.schema + ".seen"
	s.Run("CREATE SCHEMA " + on.schema)
	s.Run("CREATE TABLE " + table + " (client integer, width integer)")
	bench("created")
	s.Run("ALTER TABLE " + table + " ADD COLUMN discount integer")
	bench("altered")
	fmt.Fprintln(&out, "== stored")
	fmt.Fprintln(&out, s.Run("SELECT width, count(*) FROM "+table+" GROUP BY width ORDER BY width").Rows())
	s.Run("DROP SCHEMA " + on.schema + " CASCADE")
	return out.String()
}

// render copies a script with its schema's name in place of ${JOB_SCHEMA}, as a
// table's name cannot be a parameter.
func (on target) render(t testing.TB, script string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("jobs", script))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), script)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "${JOB_SCHEMA}", on.schema)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// pgbench's own tables cannot be made on duckgres.
func TestPgbenchBuiltin(t *testing.T) {
	onPostgres(t, func(t *testing.T, u *harness.Upstream) {
		output, _ := compare(t, u, func(t testing.TB, on target) string {
			on.run(t, "pgbench", "--initialize", "--quiet", "--unlogged-tables")
			for _, protocol := range []string{"simple", "extended", "prepared"} {
				on.run(t, "pgbench", "--no-vacuum", "--transactions=50", "--random-seed=1", "--protocol", protocol)
			}
			sums := on.psql(t, "-At", "-c", "SELECT count(*), sum(delta), (SELECT sum(abalance) FROM pgbench_accounts) FROM pgbench_history")
			on.run(t, "pgbench", "--initialize", "--init-steps=d")
			return sums
		})
		if !strings.HasPrefix(output, "150|") {
			t.Errorf("history and balances: %q, want 150 transactions", output)
		}
	})
}
