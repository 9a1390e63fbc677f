package cache

import (
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const readMetadata = "SELECT snapshot_id FROM __ducklake_metadata_ducklake.public.ducklake_snapshot WHERE snapshot_id = 0"

// A script runs on a direct connection and on one through the proxy, side by side.
// A step that begins with "other:" runs once, on another connection through the
// proxy. After each step but those marked "quiet:", all of them read the catalog.
type script struct {
	name  string
	steps []string
}

var (
	commonScripts = []script{
		{"commit", []string{"BEGIN", "other:CREATE TABLE @.t (i int)", "COMMIT"}},
		{"pin at the first read", []string{"quiet:BEGIN", "quiet:other:CREATE TABLE @.t (i int)", "SELECT 1", "other:DROP TABLE @.t", "COMMIT"}},
		{"pin by a table read", []string{"quiet:BEGIN", "quiet:SELECT * FROM @.orders", "other:CREATE TABLE @.t (i int)", "ROLLBACK"}},
		{"START TRANSACTION", []string{"START TRANSACTION", "other:CREATE TABLE @.t (i int)", "COMMIT"}},
		{"END", []string{"BEGIN", "other:CREATE TABLE @.t (i int)", "END", "other:DROP TABLE @.t"}},
		{"ABORT", []string{"BEGIN", "other:CREATE TABLE @.t (i int)", "ABORT", "other:DROP TABLE @.t"}},
		{"BEGIN after END", []string{"BEGIN", "END", "BEGIN", "other:CREATE TABLE @.t (i int)", "other:DROP TABLE @.t", "END"}},
		{"second BEGIN", []string{"BEGIN", "other:CREATE TABLE @.t (i int)", "BEGIN", "other:DROP TABLE @.t", "COMMIT"}},
		{"BEGIN among others", []string{"BEGIN; SELECT 1", "other:CREATE TABLE @.t (i int)", "COMMIT; BEGIN", "other:DROP TABLE @.t", "COMMIT"}},
		{"one after another", []string{"BEGIN", "quiet:COMMIT", "quiet:other:CREATE TABLE @.t (i int)", "BEGIN", "COMMIT"}},
		{"missing table", []string{"BEGIN", "SELECT * FROM @.orderz", "other:CREATE TABLE @.t (i int)", "ROLLBACK"}},
		{"failed cast", []string{"BEGIN", "SELECT 'x'::int", "ROLLBACK"}},
		{"savepoint", []string{"BEGIN", "SAVEPOINT s", "other:CREATE TABLE @.t (i int)", "SELECT 'x'::int", "ROLLBACK TO s", "ROLLBACK"}},
		{"repeatable read", []string{"BEGIN ISOLATION LEVEL REPEATABLE READ", "other:CREATE TABLE @.t (i int)", "COMMIT"}},
		{"isolation set later", []string{"quiet:BEGIN", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "other:CREATE TABLE @.t (i int)", "COMMIT"}},
		{"isolation by default", []string{
			"SET default_transaction_isolation = 'repeatable read'", "BEGIN", "other:CREATE TABLE @.t (i int)", "COMMIT",
		}},
	}
	duckScripts = []script{
		{"metadata pinned first", []string{"quiet:BEGIN", "quiet:" + readMetadata, "other:CREATE TABLE @.t (i int)", "COMMIT"}},
		{"metadata pinned last", []string{
			"quiet:BEGIN", "quiet:SELECT * FROM @.orders", "quiet:other:CREATE TABLE @.t (i int)", readMetadata, "COMMIT",
		}},
		{"an error among several statements", []string{"BEGIN", "SELECT 1; SELECT (i || 'x')::int FROM range(1) t(i)", "ROLLBACK"}},
		{"DuckDB's syntax after BEGIN", []string{"BEGIN; FROM range(1)", "other:CREATE TABLE @.t (i int)", "END"}},
	}
)

func TestTransactionSeesWhatADirectOneSees(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		other := r.Connect()
		scripts := commonScripts
		if up.IsDuck() {
			scripts = append(duckScripts, scripts...)
		}
		s, direct := r.Connect(), harness.NewSession(t, up.Endpoint)
		for _, sc := range scripts {
			for _, step := range sc.steps {
				sql, quiet := strings.CutPrefix(step, "quiet:")
				if sql, ok := strings.CutPrefix(sql, "other:"); ok {
					r.Run(other, sql)
					r.Same(other, rig.ColumnsSQL, "@", "t") // so that the proxy knows of the newer snapshot
				} else {
					r.SameAs(direct, s, sql)
				}
				if !quiet {
					r.SameAs(direct, s, rig.ExistsSQL, "@", "t")
					r.SameAs(direct, s, rig.ColumnsSQL, "@", "t")
					r.Same(other, rig.ExistsSQL, "@", "t")
				}
				if t.Failed() {
					t.Fatalf("%s: after %s", sc.name, step)
				}
			}
			r.Run(other, "DROP TABLE IF EXISTS @.t")
			for _, sql := range []string{"START TRANSACTION", "ROLLBACK"} { // after END, this puts duckgres's status right
				r.SameAs(direct, s, sql)
			}
			r.WantExists(s, "t", false)
			r.Tap.Reset()
			r.WantExists(s, "t", false)
			r.WantSent(0, "warm statements after "+sc.name, rig.Anything)
		}
	})
}

