package planner

import (
	"regexp"
	"strings"
	"testing"
)

// outlined returns a statement with the WITH query w, and with <spelling argument> for each Mention.
func outlined(plan *Plan) string {
	if plan.Outline == nil {
		return ""
	}
	var replacements []string
	for _, m := range plan.Outline.Mentions {
		text := strings.NewReplacer(castOfName, "name", castOfOID, "oid", toRegclass, "call").Replace(m.Spelling)
		if m.NeedsAlias {
			text += " as"
		}
		if m.MayBeUntranslated {
			text += "?"
		}
		replacements = append(replacements, "<"+strings.TrimSpace(text+" "+m.Argument)+">")
	}
	rewritten := plan.Outline.Rewrite([]string{"w"}, replacements)
	return regexp.MustCompile(` /\*.*?\*/ (<.*?>) `).ReplaceAllString(rewritten, "$1")
}

func TestAnOutlineHasEveryWayToTheListOfTables(t *testing.T) {
	for _, c := range []struct {
		sql  string
		want string
	}{
		{`select 1 from "PG_CATALOG" . pg_class, pg_type`, "WITH w select 1 from <pg_catalog.pg_class as>, pg_type"},
		{"select 1 from ducklake.information_schema.tables t", "WITH w select 1 from <information_schema.tables> t"},
		{"(table pg_tables) union from_nowhere", ""},
		{"(table pg_tables) union (table pg_views)", "WITH w (table <pg_tables>) union (table pg_views)"},
		{
			"with recursive a as (select 1) select 1 from duckdb_tables( )",
			"with recursive w, a as (select 1) select 1 from <duckdb_tables() as>",
		},
		{"select 1 order by (select 1 from pg_class c)", "WITH w select 1 order by (select 1 from <pg_class?> c)"},
		{"select 'a'::regclass::oid, cast(7 as pg_catalog.regclass)", "WITH w select <name 'a'>::oid, <oid 7>"},
		{
			"select (('a' || $1))::text::regclass, (2 + 3)::int4::regclass",
			"WITH w select <name (('a' || $1))::text>, <oid (2 + 3)::int4>",
		},
		{
			"select cast($1 as text)::regclass, pg_catalog.to_regclass($2)",
			"WITH w select <name cast($1 as text)>, <call $2>",
		},
		{
			"select to_regclass(v.viewname), $1::regclass from pg_views v",
			"WITH w select <call v.viewname>, $1::regclass from pg_views v",
		},
		{"select t from (select to_regclass('a') as a) t", "WITH w select t from (select <call 'a'> as a) t"},
		{
			"select now(), o.id from app.orders o join pg_tables t on false",
			"WITH w select now(), o.id from app.orders o join <pg_tables> t on false",
		},

		{"select row_to_json(t) from (select to_regclass('a')) t", ""},
		{"select to_json(t.*) from (select exists (select 1 from pg_class)) t", ""},
		{"select t::text from (select 'a'::regclass) t", ""},
		{"select columns('pg') from (select (select count(*) from pg_tables)) t", ""},
		{"select 1 from only pg_class", ""},
		{"select 1 from duckdb_tables() with ordinality", ""},
		{"(with a as (select 1) select 1 from pg_class)", ""},
		{"with duckdb_tables as (select 1) select 1 from duckdb_tables", ""},
		{"select 'a'::regclass::oid::regclass", ""},
		{"select to_regclass(relname) from pg_class", ""},
		{"select 1 order by 'a'::regclass", ""},
		{"select regclass 'a'", ""},
		{"select * from pg_identify_object(1259, 1, 0)", ""},
		{`select 1 from "*/".pg_catalog.pg_class`, ""},
		{"copy (select 1 from pg_class) to stdout", ""},
	} {
		got := outlined(Parse(c.sql))
		if got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, got, c.want)
		}
	}
}

func TestARewrittenStatementKeepsItsWords(t *testing.T) {
	outline := Parse("select '*/'::pg_catalog.regclass from information_schema.tables").Outline
	const want = "select  /* ::pg_catalog.regclass */ a  from  /* information_schema.tables */ b "
	got := outline.Rewrite(nil, []string{"a", "b"})
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestABatchHasItsStatementsOutline(t *testing.T) {
	batch, err := Parse("select attname from pg_attribute where attrelid = 'a'::regclass order by 1").Batch([]int{0})
	if err != nil {
		t.Fatal(err)
	}
	got := outlined(batch.For([][]string{{"a"}, {"b"}}))
	const mentions = "<pg_attribute as> WHERE attrelid = <name catproxy_keys.catproxy_key0::text>"
	if !strings.Contains(got, "(1, '62')") || !strings.Contains(got, mentions) {
		t.Errorf("got %s", got)
	}
}

func TestWhichReadsMoveASession(t *testing.T) {
	for sql, want := range map[string]bool{
		"select 1 from pg_class":            false,
		"show tables":                       false,
		"show all":                          false,
		"select 1; show a; table pg_tables": false,

		"show all tables":                  true,
		"describe t":                       true,
		"pragma show_tables":               true,
		"from pg_tables":                   true,
		"copy (table pg_tables) to stdout": true,
		"select * from (describe t)":       true,
		"select 1; from pg_tables":         true,
	} {
		got := Parse(sql).Reach.Moves
		if got != want {
			t.Errorf("%s: got %t", sql, got)
		}
	}
}
