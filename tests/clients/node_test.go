//go:build clients

package clients

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestNodePostgres(t *testing.T) {
	for _, mode := range []string{"unnamed", "named"} {
		t.Run(mode, func(t *testing.T) {
			eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
				output, counted := compare(t, u, command("node", "node_job.mjs", mode))
				requireStory(t, output)
				requireHits(t, counted, 6)
			})
		})
	}
}

func TestKnex(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command("node", "knex_job.mjs"))
		requireStory(t, output)
		requireExistence(t, output)
		requireHits(t, counted, 9)
	})
}

func TestSequelize(t *testing.T) {
	rig.Parallel(t)
	eachUpstream(t, func(t *testing.T, u *harness.Upstream) {
		output, counted := compare(t, u, command("node", "sequelize_job.mjs"))
		requireStory(t, output)
		requireExistence(t, output)
		requireHits(t, counted, 6)
	})
}
