package cache

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	contentsSQL = "select table_name, table_type from information_schema.tables where table_schema = $1"
	schemaSQL   = "select 1 from information_schema.schemata where schema_name = $1"
)

// rereads matches a client's catalog read, and whatever the proxy runs to answer one. The
// list of schemas is left out: it is so cheap that a connection's first reads of it are passed on.
func rereads(s harness.Statement) bool {
	return readOfTables(s) || rig.Limit0Probe(s) || rig.LightSource(s)
}

func readOfTables(s harness.Statement) bool {
	return harness.Containing("information_schema.tables")(s) || rig.ColumnRead(s)
}

// newScopedLake has a schema @_busy, whose contents the tests change, beside @, which they leave alone.
func newScopedLake(t *testing.T, up *harness.Upstream, flags ...string) *rig.Rig {
	t.Helper()
	r := rig.New(t, up, flags...)
	r.Afterwards("DROP SCHEMA IF EXISTS @_busy CASCADE")
	r.Outside("CREATE VIEW @.over_orders AS SELECT * FROM @.orders")
	refill(r)
	return r
}

func refill(r *rig.Rig) {
	r.Outside("DROP SCHEMA IF EXISTS @_busy CASCADE", "BEGIN", "CREATE SCHEMA @_busy", "CREATE TABLE @_busy.a (a int)", "CREATE TABLE @_busy.b (b int)",
		"CREATE TABLE @_busy.still (s int)", "CREATE VIEW @_busy.v AS SELECT * FROM @_busy.a", "COMMIT")
}

// about returns the reads of some relations, each written as schema.name, or of some schemas.
// Each has a spelling of its own, so that they do not make a walk.
func about(names ...string) (reads [][]string) {
	for _, name := range names {
		if schema, relation, ok := strings.Cut(name, "."); ok {
			alias := fmt.Sprintf(` as "%s" from`, strings.ReplaceAll(name, "@", ""))
			reads = append(reads, []string{strings.Replace(rig.ExistsSQL, " from", alias, 1), schema, relation},
				[]string{strings.Replace(rig.ColumnsSQL, " from", alias, 1), schema, relation})
		} else {
			reads = append(reads, []string{contentsSQL, name}, []string{schemaSQL, name})
		}
	}
	return reads
}

// readAll leaves out the transaction's status, so that its replies can be compared across transactions.
func readAll(r *rig.Rig, s *harness.Session, reads [][]string) (replies []harness.Replies) {
	for _, read := range reads {
		all := r.Try(s, read[0], read[1:]...)
		replies = append(replies, all[:len(all)-1].Sorted())
	}
	return replies
}

// wantAnswers expects reads to give what want has for each.
func wantAnswers(r *rig.Rig, when string, s *harness.Session, reads [][]string, want []harness.Replies) {
	r.T.Helper()
	for i, got := range readAll(r, s, reads) {
		r.Equal(fmt.Sprintf("%s: %q", when, reads[i]), got, want[i])
	}
}

// wantServed is wantAnswers for reads that must not be made again.
func wantServed(r *rig.Rig, when string, s *harness.Session, reads [][]string, want []harness.Replies) {
	r.T.Helper()
	r.Tap.Reset()
	wantAnswers(r, when, s, reads, want)
	r.WantSent(0, when+": reads of what is untouched", rereads)
}

// eachOrigin runs test with changes made through the proxy, and with changes made behind its back.
func eachOrigin(t *testing.T, test func(t *testing.T, r *rig.Rig, reader, writer *harness.Session)) {
	t.Run("through the proxy", func(t *testing.T) {
		rig.Parallel(t)
		r := newScopedLake(t, harness.NewDuck(t))
		test(t, r, r.Connect(), r.Connect())
	})
	t.Run("behind its back", func(t *testing.T) {
		rig.Parallel(t)
		r := newScopedLake(t, harness.NewDuck(t), "--max-staleness", "0")
		test(t, r, r.Connect(), r.Direct)
	})
}

