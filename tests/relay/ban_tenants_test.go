package relay_test

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func inTenant(e harness.Endpoint, serverName string) harness.Endpoint {
	e.ServerName = serverName
	return e
}

func TestExpiredServiceLoginsLockNoOtherTenantOut(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewControlPlane(t, duckserver.Config{
		Tenants: []string{"a.test", "b.test"}, Users: map[string]duckserver.User{"svc_valid": {Password: "right"}},
	})
	proxy := harness.NewProxy(t, u.Endpoint)
	for i := range 10 {
		_, err := inTenant(proxy.As(fmt.Sprint("svc_", i), "expired"), "a.test").Dial(t.Context())
		wantError(t, err, "28P01")
	}
	if sent := len(u.Server.Logins()); sent != 2 {
		t.Errorf("%d expired passwords went upstream, want 2", sent)
	}
	for _, tenant := range []string{"b.test", "a.test"} {
		harness.NewSession(t, inTenant(proxy.As("svc_valid", "right"), tenant)).Run("SELECT 1")
	}
}

// The test server, like a duckgres without tenants, counts a wrong password under any server name.
func TestMadeUpTenantsGetAHostNoMoreAttempts(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewControlPlane(t, duckserver.Config{})
	proxy := harness.NewProxy(t, u.Endpoint)
	for i := range 20 {
		_, err := inTenant(proxy.As("svc_1", "wrong"), fmt.Sprint("made-up", i)).Dial(t.Context())
		wantError(t, err, "28P01")
	}
	if sent := len(u.Server.Logins()); sent != 3 {
		t.Errorf("%d wrong passwords went upstream, want 3", sent)
	}
	harness.NewSession(t, u.Endpoint).Run("SELECT 1") // catproxy's address is not banned
}
