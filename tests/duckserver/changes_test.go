package duckserver_test

// The tests in this file also run on a real duckgres, if one is configured.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const newestChanges = "select changes_made from " + meta + ".ducklake_snapshot_changes order by snapshot_id desc limit 1"

func TestChangesMadeHasDuckLakesSpelling(t *testing.T) {
	l := newLake(t)
	s, ids := l.session(), regexp.MustCompile(`:\d+`)
	for _, c := range []struct{ sql, want string }{
		{`create table @."a""b" (i int)`, `created_table:"@"."a""b"`},
		{"create table @.t as select 1 i", `created_table:"@"."t",inserted_into_table:ID`},
		{"update @.t set i = 2", "inserted_into_table:ID,deleted_from_table:ID"},
		{"delete from @.t", "deleted_from_table:ID"},
		{"create or replace table @.t (i int)", `dropped_table:ID,created_table:"@"."t"`},
		{"create view @.v as select 1 i", `created_view:"@"."v"`},
		{l.Comment("table @.t", "it's"), "altered_table:ID"},
		{l.Comment("view @.v", "text"), "altered_view:ID"},
		{l.Comment("column @.t.i", "text"), "altered_table:ID"},
		{"alter view @.v rename to w", `created_view:"@"."w"`},
		{"begin; alter table @.t rename to u; create table @.t (j int); commit", `created_table:"@"."t",created_table:"@"."u"`},
		{"create macro @.m(x) as x", `created_scalar_macro:"@"."m"`},
		{"create macro @.rows() as table select 1", `created_table_macro:"@"."rows"`},
		{"drop macro @.m", "dropped_scalar_macro:ID"},
		{"drop macro table @.rows", "dropped_table_macro:ID"},
		{"drop schema @ cascade", "dropped_schema:ID,dropped_table:ID,dropped_table:ID,dropped_table:ID,dropped_view:ID"},
	} {
		before, _ := newest(t, s)
		s.Run(l.sql(c.sql))
		after, _ := newest(t, s)
		expect(t, c.sql+" makes a snapshot", after > before, true)
		got, want := strings.Split(ids.ReplaceAllString(s.Value(newestChanges), ":ID"), ","), strings.Split(l.sql(c.want), ",")
		slices.Sort(got)
		slices.Sort(want)
		expect(t, c.sql, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestCommentsAndRowCountsFollowATableThroughASwap(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.a (i int)", "create table @.b (i int)", "create table @.c (i int)",
		"insert into @.a values (1), (2), (3)", "delete from @.a where i = 1", "comment on table @.b is 'ignored'",
		l.Comment("table @.a", "first"), l.Comment("table @.a", "it's second"), l.Comment("table @.c", "dropped"),
		"begin", "alter table @.a rename to x", "alter table @.b rename to a", "alter table @.x rename to b", "drop table @.c", "commit")
	const (
		tables = meta + ".ducklake_table t join " + meta + ".ducklake_schema s on s.schema_id = t.schema_id and schema_name = '@'"
		tags   = "select value, bool_or(end_snapshot is null) from " + meta + ".ducklake_tag where object_id in (select table_id from " + tables + ") group by 1 order by 1"
	)
	for sql, want := range map[string]string{
		"select table_name, record_count from " + tables + " join " + meta + ".ducklake_table_stats using (table_id) where t.end_snapshot is null": "[[b 3]]",
		"select relname, n_live_tup from pg_stat_user_tables where schemaname = '@' order by 1":                                                    "[[a 0] [b 3]]",
		`select relname, description from pg_description join pg_class c on c.oid = objoid
			join pg_namespace n on n.oid = relnamespace where nspname = '@' and description is not null`: "[[b it's second]]",
		tags: "[[dropped f] [first f] [it's second t]]",
	} {
		expect(t, sql, fmt.Sprint(s.Run(l.sql(sql)).Rows()), want)
	}
	s.Run("call ducklake_expire_snapshots('ducklake', older_than => now())")
	expect(t, "tags after expiry", fmt.Sprint(s.Run(l.sql(tags)).Rows()), "[[it's second t]]")
}

func TestAViewsColumnsFollowItsTables(t *testing.T) {
	l := newLake(t)
	s := l.session("create table @.t (a int)", "create view @.v as select * from @.t", "create view @.w as select * from @.v",
		l.Comment("view @.v", "kept"))
	const columns = "select table_name || column_name from information_schema.columns where table_schema = '@' and table_name in ('v', 'w') order by 1"
	for _, step := range []struct{ sql, want string }{
		{"alter table @.t add column b int", "[[va] [vb] [wa] [wb]]"},
		{"alter table @.t rename to u", "[]"},
		{"create table @.t (c int)", "[[vc] [wc]]"},
		{"create table @.other (d int)", "[[vc] [wc]]"},
	} {
		s.Run(l.sql(step.sql))
		expect(t, step.sql, fmt.Sprint(s.Run(l.sql(columns)).Rows()), step.want)
		expect(t, step.sql+" is a change to a view", strings.Contains(s.Value(newestChanges), "_view"), false)
	}
	expect(t, "comment", s.Value(l.sql("select comment from duckdb_views() where schema_name = '@' and view_name = 'v'")), "kept")
}
