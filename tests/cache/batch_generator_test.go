package cache

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A walkGenerator makes random statements about the table $2 in the schema $1. Each of its queries
// has the text columns a and b and the number n, so that any can stand inside any other.
type walkGenerator struct {
	*rand.Rand
	aliases int
}

// A rowSource is a FROM clause with its conditions, and its expressions for a, b and n.
type rowSource struct{ from, where, a, b, n string }

// fill writes the source's parts into a text.
func (s rowSource) fill(text string) string {
	return strings.NewReplacer("{from}", "from "+s.from+" where "+s.where, "{a}", s.a, "{b}", s.b, "{n}", s.n).Replace(text)
}

func (g *walkGenerator) pick(texts ...string) string { return texts[g.IntN(len(texts))] }

func (g *walkGenerator) alias() string {
	g.aliases++
	return fmt.Sprint("s", g.aliases)
}

// catalogSources list a table's columns. A # stands for a new alias.
var catalogSources = []rowSource{
	{"information_schema.columns #", "#.table_schema = $1 and #.table_name = $2", "#.column_name", "#.data_type", "#.ordinal_position"},
	{"information_schema.columns #", "#.table_schema like $1 || '%' and #.table_name = $2", "#.column_name", "#.data_type", "#.ordinal_position"},
	{"duckdb_columns() #", "#.schema_name = $1 and #.table_name = $2", "#.column_name", "#.data_type", "#.column_index"},
	{"duckdb_columns() #", "#.schema_name like $1 || '%' and #.table_name like $2", "#.column_name", "#.comment", "#.column_index"},
	{"duckdb_columns() #", "#.schema_name = $1 and #.table_name = 'orders'", "#.column_name", "#.data_type", "#.column_index"},
	{
		"pg_attribute # join pg_class #c on #c.oid = #.attrelid join pg_namespace #n on #n.oid = #c.relnamespace and #n.nspname = $1",
		"#c.relname = $2", "#.attname", "format_type(#.atttypid, #.atttypmod)", "#.attnum",
	},
	{
		"pg_class #c join pg_namespace #n on #n.oid = #c.relnamespace left join pg_attribute # on #.attrelid = #c.oid and #.attname <> 'id'",
		"#n.nspname = $1 and #c.relname in ($2)", "#.attname", "#c.relkind", "#.attnum",
	},
}

// source returns one that is nested to the given depth at most.
func (g *walkGenerator) source(depth int) rowSource {
	var s rowSource
	switch alias, choice := g.alias(), g.IntN(10); {
	case depth == 0 || choice < 4:
		named := func(text string) string { return strings.ReplaceAll(text, "#", alias) }
		s = catalogSources[g.IntN(len(catalogSources))]
		s = rowSource{named(s.from), named(s.where), named(s.a), named(s.b), named(s.n)}
	case choice < 8:
		s = rowSource{"(" + g.query(depth-1) + ") " + alias, "true", alias + ".a", alias + ".b", alias + ".n"}
	default:
		s = g.source(depth - 1)
		join := g.pick("join", "join", "left join", "left join", "right join", "full join")
		on := s.fill(g.pick("{a} = #.a", "{n} = #.n", "{b} = #.b"))
		s.from += " " + join + " (" + g.query(depth-1) + ") " + alias + " on " + strings.ReplaceAll(on, "#", alias)
		s.b = g.pick(alias+".b", "coalesce("+alias+".a, 'none')")
	}
	if g.IntN(2) == 0 {
		s.where += " and " + s.fill(g.condition(depth))
	}
	return s
}

// condition returns one that leaves some tables no rows.
func (g *walkGenerator) condition(depth int) string {
	if depth == 0 || g.IntN(2) == 0 {
		return g.pick("{a} = 'id'", "{a} <> 'id'", "{n} > 2", "{n} = 1", "{b} is null", "({a} like 'n%' or {n} > 3)", "{b} ilike '%int%'")
	}
	inner := g.source(depth - 1)
	return g.pick(
		inner.fill("exists (select 1 {from})"),
		inner.fill("not exists (select 1 {from} and {a} = ")+"{a} limit 1)",
		"{a} in "+inner.fill("(select {a} {from})"),
		"{b} not in "+inner.fill("(select {b} {from})"),
		"({n} = 1 or {a} in "+inner.fill("(select {a} {from}))"),
		"{n} = "+inner.fill("(select max({n}) {from})"),
		"{n} > "+inner.fill("(select count(*) {from} and {n} > 2)"),
		"{n} >= all "+inner.fill("(select {n} {from})"),
	)
}

