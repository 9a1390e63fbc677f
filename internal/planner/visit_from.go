package planner

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// fromClause visits the items of a FROM clause, and adds their names to the site's level.
func (v visitor) fromClause(items []*pg.Node, at site) {
	for _, item := range items {
		v.fromItem(item, at)
	}
}

// fromItem visits one item of a FROM clause, or one side of a join.
func (v visitor) fromItem(node *pg.Node, at site) {
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		v.relation(n.RangeVar, at)
	case *pg.Node_JoinExpr:
		v.join(n.JoinExpr, at)
	case *pg.Node_RangeSubselect:
		v.subqueryInFrom(n.RangeSubselect, at)
	case *pg.Node_RangeFunction:
		v.tableFunction(n.RangeFunction, at)
	default:
		v.unknown(node, at.overlooked())
	}
}

func (v visitor) subqueryInFrom(subquery *pg.RangeSubselect, at site) {
	inside := at
	if !subquery.Lateral { // Without LATERAL, a subquery cannot see the items before it.
		inside.level = &level{outer: at.level.outer, query: at.level.query, withQueries: at.level.withQueries}
	}
	columns := v.statement(subquery.Subquery, asInput, inside)
	v.addItem(fromItem{columns: columns}, subquery.Alias, at)
}

// addItem makes a FROM item known to the rest of its query. The alias may be nil.
func (v visitor) addItem(item fromItem, alias *pg.Alias, at site) {
	item.name = aliasOf(item.name, alias)
	if len(alias.GetColnames()) > 0 {
		item.columns = v.renamed(item.columns, alias.Colnames)
	}
	at.level.items = append(at.level.items, item)
}

// renamed returns a copy of some columns in which the first ones have new names, as "AS t (a, b)" gives them.
func (v visitor) renamed(columns []column, names []*pg.Node) []column {
	v.budget.spend(len(columns))
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(names)) {
		columns[i].name = nameIn(names[i])
	}
	return columns
}

// relation visits a name in a FROM clause, which may be that of a relation or of a WITH query.
func (v visitor) relation(node *pg.RangeVar, at site) {
	schema := strings.ToLower(node.Schemaname)
	name := strings.ToLower(node.Relname)

	// duckgres replaces a name such as pg_class by its own view even if a WITH query has that name.
	if schema == "" && !isCatalogName("", name) {
		if columns, ok := at.level.findWithQuery(name); ok {
			if name != node.Relname { // PostgreSQL would take "Name" for a table, and only DuckDB for the query.
				v.noteUncached(reason.NotCatalog)
			}
			v.addItem(fromItem{name: name, columns: columns}, node.Alias, at)
			return
		}
	}

	o := occurrence{schema: schema, name: name, node: node, location: node.Location}
	qualified := cmp.Or(schema, "pg_catalog") + "." + name
	// A catalog's name, as in ducklake.information_schema.tables, is understood only before information_schema.
	hasOtherCatalog := node.Catalogname != "" && schema != "information_schema"
	if cacheableRelations[qualified] != nil && !hasOtherCatalog {
		o.relation = qualified
	} else {
		o.untranslated = node.Catalogname != ""
	}
	v.addOccurrence(o, node.Alias, at)
}

// addOccurrence records that the statement reads a relation, and makes its columns known to the query.
func (v visitor) addOccurrence(o occurrence, alias *pg.Alias, at site) {
	renamesColumns := len(alias.GetColnames()) > 0
	o.alias = aliasOf(o.name, alias)
	o.hasAlias = alias != nil
	o.query = at.level.query
	o.inOverlookedClause = at.untranslated
	o.untranslated = o.untranslated || at.untranslated
	o.readsAll = renamesColumns // Any column may then be read under another name.

	before := v.findings
	switch {
	case o.relation == "":
		v.noteUncached(reason.NotCatalog)
	case isStatisticsView(o.name):
		v.noteUncached(reason.DataColumn)
	case renamesColumns:
		// The new names go by position, and the two servers have the columns in different orders.
		v.noteUncached(reason.Unsupported)
	}
	v.noteCulprit(before, func() string { return "the relation " + o.name })

	item := fromItem{
		name:         o.name,
		columns:      cacheableRelations[o.relation],
		isOccurrence: true,
		occurrence:   len(v.occurrences),
	}
	v.addItem(item, alias, at)
	v.occurrences = append(v.occurrences, o)
}

