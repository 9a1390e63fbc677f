package harness_test

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

func TestOnlyThePurposeMoveMayMoveASession(t *testing.T) {
	// NewTestServer would fail this test for the moves that it makes on purpose.
	u, err := harness.StartTestServer(t.Context(), duckserver.Config{ControlPlane: true})
	must(t, err)
	defer func() { must(t, u.Close()) }()
	for _, statements := range [][]string{
		{"BEGIN", "/* catproxy:light */ ROLLBACK"},
		{"/* catproxy:bypass */ BEGIN"},
		{"/* catproxy:move */ FROM (VALUES (1))"},
		{"/* catproxy:probe */ SELECT 1", "/* catproxy:light */ BEGIN"},
		{"/* catproxy:survey */ FROM (VALUES (1))"},
	} {
		s := harness.NewSession(t, u.Endpoint)
		for _, sql := range statements {
			s.Run(sql)
		}
	}
	const want = "/* catproxy:light */ BEGIN; /* catproxy:survey */ FROM (VALUES (1))"
	expect(t, "forbidden moves", strings.Join(u.ForbiddenMoves(), "; "), want)
}
