package session

import "testing"

func TestACommitIsAnnouncedWithItsTransactionsTargets(t *testing.T) {
	d := newDriver(duckgres).run("I. DROP TABLE before", "T. BEGIN", "T. DROP TABLE s.a").play(">Q DROP TABLE s.b, >Q COMMIT")
	for table, want := range map[string]bool{"a": true, "b": true, "before": false} {
		if got := d.catalog.lastChange.TouchesTable("s", table); got != want {
			t.Errorf("%s: got %t, want %t", table, got, want)
		}
	}
	if d := newDriver(postgres).play(">Q DROP TABLE s.a"); d.catalog.lastChange != nil {
		t.Error("on PostgreSQL, DDL is taken to touch only its targets")
	}
}

func TestAPortalThatTheUpstreamHasBoundCanStillBeServed(t *testing.T) {
	d := newDriver(duckgres).play(">P s @, >B p s, >S, <1, <2, <Z I, >E p 2, serve, >E p, >S")
	d.wantWritten(t, "PBS", "12ZTDDsDCZ")
}
