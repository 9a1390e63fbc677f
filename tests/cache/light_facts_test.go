package cache

import (
	"fmt"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	ownClasses   = " from pg_class c join pg_namespace n on n.oid = c.relnamespace"
	rowCountsSQL = "select c.relname, c.reltuples::bigint" + ownClasses + " where n.nspname = $1 order by 1"
	commentsSQL  = "select c.relname, d.description" + ownClasses +
		" left join pg_description d on d.objoid = c.oid and d.objsubid = 0 where n.nspname = $1 order by 1"
	oidSQL = "select c.oid" + ownClasses + " where n.nspname = $1 and c.relname = $2"
)

func wantRows(r *rig.Rig, when string, replies harness.Replies, want string) {
	r.T.Helper()
	if got := fmt.Sprint(replies.Rows()); got != want || replies.Err() != nil {
		r.T.Errorf("%s: got %s (error %v), want %s", when, got, replies.Err(), want)
	}
}

// sent matches a client's statement with parameters.
func sent(sql string) harness.Matcher {
	selectList, _, _ := strings.Cut(sql, " from ") // A light source in its text leaves that as it is.
	return func(s harness.Statement) bool {
		return s.SQL == sql || s.Source != "" && strings.Contains(s.SQL, selectList)
	}
}

func TestRowCountsAreExactWithoutAScan(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.Outside("CREATE TABLE @.empty (i int)")
	s := r.Connect()
	check, neverWritten := wantLight, "0"
	if len(r.Direct.Run("select 1 from duckdb_databases() where database_name = '__ducklake_metadata_ducklake'").Rows()) > 0 {
		check, neverWritten = wantTrue, harness.Null // This build of DuckLake is asked itself.
	}
	const liveTuples = "select relname, n_live_tup from pg_stat_user_tables where schemaname = $1 order by 1"
	for _, step := range []struct {
		by        *harness.Session
		sql, want string
	}{
		{s, "INSERT INTO @.orders VALUES (1, 'a'), (2, 'b')", "[[empty 0] [orders 2]]"},
		{r.Direct, "INSERT INTO @.orders VALUES (3, 'c')", "[[empty 0] [orders 3]]"},
		{r.Direct, "ALTER TABLE @.orders RENAME TO sales", "[[empty 0] [sales 3]]"},
		{r.Direct, "CREATE OR REPLACE TABLE @.sales AS SELECT 1 AS i", "[[empty 0] [sales 1]]"},
	} {
		r.Run(step.by, step.sql)
		want := strings.Replace(step.want, "0", neverWritten, 1)
		wantRows(r, step.sql, check(r, s, rowCountsSQL, "@"), want)
		wantRows(r, step.sql, check(r, s, liveTuples, "@"), want)
	}
	r.Run(s, "BEGIN", "INSERT INTO @.empty VALUES (1)")
	wantAsBypassed(r, "after an INSERT in the transaction", r.Try(s, rowCountsSQL, "@"), r.Try(s, bypass+rowCountsSQL, "@"))
}

func TestCommentsAreExactWithoutAScan(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuck(t)
	r := rig.New(t, up, "--max-staleness", "0")
	s, reader := r.Connect(), r.Connect()
	for _, step := range []struct {
		by        *harness.Session
		sql, want string
	}{
		{r.Direct, up.Comment("TABLE @.orders", "first"), "[[orders first]]"},
		{s, up.Comment("TABLE @.orders", `it's a \ "second"`), `[[orders it's a \ "second"]]`},
		{r.Direct, up.Comment("TABLE @.orders", ""), "[[orders ]]"},
		{r.Direct, up.Comment("TABLE @.orders", "third"), "[[orders third]]"},
		{r.Direct, "ALTER TABLE @.orders RENAME TO sales", "[[sales third]]"},
		{r.Direct, "CREATE OR REPLACE TABLE @.sales (i int)", "[[sales " + harness.Null + "]]"},
	} {
		r.Run(step.by, step.sql)
		r.Run(reader, "BEGIN")
		wantRows(r, "in a transaction after "+step.sql, wantLight(r, reader, commentsSQL, "@"), step.want)
		r.Run(reader, "COMMIT")
		wantRows(r, "after "+step.sql, wantLight(r, reader, commentsSQL, "@"), step.want)
	}
}

