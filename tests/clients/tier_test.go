//go:build clients

package clients

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

const workersHeading = "\n== workers\n"

// withWorkers adds the workers that a job's sessions get to its output, as a last stage, if the
// upstream shows them. So a job must get the same workers through catproxy as directly.
func withWorkers(u *harness.Upstream, run job) job {
	if !u.ShowsTiers() {
		return run
	}
	return func(t testing.TB, on target) string {
		var output string
		tiers := harness.Tiers(t, u, func() { output = run(t, on) })
		t.Logf("workers by way of %s: %s", on.Addr, tiers)
		return fmt.Sprint(output, workersHeading, tiers)
	}
}

// tenantFlags has catproxy name the upstream's tenant, since the clients reach catproxy by its address.
func tenantFlags(u *harness.Upstream) []string {
	if u.ServerName == "" {
		return nil
	}
	return []string{"--sni", "upstream"}
}
