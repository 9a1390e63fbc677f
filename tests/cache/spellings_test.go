package cache

import (
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

const (
	fromTables = " from information_schema.tables where table_schema = $1 and table_name = $2"
	fromClass  = " from pg_class c join pg_namespace n on n.oid = c.relnamespace where n.nspname = $1"
)

// spellings take a schema and a table. On PostgreSQL, cached stands for probed and light.
var spellings = map[treatment][]string{
	probed: {
		"SELECT 1 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME = $2 AND TABLE_SCHEMA = $1;",
		"select 1 from information_schema.tables t where $2 = t.table_name and ($1 = t.table_schema)",
		`select "T"."table_name" as "Name" from "information_schema"."tables" as "T" where "T".table_schema = $1 and "T".table_name = $2`,
		"select tables.table_type from information_schema . tables where tables.table_schema = $1 and tables.table_name = $2",
		"/* a comment */ select -- limit\n 1" + fromTables + " -- the end",
		"select 1 from information_schema.tables where table_schema = $1::text and table_name = cast($2 as varchar)",
		"select 1 from information_schema.tables where table_schema::text = $1 and table_name::name = $2",
		"select 1" + fromTables + " and table_type = 'VIEW'",
		"select 1" + fromTables + " and table_type in ('BASE TABLE', 'VIEW') and table_catalog = current_database()",
		"select 1" + fromTables + " and table_catalog = 'elsewhere'",
		"select 1" + fromTables + " and table_name = 'other'",
		"select 1" + fromTables + " limit 0",
		"select 1" + fromTables + " limit 5 offset 1",
		"select 1" + fromTables + " fetch first 1 rows only",
		"select *" + fromTables,
		"select t.*, 'x' as tag from information_schema.tables t where table_schema = $1 and table_name = $2",
		"select true as t, 1.5 as f, null as n, 'it''s', 3000000000 as big, 1 as relname" + fromTables,
		"select table_schema || '.' || table_name, upper(table_type)" + fromTables,
		"select count(*)" + fromTables,
		"select count(table_name) as n" + fromTables,
		"select count(*) > 0" + fromTables,
		"select count(*)::int" + fromTables,
		"select distinct table_type" + fromTables,
		"select 1 from information_schema.tables where (table_schema, table_name) = ($1, $2)",
		"select table_name from information_schema.tables where (table_schema, table_name) in (($1, $2), ($1, 'v'))",
		"select exists (select 1" + fromTables + ")",
		"select exists (select *" + fromTables + " limit 1) as found",
		"select not exists (select 1" + fromTables + ")",
		"select case when exists (select 1" + fromTables + ") then 1 else 0 end",
		"select 1 where exists (select 1" + fromTables + ")",
		"with t as (select * from information_schema.tables) select table_name from t where table_schema = $1 and table_name = $2",
		"select * from pg_tables where schemaname = $1 and tablename = $2",
		"select exists (select 1 from pg_catalog.pg_tables p where p.tablename = $2 and p.schemaname = $1)",
		"select table_name from information_schema.tables where table_schema = $1 and table_name in ($2, 'v', 'nope') order by 1 desc",
		"select table_name from information_schema.tables where (table_schema = $1 and table_name = $2) or (table_schema = $1 and table_name = 'v')",
		"select table_name from information_schema.tables where table_schema = $1 and table_name <> $2 order by table_name",
		"select table_name from information_schema.tables where table_schema = $1 and lower(table_name) = lower($2)",
		"select table_name from information_schema.tables where table_schema = $1 and table_name ilike $2",
		`select table_name from information_schema.tables where table_schema = $1 and table_name <> $2 and table_name like 'a\_b'`,
		"select table_name from information_schema.tables where table_schema = $1 and (table_name ~ 'ixed' or table_name = $2)",
		"select table_name from information_schema.tables where table_schema = $1 and (table_name !~* '^M' or table_name = $2)",
		`select table_name from information_schema.tables where table_schema = $1 and table_name in (E'a\x5fb', $$v$$, $2)`,
		"select table_type, count(*) from information_schema.tables where table_schema = $1 and table_name <> $2 group by 1 order by 1",
		"select table_schema, table_name, table_type from information_schema.tables where table_schema in ($1, 'public') and table_name <> $2",
		"select t.table_type, c.column_name from information_schema.tables t join information_schema.columns c " +
			"on c.table_schema = t.table_schema and c.table_name = t.table_name where t.table_schema = $1 and t.table_name = $2",
	},
	light: {
		"select c.relname, a.amname from pg_class c join pg_namespace n on n.oid = c.relnamespace left join pg_am a on a.oid = c.relam " +
			"where n.nspname = $1 and c.relname <> $2 and c.relname operator(pg_catalog.~) '^(v|a_b)$' collate pg_catalog.default",
		"select c.relkind, c.relowner, c.relpersistence, c.relispartition, n.nspowner" + fromClass + " and c.relname = $2",
		"select count(*) from pg_class where relname = $2 and relnamespace in (select oid from pg_namespace where nspname = $1)",
		"select nspname from pg_namespace where nspname in ($1, $2, 'pg_catalog', 'information_schema', 'pg_toast', 'public', 'main')",
		"select table_name, table_name" + fromTables,
		"select a.relname, b.relname as twin from pg_class a join pg_class b on a.oid = b.oid join pg_namespace n on n.oid = a.relnamespace " +
			"where n.nspname = $1 and b.relname <> $2",
		"select relname" + fromClass + " and relname = $2 and relnamespace <> 0 and obj_description(c.oid, 'pg_class') is null",
		"select c.relchecks" + fromClass + " and c.relname = $2",
	},
	cached: {
		"select * from information_schema.columns where table_schema = $1 and table_name = $2 order by ordinal_position",
		"select view_definition from information_schema.views where table_schema = $1 and table_name <> $2",
	},
	passed: {
		"select c.reltuples" + fromClass + " and c.relname = $2",
		"select now() is null" + fromTables,
		"select 1" + fromTables + " and random() < 2",
		"select (select count(*) from @.orders)" + fromTables,
		"/* catproxy:bypass */ select 1" + fromTables,
		"/* a /* nested */ comment */ select 1" + fromTables,
	},
}

func TestOtherSpellingsGetTheUpstreamsMessagesColdAndWarm(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		r.Outside(`CREATE TABLE @."Mixed" (id int)`, "CREATE TABLE @.a_b (id int)", "CREATE TABLE @.axb (id int)",
			"CREATE VIEW @.v AS SELECT id FROM @.orders")
		s := r.Connect()
		for want, statements := range spellings {
			if want != passed && !up.IsDuck() {
				want = cached
			}
			for _, sql := range rig.Sample(statements, 3, 0) {
				compare(r, s, comparison{sql: sql, params: []string{"@", "orders"}, want: want}, simple, inTransaction(inBinary))
				compare(r, s, comparison{sql: sql, params: []string{"@", "nope"}, want: want}, extended)
			}
		}
	})
}