func TestUncommittedDDLIsSeenByItsTransactionAlone(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		writer, reader := r.Connect(), r.Connect()
		for _, tx := range []struct {
			begin, end string
			commits    bool
		}{{"BEGIN", "ROLLBACK", false}, {"BEGIN", "COMMIT", true}, {"START TRANSACTION", "COMMIT", true}, {"BEGIN", "END", true}} {
			r.Run(writer, tx.begin)
			r.WantExists(writer, "t", false)
			r.Run(writer, "CREATE TABLE @.t (i int)")
			r.WantExists(writer, "t", true)
			r.WantColumns(writer, "t", "i")
			r.WantExists(reader, "t", false)
			r.WantColumns(reader, "t", "")
			r.WantColumns(writer, "t", "i")
			r.Run(writer, tx.end)
			r.WantExists(reader, "t", tx.commits)
			r.WantExists(writer, "t", tx.commits)
			if r.Run(reader, "DROP TABLE IF EXISTS @.t"); t.Failed() {
				t.Fatalf("with %+v", tx)
			}
		}
	})
}

func TestNoNameMakesAProbeLoseATransactionsWrites(t *testing.T) {
	rig.Parallel(t)
	lake := rig.NewLake(t, harness.NewDuck(t))
	for _, probe := range []string{"lookup", "limit0"} {
		r := lake.WithProxy(t, "--probe", probe)
		s := r.Connect()
		for _, begin := range []string{"BEGIN", "START TRANSACTION"} {
			r.Flush()
			r.Run(s, begin, "INSERT INTO @.orders VALUES (1, 'kept')")
			for _, table := range []string{"csv", "x.parquet", "missing", "", `a"b`, "'", `\`} {
				r.WantExists(s, table, false)
				r.Must(r.Try(s, "select 1 from pg_tables where schemaname = '@' and tablename = '"+strings.ReplaceAll(table, "'", "''")+"'").Err())
			}
			r.Run(s, "COMMIT")
		}
		r.WantSent(0, "LIMIT 0 probes", rig.Limit0Probe)
	}
	if got := lake.Direct.Value(lake.Expand("SELECT count(*) FROM @.orders")); got != "4" {
		t.Errorf("%s of 4 rows were kept", got)
	}
}

func TestTransactionPinsOnceAndThenReadsFromTheCache(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	r.WantExists(s, "orders", true)
	r.WantColumns(s, "orders", "id note")
	r.Tap.Reset()
	r.Run(s, "BEGIN")
	for range 3 {
		r.WantExists(s, "orders", true)
		r.WantColumns(s, "orders", "id note")
	}
	r.WantSent(1, "pins", rig.PinRead)
	r.WantSent(2, "statements", rig.Anything)
}

func TestDDLHiddenInATransactionIsSeenByItAlone(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	const create = "BEGIN CREATE TABLE @.t (i int); RETURN NULL; END"
	r.Outside(
		"CREATE FUNCTION @.fire() RETURNS trigger LANGUAGE plpgsql AS $$"+create+"$$",
		"CREATE TABLE @.armed (i int)", "CREATE TRIGGER fire AFTER INSERT ON @.armed EXECUTE FUNCTION @.fire()",
		"CREATE FUNCTION public.log(text, text) RETURNS text LANGUAGE plpgsql AS $$"+create+"$$")
	writer, reader := r.Connect(), r.Connect()
	for _, hidden := range []string{"INSERT INTO @.armed VALUES (1)", "SELECT log('a', 'b'::text)", "SELECT log('a', 'b'::text) FROM pg_am LIMIT 1"} {
		for _, warm := range []bool{false, true} {
			for _, end := range []string{"ROLLBACK", "COMMIT"} {
				if r.Flush(); warm {
					r.WantExists(reader, "t", false)
				}
				r.Run(writer, "BEGIN", hidden)
				r.WantExists(writer, "t", true)
				r.WantExists(reader, "t", false)
				r.Run(writer, end)
				r.WantExists(reader, "t", end == "COMMIT")
				r.Run(reader, "DROP TABLE IF EXISTS @.t")
			}
		}
	}

	// The messages up to a Sync are a transaction too.
	r.WantExists(reader, "t", false)
	insert := harness.Extended(r.Expand("INSERT INTO @.armed VALUES (1)"))
	if replies := writer.Do(append(insert[:len(insert)-1], harness.Extended(rig.ExistsSQL, r.Schema, "t")...)...); len(replies.Rows()) != 1 {
		t.Errorf("in one batch:\n%s", replies)
	}
}

func TestATransactionThatWritesOnlyRowsIsStillServed(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		s := r.Connect()
		r.WantColumns(s, "orders", "id note")
		r.Run(s, "BEGIN", "INSERT INTO @.orders VALUES (1, 'a')")
		r.WantColumns(s, "orders", "id note")
		r.WantSent(1, "column reads", rig.ColumnRead)
		r.Run(s, "ROLLBACK")
	})
}

func TestStatementsAfterATransactionWithDDLCostOthersNothing(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	reader := r.Connect()
	for _, end := range []string{"COMMIT", "END", "ABORT", "END; SELECT 1"} {
		writer := r.Connect()
		r.Run(writer, "BEGIN", "CREATE OR REPLACE TABLE @.t (i int)", end)
		r.WantExists(reader, "orders", true)
		r.Tap.Reset()
		for range 5 {
			r.Run(writer, "SELECT 1")
			r.WantExists(reader, "orders", true)
		}
		r.WantSent(0, "generation reads after "+end, rig.GenerationRead)
	}
}
