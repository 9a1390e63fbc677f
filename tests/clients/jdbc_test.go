//go:build clients

package clients

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// jdbc compiles a class of jobs/jdbc and returns the job that runs it. The JVM's
// options only shorten its start.
func jdbc(t testing.TB, class string) job {
	t.Helper()
	classes := t.TempDir()
	javac := exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-encoding", "UTF-8",
		"-d", classes, "-sourcepath", filepath.Join("jobs", "jdbc"), filepath.Join("jobs", "jdbc", class+".java"))
	if out, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v (install.sh installs missing clients)\n%s", javac, err, out)
	}
	return command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", "/usr/share/java/postgresql.jar"+string(os.PathListSeparator)+classes, class)
}

func TestJDBC(t *testing.T) {
	rig.Parallel(t)
	run := jdbc(t, "JdbcJob")
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, run)
		requireStory(t, output)
		requireHits(t, counted, 12)
	})
}

func TestJDBCSink(t *testing.T) {
	rig.Parallel(t)
	run := jdbc(t, "SinkJob")
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, run)
		requireStory(t, output)
		requireShown(t, output, "absent", "orders", false)
		requireShown(t, output, "outgrown", "discount", false)
		requireShown(t, output, "evolved", "Grace|40.00|5", true)
		requireHits(t, counted, 3)
	})
}

var syncedTables = flag.Int("synced-tables", 20, "how many tables pgjdbc's metadata sync reads")

// createSyncedTables makes the schema that SyncJob reads. Each table has a column named after it.
func createSyncedTables(t testing.TB, on target) {
	t.Helper()
	statements := []string{"BEGIN", "CREATE SCHEMA " + on.schema}
	for i := range *syncedTables {
		statements = append(statements, fmt.Sprintf(
			"CREATE TABLE %s.t%d (id bigint PRIMARY KEY, note text, total numeric(10, 2), only_t%[2]d timestamp)", on.schema, i))
	}
	rig.Must(t, on.Exec(t.Context(), append(statements, "COMMIT")...))
}

func TestJDBCSync(t *testing.T) {
	rig.Parallel(t)
	sync := jdbc(t, "SyncJob")
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, func(t testing.TB, on target) string {
			createSyncedTables(t, on)
			defer on.dropSchemas(t)
			return sync(t, on)
		})
		for i := range *syncedTables {
			table := fmt.Sprint("t", i)
			requireShown(t, output, table, "|only_"+table+"|", true)
			if own := strings.Count(stage(t, output, table), "|only_"); own != 1 {
				t.Errorf("%s has the columns of %d tables", table, own)
			}
		}
		requireHits(t, counted, 2) // The first table's columns and keys, read again.
	})
}
