package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// walkTables are as many as three single questions and the first batch have room for.
const walkTables = 10

// walk asks one question about each table and about one that is absent.
func walk(r *rig.Rig, s *harness.Session, w way, sql string) (all harness.Replies) {
	for i := range walkTables + 1 {
		all = append(all, s.Do(w.messages(sql, []string{r.Schema, fmt.Sprint("t", i)})...)...)
	}
	return all
}

var tablesToForesee = harness.Containing("'' AS oid")

// question matches a client's catalog read, and what is run in its place.
func question(s harness.Statement) bool {
	return !rig.Listing(s) && !tablesToForesee(s) && !rig.Survey(s) && !rig.LightMacro(s) && !rig.LightCheck(s) &&
		(rig.Scan(s) || s.Light && s.SQL != "SELECT 1" || rig.ColumnRead(s) || rig.LookupProbe(s) || harness.Containing("duckdb_columns")(s))
}

func TestWalkCostsThreeQuestionsAndOneReadForTheRest(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.CreateTables(walkTables)
		shapes := []string{
			rig.ExistsSQL, rig.ColumnsSQL, "select *" + fromTables, "select count(*)" + fromTables, "select exists (select 1" + fromTables + ")",
			"select column_name, data_type, ordinal_position from information_schema.columns " +
				"where table_name = $2 and table_schema = $1 order by ordinal_position desc",
			"select column_name from information_schema.columns where table_name = $2 and table_schema = $1 order by 1 limit 1",
			"select count(1) from information_schema.columns where table_schema = $1 and table_name = $2 and column_name = 'c5'",
			"select exists (select 1 from pg_tables where schemaname = $1 and tablename in ($2))",
			"select c.relname" + fromClass + " and c.relname = $2 and c.relkind = 'r'",
			"select a.attname, format_type(a.atttypid, a.atttypmod) from pg_class c join pg_namespace n on n.oid = c.relnamespace " +
				"join pg_attribute a on a.attrelid = c.oid where n.nspname = $1 and c.relname = $2 and a.attnum > 0 order by a.attnum",
		}
		if up.IsDuck() {
			shapes = append(shapes, "select column_name from duckdb_columns() where schema_name = $1 and table_name = $2")
		}
		ways := []way{simple, extended, inBinary}
		if up.IsDuck() {
			ways[2] = inTransaction(inBinary)
		}
		for i, sql := range shapes {
			for _, w := range rig.Sample(ways, len(ways), i) {
				name := sql + " (" + w.name + ")"
				want := walk(r, r.Direct, w, sql)
				s := r.Connect() // An earlier connection's walk would carry on.
				r.Flush()
				r.Tap.Reset()
				r.Equal("cold: "+name, walk(r, s, w, sql), want)
				r.Equal("warm: "+name, walk(r, s, w, sql), want)
				singles := 3
				if r.Tap.Count(tablesToForesee) > 0 {
					singles++ // A batch cannot foresee the absent table.
				}
				r.WantSent(singles, "single questions: "+name, question)
				r.WantSent(1, "listings: "+name, rig.Listing)
				r.Must(s.Close())
			}
		}
	})
}

func TestThirtyTwoConnectionsShareTheirReads(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.CreateTables(walkTables)
		sessions := connectMany(r, 32)
		for _, sql := range []string{rig.ColumnsSQL, rig.ExistsSQL} {
			var messages []harness.Message
			for i := range walkTables + 1 {
				messages = append(messages, harness.Extended(sql, r.Schema, fmt.Sprint("t", i))...)
			}
			want := r.Direct.Do(messages...)
			r.Tap.Reset()
			for _, s := range sessions {
				r.Must(s.Send(messages...))
			}
			for _, s := range sessions {
				got, err := s.ReceiveUntil(walkTables+1, 'Z')
				r.Must(err)
				r.Equal(sql, got, want)
			}
			singles := 3
			if sql == rig.ColumnsSQL && up.IsDuck() {
				singles++ // A batch cannot foresee the absent table.
			}
			r.WantSent(singles, "single questions", question)
			r.WantSent(1, "listings", rig.Listing)
		}
	})
}

