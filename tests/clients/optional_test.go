//go:build clients

package clients

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// toolsEnv names a directory of Python environments for the tools that Debian
// lacks. By default it is bin/tools, where install.sh makes the one named arrow.
const toolsEnv = "CATPROXY_TEST_TOOLS"

// optionalTools says in which environment to look for a tool, and for which module.
var optionalTools = map[string]struct{ environment, module string }{
	"adbc":    {"arrow", "adbc_driver_postgresql"},
	"ibis":    {"arrow", "ibis"},
	"dbt":     {"dbt", "dbt.adapters.postgres"},
	"dlt":     {"dlt", "dlt"},
	"sqlmesh": {"sqlmesh", "sqlmesh"},
}

// optional returns the job of a tool that Debian lacks. It looks for the tool's
// module in the tool's environment and then with the python3 on PATH, and skips
// the test if neither has it.
func optional(t testing.TB, tool string, args ...string) job {
	t.Helper()
	environment, module := optionalTools[tool].environment, optionalTools[tool].module
	own, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv(toolsEnv), "../../bin/tools"), environment, "bin", "python"))
	rig.Must(t, err)
	const find = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
	for _, interpreter := range []string{own, "python3"} {
		if exec.CommandContext(t.Context(), interpreter, "-B", "-c", find, module).Run() == nil {
			// A warning of one library about another is not part of the story.
			return command(interpreter, append([]string{"-W", "ignore", tool + "_job.py"}, args...)...)
		}
	}
	t.Skipf("%s is not installed: neither %s (see %s) nor python3 has %s", tool, own, toolsEnv, module)
	return nil
}

func testOptional(t *testing.T, tool string, hits int) {
	t.Helper()
	rig.Parallel(t)
	run := optional(t, tool)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, run)
		requireStory(t, output)
		requireHits(t, counted, hits)
	})
}

func TestADBC(t *testing.T) {
	rig.Parallel(t)
	run := optional(t, "adbc")
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, run)
		if u.IsDuck() { // The driver can read no rows there.
			requireCatalogStory(t, output)
		} else {
			requireStory(t, output)
		}
		requireHits(t, counted, 2)
	})
}

func TestIbis(t *testing.T)    { testOptional(t, "ibis", 3) }
func TestDbt(t *testing.T)     { testOptional(t, "dbt", 3) }
func TestDlt(t *testing.T)     { testOptional(t, "dlt", 3) }
func TestSQLMesh(t *testing.T) { testOptional(t, "sqlmesh", 6) }
