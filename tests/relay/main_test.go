// Package relay_test proves, with the real binary, that catproxy is safe to leave
// in the path of every statement. The right result is what a direct connection gives.
package relay_test

import (
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