func TestChangeSparesTheAnswersAboutOtherTables(t *testing.T) {
	rig.Parallel(t)
	eachOrigin(t, func(t *testing.T, r *rig.Rig, reader, writer *harness.Session) {
		for _, c := range []struct{ sql, touches string }{
			{"CREATE TABLE @_busy.absent (i int)", "@_busy.absent @_busy"},
			{"DROP TABLE @_busy.b", "@_busy.b @_busy"},
			{"ALTER TABLE @_busy.a ADD COLUMN added int", "@_busy.a @_busy.v"},
			{`ALTER TABLE ducklake.@_busy."B" RENAME COLUMN b TO c`, "@_busy.b"},
			{"ALTER TABLE @_busy.a RENAME TO absent", "@_busy.a @_busy.absent @_busy.v @_busy"},
			{"ALTER VIEW @_busy.v RENAME TO absent", "@_busy.v @_busy.absent"},
			{"BEGIN; ALTER TABLE @_busy.a RENAME TO x; ALTER TABLE @_busy.b RENAME TO a; ALTER TABLE @_busy.x RENAME TO b; COMMIT", "@_busy.a @_busy.b @_busy.v"},
			{"CREATE OR REPLACE TABLE @_busy.a (replaced int)", "@_busy.a @_busy.v"},
			{"CREATE OR REPLACE VIEW @_busy.v AS SELECT * FROM @_busy.b", "@_busy.v"},
			{"BEGIN; DROP TABLE @_busy.b; CREATE VIEW @_busy.b AS SELECT 1 AS i; COMMIT", "@_busy.b @_busy"},
			{"DROP SCHEMA @_busy CASCADE", "@_busy.a @_busy.v @_busy.still @_busy"},
		} {
			refill(r)
			r.Flush()
			touched, spared := about(strings.Fields(c.touches)...), about("@.orders", "@")
			if !strings.Contains(c.touches, "still") {
				spared = append(spared, about("@_busy.still", "@_busy.never")...)
			}
			before, unchanged := readAll(r, reader, touched), readAll(r, reader, spared)
			r.Run(writer, c.sql)
			wantServed(r, c.sql, reader, spared, unchanged)
			after := readAll(r, r.Direct, touched)
			if wantAnswers(r, c.sql, reader, touched, after); slices.EqualFunc(before, after, harness.Replies.Equal) {
				t.Errorf("%s changed no answer", c.sql)
			}
		}
	})
}

func TestViewsFollowTablesAndMacrosInOtherSchemas(t *testing.T) {
	rig.Parallel(t)
	eachOrigin(t, func(_ *testing.T, r *rig.Rig, reader, writer *harness.Session) {
		r.Outside("CREATE MACRO @.made() AS TABLE SELECT 1 AS one", "CREATE VIEW @.over_macro AS SELECT * FROM @.made()",
			"CREATE VIEW @.over_view AS SELECT * FROM @_busy.v")
		r.Afterwards("DROP MACRO TABLE IF EXISTS @.made")
		r.Flush()
		for _, step := range []struct{ sql, overView, overMacro string }{
			{"SELECT 1", "a", "one"},
			{"ALTER TABLE @_busy.a ADD COLUMN added int", "a added", "one"},
			{"CREATE OR REPLACE MACRO @.made() AS TABLE SELECT 2 AS two", "a added", "two"},
			{"DROP SCHEMA @_busy CASCADE", "", "two"},
			{"CREATE SCHEMA @_busy; CREATE TABLE @_busy.v (again int)", "again", "two"},
		} {
			r.Run(writer, step.sql)
			r.WantColumns(reader, "over_view", step.overView)
			r.WantColumns(reader, "over_macro", step.overMacro)
		}
	})
}

