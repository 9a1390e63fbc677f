//go:build clients

package clients

import (
	"context"
	"flag"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A target is where a job runs.
type target struct {
	harness.Endpoint
	schema string
	duck   bool
	rounds int           // how often the job inspects in each stage
	limit  time.Duration // after which a program counts as hanging
}

// newTarget returns u with a schema name that nothing else uses.
func newTarget(t testing.TB, u *harness.Upstream) target {
	on := target{Endpoint: u.Endpoint, schema: rig.SchemaName(), duck: u.IsDuck(), rounds: 2, limit: 3 * harness.Timeout}
	if u.Kind == harness.Duckgres {
		on.limit = time.Hour // On a large lake a direct run scans again and again.
	}
	t.Cleanup(func() {
		if t.Failed() && u.Kind == harness.Duckgres {
			on.dropSchemas(t)
		}
	})
	return on
}

// at returns the same target by way of another endpoint.
func (on target) at(e harness.Endpoint) target {
	on.Endpoint = e
	return on
}

// dropSchemas drops the job's schema and those that dlt and SQLMesh keep beside it.
func (on target) dropSchemas(t testing.TB) {
	ctx, cancel := context.WithTimeout(context.Background(), on.limit)
	defer cancel()
	var drops []string
	for _, suffix := range []string{"", "_staging", "_physical", "_state"} {
		drops = append(drops, "DROP SCHEMA IF EXISTS "+on.schema+suffix+" CASCADE")
	}
	if err := on.Exec(ctx, drops...); err != nil {
		t.Error(err)
	}
}

// A job does its work on a target, leaves nothing behind, and returns what it saw.
type job func(testing.TB, target) string

// command returns a job that runs one program.
func command(name string, args ...string) job {
	return func(t testing.TB, on target) string { return on.run(t, name, args...) }
}

// run runs a program in jobs/ and returns its output, warnings included.
func (on target) run(t testing.TB, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), on.limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = "jobs", on.environment(t)
	out, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("%s hangs on %s after:\n%s", cmd, on.Addr, out)
	} else if err != nil {
		t.Fatalf("%s on %s: %v (install.sh installs missing clients)\n%s", cmd, on.Addr, err, out)
	}
	return string(out)
}

func (on target) environment(t testing.TB) []string {
	t.Helper()
	host, port, err := net.SplitHostPort(on.Addr)
	rig.Must(t, err)
	sslMode, dialect := "disable", "postgres"
	if on.TLS {
		sslMode = "require"
	}
	if on.duck {
		dialect = "duckgres"
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "PYTHON")
	})
	return append(inherited,
		"PGHOST="+host, "PGPORT="+port, "PGUSER="+on.User, "PGPASSWORD="+on.Password, "PGDATABASE="+on.Database,
		"PGSSLMODE="+sslMode, "JOB_SCHEMA="+on.schema, "JOB_DIALECT="+dialect, "JOB_ROUNDS="+strconv.Itoa(on.rounds),
		"LC_ALL=C.UTF-8", "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1")
}

var directAddr = flag.String("direct", "",
	"host:port of another duckgres for the direct runs, with the same lake, mode and login as the one under test")

// compare runs a job directly, then through a catproxy in which nothing expires, and then through
// one with default flags. It requires the same output and, on the test server, no statistics scan
// behind catproxy. It returns that output and what the first catproxy counted, which does not
// depend on the machine's speed.
func compare(t *testing.T, u *harness.Upstream, run job) (string, rig.Metrics) {
	t.Helper()
	rig.Enlarge(t, u)
	on := newTarget(t, u)
	runWithDefaults := run
	if u.Kind == harness.Duckgres {
		runWithDefaults = besideWriter(u, newWrittenTable(t, u), run)
	}
	run = withWorkers(u, run)
	directWithWorkers := run(t, on.at(directEndpoint(u)))
	direct, _, _ := strings.Cut(directWithWorkers, workersHeading) // A writer would add its own workers.

	through := func(name string, proxy *harness.Proxy, run job, want string) rig.Metrics {
		t.Log("through catproxy with", name)
		rig.WantNoScan(t, u, proxy, func() { requireSame(t, want, run(t, on.at(proxy.Endpoint))) })
		counted := rig.Scrape(t, proxy)
		t.Log("reads:", counted.Reads(), "scans:", counted.ScansPaid())
		return counted
	}
	counted := through("nothing expiring", rig.NewProxy(t, u.Endpoint, tenantFlags(u)...), run, directWithWorkers)
	through("default flags", rig.NewDefaultProxy(t, u.Endpoint, tenantFlags(u)...), runWithDefaults, direct)
	return direct, counted
}

