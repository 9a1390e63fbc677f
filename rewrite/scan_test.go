package rewrite

import (
	"slices"
	"strings"
	"testing"
)

var scanCases = []struct {
	sql  string
	want Effect
}{
	// Ordinary traffic.
	{"", 0},
	{" ; ;", 0},
	{"SELECT abalance FROM pgbench_accounts WHERE aid = $1;", 0},
	{"UPDATE t SET a = a + 1 WHERE b IN (1, 2) AND EXISTS (SELECT 1)", 0},
	{"INSERT INTO app.t (a, b) VALUES (1, now()) ON CONFLICT (a) DO NOTHING", 0},
	{"INSERT OR REPLACE INTO t SELECT * FROM read_parquet(['a', 'b'])", 0},
	{"WITH s AS (SELECT 1) MERGE INTO t USING s ON (true) WHEN NOT MATCHED THEN INSERT (a) VALUES (1)", 0},
	{"select x::varchar(10), pg_catalog.lower(y), cast(z as mytype(3)) from generate_series(1, 2) g(i)", 0},
	{"select copy from t", 0},
	{"select pg_sleep(1)", 0},
	{"DESCRIBE SELECT * FROM read_parquet(['f']) LIMIT 0", 0},
	{"EXPLAIN CREATE TABLE t AS SELECT 1", 0},
	{`EXPLAIN (costs off) SELECT "a" FROM t`, 0},
	{"SHOW search_path", 0},
	{"INSTALL httpfs", 0},
	{"LOAD httpfs", 0},
	{"CREATE OR REPLACE TEMPORARY SECRET s (TYPE s3, SECRET 'memory.x')", 0},

	// Text that only looks like something.
	{"select 'a''; drop table t; --'", 0},
	{`select "a""; drop table t; --"`, 0},
	{"select $x$ $y$; drop table t $$x$", 0},
	{"select 1 -- ; drop table t", 0},
	{"select /* /* */ ; drop table t */ 1", 0},
	{"select a$b$, 1; drop table t; select a$b$", DDL | Several},
	{"select 1 --\r; drop table t", DDL | Several},
	{`select e'\\'; drop table t`, DDL | Several},
	{`select 'a\', '; drop table t; --'`, Opaque},
	{"select 'open", Opaque},

	// Possible DDL.
	{"create table if not exists app.t (memory bigint, temp int)", DDL},
	{"/* job */ DROP VIEW v", DDL},
	{"select 1; create table t (i int)", DDL | Several},
	{"DO $$ BEGIN END $$", DDL},
	{"CALL p()", DDL},
	{"EXECUTE p", DDL},
	{"EXPLAIN (ANALYZE) CREATE TABLE t AS SELECT 1", DDL},
	{`EXPLAIN ("analyze") CREATE TABLE t AS SELECT 1`, DDL},
	{`EXPLAIN (costs off, U&"\0061nalyze" true) CREATE TABLE t AS SELECT 1`, DDL},
	{"select * into t from information_schema.tables", DDL},
	{"select 1 as insert into t", DDL},
	{"(select (1) into t)", DDL},
	{"select " + strings.Repeat("(", 70) + "1" + strings.Repeat(")", 70) + " into t", DDL},
	{"nonsense", DDL},
	{"select make_table()", Opaque},
	{"select app.lower('a')", Opaque},
	{`select "Lower"('a')`, Opaque},
	{"select distinct on (a) make_table() from t", Opaque},
	{"select 1 operator(pg_catalog.+) make_table()", Opaque},
	{"select make_table /* */ ()", Opaque},
	{"select * from ducklake_flush_inlined_data('ducklake')", DDL | Opaque},

	// Transactions.
	{"BEGIN", Begins},
	{"start transaction read only", Begins},
	{"begin isolation level serializable", Begins | Sets},
	{"END;", Ends},
	{"rollback work", Ends},
	{"rollback to savepoint s", Steers},
	{"commit and chain", Steers},
	{"commit prepared 'x'", Steers | DDL},
	{"prepare transaction 'x'", Steers | Prepares},
	{"begin; insert into t values (1); commit", Ends | Several},
	{"end; begin", Steers | Several},

	// Connection state.
	{"SET search_path TO app", Sets},
	{"use memory", Sets},
	{"select set_config('role', 'a', true)", Sets},
	{"discard all", Sets | DDL | Prepares},
	{"deallocate p", Prepares},
	{"create temp table t (i int)", DDL | AddsPrivate},
	{"create or replace temporary view v as select 1", DDL | AddsPrivate},
	{`create table "temp".t (i int)`, DDL | AddsPrivate},
	{"select 1 into temp t", DDL | AddsPrivate},
	{"attach ':memory:' as ext", DDL | AddsPrivate},
	{"create table Memory . app . t (i int)", DDL | Shadows},
	{"create temp macro lower(x) as 1", DDL | AddsPrivate | Shadows},
	{"detach ducklake", DDL | Shadows},
	{"copy from database a to b", DDL | Shadows | Copies},
	{"copy app.t (a, b) from stdin with (format csv)", Copies},

	// Worth parsing.
	{"select 1 from INFORMATION_SCHEMA.tables", MentionsCatalog},
	{`(select 1 from "pg_class");`, MentionsCatalog},
	{"select to_regclass('t')", MentionsCatalog},
	{"select * from duckdb_columns()", MentionsCatalog},
	{"from pg_tables", MentionsCatalog},
	{"show tables", MentionsCatalog},
	{"SHOW catproxy.stats", MentionsCatalog},
	{"describe app.orders", MentionsCatalog},
	{"select 1 from pg_class; select 2", Several},
	{"/* /* */ */ select 1 from pg_class", 0},
	{"insert into t select relname from pg_class", 0},
}

