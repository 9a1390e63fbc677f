package planner

import (
	"slices"
	"strings"
	"testing"
)

const ofColumns = "select column_name from information_schema.columns where "

func TestWhichValuesOfAStatementABatchCanVary(t *testing.T) {
	for _, c := range []struct {
		sql  string
		want []Key
	}{
		{
			ofColumns + "table_schema = 'app' and table_name like $1",
			[]Key{{Role: SchemaKey, Literal: "app"}, {Role: TableKey, Param: 1}},
		},
		{
			ofColumns + "lower(table_name) in ('a', 'it''s')",
			[]Key{{Role: TableKey, Literal: "a"}, {Role: TableKey, Literal: "it's"}},
		},
		{"select attname from pg_attribute where attrelid = 7::oid", []Key{{Role: OIDKey, Literal: "7"}}},
		{"select 1 from pg_attribute where attrelid = 'a.b'::regclass", []Key{{Role: RelationKey, Literal: "a.b"}}},
		{ofColumns + "table_schema = $1", nil},
		{ofColumns + "table_name = $1 and column_name = $1", nil},
		{ofColumns + "table_name = any($1)", nil},
	} {
		var got []Key
		template := Parse(c.sql).Batchable
		if template != nil {
			got = template.Keys
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.sql, got, c.want)
		}
	}
}

func TestStatementsShareAShapeIfOnlyTheirTableDiffers(t *testing.T) {
	shape := func(condition string) string { return Parse(ofColumns + condition).Batchable.Shape }
	if shape("table_name = 'a' and column_name = 'x'") != shape("table_name = 'it''s' and column_name = 'x'") {
		t.Error("the table's name is a part of the shape")
	}
	if shape("table_name = 'a' and column_name = 'x'") == shape("table_name = 'a' and column_name = 'y'") {
		t.Error("another constant is no part of the shape")
	}
}

func TestAListableAndABatchableHaveTheSamePlaceholders(t *testing.T) {
	p := Parse(ofColumns + "table_schema = $1 and table_name = 'orders' and data_type = $2")
	want := ofColumns + "table_schema = $1 and table_name = " + Placeholder(1) + " and data_type = $2"
	for _, template := range []Template{p.Listable.Template, p.Batchable.Template} {
		if template.Shape != want || !slices.Equal(template.Others, []int{2}) {
			t.Errorf("got %+v", template)
		}
	}
}

func TestANumberAndATextHaveDifferentShapes(t *testing.T) {
	shape := func(oid string) string {
		return Parse("select attname from pg_attribute where attrelid = " + oid).Batchable.Shape
	}
	if shape("7") != shape("16384") || shape("7") == shape("'7'") {
		t.Errorf("got %q, %q and %q", shape("7"), shape("16384"), shape("'7'"))
	}
}

func TestATextWithAPlaceholderInItHasNoTemplate(t *testing.T) {
	p := Parse(ofColumns + "table_name = 'a' and data_type = " + Placeholder(0))
	if p.WhyUncached != "" || p.Listable != nil || p.Batchable != nil {
		t.Errorf("got %+v", p)
	}
}

func TestABatchRestoresTheOrderOutsideTheQuery(t *testing.T) {
	for order, want := range map[string]string{
		"":                                     "AS catproxy_answers",
		"order by column_name desc nulls last": "ORDER BY 1 DESC NULLS LAST",
		"order by ordinal_position, 1 limit 2": "ORDER BY catproxy_order0, 1",
	} {
		plan := Parse(ofColumns + "data_type = $1 and table_name = $2 and column_name <> $3 " + order)
		batch, err := plan.Batch([]int{0})
		if err != nil {
			t.Fatal(err)
		}
		sql := batch.For([][]string{{"a"}, {"'; drop table t; --"}}).SQL
		if !strings.HasSuffix(sql, want) || strings.Contains(sql, "drop") || !slices.Equal(batch.Params, []int{1, 3}) {
			t.Errorf("%s: got %s with the parameters %v", order, sql, batch.Params)
		}
	}
}

func TestOnlyWhatIsKnownToBeExactIsBatched(t *testing.T) {
	const (
		from  = " from duckdb_columns() where table_name = $1"
		plain = "select column_name as a" + from
	)
	for sql, want := range map[string]bool{
		"select count(*), max(data_type)" + from:                                            true,
		"select distinct data_type" + from:                                                  true,
		"select data_type, string_agg(comment, '' order by comment)" + from + " group by 1": true,
		"select * from (select row_number() over (order by comment) as n" + from + ") x":    true,
		"select exists (" + plain + " limit 1)":                                             true,
		"select 1 from pg_tables where tablename not in (" + plain + ")":                    true,
		"select 1 from (" + plain + ") x left join pg_tables on tablename = a":              true,
		plain + " order by data_type limit 2 offset 1":                                      true,

		plain + " union all " + plain:                                                         false,
		"select distinct max(data_type)" + from:                                               false,
		"select count(*)" + from + " having count(*) = 0":                                     false,
		"select * from (select count(*) as n" + from + ") x":                                  false,
		"select (select count(*)" + from + ")":                                                false,
		"select 1 from pg_tables left join (" + plain + ") x on tablename = a":                false,
		"select 1 from (" + plain + ") x full join pg_tables on tablename = a":                false,
		"with x as (" + plain + ") select * from x":                                           false,
		"select string_agg(column_name, ',')" + from:                                          false,
		"select array(" + plain + ")":                                                         false,
		"select distinct on (data_type) column_name" + from:                                   false,
		"select count(*) over (order by comment rows 1 preceding)" + from:                     false,
		"select max(n) from (select row_number() over (order by comment) as n" + from + ") x": false,
		"select * from (" + plain + " order by column_name limit 1) x":                        false,
		"select (select tablename from pg_tables limit 1)" + from:                             false,
		plain + " order by length(column_name)":                                               false,
		plain + " limit $2":                                                                   false,
		plain + " and column_name::int > 0":                                                   false,
		"select column_name collate nocase as a" + from + " order by a":                       false,
	} {
		got := Parse(sql).Batchable != nil
		if got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}

func TestWhichMessagesMayBeTakenApart(t *testing.T) {
	const read = "select relname from pg_class"
	for sql, want := range map[string]bool{
		"set statement_timeout = '5s'; " + read:                   true,
		"begin; declare c cursor for " + read + "; fetch 10 in c": true,
		"begin; " + read + "; " + read + "; commit":               true,
		read + "; " + read:                                           false,
		"begin; select 1; commit":                                    false,
		"begin; " + read + "; insert into t values (1)":              false,
		"begin; select relname::int from pg_class; commit":           false,
		"begin; " + read + " group by all":                           false,
		"begin; copy (" + read + ") to stdout":                       false,
		"begin; " + read + "; select count(*) from pg_stat_activity": false,
	} {
		got := Parse(sql).Separable
		if got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
