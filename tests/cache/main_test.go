// Package cache tests what catproxy answers itself: probes, listings and the
// cache. The tests run the real binary, compare its replies with the upstream's,
// and count the statements that reach the upstream through a tap.
package cache

import (
	"os"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// parallel is t.Parallel, except on a real duckgres, where all tests share one
// lake and so one generation.
func parallel(t *testing.T) {
	if os.Getenv(harness.DuckgresEnv) == "" {
		t.Parallel()
	}
}