func TestCommentsFollowATransactionsOwnDDLAndSnapshot(t *testing.T) {
	rig.Parallel(t)
	up := harness.NewDuck(t)
	r := rig.New(t, up)
	r.Outside(up.Comment("TABLE @.orders", "old"))
	s := r.Connect()
	for _, c := range []struct {
		by   *harness.Session
		sql  []string
		want string
	}{
		{s, []string{"ALTER TABLE @.orders RENAME TO sales"}, "[[sales old]]"},
		{s, []string{"DROP TABLE @.orders", "CREATE TABLE @.orders (i int)"}, "[[orders " + harness.Null + "]]"},
		{r.Direct, []string{up.Comment("TABLE @.orders", "newer")}, "[[orders old]]"},
		{s, []string{up.Comment("TABLE @.orders", "own")}, "[[orders own]]"},
	} {
		r.Must(r.Try(s, commentsSQL, "@").Err())
		r.Run(s, "BEGIN", "SELECT * FROM @.orders")
		r.Run(c.by, c.sql...)
		wantRows(r, c.sql[0], r.Try(s, commentsSQL, "@"), c.want)
		r.Run(s, "ROLLBACK")
	}
}

func TestAnswersWithOIDsAreHitsOnlyOnTheirOwnConnection(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	first := r.Connect()
	wantLight(r, first, oidSQL, "@", "orders")
	r.Run(first, "CREATE TABLE @.t (i int)") // so that the two connections number the catalog differently
	second := r.Connect()
	for _, s := range []*harness.Session{first, second} {
		r.Tap.Reset()
		for range 3 {
			wantLight(r, s, oidSQL, "@", "orders")
		}
		r.WantSent(1, "reads of an OID", sent(oidSQL))
	}
	for i, by := range []*harness.Session{first, second, r.Direct} {
		r.Run(by, fmt.Sprintf("CREATE TABLE @.unrelated%d (i int)", i))
		oid := rig.FirstColumn(wantLight(r, first, oidSQL, "@", "orders"))
		wantRows(r, "the columns by OID", wantLight(r, first, "select attname from pg_attribute where attrelid = $1 order by 1", oid), "[[id] [note]]")
		r.Run(second, "BEGIN")
		wantLight(r, second, oidSQL, "@", "orders")
		r.Run(second, "COMMIT")
	}
}

func TestReadsThatOnlyCompareOIDsAreShared(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	first, second := r.Connect(), r.Connect()
	for range 3 { // Behind a control plane, a connection's first cheap reads are passed on.
		wantLight(r, first, schemaSQL, "@")
		wantLight(r, second, schemaSQL, "@")
	}
	for _, sql := range []string{
		"select t.typname, array_agg(enumlabel) from pg_type t join pg_enum e on e.enumtypid = t.oid group by 1",
		"select a.attname, a.atttypid" + ownClasses + " join pg_attribute a on a.attrelid = c.oid where n.nspname = '@'",
	} {
		wantLight(r, first, sql)
		wantLight(r, second, sql)
		r.WantSent(1, sql, sent(r.Expand(sql)))
	}
}

func TestSeveralCatalogReadsInOneQueryNeedNoScan(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	const sql = oidSQL + "; show tables; select count(*) from pg_namespace"
	for _, opening := range []string{"SELECT 1", "BEGIN", "CREATE TABLE @.t (i int)"} {
		r.Run(s, opening)
		got := watchScan(r, s, simple, sql, "@", "t")
		if wantAsBypassed(r, sql, got.replies, watchScan(r, s, simple, bypass+sql, "@", "t").replies); got.scanned {
			t.Errorf("the query scanned after %s", opening)
		}
	}
}
