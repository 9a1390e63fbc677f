//go:build clients

package clients

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// python is Debian's own, the one that sees Debian's packages.
const python = "/usr/bin/python3"

func TestPsycopg3(t *testing.T) {
	// Four stages outside a transaction repeat two reads: once, or seven times to have them prepared.
	for mode, hits := range map[string]int{"plain": 8, "binary": 8, "prepare": 56, "pipeline": 8} {
		t.Run(mode, func(t *testing.T) {
			eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
				output, counted := compare(t, u, command(python, "psycopg3_job.py", mode))
				requireStory(t, output)
				requireRollback(t, output)
				requireHits(t, counted, hits)
			})
		})
	}
}

func TestPsycopg2(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command(python, "psycopg2_job.py"))
		requireStory(t, output)
		requireRollback(t, output)
		requireHits(t, counted, 8)
	})
}

func TestSQLAlchemy(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command(python, "sqlalchemy_job.py"))
		requireStory(t, output)
		hits := 84 // About half of all reads.
		if u.IsDuck() {
			hits = 36 // Fewer, as the job cannot reflect there.
		}
		requireHits(t, counted, hits)
	})
}

func TestAsyncpg(t *testing.T) {
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command(python, "asyncpg_job.py"))
		requireStory(t, output)
		requireHits(t, counted, 24)
	})
}

func TestPandas(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command(python, "pandas_job.py"))
		requireStory(t, output)
		requireExistence(t, output)
		requireHits(t, counted, 3)
	})
}
