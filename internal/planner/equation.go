package planner

import pg "github.com/pganalyze/pg_query_go/v5"

// An equation is a condition of the form "column = operand", "column IN (operands)" or
// "column LIKE operand", which discards rows of the column's instance. One that compares two such
// columns gives two equations.
type equation struct {
	condition
	column columnOf
	// role is set if the column holds the name of a schema, table or column.
	role Role
	// ref is the column's reference. isBare is set if there is nothing around it, and otherwise
	// there are casts to text or, with foldsCase, calls of lower or upper.
	ref               *pg.Node
	isBare, foldsCase bool

	operands          []*pg.Node
	isList, isPattern bool
}

// equationsOf returns those of a statement, in the order of its conditions.
func equationsOf(f *facts) (all []equation) {
	for _, c := range f.conditions {
		e := c.node.GetAExpr()
		op, kind := lastName(e.GetName()), e.GetKind()
		isList := op == "=" && kind == pg.A_Expr_Kind_AEXPR_IN
		isPattern := (op == "~~" || op == "~~*") && kind != pg.A_Expr_Kind_AEXPR_OP_ANY && kind != pg.A_Expr_Kind_AEXPR_OP_ALL
		add := func(side *pg.Node, operands ...*pg.Node) {
			ref := uncase(side)
			column, found := f.columns[ref.GetColumnRef()]
			if !found || !c.discards.has(column.instance) || f.instances[column.instance].stmt != c.stmt {
				return
			}
			all = append(all, equation{
				condition: c, column: column, role: roleOf(f.instances[column.instance].relation, column.name),
				ref: ref, isBare: ref == side, foldsCase: ref != uncast(side), operands: operands, isList: isList, isPattern: isPattern,
			})
		}
		switch {
		case isList:
			add(e.Lexpr, e.Rexpr.GetList().GetItems()...)
		case isPattern:
			add(e.Lexpr, e.Rexpr)
		case op == "=" && kind == pg.A_Expr_Kind_AEXPR_OP:
			add(e.Lexpr, e.Rexpr)
			add(e.Rexpr, e.Lexpr)
		}
	}
	return all
}

// partner returns the expression that the column itself has to equal, if there is one.
func (e *equation) partner() *pg.Node {
	if !e.isBare || e.isList || e.isPattern {
		return nil
	}
	return e.operands[0]
}