func connectMany(r *rig.Rig, n int) []*harness.Session {
	sessions := make([]*harness.Session, n)
	for i := range sessions {
		sessions[i] = r.Connect()
	}
	return sessions
}

func TestTableCreatedDuringOrAfterAWalkIsFound(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.CreateTables(walkTables)
		walker, writer := r.Connect(), r.Connect()
		for i, sql := range []string{rig.ExistsSQL, rig.ColumnsSQL} {
			during, after := fmt.Sprint("during", i), fmt.Sprint("after", i)
			for _, table := range []string{"t0", "t1", "t2"} {
				r.Same(walker, sql, "@", table)
			}
			hold := r.Tap.HoldReply(rig.Listing)
			finish := r.Start(walker, sql, "@", "t3")
			r.Await(hold)
			r.Run(writer, "CREATE TABLE @."+during+" (i int)")
			hold.Release()
			r.Equal(sql, finish(), r.Try(r.Direct, sql, "@", "t3"))
			r.Same(walker, sql, "@", during)

			walk(r, walker, extended, sql)
			r.Same(walker, sql, "@", after)
			r.Run(writer, "CREATE TABLE @."+after+" (i int)")
			r.Same(walker, sql, "@", after)
		}
	})
}

func TestClientsThatEachAskAboutOneTableCauseNoListing(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.CreateTables(5)
		for i, s := range connectMany(r, 5) {
			table := fmt.Sprint("t", i)
			for column := range 6 {
				r.WantExists(s, table, true)
				r.Same(s, "select count(*) from information_schema.columns where table_schema = $1 and table_name = $2 and column_name = $3",
					"@", table, fmt.Sprint("c", column))
			}
		}
		r.WantSent(0, "listings", rig.Listing)
	})
}

func TestListingTooLargeForTheCacheIsTriedOnce(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up, "--cache-size", "1MiB")
		r.CreateTables(walkTables)
		sql := "select column_name, '" + strings.Repeat("x", 16<<10) + "' as padding from information_schema.columns " +
			"where table_schema = $1 and table_name = $2"
		want := walk(r, r.Direct, extended, sql)
		for i, s := range connectMany(r, 2) {
			r.Equal("a walk", walk(r, s, extended, sql), want)
			r.Run(s, fmt.Sprintf("CREATE TABLE @.new%d (i int)", i))
		}
		r.WantSent(1, "listings", rig.Listing)
	})
}

func TestWalkFindsNamesThatPostgreSQLShortens(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewPostgres(t))
	r.CreateTables(walkTables)
	r.Outside("CREATE TABLE @." + longName + " (i int)")
	s := r.Connect()
	walk(r, s, extended, rig.ColumnsSQL)
	r.WantColumns(s, longName, "i")
	r.WantColumns(s, longName[:63], "i")
}

func TestWalkOnPostgreSQLIsNotHeldUpByALockOnAnotherTable(t *testing.T) {
	rig.Parallel(t)
	const sql = "select column_name, column_default from information_schema.columns where table_schema = $1 and table_name = $2 order by 1"
	r := rig.New(t, harness.NewPostgres(t))
	r.CreateTables(walkTables)
	r.Outside("CREATE TABLE @.locked (i int DEFAULT 1)")
	want := walk(r, r.Direct, extended, sql)
	wantInTransaction := walk(r, r.Direct, inTransaction(extended), sql)
	r.Direct.Run("BEGIN; LOCK TABLE " + r.Schema + ".locked")
	defer r.Direct.Run("ROLLBACK")

	s := r.Connect()
	s.Run("SET statement_timeout = '59s'")
	r.Equal("in transactions", walk(r, s, inTransaction(extended), sql), wantInTransaction)
	r.WantSent(0, "listings in transactions", rig.Listing)
	r.Flush()
	r.Equal("outside", walk(r, s, extended, sql), want)
	r.WantSent(1, "listings", rig.Listing)
	if got := s.Value("SELECT current_setting('lock_timeout') || ' ' || current_setting('statement_timeout')"); got != "0 59s" {
		t.Errorf("the listing left the timeouts at %s", got)
	}
}
