package session

import (
	"testing"

	"github.com/catproxy/catproxy/internal/dialect"
)

func TestPossibleChangesAreAnnounced(t *testing.T) {
	const (
		inTransaction = ">Q BEGIN, <C, <Z T, >Q DROP TABLE t, <C, <Z T"
		bound         = ">P a DROP TABLE t, >B p a"
	)
	for _, c := range []struct {
		name     string
		traits   *dialect.Traits
		events   string
		underWay bool
	}{
		{"DML", postgres, ">Q DELETE FROM t", false},
		{"DDL sent", postgres, ">Q DROP TABLE t, <C", true},
		{"DDL done", postgres, ">Q DROP TABLE t, <C, <Z I", false},
		{"DDL only prepared", postgres, ">P a DROP TABLE t", false},
		{"duckgres may run DDL to check it", duckgres, ">P a DROP TABLE t", true},
		{"prepared DDL run again", postgres, ">P a DROP TABLE t, >S, <1, <Z I, >B p a, >E p", true},
		{"an unknown portal", postgres, ">E a", true},
		{"PostgreSQL commits at Sync", postgres, bound + ", >E p, >S, <1, <2, <C", true},
		{"duckgres commits at once", duckgres, bound + ", >E p, >S, <1, <2, <C", false},
		{"DDL skipped", postgres, bound + ", >E p, >S, <E, <Z I", false},
		{"DDL done in a transaction", duckgres, inTransaction, false},
		{"a read after that DDL", duckgres, inTransaction + ", >Q SELECT 1", false},
		{"a read after that DDL on PostgreSQL", postgres, inTransaction + ", >Q SELECT 1", false},
		{"at the COMMIT of DDL", duckgres, inTransaction + ", >Q COMMIT, <C", true},
		{
			"at a COMMIT that was sent behind the DDL", duckgres,
			">Q BEGIN, >Q DROP TABLE t, >Q COMMIT, <C, <Z T, <C, <Z T", true,
		},
		{"at a COMMIT after an error", duckgres, inTransaction + ", >Q SELECT x, <E, <Z E, >Q COMMIT", true},
		{"at a COMMIT among others", duckgres, inTransaction + ", >Q SELECT 1; END; SELECT 2", true},
		{"after the COMMIT of DDL", duckgres, inTransaction + ", >Q COMMIT, <C, <Z I", false},
		{
			"at the end of a transaction that duckgres does not report", duckgres,
			">Q START TRANSACTION, <C, <Z I, >Q DROP TABLE t, <C, <Z I, >Q END", true,
		},
		{"a second change behind the first", postgres, ">Q DROP TABLE t, >Q DROP TABLE u, <Z I", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDriver(c.traits).play(c.events)
			underWay := d.catalog.begun > d.catalog.ended
			if underWay != c.underWay {
				t.Errorf("under way: %t", underWay)
			}
			d.Close()
			if d.catalog.begun != d.catalog.ended {
				t.Error("a change outlives its connection")
			}
		})
	}
}

func TestNothingIsAnnouncedOnceATransactionHasEnded(t *testing.T) {
	ends := []string{"I. COMMIT", "T. END", "T. ABORT", "E# COMMIT", "T.. END; SELECT 1", "T.. COMMIT; BEGIN"}
	for _, end := range ends {
		d := newDriver(duckgres).run("T. BEGIN", "T. CREATE TABLE t (i int)", end)
		before := d.catalog.begun
		d.run("T. SELECT 1", "T. INSERT INTO t VALUES (1)", "T? BEGIN", "T. END")
		if d.catalog.begun != before {
			t.Errorf("after %s, %d changes were announced", end, d.catalog.begun-before)
		}
	}
}

func TestAChangeThatNoStatementShowedIsAnnouncedAtCommit(t *testing.T) {
	d := newDriver(postgres).run("T. BEGIN", "T. INSERT INTO t VALUES (1)")
	d.NoteChange()
	got := d.status().Transaction
	if got != Changed {
		t.Errorf("got state %d, want %d", got, Changed)
	}
	d.run("I. COMMIT")
	if d.catalog.ended != 1 {
		t.Errorf("%d changes were announced", d.catalog.ended)
	}
}
