package duckserver_test

import (
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
)

const (
	replaceTables = "create or replace temp macro duckdb_tables() as table "
	restoreTables = "drop macro table if exists temp.main.duckdb_tables"
	noTables      = replaceTables + "select * from system.main.duckdb_tables() where false"
	replacements  = "select count(*) from duckdb_functions() where function_name = 'duckdb_tables' and database_name = 'temp'"
)

// This test also runs on a real duckgres, if one is configured.
func TestATemporaryMacroReplacesDuckDBTables(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.orders (i int)")
	before, _ := newest(t, s)
	state := func(when, want string) {
		t.Helper()
		expect(t, "listed and macros "+when, s.Value(listedCount, l.schema, "orders")+" "+s.Value(replacements), want)
	}
	s.Run("begin read only")
	s.Run(noTables)
	state("with the macro", "0 1")
	s.Run("rollback")
	state("after ROLLBACK", "1 0")
	s.Run("begin")
	s.Run(noTables)
	s.Run(restoreTables)
	state("after DROP", "1 0")
	s.Run("commit")
	state("after COMMIT", "1 0")
	s.Run("begin")
	s.Run(noTables)
	must(t, s.Terminate())
	s = l.session()
	state("in the next session", "1 0")
	after, _ := newest(t, s)
	expect(t, "snapshots made", after-before, 0)

	for _, end := range []string{"commit", "rollback"} {
		s.Run("begin")
		s.Do(&pgproto3.Parse{Query: "select * from range(3)"}, &pgproto3.Bind{DestinationPortal: "p"},
			&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Sync{})
		s.Run(end)
		expect(t, "a suspended portal after "+end, s.Do(&pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{}).Code(), "34000")
	}
}

func TestScansCountsOnlyWhatIsExecuted(t *testing.T) {
	eachManner(t, func(t *testing.T, u *harness.Upstream) {
		if u.Server == nil {
			t.Skip("only the test server counts scans")
		}
		s := harness.NewSession(t, u.Endpoint)
		scans := func(sql string) int {
			before := u.Server.Scans()
			s.Run(sql)
			return u.Server.Scans() - before
		}
		for sql, want := range map[string]int{
			"select 1 from information_schema.tables where table_name = 'absent'": 1,
			"select 1 from pg_class, pg_namespace":                                2,
			"select to_regclass('orders')":                                        1,
			"select 'orders'::regclass":                                           1,
			"select count(*) from system.main.duckdb_tables()":                    1,
			"select * from pg_description":                                        1,
			"select * from pg_stat_user_tables":                                   1,
			"select * from pg_attribute":                                          2,
			"select * from pg_class where false":                                  0,
			"select * from pg_class limit 0":                                      0,
			"select * from information_schema.columns":                            0,
			"select * from " + meta + ".ducklake_table_stats":                     0,
			"create table made (i int)":                                           0,
		} {
			expect(t, "scans by "+sql, scans(sql), want)
		}

		s.Run("begin")
		now := s.Value("select epoch_us(now())")
		expect(t, "scans by a macro's creation", scans(replaceTables+"select * from system.main.duckdb_tables() where epoch_us(now()) <> "+now), 0)
		expect(t, "scans by a dropped branch", scans("select * from pg_class"), 0)
		s.Run("commit")
		expect(t, "scans by that branch in another transaction", scans("select * from pg_class"), 1)
		s.Run(replaceTables + "select * replace (error('unknown')::bigint as estimated_size) from system.main.duckdb_tables()")
		expect(t, "scans with an unused column that would fail", scans("select relname from pg_class"), 1)
	})
}

func TestMetadataTransactions(t *testing.T) {
	u := harness.NewTestServer(t, duckserver.Config{})
	s := harness.NewSession(t, u.Endpoint)
	for _, step := range []struct {
		sql  string
		want int
	}{{newestRow, 0}, {"begin", 0}, {pinnedID, 0}, {newestRow, 1}, {"select 1", 1}, {"commit", 0}} {
		s.Run(step.sql)
		open, mayTimeOut := u.Server.MetadataTransactions()
		expect(t, "after "+step.sql, open, step.want)
		expect(t, "exposed to the timeout after "+step.sql, mayTimeOut, step.want)
	}
}

func TestExtraColumn(t *testing.T) {
	for extra, want := range map[bool]int{false: 16, true: 17} {
		s := harness.NewSession(t, harness.NewTestServer(t, duckserver.Config{ExtraColumn: extra}).Endpoint)
		expect(t, "columns", len(s.Run("select * from system.main.duckdb_tables()").Rows()[0]), want)
	}
}
