package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file tells when a scalar subquery cannot fail for having several rows.

// nameKeys has, for some relations whose key is their OID, the other columns that identify a row.
var nameKeys = map[string][]string{
	classRelation: {"relname", "relnamespace"}, namespaceRelation: {"nspname"}, "pg_catalog.pg_attrdef": {"adrelid", "adnum"},
}

var setReturning = wordSet(`unnest generate_series generate_subscripts _pg_expandarray`)

// A rowCount says why a scalar subquery has at most one row, if it has.
type rowCount uint8

const (
	anyNumber rowCount = iota
	oneByForm          // It has no FROM clause, or aggregates all rows.
	oneByKey           // It has a limit, or asks each relation for a row by its OID.
	oneByName          // It asks some relation for a row by its name.
)

// withScalars returns a statement's findings with those of its scalar subqueries, and whether it
// takes names for keys, as [Reach.NamesAreKeys] says.
func withScalars(f *facts, equations []equation, budget *budget) (all findings, namesAreKeys bool) {
	all = f.findings
	for _, query := range f.scalars {
		switch count := rowsOf(query, f, equations, budget); count {
		case anyNumber:
			all.mayFail(query.at)
		case oneByKey, oneByName:
			all.mayBeRejected()
			namesAreKeys = namesAreKeys || count == oneByName && !query.at.onResultRows
		case oneByForm:
		}
	}
	return all, namesAreKeys
}

func rowsOf(query scalarQuery, f *facts, equations []equation, budget *budget) rowCount {
	stmt := query.node.GetSubLink().Subselect.GetSelectStmt()
	if len(stmt.GetFromClause()) == 0 || f.aggregated[stmt] && len(stmt.GroupClause) == 0 {
		if stmt.GetOp() != pg.SetOperation_SETOP_NONE || len(stmt.GetValuesLists()) > 1 {
			return anyNumber
		}
		return oneByForm
	}
	if takesOneRow(stmt) {
		return oneByKey
	}

	var open []int // These instances may yet have several rows.
	for i, in := range f.instances {
		if in.stmt == stmt && nameKeys[in.relation] != nil {
			open = append(open, i)
		}
	}
	multiplies := func(n *pg.Node) bool { return n.GetGroupingSet() != nil || setReturning[calledName(n)] }
	aliases, plain := innerJoined(stmt.FromClause)
	if !plain || len(open) != len(aliases) || slices.ContainsFunc(f.inside(query.node), multiplies) {
		return anyNumber
	}

	count := oneByKey
	for len(open) > 0 {
		budget.spend(len(equations) + len(f.inside(query.node)))
		fixed := fixedColumns(f, equations, open, aliases)
		next := slices.IndexFunc(open, func(i int) bool { // DuckDB's pg_attrdef has a column's number for its OID.
			return fixed[columnOf{i, "oid"}] && f.instances[i].relation != "pg_catalog.pg_attrdef"
		})
		if next < 0 && !query.at.unmapped { // In DuckDB's own pg_class an index can have a table's name.
			count, next = oneByName, slices.IndexFunc(open, func(i int) bool {
				return !slices.ContainsFunc(nameKeys[f.instances[i].relation], func(name string) bool { return !fixed[columnOf{i, name}] })
			})
		}
		if next < 0 {
			return anyNumber
		}
		open = slices.Delete(open, next, next+1)
	}
	return count
}

// innerJoined returns the names of a FROM clause's relations, and whether it has nothing but
// relations and inner joins.
func innerJoined(items []*pg.Node) (aliases []string, plain bool) {
	for _, item := range items {
		switch relation, join := item.GetRangeVar(), item.GetJoinExpr(); {
		case relation != nil:
			aliases = append(aliases, aliasOf(relation.Relname, relation.Alias))
		case join.GetJointype() == pg.JoinType_JOIN_INNER:
			joined, plain := innerJoined([]*pg.Node{join.Larg, join.Rarg})
			if !plain {
				return nil, false
			}
			aliases = append(aliases, joined...)
		default:
			return nil, false
		}
	}
	return aliases, true
}

// fixedColumns returns the columns of the open instances that have to equal a value which is the
// same for all their rows. aliases are those of the instances' query.
func fixedColumns(f *facts, equations []equation, open []int, aliases []string) map[columnOf]bool {
	varies := func(node *pg.Node) bool {
		switch n := node.Node.(type) {
		case *pg.Node_ColumnRef:
			if c, known := f.columns[n.ColumnRef]; known {
				return slices.Contains(open, c.instance)
			}
			return len(n.ColumnRef.Fields) != 2 || slices.Contains(aliases, qualifierOf(n.ColumnRef.Fields))
		case *pg.Node_FuncCall:
			_, stable := functions[calledName(node)]
			return !stable
		}
		return node.GetCollateClause() != nil // Under one, several names can be equal.
	}
	fixed := map[columnOf]bool{}
	for _, e := range equations {
		if value := e.partner(); value != nil && slices.Contains(open, e.column.instance) && !slices.ContainsFunc(f.inside(value), varies) {
			fixed[e.column] = true
		}
	}
	return fixed
}
