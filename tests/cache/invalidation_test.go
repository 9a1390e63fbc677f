package cache

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

func TestPreparedDDLIsSeenEachTimeItRuns(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		r.Must(writer.Do(
			&pgproto3.Parse{Name: "create", Query: r.Expand("CREATE TABLE @.t (i int)")},
			&pgproto3.Parse{Name: "drop", Query: r.Expand("DROP TABLE @.t")}, &pgproto3.Sync{}).Err())
		for _, limit := range []uint32{0, 1, 0} {
			for _, name := range []string{"create", "drop"} {
				r.WantExists(reader, "t", name == "drop")
				r.Must(writer.Do(&pgproto3.Bind{PreparedStatement: name}, &pgproto3.Execute{MaxRows: limit}, &pgproto3.Sync{}).Err())
			}
		}
		r.WantExists(reader, "t", false)
	})
}

func TestHiddenDDLIsSeen(t *testing.T) {
	rig.Parallel(t)
	hiding := map[bool][]string{
		false: {
			"SELECT 1; CREATE TABLE @.t (i int)",
			"DO $$BEGIN CREATE TABLE @.t (i int); END$$",
			"CALL @.p()",
			"SELECT @.f()",
			"SELECT 1 FROM pg_class WHERE @.f() = 1 LIMIT 1",
			"INSERT INTO @.orders VALUES (@.f())",
			"EXPLAIN (ANALYZE) CREATE TABLE @.t AS SELECT 1",
			`EXPLAIN ("analyze") CREATE TABLE @.t AS SELECT 1`,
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
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		if !up.IsDuck() {
			r.Run(writer, "CREATE PROCEDURE @.p() LANGUAGE sql AS 'CREATE TABLE @.t (i int)'",
				"CREATE FUNCTION @.f() RETURNS int LANGUAGE plpgsql AS 'BEGIN CREATE TABLE @.t (i int); RETURN 1; END'",
				"PREPARE made AS SELECT @.f()")
		}
		for _, sql := range hiding[up.IsDuck()] {
			r.WantExists(reader, "t", false)
			r.Try(writer, sql)
			if r.WantExists(reader, "t", true); t.Failed() {
				t.Fatalf("after %s", sql)
			}
			r.Run(writer, "DROP TABLE @.t")
		}
	})
}

func TestReadBeforeACommitDoesNotOutliveIt(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		for _, commit := range []string{"COMMIT", "CREATE TABLE @.t (i int)"} {
			if commit == "COMMIT" {
				r.Run(writer, "BEGIN", "CREATE TABLE @.t (i int)")
				r.WantExists(reader, "t", false)
			}
			hold := r.Tap.HoldStatement(harness.Containing(r.Expand(commit)))
			finish := r.Start(writer, commit)
			r.Await(hold)
			r.WantExists(reader, "t", false)
			r.WantColumns(reader, "t", "")
			hold.Release()
			r.Must(finish().Err())
			r.WantExists(reader, "t", true)
			r.WantColumns(reader, "t", "i")
			r.Run(writer, "DROP TABLE @.t")
		}
	})
}

func TestReadInFlightDuringAChangeIsNotStoredAfterIt(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		slow, other := r.Connect(), r.Connect()
		hold := r.Tap.HoldReply(rig.ColumnRead)
		finish := r.Start(slow, rig.ColumnsSQL, "@", "orders")
		r.Await(hold)
		r.Run(other, "ALTER TABLE @.orders ADD COLUMN x int")
		r.WantColumns(other, "orders", "id note x") // without waiting for the older read
		hold.Release()
		if got := rig.FirstColumn(finish()); got != "id note" {
			t.Errorf("the overtaken read gave %q", got)
		}
		r.WantColumns(slow, "orders", "id note x")
		r.WantColumns(other, "orders", "id note x")
	})
}

func TestReadThatAChangeOvertakesIsNotServedToAnOlderSnapshot(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	pinned, reader := r.Connect(), r.Connect()
	r.Run(pinned, "BEGIN", "SELECT * FROM @.orders")
	r.WantExists(reader, "orders", true)
	r.Outside("ALTER TABLE @.orders ADD COLUMN x int")
	r.WantColumns(reader, "orders", "id note x")
	r.WantColumns(pinned, "orders", "id note")
}

func TestCommitWhoseClientIsCutOffIsSeen(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		r.Run(writer, "BEGIN", "CREATE TABLE @.t (i int)")
		r.WantExists(reader, "t", false)
		hold := r.Tap.HoldReply(harness.Containing("COMMIT"))
		r.Must(writer.Send(harness.Query("COMMIT")))
		r.Await(hold)
		hold.Cut()
		r.WantExists(reader, "t", true)
		r.Eventually("the cache is in use again", func() bool {
			r.Tap.Reset()
			r.WantExists(reader, "t", true)
			return r.Tap.Count(rig.Anything) == 0
		})
	})
}

func TestErrorIsNotCached(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		sql := "select table_name::int from information_schema.tables where table_schema = '@'"
		for range 3 {
			if r.Same(s, sql).Err() == nil {
				t.Fatal("the statement did not fail")
			}
		}
		r.WantSent(3, "runs", func(s harness.Statement) bool { return s.SQL == r.Expand(sql) })
	})
}
