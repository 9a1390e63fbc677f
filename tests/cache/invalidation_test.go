package cache

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
)

func TestPreparedDDLIsSeenEachTimeItRuns(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		writer, reader := r.connect(), r.connect()
		r.must(writer.Do(
			&pgproto3.Parse{Name: "create", Query: r.expand("CREATE TABLE @.t (i int)")},
			&pgproto3.Parse{Name: "drop", Query: r.expand("DROP TABLE @.t")}, &pgproto3.Sync{}).Err())
		for _, limit := range []uint32{0, 1, 0} {
			for _, name := range []string{"create", "drop"} {
				r.wantExists(reader, "t", name == "drop")
				r.must(writer.Do(&pgproto3.Bind{PreparedStatement: name}, &pgproto3.Execute{MaxRows: limit}, &pgproto3.Sync{}).Err())
			}
		}
		r.wantExists(reader, "t", false)
	})
}

func TestHiddenDDLIsSeen(t *testing.T) {
	parallel(t)
	hiding := map[bool][]string{
		false: {
			"SELECT 1; CREATE TABLE @.t (i int)",
			"DO $$BEGIN CREATE TABLE @.t (i int); END$$",
			"CALL @.p()",
			"SELECT @.f()",
			"SELECT 1 FROM pg_class WHERE @.f() = 1 LIMIT 1",
			"INSERT INTO @.orders VALUES (@.f())",
			"EXPLAIN (ANALYZE) CREATE TABLE @.t AS SELECT 1",
			"SELECT 1 AS i INTO @.t",
			"WITH x AS (SELECT 1 AS i) SELECT i INTO @.t FROM x",
			"EXECUTE made",
			"BEGIN; CREATE TABLE @.t (i int); COMMIT; SELECT 1/0",
		},
		true: {
			"SELECT 1; CREATE TABLE @.t (i int)",
			"EXPLAIN ANALYZE CREATE TABLE @.t AS SELECT 1",
			"CREATE TABLE @.t AS FROM range(3)",
			"/* select */ CREATE OR REPLACE TABLE @.t (i STRUCT(a int))",
			"CREATE TABLE @.t (i int); SELECT * FROM @.nope",
		},
	}
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		writer, reader := r.connect(), r.connect()
		if !up.IsDuck() {
			r.run(writer, "CREATE PROCEDURE @.p() LANGUAGE sql AS 'CREATE TABLE @.t (i int)'",
				"CREATE FUNCTION @.f() RETURNS int LANGUAGE plpgsql AS 'BEGIN CREATE TABLE @.t (i int); RETURN 1; END'",
				"PREPARE made AS SELECT @.f()")
		}
		for _, sql := range hiding[up.IsDuck()] {
			r.wantExists(reader, "t", false)
			r.try(writer, sql)
			if r.wantExists(reader, "t", true); t.Failed() {
				t.Fatalf("after %s", sql)
			}
			r.run(writer, "DROP TABLE @.t")
		}
	})
}

func TestReadBeforeACommitDoesNotOutliveIt(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		writer, reader := r.connect(), r.connect()
		for _, commit := range []string{"COMMIT", "CREATE TABLE @.t (i int)"} {
			if commit == "COMMIT" {
				r.run(writer, "BEGIN", "CREATE TABLE @.t (i int)")
				r.wantExists(reader, "t", false)
			}
			hold := r.tap.HoldStatement(harness.Containing(r.expand(commit)))
			finish := r.start(writer, commit)
			r.await(hold)
			r.wantExists(reader, "t", false)
			r.wantColumns(reader, "t", "")
			hold.Release()
			r.must(finish().Err())
			r.wantExists(reader, "t", true)
			r.wantColumns(reader, "t", "i")
			r.run(writer, "DROP TABLE @.t")
		}
	})
}

func TestReadInFlightDuringAChangeIsNotStoredAfterIt(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		slow, other := r.connect(), r.connect()
		hold := r.tap.HoldReply(columnRead)
		finish := r.start(slow, columnsSQL, "@", "orders")
		r.await(hold)
		r.run(other, "ALTER TABLE @.orders ADD COLUMN x int")
		r.wantColumns(other, "orders", "id note x") // without waiting for the older read
		hold.Release()
		if got := firstColumn(finish()); got != "id note" {
			t.Errorf("the overtaken read gave %q", got)
		}
		r.wantColumns(slow, "orders", "id note x")
		r.wantColumns(other, "orders", "id note x")
	})
}

func TestReadThatAChangeOvertakesIsNotServedToAnOlderSnapshot(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewDuck(t))
	pinned, reader := r.connect(), r.connect()
	r.run(pinned, "BEGIN", "SELECT * FROM @.orders")
	r.wantExists(reader, "orders", true)
	r.outside("ALTER TABLE @.orders ADD COLUMN x int")
	r.wantColumns(reader, "orders", "id note x")
	r.wantColumns(pinned, "orders", "id note")
}

func TestCommitWhoseClientIsCutOffIsSeen(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		writer, reader := r.connect(), r.connect()
		r.run(writer, "BEGIN", "CREATE TABLE @.t (i int)")
		r.wantExists(reader, "t", false)
		hold := r.tap.HoldReply(harness.Containing("COMMIT"))
		r.must(writer.Send(harness.Query("COMMIT")))
		r.await(hold)
		hold.Cut()
		r.wantExists(reader, "t", true)
		r.eventually("the cache is in use again", func() bool {
			r.tap.Reset()
			r.wantExists(reader, "t", true)
			return r.tap.Count(anything) == 0
		})
	})
}

func TestErrorIsNotCached(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		s := r.connect()
		sql := "select table_name::int from information_schema.tables where table_schema = '@'"
		for range 3 {
			if r.same(s, sql).Err() == nil {
				t.Fatal("the statement did not fail")
			}
		}
		r.wantSent(3, "runs", harness.Containing("table_name::int"))
	})
}