func TestAWalkAfterDDLOnAllItsTablesIsReadInBatchesAgain(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.CreateTables(walkTables)
	s := r.Connect()
	walk(r, s, extended, rig.ColumnsSQL)
	r.Run(s, "BEGIN")
	for i := range walkTables {
		r.Run(s, fmt.Sprintf("ALTER TABLE @.t%d ADD COLUMN added int", i))
	}
	r.Run(s, "COMMIT")
	r.Tap.Reset()
	r.Equal("the walk", walk(r, s, extended, rig.ColumnsSQL), walk(r, r.Direct, extended, rig.ColumnsSQL))
	r.WantSent(4, "single questions", question) // The first finds no earlier answer, and three find one that has ended.
	r.WantSent(1, "batches", rig.Batch)
}

func TestAWalkAfterDDLReadsOnlyTheTablesThatItHasTouched(t *testing.T) {
	rig.Parallel(t)
	eachOrigin(t, func(t *testing.T, r *rig.Rig, reader, writer *harness.Session) {
		r.CreateTables(walkTables)
		r.Flush()
		shapes := []string{rig.ExistsSQL, rig.ColumnsSQL}
		for _, sql := range shapes {
			walk(r, reader, extended, sql)
		}
		for _, c := range []struct {
			sql     string
			touched int
		}{
			{"CREATE TABLE @_busy.unrelated (i int)", 0},
			{"ALTER TABLE @.t5 ADD COLUMN added int", 1},
			{"DROP TABLE @.t6", 1},
			{fmt.Sprintf("ALTER TABLE @.t7 RENAME TO t%d", walkTables), 2},
		} {
			r.Run(writer, c.sql)
			for _, sql := range shapes {
				want := walk(r, r.Direct, extended, sql)
				r.Tap.Reset()
				r.Equal(c.sql+": "+sql, walk(r, reader, extended, sql), want)
				if sql == rig.ColumnsSQL { // The names alone are looked up all at once, which costs what a few do.
					r.WantSent(0, c.sql+": reads of many tables", rig.Listing)
				}
				if got := r.Tap.Count(readOfTables); got > c.touched {
					t.Errorf("%s: %d reads for %s, want at most %d", c.sql, got, sql, c.touched)
				}
			}
		}
	})
}

func TestEverythingGoesWhenTheChangesCannotBeFollowed(t *testing.T) {
	rig.Parallel(t)
	r := newScopedLake(t, harness.NewTestServer(t, duckserver.Config{}), "--max-staleness", "0")
	server, s := r.Upstream.Server, r.Connect()
	reads := about("@_busy.a", "@_busy.b", "@_busy.absent", "@_busy.v", "@_busy")
	for name, obscure := range map[string]func(seen duckserver.Snapshot){
		"expiry":  func(duckserver.Snapshot) { r.Must(server.ExpireSnapshots(t.Context(), server.Snapshot().ID)) },
		"restore": func(seen duckserver.Snapshot) { r.Must(server.Restore(t.Context(), seen)) },
		"restore and more DDL": func(seen duckserver.Snapshot) {
			r.Must(server.Restore(t.Context(), seen))
			r.Outside("CREATE TABLE @_busy.later (i int)")
		},
		"an outage": func(duckserver.Snapshot) {
			stop := server.Fail("ducklake_snapshot_changes", "IO Error: out of order")
			if readAll(r, s, reads); stop() == 0 {
				t.Error("the changes were not asked for")
			}
		},
	} {
		refill(r)
		readAll(r, s, reads)
		seen := server.Snapshot()
		r.Outside("ALTER TABLE @_busy.a RENAME TO absent", "DROP TABLE @_busy.b", "INSERT INTO @.orders VALUES (1, 'a')")
		obscure(seen)
		wantAnswers(r, name, s, reads, readAll(r, r.Direct, reads))
	}
}

