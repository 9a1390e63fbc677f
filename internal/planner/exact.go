package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file is the allow-list of what a batch answers exactly. DuckDB runs a batch with another query plan
// than the statement by itself, which could change an answer in two ways:
//
//   - DuckDB rewrites each part of the query that has a varying key into joins, and gets some parts wrong.
//     An aggregate under UNION or DISTINCT loses its row if it has no input. So a key may vary only in the
//     conditions of the few kinds of query that this file names.
//   - Rows reach each operator in another order. So nothing may depend on that order, except where the
//     batch can check for ties while it runs (order.go and ties.go).
//
// TestRandomWalksGetTheDirectAnswers in tests/cache compares batches of random statements with direct answers.

// exactCandidates returns those of a statement's key candidates that a batch may vary.
func exactCandidates(top *pg.SelectStmt, f *facts) []keyCandidate {
	if !hasCheckableOrder(top, f) || !isExactAtTop(top, f) {
		return nil
	}
	parts := exactParts{facts: f, mayVary: map[*pg.Node]bool{}}
	parts.addQuery(top)

	var exact []keyCandidate
	for _, c := range f.candidates {
		if parts.mayVary[c.node] {
			exact = append(exact, c)
		}
	}
	return exact
}

// isExactAtTop reports whether keys may vary in a query that is the whole statement.
func isExactAtTop(query *pg.SelectStmt, f *facts) bool {
	if isSetOperation(query) {
		return false
	}
	selected := f.selectedExpressions(query)
	aggregates := slices.ContainsFunc(selected, isAggregateCall) || query.HavingClause != nil
	if !aggregates || len(query.GroupClause) > 0 {
		return true
	}

	// A query such as "SELECT count(*) ..." has one row even if it has no input. In a batch, DuckDB keeps that
	// row only if nothing but plain expressions are computed from it.
	isMoreThanPlain := func(n *pg.Node) bool {
		return n.GetSubLink() != nil || isWindowCall(n) || setReturningFunctions[calledName(n)]
	}
	return query.HavingClause == nil && len(query.DistinctClause) == 0 &&
		!slices.ContainsFunc(selected, isMoreThanPlain)
}

// isExactAsSubquery reports whether keys may vary in a subquery. They may if it does no more than join, filter
// and number rows.
func isExactAsSubquery(query *pg.SelectStmt, f *facts) bool {
	if isSetOperation(query) || query.WithClause != nil {
		return false
	}
	mergesRows := len(query.DistinctClause) > 0 || len(query.GroupClause) > 0 || query.HavingClause != nil
	return !mergesRows && !slices.ContainsFunc(f.selectedExpressions(query), isAggregateCall)
}

// exactParts collects the expressions of a statement in which a batch may vary a key. Its methods descend only
// into the parts that DuckDB is known to get right.
type exactParts struct {
	facts   *facts
	mayVary map[*pg.Node]bool
}

// addQuery adds the conditions of a query, and those of its subqueries where they are exact.
func (e exactParts) addQuery(query *pg.SelectStmt) {
	for _, item := range query.FromClause {
		e.addFromItem(item)
	}
	e.addCondition(query.WhereClause)
	if len(query.GroupClause) > 0 {
		return
	}
	for _, n := range e.facts.selectedExpressions(query) {
		e.addSubqueryInExpr(n.GetSubLink())
	}
}

func (e exactParts) addSubquery(n *pg.Node) {
	query := n.GetSelectStmt()
	if isExactAsSubquery(query, e.facts) {
		e.addQuery(query)
	}
}

// addFromItem adds the conditions inside a FROM item. Of the outer joins, only the left side of a LEFT JOIN
// is exact.
func (e exactParts) addFromItem(item *pg.Node) {
	subquery := item.GetRangeSubselect()
	join := item.GetJoinExpr()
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

// addCondition adds the expressions of a WHERE or ON clause, which may be nil.
func (e exactParts) addCondition(clause *pg.Node) {
	if isAnd(clause) {
		for _, term := range clause.GetBoolExpr().Args {
			e.addCondition(term)
		}
		return
	}
	for _, n := range e.facts.ownExpressions(clause) {
		e.mayVary[n] = true
		e.addSubqueryInExpr(n.GetSubLink())
	}
}

// addSubqueryInExpr adds the conditions of a subquery inside an expression, if that is an EXISTS, a scalar
// subquery, or an IN with a single column. The subquery may be nil.
func (e exactParts) addSubqueryInExpr(subquery *pg.SubLink) {
	switch subquery.GetSubLinkType() {
	case pg.SubLinkType_EXISTS_SUBLINK, pg.SubLinkType_EXPR_SUBLINK:
		e.addSubquery(subquery.Subselect)
	case pg.SubLinkType_ANY_SUBLINK:
		isIn := len(subquery.OperName) == 0
		if isIn && subquery.Testexpr.GetRowExpr() == nil {
			e.addSubquery(subquery.Subselect)
		}
	}
}

// hasCheckableOrder reports whether a batch can check everything in a statement that depends on the order of
// rows. It can check the outermost ORDER BY and LIMIT, and the calls that checkableCalls returns.
func hasCheckableOrder(top *pg.SelectStmt, f *facts) bool {
	return hasCheckableExpressions(top, f) && hasCheckableClauses(top, f) && canSortOutside(top)
}

// hasCheckableExpressions reports whether a batch can report the ties of every expression that depends on
// the order of rows.
func hasCheckableExpressions(top *pg.SelectStmt, f *facts) bool {
	isCheckable := map[*pg.Node]bool{}
	for _, call := range checkableCalls(top, f) {
		isCheckable[call] = true
	}
	for _, n := range f.expressions {
		isArraySubquery := n.GetSubLink().GetSubLinkType() == pg.SubLinkType_ARRAY_SUBLINK
		dependsOnOrder := isWindowCall(n) || collectingAggregates[calledName(n)] || isArraySubquery
		if dependsOnOrder && !isCheckable[n] {
			return false
		}
		if hasOtherCollation(n) { // Under a collation, texts that differ can be tied, and no check would see it.
			return false
		}
	}
	return true
}

// hasCheckableClauses reports whether only the outermost query sorts its rows or picks some by their order,
// and does so with a constant LIMIT and OFFSET.
func hasCheckableClauses(top *pg.SelectStmt, f *facts) bool {
	isUnderExists := map[*pg.SelectStmt]bool{}
	for _, n := range f.expressions {
		subquery := n.GetSubLink()
		if subquery.GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK {
			isUnderExists[subquery.Subselect.GetSelectStmt()] = true
		}
	}
	for _, query := range f.queries {
		offset, limit, isConstant := offsetAndLimit(query)
		isDistinctOn := len(query.DistinctClause) > 0 && query.DistinctClause[0].Node != nil
		if !isConstant || isDistinctOn {
			return false
		}
		if query == top {
			continue
		}
		// In "EXISTS (... LIMIT 1)" it does not matter which row is picked.
		limitIsHarmless := limit == noLimit || (limit > 0 && isUnderExists[query])
		if offset != 0 || !limitIsHarmless || len(query.SortClause) > 0 {
			return false
		}
	}
	return true
}
