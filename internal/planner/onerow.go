package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file works out whether a scalar subquery can have several rows, which would make the statement fail.
// This one cannot, since it asks for a row by its OID:
//
//	(SELECT nspname FROM pg_namespace n WHERE n.oid = c.relnamespace)

// nameColumns has the relations in which a subquery is known to find at most one row. For each, it has
// the columns that together identify a row by name, as its OID does by number.
var nameColumns = map[string][]string{
	classRelation:     {"relname", "relnamespace"},
	namespaceRelation: {"nspname"},
	attrdefRelation:   {"adrelid", "adnum"},
}

// A rowCount says whether a scalar subquery has at most one row, and why.
type rowCount uint8

const (
	// anyNumber is for a subquery that may have several rows.
	anyNumber rowCount = iota
	// oneByForm is for a subquery that has no FROM clause, or aggregates all its rows.
	oneByForm
	// oneByKey is for a subquery that has LIMIT 1, or asks each of its relations for a row by its OID.
	oneByKey
	// oneByName is for a subquery that asks some relation for a row by its name, which has to be unique.
	oneByName
)

// findingsWithScalars returns a copy of a statement's findings that includes how its scalar subqueries can fail.
// namesAreKeys is set if the statement is steady only where names are unique, as [Reach.NamesAreKeys] describes.
func findingsWithScalars(f *facts, equations []equation, budget *budget) (all findings, namesAreKeys bool) {
	all = f.findings
	for _, scalar := range f.scalars {
		switch rowCountOf(scalar, f, equations, budget) {
		case anyNumber:
			all.noteMayFailOnRows(scalar.at)
		case oneByName:
			all.noteMayBeRejected()
			if !scalar.at.onResultRows {
				namesAreKeys = true
			}
		case oneByKey:
			all.noteMayBeRejected()
		case oneByForm:
		}
	}
	return all, namesAreKeys
}

// rowCountOf says whether a scalar subquery has at most one row.
func rowCountOf(scalar scalarQuery, f *facts, equations []equation, budget *budget) rowCount {
	query := scalar.node.GetSubLink().Subselect.GetSelectStmt()
	if len(query.GetFromClause()) == 0 {
		if isSetOperation(query) || len(query.GetValuesLists()) > 1 {
			return anyNumber
		}
		return oneByForm
	}
	if f.aggregated[query] && len(query.GroupClause) == 0 {
		return oneByForm
	}
	if limit, ok := integer(query.LimitCount); ok && limit <= 1 {
		return oneByKey
	}

	multipliesRows := func(n *pg.Node) bool { return n.GetGroupingSet() != nil || setReturningFunctions[calledName(n)] }
	if slices.ContainsFunc(f.inside(scalar.node), multipliesRows) {
		return anyNumber
	}
	return rowCountOfJoin(scalar, query, f, equations, budget)
}

// rowCountOfJoin says whether the conditions of a scalar subquery leave at most one row of each of its relations.
// It settles one relation after another, since a settled relation's columns can identify a row of the next:
//
//	FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid WHERE nspname = $1 AND relname = $2
func rowCountOfJoin(scalar scalarQuery, query *pg.SelectStmt, f *facts, equations []equation, budget *budget) rowCount {
	var unsettled []int // These are the indexes of the occurrences that may still have several rows.
	for i, o := range f.occurrences {
		if o.query == query && nameColumns[o.relation] != nil {
			unsettled = append(unsettled, i)
		}
	}
	aliases, onlyInnerJoins := innerJoinedAliases(query.FromClause)
	if !onlyInnerJoins || len(unsettled) != len(aliases) {
		return anyNumber
	}

	count := oneByKey
	for len(unsettled) > 0 {
		budget.spend(len(equations) + len(f.inside(scalar.node)))
		fixed := fixedColumns(f, equations, unsettled, aliases)

		next := slices.IndexFunc(unsettled, func(i int) bool { return hasFixedOID(f, i, fixed) })
		// In a clause where duckgres does not put its own view in the place of pg_class, that is DuckDB's.
		// There an index can have a table's name, so names are no keys.
		if next < 0 && !scalar.at.untranslated {
			next = slices.IndexFunc(unsettled, func(i int) bool { return hasFixedName(f, i, fixed) })
			count = oneByName
		}
		if next < 0 {
			return anyNumber
		}
		unsettled = slices.Delete(unsettled, next, next+1)
	}
	return count
}

// hasFixedOID reports whether the fixed columns identify a row of an occurrence by its OID. That never works for
// pg_attrdef, where DuckDB puts a column's number in the place of the OID.
func hasFixedOID(f *facts, occurrence int, fixed map[columnOf]bool) bool {
	return fixed[columnOf{occurrence, "oid"}] && f.occurrences[occurrence].relation != attrdefRelation
}

// hasFixedName reports whether the fixed columns identify a row of an occurrence by its name.
func hasFixedName(f *facts, occurrence int, fixed map[columnOf]bool) bool {
	for _, name := range nameColumns[f.occurrences[occurrence].relation] {
		if !fixed[columnOf{occurrence, name}] {
			return false
		}
	}
	return true
}

// innerJoinedAliases returns the names by which a query calls the relations of its FROM clause. It reports false
// if that clause has anything but relations and inner joins.
func innerJoinedAliases(items []*pg.Node) (aliases []string, ok bool) {
	for _, item := range items {
		relation := item.GetRangeVar()
		if relation != nil {
			aliases = append(aliases, aliasOf(relation.Relname, relation.Alias))
			continue
		}
		join := item.GetJoinExpr()
		if join.GetJointype() != pg.JoinType_JOIN_INNER {
			return nil, false
		}
		joined, ok := innerJoinedAliases([]*pg.Node{join.Larg, join.Rarg})
		if !ok {
			return nil, false
		}
		aliases = append(aliases, joined...)
	}
	return aliases, true
}

// fixedColumns returns the columns of the unsettled occurrences that can have only one value, because they have
// to equal something that is the same for all their rows. aliases names all the relations of their query.
func fixedColumns(f *facts, equations []equation, unsettled []int, aliases []string) map[columnOf]bool {
	varies := func(n *pg.Node) bool { return variesByRow(n, f, unsettled, aliases) }
	fixed := map[columnOf]bool{}
	for _, e := range equations {
		value := e.requiredValue()
		if value == nil || !slices.Contains(unsettled, e.column.occurrence) {
			continue
		}
		if !slices.ContainsFunc(f.inside(value), varies) {
			fixed[e.column] = true
		}
	}
	return fixed
}

// variesByRow reports whether a node may let an equation match several rows of the unsettled occurrences.
// It looks only at the node itself, and not at those inside it.
func variesByRow(n *pg.Node, f *facts, unsettled []int, aliases []string) bool {
	ref := n.GetColumnRef()
	if ref != nil {
		if c, isResolved := f.columns[ref]; isResolved {
			return slices.Contains(unsettled, c.occurrence)
		}
		// Any other column is safe only if it is written t.a, and t is not one of the subquery's own relations.
		return len(ref.Fields) != 2 || slices.Contains(aliases, qualifierOf(ref.Fields))
	}
	if n.GetFuncCall() != nil {
		_, isStable := cacheableFunctions[calledName(n)]
		return !isStable
	}
	return n.GetCollateClause() != nil // Under a collation, several different names can equal one value.
}