func TestPossibleDDLCastsDoubtOnlyOnItsTargets(t *testing.T) {
	rig.Parallel(t)
	r := newScopedLake(t, harness.NewDuck(t))
	reader, writer, spared := r.Connect(), r.Connect(), about("@.orders", "@_busy.still")
	unchanged := readAll(r, reader, spared)
	r.Run(writer, "CREATE SCHEMA IF NOT EXISTS @", "CREATE TABLE IF NOT EXISTS @_busy.a (a int)")
	r.Tap.Reset()
	wantAnswers(r, "after DDL that did nothing", reader, spared, unchanged)
	r.WantSent(0, "statements after DDL that did nothing", rig.Anything)

	touched := about("@_busy.a", "@_busy.v")
	readAll(r, reader, touched)
	hold := r.Tap.HoldReply(harness.Containing("ADD COLUMN"))
	finish := r.Start(writer, "ALTER TABLE @_busy.a ADD COLUMN added int")
	r.Await(hold)
	wantServed(r, "while DDL is under way", reader, spared, unchanged)
	hold.Release()
	r.Must(finish().Err())
	wantAnswers(r, "after that DDL", reader, touched, readAll(r, r.Direct, touched))
}

func TestTargetsAreResolvedAsDuckgresResolvesThem(t *testing.T) {
	rig.Parallel(t)
	r := newScopedLake(t, harness.NewDuck(t))
	r.Outside("CREATE TABLE public.@ (i int)")
	r.Afterwards("DROP TABLE main.@")
	reader, writer := r.Connect(), r.Connect()
	reads := append(about("@_busy.a"), []string{rig.ColumnsSQL, "public", "@"})
	upper := strings.ToUpper(r.Schema)
	for i, c := range []struct{ setting, target string }{
		{"", "public.@"}, {"", "main.@"}, {"", "@"}, {"", "ducklake.@"}, {"", "ducklake.public.@"}, {"", `"MAIN"."` + upper + `"`},
		{"", upper + "_BUSY.A"}, {"", `"` + upper + `_Busy" . /* a remark */ "A"`},
		{"SET search_path = '@_busy'", "a"}, {"USE ducklake.@_busy", "ducklake.a"},
	} {
		before := readAll(r, reader, reads)
		if c.setting != "" {
			r.Run(writer, c.setting)
		}
		r.Run(writer, fmt.Sprintf("ALTER TABLE %s ADD COLUMN c%d int", c.target, i))
		after := readAll(r, r.Direct, reads)
		if wantAnswers(r, c.target, reader, reads, after); slices.EqualFunc(before, after, harness.Replies.Equal) {
			t.Errorf("altering %s changed no answer", c.target)
		}
	}
}

func TestTransactionIsServedWhatItHasNotTouched(t *testing.T) {
	rig.Parallel(t)
	r := newScopedLake(t, harness.NewDuck(t))
	s, other := r.Connect(), r.Connect()
	touched, spared := about("@_busy.a", "@_busy.b", "@_busy.absent", "@_busy"), about("@.orders", "@_busy.still", "@")
	committed, unchanged := readAll(r, s, touched), readAll(r, s, spared)
	r.Run(s, "BEGIN")
	r.Outside("BEGIN")
	var own [][]harness.Replies
	statements := []string{"ALTER TABLE @_busy.b ADD COLUMN added int", "ALTER TABLE @_busy.a RENAME TO absent", "CREATE TABLE @_busy.a (again int)"}
	for _, sql := range statements {
		r.Outside(sql)
		own = append(own, readAll(r, r.Direct, touched))
	}
	r.Outside("ROLLBACK")
	for i, sql := range statements {
		r.Run(s, sql)
		wantServed(r, sql, s, spared, unchanged)
		wantAnswers(r, sql, s, touched, own[i])
		wantAnswers(r, "on another connection during "+sql, other, touched, committed)
	}
	r.Run(s, "COMMIT")
	wantServed(r, "after COMMIT", other, spared, unchanged)
	wantAnswers(r, "after COMMIT", other, touched, own[len(own)-1])
}
