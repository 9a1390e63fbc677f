package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file is the allow-list of what a batch answers exactly. A batch has another plan than the
// statement by itself, which could change an answer in two ways:
//
//   - DuckDB rewrites each part of the query that has a variable into joins, and gets some parts
//     wrong. An aggregate under UNION or DISTINCT loses its row if it has no input. So a value
//     varies only in the conditions of the few kinds of query that this file names.
//   - Rows meet each operator in another order. So nothing may depend on that order, except what
//     the batch can check while it runs (order.go).
//
// TestRandomWalksGetTheDirectAnswers in tests/cache holds the list to that.

// exactVariables returns those of a statement's variables that a batch may vary.
func exactVariables(stmt *pg.SelectStmt, f *facts) []variable {
	if !hasCheckableOrder(stmt, f) || !isExactAtTop(stmt, f) {
		return nil
	}
	e := exactParts{facts: f, inConditions: map[*pg.Node]bool{}}
	e.addQuery(stmt)
	return slices.DeleteFunc(slices.Clone(f.variables), func(v variable) bool { return !e.inConditions[v.node] })
}

// isExactAtTop reports whether a query may have variables if it is the whole statement.
func isExactAtTop(stmt *pg.SelectStmt, f *facts) bool {
	if stmt.Op != pg.SetOperation_SETOP_NONE {
		return false
	}
	targets := f.ownTargetNodes(stmt)
	aggregates := slices.ContainsFunc(targets, isAggregate) || stmt.HavingClause != nil
	if len(stmt.GroupClause) > 0 || !aggregates {
		return true
	}
	// It has one row even without input. DuckDB keeps that row only if nothing but plain expressions follow.
	isMoreThanPlain := func(n *pg.Node) bool {
		return n.GetSubLink() != nil || isWindow(n) || setReturning[calledName(n)]
	}
	return stmt.HavingClause == nil && len(stmt.DistinctClause) == 0 && !slices.ContainsFunc(targets, isMoreThanPlain)
}

// isExactInside reports whether a subquery may have variables. It may if it only joins and filters
// rows, or also numbers them.
func isExactInside(stmt *pg.SelectStmt, f *facts) bool {
	return stmt.Op == pg.SetOperation_SETOP_NONE && stmt.WithClause == nil && stmt.HavingClause == nil &&
		len(stmt.DistinctClause) == 0 && len(stmt.GroupClause) == 0 &&
		!slices.ContainsFunc(f.ownTargetNodes(stmt), isAggregate)
}

// exactParts collects the expressions in which a value may vary.
type exactParts struct {
	*facts
	inConditions map[*pg.Node]bool
}

func (e exactParts) addQuery(stmt *pg.SelectStmt) {
	for _, item := range stmt.FromClause {
		e.addFromItem(item)
	}
	e.addCondition(stmt.WhereClause)
	if len(stmt.GroupClause) > 0 {
		return
	}
	for _, n := range e.ownTargetNodes(stmt) {
		e.addSubLink(n.GetSubLink())
	}
}

func (e exactParts) addSubquery(n *pg.Node) {
	if stmt := n.GetSelectStmt(); isExactInside(stmt, e.facts) {
		e.addQuery(stmt)
	}
}

func (e exactParts) addFromItem(item *pg.Node) {
	subquery, join := item.GetRangeSubselect(), item.GetJoinExpr()
	switch {
	case subquery != nil && !subquery.Lateral:
		e.addSubquery(subquery.Subquery)
	case join.GetJointype() == pg.JoinType_JOIN_INNER:
		e.addFromItem(join.Larg)
		e.addFromItem(join.Rarg)
		e.addCondition(join.Quals)
	case join.GetJointype() == pg.JoinType_JOIN_LEFT:
		e.addFromItem(join.Larg)
	}
}

// addCondition takes a WHERE or ON clause, which may be nil.
func (e exactParts) addCondition(condition *pg.Node) {
	if and := condition.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, term := range and.Args {
			e.addCondition(term)
		}
		return
	}
	for _, n := range e.ownNodes(condition) {
		e.inConditions[n] = true
		e.addSubLink(n.GetSubLink())
	}
}

// addSubLink takes a subquery in an expression, or nil. Of those, EXISTS, IN and a scalar one are exact.
func (e exactParts) addSubLink(link *pg.SubLink) {
	kind := link.GetSubLinkType()
	isIn := kind == pg.SubLinkType_ANY_SUBLINK && len(link.OperName) == 0 && link.Testexpr.GetRowExpr() == nil
	if isIn || kind == pg.SubLinkType_EXISTS_SUBLINK || kind == pg.SubLinkType_EXPR_SUBLINK {
		e.addSubquery(link.Subselect)
	}
}

// ownNodes returns an expression and those inside it, but not those inside its subqueries.
func (f *facts) ownNodes(expression *pg.Node) (own []*pg.Node) {
	whole := f.spans[expression]
	for i := whole.first; i < whole.end; i++ {
		n := f.nodes[i]
		own = append(own, n)
		if n.GetSubLink() != nil {
			i = f.spans[n].end - 1
		}
	}
	return own
}

// ownTargetNodes returns the ownNodes of a query's select list.
func (f *facts) ownTargetNodes(stmt *pg.SelectStmt) (own []*pg.Node) {
	for _, target := range stmt.TargetList {
		own = append(own, f.ownNodes(target.GetResTarget().Val)...)
	}
	return own
}

func isWindow(n *pg.Node) bool    { return n.GetFuncCall().GetOver() != nil }
func isAggregate(n *pg.Node) bool { return functions[calledName(n)].aggregate && !isWindow(n) }

// hasCheckableOrder reports whether all that depends on the order of rows is of a kind that a batch
// can check: the outermost ORDER BY and LIMIT, and the calls that checkableCalls returns.
func hasCheckableOrder(stmt *pg.SelectStmt, f *facts) bool {
	checkable := setOf(checkableCalls(stmt, f))
	underExists := map[*pg.SelectStmt]bool{}
	for _, n := range f.nodes {
		link := n.GetSubLink()
		if link.GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK {
			underExists[link.Subselect.GetSelectStmt()] = true
		}
		followsOrder := isWindow(n) || collectingAggregates[calledName(n)]
		if followsOrder && !checkable[n] || link.GetSubLinkType() == pg.SubLinkType_ARRAY_SUBLINK {
			return false
		}
		if collated := n.GetCollateClause(); collated != nil && lastName(collated.Collname) != "default" {
			return false // Texts that differ could then be equal, and no check would see that tie.
		}
	}
	for _, query := range f.queries {
		offset, limit, isConstant := rangeOf(query)
		isDistinctOn := len(query.DistinctClause) > 0 && query.DistinctClause[0].Node != nil
		keepsItsRows := offset == 0 && (limit == noLimit || limit > 0 && underExists[query])
		if !isConstant || isDistinctOn || query != stmt && (!keepsItsRows || len(query.SortClause) > 0) {
			return false
		}
	}
	return canSortOutside(stmt)
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
