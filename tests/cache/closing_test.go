package cache

import (
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestClosingAConnectionCausesNoScan(t *testing.T) {
	rig.Parallel(t)
	const read, write = "select relname from pg_class", "INSERT INTO @.orders VALUES (1, 'uncommitted')"
	up := harness.NewTestServer(t, duckserver.Config{ScansAtClose: true})
	if up.ControlPlane {
		t.Skip("a control plane rolls back before it scans")
	}
	lake := rig.New(t, up)
	for _, c := range []struct {
		name  string
		flags []string
		sql   []string
		scans int
	}{
		{name: "after a read", sql: []string{read}},
		{name: "after a transaction", sql: []string{read, "BEGIN", write, "ROLLBACK"}},
		{name: "in a transaction", sql: []string{"BEGIN", read, write}},
		{name: "in one that duckgres does not report", sql: []string{read, "START TRANSACTION", write}},
		{name: "after its DDL", sql: []string{read, "BEGIN", "DROP TABLE @.orders"}},
		{name: "in a state that is not known", sql: []string{read, "BEGIN", "END"}, scans: 1},
		{name: "only relayed", sql: []string{"SELECT 1"}, scans: 1},
		{name: "light source off", flags: []string{"--light-source=false"}, sql: []string{read}, scans: 1},
		{name: "shadow mode", flags: []string{"--mode=shadow"}, sql: []string{read}, scans: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := lake.WithProxy(t, c.flags...)
			for _, end := range []func(*harness.Session) error{(*harness.Session).Terminate, (*harness.Session).Close} {
				sessions, s := up.Server.Sessions(), r.Dial(t)
				r.Run(s, c.sql...)
				before := scans(r)
				r.Must(end(s))
				r.Eventually("the upstream has ended the session", func() bool { return up.Server.Sessions() == sessions })
				if got := scans(r) - before; got != c.scans {
					t.Errorf("closing caused %d scans, want %d", got, c.scans)
				}
				wantRows(r, "rows left behind", r.Try(r.Direct, "SELECT count(*) FROM @.orders"), "[[0]]")
			}
		})
	}
}

func TestCommitThatIsSentWithTerminateIsNotRolledBack(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	r.Run(s, "BEGIN", "INSERT INTO @.orders VALUES (1, 'kept')")
	r.Must(s.Send(harness.Extended("COMMIT")...))
	r.Must(s.Terminate())
	r.Eventually("the row is committed", func() bool { return r.Direct.Value(r.Expand("SELECT count(*) FROM @.orders")) == "1" })
}

func TestClosingAConnectionToAWorkerSendsNothing(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewControlPlane(t, duckserver.Config{}))
	s := r.Connect()
	r.Must(s.Terminate())
	r.AwaitConnections(0)
	r.WantSent(0, "statements", rig.Anything)
}
