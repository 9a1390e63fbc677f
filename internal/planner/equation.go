package planner

import pg "github.com/pganalyze/pg_query_go/v5"

// An equation is a condition that keeps only the rows of a relation in which a column matches some operands.
// It has one of these forms, or a like one with ILIKE or lower():
//
//	column = operand
//	column IN (operand, ...)
//	column LIKE operand
//
// A condition that compares two columns can give two equations, one for each of them.
type equation struct {
	condition

	column columnOf
	// columnRef is the reference to the column in the tree.
	columnRef *pg.Node
	// role is set if the column holds the name of a schema, a table or a column.
	role Role
	// isBare is set if the column is compared as it is, without a cast to text, lower or upper around it.
	isBare bool
	// changesCase is set if the column stands inside lower or upper.
	changesCase bool

	operands []*pg.Node
	// isList is set for IN.
	isList bool
	// isPattern is set for LIKE and ILIKE.
	isPattern bool
}

// equationsOf returns the equations of a statement, in the order of its conditions.
func equationsOf(f *facts) []equation {
	var all []equation
	add := func(e equation, side *pg.Node) {
		if e, ok := withColumn(e, side, f); ok {
			all = append(all, e)
		}
	}
	for _, c := range f.conditions {
		e := c.node.GetAExpr()
		op := lastName(e.GetName())
		switch {
		case op == "=" && e.Kind == pg.A_Expr_Kind_AEXPR_IN:
			add(equation{condition: c, operands: e.Rexpr.GetList().GetItems(), isList: true}, e.Lexpr)
		case (op == "~~" || op == "~~*") && !isAnyOrAll(e): // These are LIKE and ILIKE.
			add(equation{condition: c, operands: []*pg.Node{e.Rexpr}, isPattern: true}, e.Lexpr)
		case op == "=" && e.Kind == pg.A_Expr_Kind_AEXPR_OP:
			add(equation{condition: c, operands: []*pg.Node{e.Rexpr}}, e.Lexpr)
			add(equation{condition: c, operands: []*pg.Node{e.Lexpr}}, e.Rexpr)
		}
	}
	return all
}

// withColumn completes an equation with the column on one side of its comparison. It reports false if that side
// is not a column, or if the condition does not discard rows of the column's relation.
func withColumn(e equation, side *pg.Node, f *facts) (equation, bool) {
	ref := withoutCaseChanges(side)
	column, isColumn := f.columns[ref.GetColumnRef()]
	if !isColumn {
		return equation{}, false
	}
	// A subquery's condition on a column of the outer query discards only the subquery's rows.
	isOwnColumn := f.occurrences[column.occurrence].query == e.query
	if !isOwnColumn || !e.discards.has(column.occurrence) {
		return equation{}, false
	}
	e.column = column
	e.columnRef = ref
	e.role = roleOf(f.relationOf(column), column.name)
	e.isBare = ref == side
	e.changesCase = ref != withoutTextCasts(side)
	return e, true
}

// requiredValue returns the x of an equation of the plain form "column = x". It is nil for any other form.
func (e *equation) requiredValue() *pg.Node {
	if !e.isBare || e.isList || e.isPattern {
		return nil
	}
	return e.operands[0]
}

// A link is an equality between two columns, such as "a.attrelid = c.oid". A row of the first column's relation
// is discarded unless it has a partner in the second's. An inner join gives a link in each direction.
type link struct{ from, to columnOf }

// linksOf returns the equations that compare two columns, as links.
func linksOf(f *facts, equations []equation) []link {
	var links []link
	for _, e := range equations {
		if other, ok := f.columns[e.requiredValue().GetColumnRef()]; ok {
			links = append(links, link{from: e.column, to: other})
		}
	}
	return links
}