func TestDuckDBsOwnCatalogReadsAreCached(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	r.Outside("CREATE VIEW @.v AS SELECT id FROM @.orders")
	s := r.Connect()
	r.Run(s, bypass+"select count(*) from information_schema.columns") // On the fork, the light source needs the views bound.
	for i, c := range []comparison{
		{sql: "SHOW TABLES", want: light},
		{sql: "DESCRIBE @.orders", want: cached},
		{sql: "DESCRIBE @.nope"},
		{sql: "select column_name, data_type from duckdb_columns() where schema_name = '@' and table_name = 'orders'", want: cached},
		{sql: "select table_name, column_count from duckdb_tables() where schema_name = '@'", want: light},
		{sql: "select view_name from duckdb_views() where schema_name = '@'", want: cached},
		{sql: "select estimated_size from duckdb_tables() where schema_name = '@'", want: passed},
		{sql: "select table_oid from duckdb_tables() where schema_name = '@'", want: light, volatile: true},
		{sql: "select attname from pg_attribute where attrelid = 1", want: light},
		{sql: "DESCRIBE SELECT 1", want: passed},
	} {
		compare(r, s, c, rig.Sample(everyWay, 2, i)...)
	}
}

func TestUnusualParametersGetTheUpstreamsMessages(t *testing.T) {
	rig.Parallel(t)
	harness.EachUpstream(t, func(t *testing.T, up *harness.Upstream) {
		r := rig.New(t, up)
		s := r.Connect()
		bound := func(types []uint32, formats []int16) way {
			return way{"typed", func(sql string, params []string) []harness.Message {
				return []harness.Message{
					&pgproto3.Parse{Query: sql, ParameterOIDs: types}, &pgproto3.Describe{ObjectType: 'S'},
					&pgproto3.Bind{Parameters: harness.Values(params...), ParameterFormatCodes: formats},
					&pgproto3.Execute{}, &pgproto3.Sync{},
				}
			}}
		}
		for _, params := range [][]string{
			{"@", "orders"}, {"@", harness.Null}, {"@", ""}, {"@", "orders "}, {"@", `orders\`}, {"@", "orders\x00"},
			{"@", "\xff"}, {"@", "' or ''='"}, {"@"}, {"@", "orders", "extra"},
		} {
			compare(r, s, comparison{sql: rig.ExistsSQL, params: params}, extended, inTransaction(extended),
				bound([]uint32{pgtype.NameOID, pgtype.TextOID}, []int16{1}),
				bound([]uint32{pgtype.UnknownOID, pgtype.VarcharOID}, nil),
				bound([]uint32{pgtype.TextOID, pgtype.BPCharOID}, nil),
				bound([]uint32{0}, []int16{1}))
		}
	})
}

func TestStatementThatMayFailIsLeftToTheUpstreamInATransaction(t *testing.T) {
	rig.Parallel(t)
	r := rig.New(t, harness.NewDuck(t))
	s := r.Connect()
	const sql = "select 1 from information_schema.tables where table_schema = $1 and table_name ~ ('^' || $2)"
	compare(r, s, comparison{sql: sql, params: []string{"@", "orders"}, want: probed}, simple, extended)
	r.Flush()
	r.Tap.Reset()
	r.Run(s, "BEGIN")
	r.Must(r.Try(s, sql, "@", "orders").Err())
	r.Run(s, "ROLLBACK")
	r.WantSent(0, "light sources", rig.LightSource)
	r.WantSent(1, "scans", rig.Scan)

	want := r.Direct.Try(sql, r.Schema, "(")
	if want.Err() == nil {
		t.Fatal("the upstream takes the pattern")
	}
	r.Equal("after a probe that failed", s.Try(sql, r.Schema, "("), want)
}
