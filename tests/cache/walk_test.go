package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

const walkTables = 12

// walk asks one question about each table and about one that is absent.
func (r *rig) walk(s *harness.Session, w way, sql string) (all harness.Replies) {
	for i := range walkTables + 1 {
		all = append(all, s.Do(w.messages(sql, []string{r.schema, fmt.Sprint("t", i)})...)...)
	}
	return all
}

// question matches a client's catalog read, and what is run in its place.
func question(s harness.Statement) bool {
	return !listing(s) && (scan(s) || columnRead(s) || lookupProbe(s) || harness.Containing("duckdb_columns")(s))
}

func TestWalkCostsThreeQuestionsAndOneListing(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.createTables(walkTables)
		s := r.connect()
		shapes := []string{
			existsSQL, columnsSQL, "select *" + fromTables, "select count(*)" + fromTables, "select exists (select 1" + fromTables + ")",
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
		for _, sql := range shapes {
			for _, w := range ways {
				name := sql + " (" + w.name + ")"
				want := r.walk(r.direct, w, sql)
				r.flush()
				r.tap.Reset()
				r.equal("cold: "+name, r.walk(s, w, sql), want)
				r.equal("warm: "+name, r.walk(s, w, sql), want)
				r.wantSent(3, "single questions: "+name, question)
				r.wantSent(1, "listings: "+name, listing)
			}
		}
	})
}

func TestThirtyTwoConnectionsShareOneListing(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.createTables(walkTables)
		sessions := r.connectMany(32)
		for _, sql := range []string{columnsSQL, existsSQL} {
			var messages []harness.Message
			for i := range walkTables + 1 {
				messages = append(messages, harness.Extended(sql, r.schema, fmt.Sprint("t", i))...)
			}
			want := r.direct.Do(messages...)
			r.tap.Reset()
			for _, s := range sessions {
				r.must(s.Send(messages...))
			}
			for _, s := range sessions {
				got, err := s.ReceiveUntil(walkTables+1, 'Z')
				r.must(err)
				r.equal(sql, got, want)
			}
			r.wantSent(3, "single questions", question)
			r.wantSent(1, "listings", listing)
		}
	})
}

func (r *rig) connectMany(n int) []*harness.Session {
	sessions := make([]*harness.Session, n)
	for i := range sessions {
		sessions[i] = r.connect()
	}
	return sessions
}

func TestTableCreatedDuringOrAfterAWalkIsFound(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.createTables(walkTables)
		walker, writer := r.connect(), r.connect()
		for i, sql := range []string{existsSQL, columnsSQL} {
			during, after := fmt.Sprint("during", i), fmt.Sprint("after", i)
			for _, table := range []string{"t0", "t1", "t2"} {
				r.same(walker, sql, "@", table)
			}
			hold := r.tap.HoldReply(listing)
			finish := r.start(walker, sql, "@", "t3")
			r.await(hold)
			r.run(writer, "CREATE TABLE @."+during+" (i int)")
			hold.Release()
			r.equal(sql, finish(), r.try(r.direct, sql, "@", "t3"))
			r.same(walker, sql, "@", during)

			r.walk(walker, extended, sql)
			r.same(walker, sql, "@", after)
			r.run(writer, "CREATE TABLE @."+after+" (i int)")
			r.same(walker, sql, "@", after)
		}
	})
}

func TestClientsThatEachAskAboutOneTableCauseNoListing(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up)
		r.createTables(5)
		for i, s := range r.connectMany(5) {
			table := fmt.Sprint("t", i)
			for column := range 6 {
				r.wantExists(s, table, true)
				r.same(s, "select count(*) from information_schema.columns where table_schema = $1 and table_name = $2 and column_name = $3",
					"@", table, fmt.Sprint("c", column))
			}
		}
		r.wantSent(0, "listings", listing)
	})
}

func TestListingTooLargeForTheCacheIsTriedOnce(t *testing.T) {
	parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := newRig(t, up, "--cache-size", "1MiB")
		r.createTables(walkTables)
		sql := "select column_name, '" + strings.Repeat("x", 12<<10) + "' as padding from information_schema.columns " +
			"where table_schema = $1 and table_name = $2"
		want := r.walk(r.direct, extended, sql)
		for i, s := range r.connectMany(2) {
			r.equal("a walk", r.walk(s, extended, sql), want)
			r.run(s, fmt.Sprintf("CREATE TABLE @.new%d (i int)", i))
		}
		r.wantSent(1, "listings", listing)
	})
}

func TestWalkFindsNamesThatPostgreSQLShortens(t *testing.T) {
	parallel(t)
	r := newRig(t, harness.NewPostgres(t))
	r.createTables(walkTables)
	r.outside("CREATE TABLE @." + longName + " (i int)")
	s := r.connect()
	r.walk(s, extended, columnsSQL)
	r.wantColumns(s, longName, "i")
	r.wantColumns(s, longName[:63], "i")
}

func TestWalkOnPostgreSQLIsNotHeldUpByALockOnAnotherTable(t *testing.T) {
	parallel(t)
	const sql = "select column_name, column_default from information_schema.columns where table_schema = $1 and table_name = $2 order by 1"
	r := newRig(t, harness.NewPostgres(t))
	r.createTables(walkTables)
	r.outside("CREATE TABLE @.locked (i int DEFAULT 1)")
	want := r.walk(r.direct, extended, sql)
	wantInTransaction := r.walk(r.direct, inTransaction(extended), sql)
	r.direct.Run("BEGIN; LOCK TABLE " + r.schema + ".locked")
	defer r.direct.Run("ROLLBACK")

	s := r.connect()
	s.Run("SET statement_timeout = '59s'")
	r.equal("in transactions", r.walk(s, inTransaction(extended), sql), wantInTransaction)
	r.wantSent(0, "listings in transactions", listing)
	r.flush()
	r.equal("outside", r.walk(s, extended, sql), want)
	r.wantSent(1, "listings", listing)
	if got := s.Value("SELECT current_setting('lock_timeout') || ' ' || current_setting('statement_timeout')"); got != "0 59s" {
		t.Errorf("the listing left the timeouts at %s", got)
	}
}
