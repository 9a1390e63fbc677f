//go:build clients

package clients

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// restrictLine holds a key that pg_dump draws anew for each dump.
var restrictLine = regexp.MustCompile(`(?m)^\\(un)?restrict .*$`)

// pg_dump reads under REPEATABLE READ, where PostgreSQL must answer from the
// dump's snapshot, so no hits are expected. It cannot run on duckgres.
func TestDumpAndRestore(t *testing.T) {
	onPostgres(t, func(t *testing.T, u *harness.Upstream) {
		output, _ := compare(t, u, dumpAndRestore)
		requireStory(t, output)
		requireShown(t, output, "created", "lowrite", true)
		if altered, restored := stage(t, output, "altered"), stage(t, output, "restored"); altered != restored {
			t.Errorf("dump of the original:%s\ndump of the restored copy:%s", altered, restored)
		}
	})
}

func dumpAndRestore(t testing.TB, on target) string {
	var out strings.Builder
	dump := func(stage string) {
		out.WriteString("== " + stage + "\n" + restrictLine.ReplaceAllString(on.run(t, "pg_dump"), ""))
	}
	drop := func() {
		on.psql(t, "-c", "DROP SCHEMA "+on.schema+" CASCADE", "-c", "SELECT lo_unlink(oid) FROM pg_largeobject_metadata")
	}

	on.psql(t, "-f", "pgdump.sql")
	dump("created")
	on.psql(t, "-c", "ALTER TABLE "+on.schema+".orders ADD COLUMN discount integer")
	dump("altered")

	// Parallel workers share an exported snapshot, each on a connection of its own.
	archive := filepath.Join(t.TempDir(), "archive")
	on.run(t, "pg_dump", "--format=directory", "--jobs=2", "--file", archive)
	drop()
	dump("dropped")

	on.run(t, "pg_restore", "--exit-on-error", "--jobs=2", "--dbname", on.Database, archive)
	out.WriteString("== loaded\n" + on.psql(t, "-c", "SELECT 'sum ' || sum(total) FROM "+on.schema+".orders"))
	dump("restored")
	out.WriteString("== end\n")
	drop()
	return out.String()
}