func (g *walkGenerator) sortKeys() string {
	return g.pick("{n}", "{n} desc", "{a}", "{b}", "{b} desc nulls first, {a}", "{n}, {a}, {b}")
}

func (g *walkGenerator) query(depth int) string {
	s, orderBy := g.source(depth), " order by "+g.sortKeys()
	switch choice := g.IntN(16); {
	case choice == 0 && depth > 0:
		operator := g.pick("union", "union all", "except", "intersect", "except all")
		return "(" + g.query(depth-1) + ") " + operator + " (" + g.query(depth-1) + ")"
	case choice == 1 && depth > 0:
		inner := g.source(depth - 1)
		value := g.pick("(select max({b}) {from})", "(select {b} {from} order by {n} limit 1)", "exists (select 1 {from})::text")
		return s.fill("select {a} as a, ") + inner.fill(value) + s.fill(" as b, {n} as n {from}")
	case choice == 2 && depth > 0:
		name := g.alias()
		return "with " + name + " as (" + g.query(depth-1) + ") " +
			s.fill("select {a} as a, {b} as b, {n} as n {from} and {a} in (select a from "+name+")")
	case choice < 5:
		return s.fill("select " + g.pick("", "", "distinct ") + g.pick("'id'", "min({a})", "coalesce(max({a}), 'none')") + " as a, " +
			g.textAggregate(orderBy) + " as b, " + g.pick("count(*)", "count(distinct {b}) + 0", "max({n})") + " as n {from}" +
			g.pick("", "", "", " having count(*) < 3"))
	case choice < 7:
		return s.fill("select {b} as a, " + g.textAggregate(orderBy) + " as b, count(*) as n {from} group by {b}" +
			g.pick("", " having count(*) > 1"))
	case choice < 9:
		window := g.pick("row_number()", "row_number()", "row_number()", "rank()", "count(*)") +
			" over (" + g.pick("", "partition by {b}") + g.pick(orderBy, orderBy, "") + ")"
		return s.fill("select {a} as a, {b} as b, " + window + " as n {from}")
	case choice == 9:
		return s.fill("select " + g.pick("distinct", "distinct", "distinct on ({b})") + " {b} as a, 'x' as b, 1 as n {from}")
	case choice == 10:
		limited := "select {a} as a, {b} as b, {n} as n {from}" + g.pick(orderBy, "") + g.pick(" limit 2", " offset 1")
		return s.fill("select * from (" + limited + ") " + g.alias())
	}
	return s.fill("select {a} as a, {b} as b, {n} as n {from}")
}

func (g *walkGenerator) textAggregate(orderBy string) string {
	return g.pick("max({b})", "string_agg({a}, ','"+orderBy+")", "string_agg({a}, ',')", "array_agg({b}"+orderBy+")::text",
		"min({a}) filter (where {n} > 1)")
}

// statement returns a whole one, which may end in ORDER BY and LIMIT.
func (g *walkGenerator) statement() (sql string, isSorted bool) {
	g.aliases = 0
	sql = g.query(g.IntN(3))
	orderBy := g.pick("", "", " order by n", " order by 1 desc", " order by b, a", " order by a, b, n")
	if g.IntN(8) == 0 { // Here the sort keys are not among the columns.
		s := g.source(g.IntN(2))
		sql, orderBy = s.fill(g.pick("select {b} {from}", "select 1 {from}")), s.fill(" order by "+g.sortKeys())
	}
	return sql + orderBy + g.pick("", "", "", "", " limit 1", " limit 2 offset 1"), orderBy != ""
}