// join visits both sides of a JOIN, and then its ON or USING clause.
func (v visitor) join(j *pg.JoinExpr, at site) {
	// In a NATURAL JOIN, and under "(a JOIN b) AS c", the visit cannot tell which columns are read.
	hidesColumns := j.IsNatural || j.Alias != nil
	if hidesColumns || j.JoinUsingAlias != nil {
		v.noteUncached(reason.Unsupported)
	}

	leftItems, left := v.joinSide(j.Larg, at)
	rightItems, right := v.joinSide(j.Rarg, at)
	if hidesColumns {
		for i := left.first; i < right.end; i++ {
			v.occurrences[i].readsAll = true
		}
	}

	// The ON clause of a RIGHT or FULL JOIN is taken to discard nothing, which is the safe side.
	on := condition{query: at.level.query}
	switch j.Jointype {
	case pg.JoinType_JOIN_INNER:
		on.discards = span{left.first, right.end}
	case pg.JoinType_JOIN_LEFT:
		on.discards = right
	}
	v.filter(j.Quals, on, at)

	for _, name := range j.UsingClause {
		leftKind := v.usingColumn(name, at.level.items[leftItems.first:leftItems.end], at)
		rightKind := v.usingColumn(name, at.level.items[rightItems.first:], at)
		v.noteEqualityTest(v.unify(leftKind, rightKind, at))
	}
}

// joinSide visits one side of a join. It returns which of the level's items, and which of the facts'
// occurrences, that side has added.
func (v visitor) joinSide(side *pg.Node, at site) (items, occurrences span) {
	items.first = len(at.level.items)
	occurrences.first = len(v.occurrences)
	v.fromItem(side, at)
	items.end = len(at.level.items)
	occurrences.end = len(v.occurrences)
	return items, occurrences
}

// usingColumn visits a name of a USING clause as a column of one side of the join, and returns its kind.
func (v visitor) usingColumn(name *pg.Node, side []fromItem, at site) kind {
	at.level = &level{items: side}
	return v.columnRef(&pg.ColumnRef{Fields: []*pg.Node{name}}, at)
}

// tableFunction visits a function in a FROM clause, or the several functions of a ROWS FROM.
func (v visitor) tableFunction(f *pg.RangeFunction, at site) {
	if len(f.Functions) != 1 || len(f.Coldeflist) > 0 {
		v.noteUncached(reason.Unsupported)
	}
	for _, function := range f.Functions {
		node := function.GetList().GetItems()[0] // The parser pairs each call with its column definitions.
		if catalogFunctions[calledName(node)] {
			v.catalogFunction(node, f.Alias, at)
		} else {
			v.otherTableFunction(node, f, at)
		}
	}
}

// catalogFunction visits a call such as duckdb_columns() in a FROM clause, which counts as a relation.
func (v visitor) catalogFunction(node *pg.Node, alias *pg.Alias, at site) {
	call := node.GetFuncCall()
	o := occurrence{name: calledName(node), location: call.Location}
	isPlainCall := len(call.Funcname) == 1 && len(call.Args) == 0
	if isPlainCall && cacheableRelations[o.name+"()"] != nil {
		o.relation = o.name + "()"
	} else {
		v.value(node, at.overlooked())
	}
	v.addOccurrence(o, alias, at)
}

// otherTableFunction visits a call such as unnest(...) in a FROM clause.
func (v visitor) otherTableFunction(node *pg.Node, f *pg.RangeFunction, at site) {
	name := calledName(node)
	v.value(node, at.overlooked())
	if node.GetFuncCall() != nil && !pureTableFunctions[name] {
		v.mayWrite = true
	}

	// The function's one column is named after its alias, or else after the function itself.
	columns := []column{{aliasOf(name, f.Alias), kindOther}}
	if f.Ordinality {
		columns = append(columns, column{"ordinality", kindOther})
	}
	v.addItem(fromItem{name: name, columns: columns}, f.Alias, at)
}
