package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
)

func TestWhyAStatementIsNotCached(t *testing.T) {
	for sql, want := range map[string]reason.Reason{
		"select from":                       reason.Unparsed,
		"select '\xff' from pg_class":       reason.Unparsed,
		"select 1":                          reason.NotCatalog,
		"select 1 from app.pg_class":        reason.NotCatalog,
		"select 1 from pg_stat_activity":    reason.NotCatalog,
		"select 1 from pg_class for update": reason.NotCatalog,
		"select 1 from pg_class where relname in (select note from app.orders)": reason.NotCatalog,
		"select 1 from pg_class order by (select 1 from t)":                     reason.NotCatalog,
		"select 1 from pg_class limit (select count(*) from t)":                 reason.NotCatalog,
		"with d as (delete from t returning 1) select 1 from pg_class":          reason.NotCatalog,
		"describe 'file.csv'":                                      reason.NotCatalog,
		"describe app.csv":                                         reason.NotCatalog,
		`describe "dir/file"`:                                      reason.NotCatalog,
		"show catproxy.other":                                      reason.NotCatalog,
		"select * from pg_class":                                   reason.DataColumn,
		"select * from duckdb_tables()":                            reason.DataColumn,
		"select relname from pg_class where reltuples > 0":         reason.DataColumn,
		"select relname from pg_class where reltuples = relpages":  reason.DataColumn,
		"select relname from pg_class where reltuples is null":     reason.DataColumn,
		"select relname from pg_class order by relpages":           reason.DataColumn,
		"select count(*) from pg_class group by relpages":          reason.DataColumn,
		"select count(relpages) from pg_class":                     reason.DataColumn,
		"select count(*) from (select distinct * from pg_class) c": reason.DataColumn,
		"select count(*) from (select relpages from pg_class union select relpages from pg_class) c": reason.DataColumn,
		"select n from (select relpages as n from pg_class) c":                                       reason.DataColumn,
		"select 1 as relpages from pg_class group by relpages":                                       reason.DataColumn,
		"select (select relpages from pg_class limit 1) from (select 1 as relpages) x":               reason.DataColumn,
		"select 1 from pg_class a join pg_class b using (relpages)":                                  reason.DataColumn,
		"select 1 from (select 1 as relpages) a join pg_class b using (relpages)":                    reason.DataColumn,
		"select 1 from pg_class where coalesce(relpages) is null":                                    reason.DataColumn,
		"select c from pg_class c":                                      reason.UnknownColumn,
		"select c.my_function from pg_class c":                          reason.UnknownColumn,
		"select xmin from pg_class":                                     reason.UnknownColumn,
		"select now() from pg_class":                                    reason.Volatile,
		"select current_timestamp from pg_class":                        reason.Volatile,
		"select 'now'::timestamp from pg_class":                         reason.Volatile,
		"select app.lower(relname) from pg_class":                       reason.Volatile,
		"select pg_table_size(oid) from pg_class":                       reason.Volatile,
		"select current_setting('my.tenant') from pg_class":             reason.Volatile,
		"select 1 from pg_class, read_csv('f')":                         reason.Volatile,
		"select 1 from pg_class where relname operator(app.=) 'a'":      reason.Volatile,
		"select 1 from pg_class order by relname using operator(app.<)": reason.Unsupported,
		"select 1 from pg_class tablesample system (1)":                 reason.Unsupported,
		"select 1 from pg_class natural join pg_namespace":              reason.Unsupported,
		"select a from pg_class c(a)":                                   reason.Unsupported,
		"with recursive r as (select 1) select 1 from pg_class":         reason.Unsupported,
		"select 1 from pg_class where relname = 'a'\n'b'":               reason.Unsupported,
	} {
		got := Parse(sql).WhyUncached
		if got != want {
			t.Errorf("%s: WhyUncached is %q, want %q", sql, got, want)
		}
	}
}

// traits lists what a plan allows.
func traits(p *Plan) string {
	var set []string
	for name, has := range map[string]bool{
		"uncached": p.WhyUncached != "",
		"oids":     p.UsesOIDs,
		"probe":    len(p.Sources()) > 0,
		"listable": p.Listable != nil,
		"names":    p.NamesOnly,
		"duckdb":   p.DuckDBOnly,
		"fallible": !p.CannotFail,
	} {
		if has {
			set = append(set, name)
		}
	}
	slices.Sort(set)
	return strings.Join(set, " ")
}

