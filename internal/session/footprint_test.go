package session

import "testing"

func TestACommitIsAnnouncedWithItsTransactionsFootprint(t *testing.T) {
	d := newDriver(duckgres).run("I. DROP TABLE before", "T. BEGIN", "T. DROP TABLE s.a")
	d.play(">Q DROP TABLE s.b, >Q COMMIT")
	for table, want := range map[string]bool{"a": true, "b": true, "before": false} {
		got := d.catalog.lastChange.TouchesTable("s", table)
		if got != want {
			t.Errorf("%s: got %t, want %t", table, got, want)
		}
	}

	d = newDriver(postgres).play(">Q DROP TABLE s.a")
	if d.catalog.lastChange != nil {
		t.Error("on PostgreSQL, DDL is taken to touch only the tables that it names")
	}
}
