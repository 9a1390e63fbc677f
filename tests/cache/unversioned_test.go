package cache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// These tests change what an answer depends on in ways that DuckLake does not version.

func TestTableThatHidesACatalogRelationShowsItsWritesInAJoin(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	const sql = "select count(*) from pg_policies, pg_tables t where t.schemaname = '@' and t.tablename = 'orders'"
	r.Run(s, "SET search_path = @")
	r.Try(s, sql)
	r.Run(s, "CREATE OR REPLACE TABLE @.pg_policies (i int)")
	for _, want := range []string{"[[1]]", "[[2]]"} {
		r.Run(s, "INSERT INTO @.pg_policies VALUES (1) LIMIT 100%")
		wantRows(r, sql, r.Try(s, sql), want)
	}
}

func TestColumnsOfAViewOverAFileAreNotKept(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	file := filepath.Join(t.TempDir(), "data.csv")
	r.Must(os.WriteFile(file, []byte("a,b\n1,2\n"), 0o600))
	r.CreateTables(walkTables)
	r.Outside("CREATE VIEW @.over_file AS SELECT * FROM read_csv('"+file+"')", "CREATE VIEW @.over_view AS SELECT * FROM @.over_file")
	s := r.Connect()
	walk(r, s, extended, rig.ColumnsSQL)
	r.WantSent(1, "listings of the tables' columns", rig.Listing)
	r.WantColumns(s, "over_file", "a b")

	r.Must(os.WriteFile(file, []byte("a,b,c\n1,2,3\n"), 0o600))
	for _, s := range []*harness.Session{r.Connect(), s} {
		r.Run(s, "SELECT * FROM @.over_view") // An instance that has bound the views now does so again.
		for _, view := range []string{"over_file", "over_view"} {
			r.WantColumns(s, view, "a b c")
		}
	}
}

const staleness = 200 * time.Millisecond

// newSharedWorker returns a rig whose connections all have one worker.
func newSharedWorker(t *testing.T) *rig.Rig {
	up := harness.NewControlPlane(t, duckserver.Config{Workers: 1, Users: scopedUsers})
	return rig.New(t, up, "--max-staleness", staleness.String())
}

func TestChangeToASharedWorkerShowsWithinTheStaleness(t *testing.T) {
	rig.Parallel(t)
	r := newSharedWorker(t)
	s := r.Connect()
	for _, c := range []struct{ sql, change, want string }{
		{"select count(*) * 3 / 2 from pg_tables where schemaname = '@'", "SET GLOBAL integer_division = true", "1"},
		{"select 1 from information_schema.tables where table_name = 'left'", `CREATE TABLE memory."left" (i int)`, "1"},
	} {
		for range 2 {
			if got := rig.FirstColumn(r.Try(s, c.sql)); got == c.want {
				t.Fatalf("%s gives %s before the change", c.sql, got)
			}
		}
		r.Outside(c.change)
		r.WantWithin(staleness, time.Now(), c.change+" shows", func() bool { return rig.FirstColumn(r.Try(s, c.sql)) == c.want })
	}

	r.Outside("CREATE MACRO memory.main.initcap(x) AS 1")
	r.Tap.Reset()
	r.WantWithin(staleness, time.Now(), "a new macro is noticed", func() bool {
		r.WantExists(s, "orders", true)
		return r.Tap.Count(rig.Survey) > 0
	})
}

func TestCheckOfAWorkerRidesWithTheGenerationCheck(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, newControlPlane(t), "--max-staleness", "0")
	s := r.Connect()
	r.WantExists(s, "orders", true)
	r.Tap.Reset()
	r.WantExists(s, "orders", true)
	r.WantSent(1, "statements", rig.Anything)
	r.WantSent(1, "checks of both", func(s harness.Statement) bool { return rig.WorkerCheck(s) && rig.GenerationRead(s) })
}

func TestScopedLoginsPGTablesListsNoTableOfItsWorker(t *testing.T) {
	rig.Parallel(t)
	r := newSharedWorker(t)
	r.Outside("CREATE SCHEMA memory.mine", "CREATE TABLE memory.mine.t (i int)")
	s := connectScoped(r)
	wantRows(r, "all tables", wantTrue(r, s, "select tablename from pg_tables where schemaname = $1", "mine"), "[]")
	wantRows(r, "one table", wantTrue(r, s, "select 1 from pg_tables where schemaname = $1 and tablename = $2", "mine", "t"), "[]")
}

func TestChangedAccessRulesHoldForTheNextConnection(t *testing.T) {
	rig.Parallel(t)
	r := newSharedWorker(t)
	r.Outside("CREATE SCHEMA mine")
	r.WantExists(r.Connect(), "orders", true)
	r.Upstream.Server.SetUser("postgres", duckserver.User{Password: "postgres", Schemas: []string{"mine"}})
	s := r.Dial(t)
	for _, step := range []string{"BEGIN", "CREATE TABLE mine.t (i int)", "COMMIT"} {
		r.Run(s, step)
		r.WantExists(s, "orders", false)
	}
	wantLight(r, s, rig.ExistsSQL, "mine", "t")
}

func TestTextThatTheUpstreamRejectsIsNotAnsweredFromTheCache(t *testing.T) {
	rig.Parallel(t)
	rig.Each(t, func(_ *testing.T, r *rig.Rig) {
		s := r.Connect()
		const sql = "select relname from pg_class where relname = 'orders'"
		for _, text := range []string{sql, sql + " /* unterminated", sql + " /* a /* b */", "\v" + sql, sql + " -- \xff"} {
			r.Same(s, text)
		}
	})
}

func TestIsolationLevelCannotBeSetAfterACachedRead(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	s := r.Connect()
	r.WantExists(s, "orders", true)
	read, query := harness.Extended(rig.ExistsSQL, r.Schema, "orders"), func(sql string) []harness.Message { return []harness.Message{harness.Query(sql)} }
	const set = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE"
	for name, steps := range map[string][][]harness.Message{
		"simple":             {query("BEGIN"), read, query(set), query("ROLLBACK")},
		"extended":           {query("BEGIN"), read, query("SHOW search_path"), harness.Extended(set), query("ROLLBACK")},
		"in one batch":       {read[:len(read)-1], harness.Extended("BEGIN ISOLATION LEVEL SERIALIZABLE"), query("ROLLBACK")},
		"after a batch":      {read, query("BEGIN"), query(set), query("ROLLBACK")},
		"after a new BEGIN":  {query("BEGIN"), read, query("COMMIT"), query("BEGIN"), query(set), query("ROLLBACK")},
		"before a savepoint": {query("BEGIN"), read, query("SAVEPOINT s"), query("ROLLBACK TO s"), query("COMMIT")},
	} {
		messages := slices.Concat(steps...)
		r.Equal(name, s.Do(messages...), r.Direct.Do(messages...))
	}
	r.WantSent(1, "reads", sent(rig.ExistsSQL))
}