func TestParseClassifies(t *testing.T) {
	const join = " from pg_class c join pg_namespace n on n.oid = c.relnamespace "
	for _, c := range []struct {
		sql  string
		want string
	}{
		{"select * from information_schema.tables t where 'a' = t.table_name::text", "listable names probe"},
		{"select 1 from information_schema.tables where table_name in ('a', 'b')", "names probe"},
		{"select 1 from pg_tables where tablename = 'a' or tablename = 'b'", "names probe"},
		{"select case when exists (select 1 from pg_tables where tablename = $1) then 1 else 0 end", "names probe"},
		{"select (select count(*) from pg_tables where tablename = $1) > 0", "names probe"},
		{"select exists (select *" + join + "where relname = $1)", "listable names probe"},
		{"select tablename from pg_tables union all select viewname from pg_views", "probe"},
		{"select column_name from information_schema.columns where table_name = $1", "listable"},
		{`select 1 from "PG_TABLES"`, "duckdb names probe"},
		{"select column_name from (describe app.orders)", "duckdb"},
		{"select 1 from pg_tables *", "names"},
		{
			"select relname" + join + "left join pg_am a on a.oid = relam " +
				"where nspname operator(pg_catalog.~) '^(app)$' collate pg_catalog.default",
			"probe",
		},
		{"table pg_tables", "names"},
		{"select 1 from pg_tables where (schemaname, tablename) in (('a', 'b'), ($1, $2))", "names probe"},
		{"select count(*)::int from pg_tables", "names probe"},
		{"select 1 from pg_class where relnamespace = 'app'::regnamespace", "fallible"},
		{"select 1 from pg_class where relnamespace = to_regnamespace('app')", "fallible"},
		{"select 1 from pg_views order by (select count(*) from pg_tables)", ""},
		{"select oid from duckdb_schemas()", "duckdb oids"},
		{"select 1 as relchecks from pg_class group by relchecks", ""},
		{"select exists (select distinct * from pg_namespace offset 1)", ""},
		{"select relchecks from pg_class", ""},

		// These can fail, so a transaction is not probed with them.
		{"select 1 from pg_tables where tablename = 1", "fallible names"},
		{"select tablename::int from pg_tables", "fallible names"},
		{"select 1 from pg_tables where hasindexes = $1", "fallible names"},
		{"select 1 from pg_tables where tablename ~ $1", "fallible names probe"},
		{"select 1 from pg_tables where tablename ~ '('", "fallible names probe"},
		{"select 1 from pg_tables limit $1", "fallible names probe"},
		{"select (select tablename from pg_tables)", "fallible names probe"},
		{"select 1 from pg_tables where tablename = $1::char(3)", "fallible names"},

		// Its description has to be learnt through a subquery.
		{"select tablename, tablename from pg_tables where tablename = 'a'", "names"},
		{"select $1 from pg_tables", "names"},

		// duckgres leaves the relation's name alone here.
		{"select array[(select count(*) from pg_tables)]", ""},

		// No listing can be cut into these.
		{"select distinct 1 from pg_tables where tablename = 'a'", "names probe"},
		{"select count(schemaname) from pg_tables where tablename = 'a'", "names probe"},
		{"select row_number() over () from pg_tables where tablename = 'a'", "names probe"},
		{"select 1 from pg_tables where tablename = 'a' offset 1", "names probe"},
		{"select count(*) from pg_tables where tablename = 'a' limit 0", "names probe"},
		{`select 1 from pg_tables where tablename = E'a'`, "names probe"},
		{"select 1 from (select 'x' as tablename from pg_tables) t where tablename = 'a'", "names probe"},

		// OIDs.
		{"select c.oid" + join, "oids"},
		{"select x from (select oid as x from pg_class) c", "oids"},
		{"select oid::text from pg_class", "oids"},
		{"select 1 from pg_class where oid = 23471", "oids"},
		{"select 1 from pg_class where oid = $1", "oids"},
		{"select relname from pg_class order by oid", "oids"},
		{"select max(oid) from pg_class", "oids"},
		{"select * from pg_namespace", "oids"},
		{"select to_regclass('a')", "oids"},
		{"select obj_description($1, 'pg_class') from pg_type", "oids"},
		{"select attname from pg_attribute where attrelid = to_regclass($1)", "fallible"},
		{"select typname from pg_type where oid = 1700", ""},
		// A stand-in's OIDs agree only between pg_class and pg_namespace.
		{"select 1 from pg_class a, pg_class b where a.oid = b.oid", ""},
		{"select 1 from pg_class where pg_table_is_visible(oid)", "names probe"},
		{"select 1 from pg_class where relnamespace <> 0", "names probe"},
	} {
		p := Parse(c.sql)
		if p.UsesOIDs { // whether it could fail no longer matters to duckgres
			p.CannotFail = true
		}
		got := traits(p)
		if got != c.want {
			t.Errorf("%s: %q, want %q", c.sql, got, c.want)
		}
	}
}

