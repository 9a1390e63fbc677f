package relay_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// Always on the test server: a failure would ban this host from a real duckgres.
func TestWrongPasswordsDoNotLockOutOtherClients(t *testing.T) {
	rig.Parallel(t)
	for name, password := range map[string]func(int) string{
		"the same one": func(int) string { return "wrong" },
		"a new one":    func(i int) string { return "wrong" + strconv.Itoa(i) },
	} {
		t.Run(name, func(t *testing.T) {
			u := harness.NewTestServer(t, duckserver.Config{Users: map[string]duckserver.User{"alice": {Password: "right"}}})
			proxy := rig.NewProxy(t, u.Endpoint)

			errs := make([]error, 20)
			var attempts sync.WaitGroup
			for i := range errs {
				attempt := func() { _, errs[i] = proxy.As("alice", password(i)).Dial(t.Context()) }
				if i < len(errs)/2 {
					attempts.Go(attempt)
				} else {
					attempt()
				}
			}
			attempts.Wait()
			for _, err := range errs {
				wantError(t, err, "28P01")
			}
			harness.NewSession(t, proxy.Endpoint).Run("SELECT 1")
			harness.NewSession(t, proxy.As("alice", "right")).Run("SELECT 1")

			for i := range 5 {
				_, _ = u.As("alice", password(i)).Dial(t.Context())
			}
			if _, err := u.Dial(t.Context()); err == nil {
				t.Error("the upstream bans nobody, so this proves nothing")
			}
		})
	}
}

// psql connects once without a password, to learn whether to prompt for one.
func TestClientsThatLeaveAtThePasswordPromptLockNobodyOut(t *testing.T) {
	rig.Parallel(t)
	u := harness.NewTestServer(t, duckserver.Config{})
	proxy := rig.NewProxy(t, u.Endpoint)
	for range 8 {
		c := open(t, proxy.Endpoint)
		rig.Must(t, c.Send(startupMessage(u.Endpoint)))
		_, err := c.ReceiveUntil(1, 'R')
		rig.Must(t, err)
		rig.Must(t, c.Close())
	}
	harness.NewSession(t, proxy.Endpoint).Run("SELECT 1")
}
