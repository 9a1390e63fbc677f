//go:build clients

package clients

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestJDBC(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		// The JVM's options only shorten its start.
		output, counted := compare(t, u, command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
			"-cp", "/usr/share/java/postgresql.jar", "JdbcJob.java"))
		requireStory(t, output)
		requireHits(t, counted, 12)
	})
}