func TestKeysOnly(t *testing.T) {
	const tables = " from information_schema.tables t "
	for sql, want := range map[string]bool{
		"select 1" + tables + "where table_schema = $1 and table_name = $2 limit 1": true,
		"select table_name, t.table_type" + tables + "order by table_schema":        true,
		"select tablename from pg_tables where schemaname = 'a' order by tablename": true,
		"select count(*)" + tables:                                                                     true,
		"select exists (select *" + tables + "where table_name = 'a')":                                 true,
		"select exists (select t.*, upper(table_catalog)" + tables + ")":                               true,
		"select c.*" + tables + "join information_schema.columns c using (table_name)":                 true,
		"select * from (select table_name as table_catalog" + tables + ") s where table_catalog = 'a'": true,
		"select tablename from pg_tables union select table_name" + tables:                             true,

		"select *" + tables:   false,
		"select t.*" + tables: false,
		"select table_name from (select *" + tables + ") s":                                false,
		"select is_insertable_into" + tables:                                               false,
		"select count(is_insertable_into)" + tables:                                        false,
		"select 1" + tables + "where is_insertable_into = 'a'":                             false,
		"select 1" + tables + "order by is_typed":                                          false,
		"select 1 as is_typed" + tables + "group by is_typed":                              false,
		"select 1" + tables + "join information_schema.views c using (is_insertable_into)": false,
		"select tableowner from pg_tables union select table_name" + tables:                false,
		"select 1 from pg_tables where tableowner in (select table_name" + tables + ")":    false,
		"select tableowner, exists (select 1" + tables + ") from pg_tables":                false,

		// Here the columns of an EXISTS decide its answer.
		"select exists (select 1" + tables + "where is_typed = 'NO')":                                     false,
		"select exists (select distinct *" + tables + "offset 1)":                                         false,
		"select exists (select is_typed" + tables + "group by 1 having count(*) > 1)":                     false,
		"select exists (select is_typed" + tables + "except select 'NO')":                                 false,
		"select exists (select unnest(string_to_array(is_insertable_into, ','))" + tables + ")":           false,
		"select exists (select is_typed as tablename" + tables + "where tablename = 'NO') from pg_tables": false,

		"select relname from pg_class":                                         false,
		"select count(*) from pg_namespace":                                    false,
		"select exists (select (select count(*) from pg_class)" + tables + ")": false,
	} {
		p := Parse(sql)
		if len(p.Sources()) == 0 || p.KeysOnly != want {
			t.Errorf("%s: KeysOnly is %t, want %t; the plan is %q", sql, p.KeysOnly, want, traits(p))
		}
	}
	for _, sql := range []string{
		"select t" + tables, "select count(t.*)" + tables, "select row(t.*)" + tables, "table pg_tables",
		"select table_name from information_schema.columns", "show tables",
	} {
		p := Parse(sql)
		if len(p.Sources()) > 0 || p.KeysOnly {
			t.Errorf("%s: Probeable is %t and KeysOnly is %t, want neither", sql, len(p.Sources()) > 0, p.KeysOnly)
		}
	}
}

