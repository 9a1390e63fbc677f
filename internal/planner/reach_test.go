package planner

import (
	"fmt"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v5"
)

func (r Reach) words() string {
	var words []string
	for word, set := range []bool{r.Scans, !r.ReadOnly, r.RowCounts, r.Comments, r.Details} {
		if set {
			words = append(words, []string{"scans", "writes", "counts", "comments", "details"}[word])
		}
	}
	return strings.Join(words, " ")
}

func TestReach(t *testing.T) {
	for sql, want := range map[string]string{
		"select 1 from information_schema.columns":           "",
		"select 1 from pg_type, duckdb_schemas()":            "",
		"select attname from pg_attribute":                   "scans",
		"select 'a'::regclass":                               "scans",
		"select pg_catalog.to_regclass($1), random(), now()": "scans",
		"show tables":          "scans",
		"SHOW ALL TABLES":      "scans",
		"show tables from app": "scans",
		"describe":             "scans",
		"select * from information_schema.tables":                                "scans",
		"select * from (select relname from pg_class) c":                         "scans",
		"select count(*) from pg_class":                                          "scans",
		"select exists (select * from pg_class)":                                 "scans",
		"select n.* from pg_class c join pg_namespace n on true":                 "scans",
		"with recursive t as (select relname from pg_class) select * from t":     "scans",
		"select version(); show search_path; select relname from pg_class":       "scans",
		`select "RelTuples" from pg_class`:                                       "scans counts",
		"table pg_class":                                                         "scans counts",
		"select c.* from pg_class c":                                             "scans counts",
		"select row_to_json(c) from pg_class c":                                  "scans counts",
		"select * from pg_type t join (pg_class c join pg_am a on true) on true": "scans counts",
		"select 1 from pg_class a join pg_class b using (reltuples)":             "scans counts",
		"select n_live_tup from pg_stat_user_tables":                             "scans counts",
		"select description from pg_description":                                 "scans comments",
		"select table_comment from system.information_schema.tables":             "scans comments",
		"select comment from duckdb_tables":                                      "scans comments",
		"select estimated_size from duckdb_tables()":                             "scans counts details",
		"select sql from sqlite_master":                                          "scans details",
		"select array[(select max(reltuples) from pg_class)]":                    "scans counts details",
		"select x from pg_class c (x, y)":                                        "scans counts details",
		"select 1 from pg_class natural join pg_class b":                         "scans counts details",
		"select 1 from pg_class, app.orders":                                     "scans",
		"select 1 from pg_class, orders":                                         "scans",
		"select 1 from pg_class, checkpoint()":                                   "scans writes",
		"select nextval('s'::regclass)":                                          "scans writes",
		"select nx() from pg_class":                                              "scans writes",
		"select 1 from pg_class, duckdb_mine()":                                  "scans writes",
		"select app.f(relname) from pg_class":                                    "scans writes",
		"select relname into t from pg_class":                                    "scans writes",
		"with d as (delete from t returning 1) select 1 from pg_class":           "scans writes",
		"select 1 from pg_class; drop table t":                                   "scans writes",
		"select * from (show all tables)":                                        "scans writes",
		"select name from sqlite_temp_master":                                    "scans",
		"from pg_class":                                                          "scans counts details",
		"select relname, count(*) from pg_class group by all":                    "scans",
		"select * exclude (sql) from duckdb_tables()":                            "scans counts comments details",
		"select mine(relname) from pg_class group by all":                        "scans writes",
		"select #1 from pg_class group by all":                                   "scans writes",
		"from pg_class, (show all tables)":                                       "scans writes",
		"select 1 from pg_class, other.main.orders":                              "scans writes",
		"copy (select relname from pg_class) to stdout":                          "scans",
		"copy (select relname from pg_class) to 'file'":                          "scans writes",
	} {
		if got := Parse(sql).Reach.words(); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestSteady(t *testing.T) {
	const join = " from pg_class c join pg_attribute a on a.attrelid = c.oid "
	for sql, want := range map[string]string{
		"select relname::int, attnum / 0, unheard_of(relname)" + join:                        "[] []",
		"select (select typname from pg_type where oid = atttypid)" + join:                   "[] []",
		"select 1" + join + "where c.oid = '16384' and attnotnull = 't'":                     "[] []",
		"select 1" + join + "where c.oid = $2 and relname like $1 and attnum in ($3)":        "[2 3] []",
		"select 1" + join + "where relkind = any (array['r']::\"char\"[])":                   "[] []",
		"select 1" + join + "where c.oid in ('pg_class'::regclass, 'a.b'::regclass)":         "[] []",
		"select 1" + join + "where c.oid = 'orders'::regclass":                               "[] [orders]",
		"select 1" + join + "where relname = (current_schemas(true))[1]":                     "[] []",
		"select 1 from pg_class, generate_series(1, array_upper(current_schemas(false), 1))": "[] []",
		"select 1 from pg_type t where (select true from pg_class where oid = t.typrelid)":   "[] []",

		"select relname::int" + join + "limit 1":                                    "",
		"select * from (select relname::int" + join + ") s":                         "",
		"select 1" + join + "where relname::int = 1":                                "",
		"select 1" + join + "where relname = 1":                                     "",
		"select 1" + join + "where c.oid = 'orders'":                                "",
		"select 1" + join + "where c.oid = relname::regclass":                       "",
		"select 1" + join + "where relname ~ attname":                               "",
		"select 1 from pg_class, generate_series(1, 2, 0)":                          "",
		"select 1" + join + "where c.oid = 'now'::regproc":                          "",
		"select 1" + join + "where 1 / attnum = 1":                                  "",
		"select 1" + join + "where unheard_of(relname)":                             "",
		"select 1" + join + "where (select true from pg_class where relname = 'a')": "",
		"select 1 from pg_class; select 1 from pg_class where relname::int = 1":     "",
	} {
		var got string
		if r := Parse(sql).Reach; r.Steady {
			got = fmt.Sprint(r.Numbers, r.Unique)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestASubqueryThatAsksByNameIsSteadyIfNamesAreKeys(t *testing.T) {
	const (
		schemas = "select n.oid from pg_namespace n where "
		tables  = "select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace where "
	)
	for _, c := range []struct {
		subquery string
		want     bool
	}{
		{schemas + "nspname = 'app'", true},
		{schemas + "current_schema() = nspname", true},
		{tables + "nspname = $1 and relname = $2", true},
		{tables + "nspname = $1 and relname = a.attname", true},
		{"select oid from pg_class where relname = 't' and relnamespace = (" + schemas + "nspname = 'app')", true},

		{tables + "relname = 't'", false},
		{tables + "nspname = 'app'", false},
		{tables + "nspname = 'app' or relname = 't'", false},
		{tables + "nspname = 'app' and relname = lower(relname)", false},
		{tables + "nspname = 'app' and lower(relname) = 't'", false},
		{schemas + "nspname = 'ü' collate nocase", false},
		{schemas + "nspname = random()::text", false},
		{schemas + "nspname = 'app' group by rollup (n.oid)", false},
		{"select n.oid from pg_namespace n, pg_type where nspname = 'app'", false},
		{"select unnest(array[1, 2]) from pg_namespace where nspname = 'app'", false},
		{"select c.oid from pg_class c left join pg_namespace n on nspname = 'app' and c.oid = n.oid", false},
		{
			"select oid from pg_class c where relname = 't' and relnamespace = (" + schemas + "n.oid = c.relnamespace)",
			false,
		},
	} {
		r := Parse("select attname from pg_attribute a where attrelid = (" + c.subquery + ")").Reach
		if r.Steady != c.want || c.want && !r.NamesAreKeys {
			t.Errorf("%s: got %+v", c.subquery, r)
		}
	}
}

func TestSubjects(t *testing.T) {
	const (
		tables  = "select 1 from information_schema.tables "
		classes = "select 1 from pg_class c join pg_namespace n on n.oid = c.relnamespace "
	)
	name := func(k Key) string {
		if k.Param > 0 {
			return fmt.Sprint("$", k.Param)
		}
		return k.Literal
	}
	for _, c := range []struct {
		sql  string
		want string
	}{
		{tables + "where table_schema = $1 and table_name = $2", "$1.$2"},
		{tables + "where table_schema = current_schema() and 't' = table_name", ".t"},
		{tables + "where lower(table_schema) = lower('S')", "S."},
		{tables + "where table_schema ilike 's' and table_name in ('a', 'b')", "s.a s.b"},
		{"select exists (" + tables + "where table_name = 't')", ".t"},
		{tables + "where table_name = 'a' union " + tables + "where table_name = 'b'", ".a .b"},
		{classes + "where nspname = 's' and relname = 't'", "s.t"},
		{
			classes + "join pg_attribute a on a.attrelid = c.oid " +
				"join pg_type t on t.oid = atttypid where relname = 't'",
			".t",
		},
		{
			classes + "left join pg_description d on d.objoid = c.oid " +
				"and classoid = 'pg_class'::regclass where relname = 't'",
			".pg_class .pg_class .t",
		},
		{
			"select 1 from pg_namespace n left join pg_class c on n.oid = relnamespace and relname = 't' " +
				"where nspname = 's'",
			"s. s.t",
		},
		{"select to_regclass('s.t') is null", ".s.t .t"},

		{tables, ""},
		{tables + "where table_name = 'a' or true", ""},
		{tables + "where table_name <> 'a'", ""},
		{tables + "where table_name not in ('a')", ""},
		{tables + "where 'a' like table_name", ""},
		{tables + "where table_name is distinct from 'a'", ""},
		{tables + "where table_name = 'a' and exists (select 1 from pg_tables)", ""},
		{tables + "where table_name = 'a' and table_schema::int = 1", ""},
		{tables + "t where not exists (select 1 from pg_type where t.table_name = 'a')", ""},
		{"select 1 from pg_class c left join pg_type t on relname = 't'", ""},
		{"select 1 from pg_class c full join pg_type t on relname = 't'", ""},
		{"select 1 from pg_class c, pg_attribute a where relname = 't'", ""},
		{"select 1 from pg_attribute a left join pg_class c on attrelid = c.oid and relname = 't'", ""},
		{"select 1 from pg_namespace n left join pg_class c on n.oid = relnamespace and relname = 't'", ""},
		{"select to_regclass($1) is null", ""},
		{"select oid from pg_class where relname = 't'", ""},
	} {
		p := Parse(c.sql)
		var got []string
		for _, s := range p.Subjects {
			got = append(got, name(s.Schema)+"."+name(s.Table))
		}
		if strings.Join(got, " ") != c.want || p.WhyUncached != "" {
			t.Errorf("%s: got %q (WhyUncached is %q), want %q", c.sql, got, p.WhyUncached, c.want)
		}
	}
}

func TestWhatTheListOfTablesHasToHold(t *testing.T) {
	for _, c := range []struct {
		sql  string
		want string
	}{
		{"select relname, pg_get_userbyid(relowner) from pg_class c join pg_namespace n on n.oid = relnamespace", ""},
		{"select tablename from pg_tables union select viewname from pg_views", ""},
		{"select relname from pg_class where oid = 'a'::regclass", ""},
		{"select 1 from pg_class c join pg_depend d on d.refobjid = c.oid", ""},
		{"select relname, n_live_tup from pg_stat_user_tables", ""},
		{"select relid from pg_stat_user_tables", "oids"},
		{"select * from pg_stat_user_tables", "oids"},
		{"select relname from pg_class order by oid", "oids"},
		{"select relname from pg_class where oid = $1", "oids"},
		{"select 'a'::regclass; select 1 from pg_class", "oids"},
		{"select 1 from pg_class c join pg_constraint k on k.conrelid = c.oid", "oids"},
		{"select 1 from pg_class c join pg_description d on d.objoid = c.oid", "oids columns"},
		{"select relnatts from pg_class", "widths"},
		{"select c.* from pg_class c", "oids widths"},
		{"select attname from pg_class join pg_attribute on attrelid = oid", "oids columns"},
		{"select table_name from information_schema.tables", "memory"},
		{"select 1 from information_schema.tables, information_schema.columns", "columns memory"},
		{"select to_regclass('a') is null", "all"},
		{"select array[(select max(relname) from pg_class)]", "all"},
		{"select 1 from pg_class; show tables", "all"},
		{"show all tables", "oids columns all"},
		{"select proname from pg_proc p left join pg_namespace n on n.oid = p.pronamespace", "functions all"},
		{"select count(*) from pg_description", "oids columns functions all"},
	} {
		r := Parse(c.sql).Reach
		var got []string
		needs := []bool{
			r.NeedsOIDs, r.Widths, r.Columns, r.Functions, r.Catalogs == LakeAndMemory, r.Catalogs == AllCatalogs,
		}
		for i, set := range needs {
			if set {
				got = append(got, []string{"oids", "widths", "columns", "functions", "memory", "all"}[i])
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.sql, got, c.want)
		}
	}
}

func TestNamesThatAUserCanTake(t *testing.T) {
	for sql, want := range map[string]string{
		"select * from pg_policies, pg_tables":                            "[pg_policies] []",
		"with p as (select * from PG_PROC) select count(*) from p, pg_am": "[pg_am pg_proc] [count]",
		"select * from pg_catalog.pg_policies":                            "[] []",
		"select pg_catalog.lower(rolname), lower(rolname) from pg_roles":  "[] [lower]",
		"select 1 from pg_class, pg_mine, duckdb_views":                   "[duckdb_views pg_mine] []",
		"select array[(select max(relname) from pg_class)]":               "[pg_class] [max]",
	} {
		if r := Parse(sql).Reach; fmt.Sprint(r.Hideable, r.Calls) != want {
			t.Errorf("%s: got %v %v, want %s", sql, r.Hideable, r.Calls, want)
		}
	}
}

func TestBracketedIsWhatTheDeparserDoes(t *testing.T) {
	const a = "select relname from pg_class"
	for _, sql := range []string{
		a, "(" + a + ")", a + " union " + a, a + " union " + a + " union " + a, a + " union " + a + " intersect " + a,
		"(" + a + " order by 1) except " + a, "(" + a + " offset 1) union " + a, "(" + a + " limit 1) union " + a,
		"(with w as (" + a + ") table w) union " + a, "with w as (" + a + ") " + a + " union " + a + " union table w",
	} {
		tree, err := pg.Parse(sql)
		if err != nil {
			t.Fatal(err)
		}
		rewritten, err := pg.Deparse(tree)
		if got := Parse(sql).Reach.Bracketed; err != nil || got != strings.HasPrefix(rewritten, "(") {
			t.Errorf("%s: got %t, but it becomes %s (%v)", sql, got, rewritten, err)
		}
	}
}

func TestWhichStatementsJoinOIDs(t *testing.T) {
	for sql, want := range map[string]bool{
		"select relname from pg_class c join pg_namespace n on n.oid = relnamespace": true,
		"select relname from pg_class where oid = 't'::regclass":                     true,
		"select attname from pg_attribute":                                           true,
		"select relname from pg_class":                                               false,
		"select 1 from information_schema.tables, information_schema.columns":        false,
	} {
		if got := Parse(sql).Reach.JoinsOIDs; got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