// directEndpoint returns where the direct run goes: to u, unless -direct names another duckgres.
func directEndpoint(u *harness.Upstream) harness.Endpoint {
	if u.Kind != harness.Duckgres || *directAddr == "" {
		return u.Endpoint
	}
	return u.At(*directAddr)
}

// requireHits checks that at least n reads were answered from the cache.
func requireHits(t *testing.T, counted rig.Metrics, n int) {
	t.Helper()
	if hits := counted.Hits(t); hits < n {
		t.Errorf("%d cache hits, want at least %d; all reads: %v", hits, n, counted.Reads())
	}
}

func requireSame(t testing.TB, direct, proxied string) {
	t.Helper()
	const end = "(end of output)"
	want, got := append(strings.Split(direct, "\n"), end), append(strings.Split(proxied, "\n"), end)
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("line %d differs\n  direct: %s\ncatproxy: %s\nafter:\n%s",
				i+1, want[i], got[i], strings.Join(want[max(0, i-10):i], "\n"))
		}
	}
}

// stage returns what a job printed under a heading.
func stage(t *testing.T, output, name string) string {
	t.Helper()
	_, rest, found := strings.Cut(output, "== "+name+"\n")
	if !found {
		t.Fatalf("no stage %q in:\n%s", name, output)
	}
	text, _, _ := strings.Cut("\n"+rest, "\n== ")
	return text
}

func requireShown(t *testing.T, output, name, text string, want bool) {
	t.Helper()
	if printed := stage(t, output, name); strings.Contains(printed, text) != want {
		t.Errorf("stage %q shows %q: %t, want %t:%s", name, text, !want, want, printed)
	}
}

// requireStory checks that a job saw its own work, as two empty outputs are equal too.
func requireStory(t *testing.T, output string) {
	t.Helper()
	requireCatalogStory(t, output)
	requireShown(t, output, "loaded", "sum 60.75", true)
}

// requireCatalogStory is requireStory without the rows.
func requireCatalogStory(t *testing.T, output string) {
	t.Helper()
	requireShown(t, output, "created", "customer", true)
	requireShown(t, output, "created", "discount", false)
	requireShown(t, output, "altered", "discount", true)
	// A control plane names a column after the whole condition, with its parameters' values.
	requireShown(t, strings.ReplaceAll(output, "table_name = 'orders'", ""), "dropped", "orders", false)
}

// requireExistence checks a job that prints whether its table exists, and not its name.
func requireExistence(t *testing.T, output string) {
	t.Helper()
	requireShown(t, output, "created", "table false", false)
	requireShown(t, output, "dropped", "table false", true)
	requireShown(t, output, "dropped", "table true", false)
}

// requireRollback checks the stages of a job that first alters its table in vain.
func requireRollback(t *testing.T, output string) {
	t.Helper()
	requireShown(t, output, "uncommitted", "discount", true)
	requireShown(t, output, "rolled back", "customer", true)
	requireShown(t, output, "rolled back", "discount", false)
}

// eachUpstream is harness.EachUpstream with the subtests run in parallel, except
// on a real duckgres: there one job's DDL would empty another's cache.
func eachUpstream(t *testing.T, test func(*testing.T, *harness.Upstream)) {
	t.Helper()
	onPostgres(t, test)
	t.Run("duck", func(t *testing.T) {
		rig.Parallel(t)
		test(t, harness.NewDuck(t))
	})
}

func onPostgres(t *testing.T, test func(*testing.T, *harness.Upstream)) {
	t.Helper()
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, harness.NewPostgres(t))
	})
}