func TestSubstituteKeepsTheClientsText(t *testing.T) {
	for _, c := range []struct {
		sql  string
		want string
	}{
		{
			`with w as (select 1) select 'pg_tables é' from "information_schema" . "tables" t, ` +
				`pg_catalog.pg_tables where tablename = $1`,
			`with w as (select 1) select 'pg_tables é' from (<information_schema.tables>) t, ` +
				`(<pg_catalog.pg_tables>) AS pg_tables where tablename = $1`,
		},
		{"select 1 from pg_tables", "select 1 from (<pg_catalog.pg_tables>) AS pg_tables"},
		{
			"select 1 from pg_tables a union all select 2 from pg_tables b",
			"WITH catproxy_source0 AS MATERIALIZED (<pg_catalog.pg_tables>) " +
				"select 1 from (SELECT * FROM catproxy_source0) a " +
				"union all select 2 from (SELECT * FROM catproxy_source0) b",
		},
	} {
		got := Parse(c.sql).Substitute(func(s Source) string { return "<" + string(s) + ">" })
		if got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestListableAndListing(t *testing.T) {
	for _, c := range []struct {
		sql, shape, listing string
		keys                []Key
		fold                Fold
		limit               int
		params              []int
	}{{
		sql: "select column_name from information_schema.columns " +
			"where table_name = 'a''b' and table_schema = $1 order by ordinal_position limit 5",
		shape: "select column_name from information_schema.columns " +
			"where table_name = 'catproxy:key0' and table_schema = $1 order by ordinal_position limit 5",
		listing: "SELECT column_name, table_name AS catproxy_key0, table_schema AS catproxy_key1 " +
			"FROM information_schema.columns ORDER BY ordinal_position",
		keys:  []Key{{Role: TableKey, Literal: "a'b"}, {Role: SchemaKey, Param: 1}},
		limit: 5,
	}, {
		sql:     "select count(*) from information_schema.tables where table_name = $1 and table_type = $2",
		listing: "SELECT table_name AS catproxy_key0 FROM information_schema.tables WHERE table_type = $1",
		keys:    []Key{{Role: TableKey, Param: 1}},
		fold:    Count, params: []int{2},
	}, {
		sql: "select exists (select 1 from pg_tables t " +
			"where t.tablename in ($1::text) and (schemaname <> $1 and true))",
		listing: "SELECT t.tablename AS catproxy_key0 FROM pg_tables t WHERE schemaname <> $1 AND true",
		keys:    []Key{{Role: TableKey, Param: 1}},
		fold:    Exists, params: []int{1},
	}} {
		if c.shape == "" {
			c.shape = c.sql
		}
		p := Parse(c.sql)
		q := p.Listable
		if q == nil || q.Shape != c.shape || !slices.Equal(q.Keys, c.keys) || q.Fold != c.fold || q.Limit != c.limit ||
			!slices.Equal(q.Others, c.params) {
			t.Fatalf("%s: got %+v", c.sql, q)
		}
		if listing, params, err := p.Listing(); err != nil || listing != c.listing || !slices.Equal(params, c.params) {
			t.Errorf("%s: listing %q, %v, %v", c.sql, listing, params, err)
		}
	}
}

// The parser's C stack cannot be recovered from, so a failure here kills the test binary.
func TestNoTextOverflowsTheParsersStack(t *testing.T) {
	for _, c := range [][3]string{
		{"select 1", "+1", " from pg_class"},
		{"select ", "- ", "1 from pg_class"},
		{"select ", "not ", "true from pg_class"},
		{"select 1", "::int", " from pg_class"},
		{"select 'a'", "||'a'", " from pg_class"},
		{"select 1", " isnull", " from pg_class"},
		{"select 1 from pg_class", " union select 1", ""},
		{"select 1 from pg_class", " cross join pg_am", ""},
		{"select ", "(", "1 from pg_class"},
		{"select ", "array[", "1 from pg_class"},
		{"select ", "case when true then ", "1 from pg_class"},
		{"select 1 from pg_class where relname = 'a' and 1", "+1", " = 1"},
	} {
		for _, n := range []int{maxOperators / 4, maxOperators/2 - 10, maxOperators - 20, 15000, 40000} {
			p := Parse(c[0] + strings.Repeat(c[1], n) + c[2])
			for _, plan := range []*Plan{p, {SQL: p.SQL, Listable: &Listable{}}} {
				if _, _, err := plan.Listing(); (err == nil) != (p.Listable != nil) {
					t.Errorf("%d times %q: the listing's error is %v", n, c[1], err)
				}
			}
			if n > maxOperators && p.WhyUncached != reason.TooComplex {
				t.Errorf("%d times %q: WhyUncached is %q", n, c[1], p.WhyUncached)
			}
		}
	}
}
