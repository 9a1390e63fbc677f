package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A Listable is a statement that asks about one table by name, such as
//
//	SELECT column_name FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2
//
// A listing is the same statement without the conditions on its keys ([Plan.Listing]). The answer for any
// table can be cut from the listing's rows.
type Listable struct {
	Template
	// Fold says how the answer follows from those of the listing's rows that match the keys.
	Fold Fold
	// Limit is the most rows that an answer has if the Fold is Rows. It is 0 if there is no limit.
	Limit int
}

// A Fold says how the answer about one table follows from a listing's rows about that table.
type Fold uint8

// The folds.
const (
	Rows   Fold = iota // The answer is the matching rows themselves.
	Count              // The answer is one row with the number of matching rows.
	Exists             // The answer is one row that says whether any row matches.
)

// A listableQuery has the parts of a Listable's tree from which its listing is made.
type listableQuery struct {
	// query is the SELECT whose WHERE clause has the keys. In "SELECT EXISTS (...)" that is the subquery.
	query *pg.SelectStmt
	// keys are the conditions that compare a column with a key, in the order of the Listable's Keys.
	keys []equation
	// otherConditions are the remaining terms of the WHERE clause.
	otherConditions []*pg.Node
}

// listableOf returns a statement as a Listable, with the parts of its tree that the listing needs.
// Both are nil if no listing can answer the statement.
func listableOf(s *statement) (*Listable, *listableQuery) {
	query, fold, ok := foldOf(s.query, s.facts)
	if !ok {
		return nil, nil
	}
	parts := splitConditions(query, s.facts, s.equations)
	namesTable := slices.ContainsFunc(parts.keys, func(e equation) bool { return e.role == TableKey })
	if !namesTable {
		return nil, nil
	}

	var keys []keyInTree
	for _, e := range parts.keys {
		value := withoutTextCasts(e.operands[0])
		if !isPlainName(value) || !s.canReplace(value) {
			return nil, nil
		}
		keys = append(keys, keyInTree{Key: keyOf(value, e.role), nodes: []*pg.Node{value}})
	}
	template, ok := s.template(keys)
	if !ok {
		return nil, nil
	}

	listable := &Listable{Template: template, Fold: fold}
	if fold == Rows {
		listable.Limit, _ = integer(query.LimitCount)
	}
	return listable, parts
}

// foldOf returns the query that picks a statement's rows, and how the answer follows from those. It reports
// false unless the statement has one of these forms:
//
//	SELECT <columns> FROM ... WHERE ...
//	SELECT count(*) FROM ... WHERE ...
//	SELECT EXISTS (SELECT ... FROM ... WHERE ...)
func foldOf(top *pg.SelectStmt, f *facts) (query *pg.SelectStmt, fold Fold, ok bool) {
	if !onlyFiltersRows(top) {
		return nil, 0, false
	}
	if len(top.TargetList) == 1 {
		item := top.TargetList[0].GetResTarget().Val
		isExists := item.GetSubLink().GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK
		if isExists && len(top.FromClause) == 0 && top.WhereClause == nil {
			subquery := item.GetSubLink().Subselect.GetSelectStmt()
			return subquery, Exists, onlyFiltersRows(subquery) && !f.aggregated[subquery]
		}
		if countsRows(item.GetFuncCall()) {
			return top, Count, true
		}
	}
	return top, Rows, !f.aggregated[top]
}

// onlyFiltersRows reports whether a query has no clause by which the rows of one table could affect those of
// another. ORDER BY and a positive constant LIMIT are allowed. The caller has to check for aggregates.
func onlyFiltersRows(query *pg.SelectStmt) bool {
	if len(query.TargetList) == 0 || query.WithClause != nil {
		return false
	}
	combinesRows := len(query.DistinctClause) > 0 || len(query.GroupClause) > 0 ||
		query.HavingClause != nil || len(query.WindowClause) > 0
	if combinesRows || query.LimitOffset != nil {
		return false
	}
	if query.LimitCount == nil {
		return true
	}
	limit, isConstant := integer(query.LimitCount)
	return isConstant && limit > 0 && query.LimitOption == pg.LimitOption_LIMIT_OPTION_COUNT
}

// countsRows reports whether a call, which may be nil, is count(*) or something like count(1).
func countsRows(c *pg.FuncCall) bool {
	if lastName(c.GetFuncname()) != "count" || c.AggDistinct || c.AggFilter != nil || c.Over != nil {
		return false
	}
	if len(c.Args) != 1 {
		return c.AggStar
	}
	_, isConstant := integer(c.Args[0])
	return isConstant
}

// splitConditions divides the terms of a query's WHERE clause into those that have a key, and the others.
func splitConditions(query *pg.SelectStmt, f *facts, equations []equation) *listableQuery {
	parts := &listableQuery{query: query}
	hasKey := map[*pg.Node]bool{}
	for _, e := range equations {
		if e.inWhere && e.query == query && asksForOneName(e) {
			parts.keys = append(parts.keys, e)
			hasKey[e.node] = true
		}
	}
	for _, c := range f.conditions {
		if c.inWhere && c.query == query && !hasKey[c.node] {
			parts.otherConditions = append(parts.otherConditions, c.node)
		}
	}
	return parts
}

// asksForOneName reports whether an equation keeps just the rows in which a name equals one string or parameter,
// byte for byte. Only then can catproxy pick those rows from a listing without the server's help.
func asksForOneName(e equation) bool {
	if e.role == 0 || e.changesCase || e.isPattern || len(e.operands) != 1 {
		return false
	}
	value := withoutTextCasts(e.operands[0])
	_, isLiteral := literal(value)
	return isLiteral || isParam(value)
}
