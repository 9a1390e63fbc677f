// Package cache tests what catproxy answers itself: probes, listings and the
// cache. The tests run the real binary, compare its replies with the upstream's,
// and count the statements that reach the upstream through a tap.
package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