func TestScan(t *testing.T) {
	var s Scanner
	for _, c := range scanCases {
		got := s.Scan([]byte(c.sql), nil)
		if got != c.want {
			t.Errorf("Scan(%q) = %012b, want %012b", c.sql, got, c.want)
		}
	}
}

func TestScanEachGivesEveryStatementItsOwnEffect(t *testing.T) {
	type found struct {
		text                string
		effect              Effect
		plainRead, attaches bool
	}
	want := []found{
		{"begin", Begins, false, false},
		{"select ';' from pg_class ", MentionsCatalog, true, false},
		{"with d as (delete from t) select 1", 0, false, false},
		{"select 1 into t", DDL, false, false},
		{"attach 'f'", DDL | AddsPrivate, false, true},
		{"show search_path", 0, true, false},
		{"commit", Ends, false, false},
	}
	sql := ";"
	for _, w := range want {
		sql += "; /* ; */ " + w.text + ";"
	}
	sql = strings.TrimSuffix(sql, ";")
	var got []found
	new(Scanner).ScanEach([]byte(sql), nil, func(s Statement) {
		got = append(got, found{sql[s.Start:s.End], s.Effect, s.PlainRead, s.Attaches})
	})
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestScanAllocatesNothing(t *testing.T) {
	var s Scanner
	for _, c := range scanCases {
		sql := []byte(c.sql)
		n := testing.AllocsPerRun(5, func() { s.Scan(sql, nil) })
		if n != 0 {
			t.Errorf("Scan(%q) allocates %v times", c.sql, n)
		}
	}
}

// FuzzScan checks that the effect does not depend on where the text is split,
// and that nothing in the lexical pass panics.
func FuzzScan(f *testing.F) {
	for i, c := range scanCases {
		f.Add(c.sql, uint8(i%3))
	}
	f.Fuzz(func(t *testing.T, sql string, size uint8) {
		var s Scanner
		whole := s.Scan([]byte(sql), nil)
		chunks := slices.Collect(slices.Chunk([]byte(sql), int(size)+1))
		split := s.Scan(nil, func() (chunk []byte) {
			if len(chunks) > 0 {
				chunk, chunks = chunks[0], chunks[1:]
			}
			return chunk
		})
		if split != whole {
			t.Errorf("in chunks of %d the effect is %012b, whole it is %012b", size+1, split, whole)
		}

		if whole.Has(MentionsCatalog) && whole.Has(DDL|Several) {
			t.Errorf("%q is offered to the parser, but is more than a query", sql)
		}
		normalized, _ := Normalize(nil, []byte(sql))
		const always = DDL | Several | Begins | Ends | Steers | Sets
		after := s.Scan(normalized, nil)
		if after&always != whole&always {
			t.Errorf("as %q the effect is %012b, before it was %012b", normalized, after, whole)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	sql := []byte("UPDATE pgbench_accounts SET abalance = abalance + -4213 WHERE aid = 73912;")
	var s Scanner
	b.SetBytes(int64(len(sql)))
	for b.Loop() {
		s.Scan(sql, nil)
	}
}

func TestWhichStatementsWriteRows(t *testing.T) {
	for sql, want := range map[string]bool{
		"insert into t values (1)":              true,
		"DELETE FROM t":                         true,
		"copy s.t (a, b) from stdin":            true,
		"create table t as (select 1)":          true,
		"copy t to stdout":                      false,
		"copy (select * from t) to stdout":      false,
		"create table t (i int, \"from\" text)": false,
		"create temp table t as select 1":       false,
		"create view v as select 1":             false,
		"select 'insert'":                       false,
	} {
		var got bool
		new(Scanner).ScanEach([]byte(sql), nil, func(st Statement) { got = st.Writes })
		if got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
