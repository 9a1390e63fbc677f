//go:build clients

package clients

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// psql runs a script, or what args name, and stops at the first error.
func (on target) psql(t testing.TB, args ...string) string {
	t.Helper()
	duck := "duck=off"
	if on.duck {
		duck = "duck=on"
	}
	return on.run(t, "psql", append([]string{"-X", "-v", "ON_ERROR_STOP=on", "-v", "schema=" + on.schema, "-v", duck}, args...)...)
}

func TestPsql(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, func(t testing.TB, on target) string { return on.psql(t, "-f", "psql.sql") })
		requireStory(t, output)
		hits := 46 // The second round of each of two stages.
		if u.IsDuck() {
			hits = 10 // Fewer, as \d works only on the view there.
		}
		requireHits(t, counted, hits)
	})
}
