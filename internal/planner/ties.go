package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file makes a batch report the values that depend on how DuckDB has broken a tie. If two rows have the
// same x, the results of "row_number() OVER (ORDER BY x)" and "string_agg(y, ',' ORDER BY x)" are left to
// chance, and may differ from those of the statement by itself. The caller discards such an answer.

// These name the columns that report ties: in the statement itself, and in the subquery that it filters.
const (
	tieColumn      = "catproxy_tie"
	innerTieColumn = "catproxy_inner_tie"
)

// checkableCalls returns the calls in a statement whose ties a batch can report.
func checkableCalls(top *pg.SelectStmt, f *facts) []*pg.Node {
	calls := orderedCallsIn(top, f)
	inner := filteredSubquery(top, f)
	if inner != nil {
		calls = append(calls, orderedCallsIn(inner, f)...)
	}
	return calls
}

// orderedCallsIn returns the calls in a query's own select list that spell out the order of their rows. Those
// are row_number() with a window of its own, and aggregates such as string_agg with an ORDER BY.
func orderedCallsIn(query *pg.SelectStmt, f *facts) []*pg.Node {
	var calls []*pg.Node
	for _, n := range f.selectedExpressions(query) {
		call := n.GetFuncCall()
		window := call.GetOver()
		hasOwnWindow := window != nil && window.Name == "" && window.Refname == ""
		numbersRows := calledName(n) == "row_number" && hasOwnWindow
		collectsInOrder := collectingAggregates[calledName(n)] && window == nil && len(call.AggOrder) > 0
		if numbersRows || collectsInOrder {
			calls = append(calls, n)
		}
	}
	return calls
}

// filteredSubquery returns the subquery of a statement that only filters and sorts that subquery's rows, or nil.
// pgjdbc writes such statements: "SELECT * FROM (SELECT ..., row_number() OVER ...) c WHERE ... ORDER BY ...".
func filteredSubquery(top *pg.SelectStmt, f *facts) *pg.SelectStmt {
	mergesRows := f.aggregated[top] || len(top.DistinctClause) > 0 || len(top.GroupClause) > 0
	if mergesRows || len(top.FromClause) != 1 {
		return nil
	}
	// A star also shows the column that is added to the subquery. That column has to come after all of the
	// statement's own, so the star has to be the only item.
	if hasStar(top) && len(top.TargetList) > 1 {
		return nil
	}
	return top.FromClause[0].GetRangeSubselect().GetSubquery().GetSelectStmt()
}

// reportTies returns an item for the statement's select list that is NULL unless some call has met a tie.
// If the calls are in a subquery, it adds a column to that too. addedToStar is 1 if the statement's star shows
// this column, and otherwise 0.
func reportTies(top *pg.SelectStmt, f *facts) (item *pg.Node, addedToStar int) {
	inner := filteredSubquery(top, f)
	if inner == nil || len(orderedCallsIn(inner, f)) == 0 {
		return makeSelectItem(makeTieReport(orderedCallsIn(top, f)), tieColumn), 0
	}

	report := makeTieReport(orderedCallsIn(inner, f))
	inner.TargetList = append(inner.TargetList, makeSelectItem(report, innerTieColumn))
	if top.WhereClause != nil {
		// The filter may look at a value that the tie has decided. So a row with a tie has to pass it in any case.
		test := &pg.NullTest{Arg: makeColumnRef(innerTieColumn), Nulltesttype: pg.NullTestType_IS_NOT_NULL}
		hasTie := &pg.Node{Node: &pg.Node_NullTest{NullTest: test}}
		top.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_OR_EXPR, []*pg.Node{top.WhereClause, hasTie}, 0)
	}
	if hasStar(top) {
		addedToStar = 1
	}
	return makeSelectItem(makeColumnRef(innerTieColumn), tieColumn), addedToStar
}

// makeTieReport returns "CASE WHEN <a call has a tie> THEN 1 ... END" for some calls, or NULL if there are none.
func makeTieReport(calls []*pg.Node) *pg.Node {
	if len(calls) == 0 {
		return &pg.Node{Node: &pg.Node_AConst{AConst: &pg.A_Const{Isnull: true}}}
	}
	var cases []*pg.Node
	for _, call := range calls {
		hasTie := makeTieTest(call.GetFuncCall())
		cases = append(cases, pg.MakeCaseWhenNode(hasTie, pg.MakeAConstIntNode(1, 0), 0))
	}
	return pg.MakeCaseExprNode(nil, cases, 0)
}

// makeTieTest returns the condition under which a call's ORDER BY leaves two rows tied. For row_number() and
// for an aggregate, that is:
//
//	count(*) OVER (PARTITION BY <its partition and its sort keys>) > 1
//	count(*) > count(DISTINCT ROW(<its sort keys>))
func makeTieTest(call *pg.FuncCall) *pg.Node {
	window := call.Over
	if window != nil {
		peers := &pg.WindowDef{PartitionClause: slices.Concat(window.PartitionClause, sortKeysOf(window.OrderClause))}
		peerCount := makeCall(&pg.FuncCall{Funcname: makeName("count"), AggStar: true, Over: peers})
		return makeGreaterThan(peerCount, pg.MakeAConstIntNode(1, 0))
	}
	row := &pg.RowExpr{Args: sortKeysOf(call.AggOrder), RowFormat: pg.CoercionForm_COERCE_EXPLICIT_CALL}
	keys := &pg.Node{Node: &pg.Node_RowExpr{RowExpr: row}}
	rowCount := makeCall(&pg.FuncCall{Funcname: makeName("count"), AggStar: true})
	keyCount := makeCall(&pg.FuncCall{Funcname: makeName("count"), AggDistinct: true, Args: []*pg.Node{keys}})
	return makeGreaterThan(rowCount, keyCount)
}

func makeGreaterThan(a, b *pg.Node) *pg.Node {
	return pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, makeName(">"), a, b, 0)
}

// sortKeysOf returns the expressions of an ORDER BY, without their directions.
func sortKeysOf(order []*pg.Node) []*pg.Node {
	var keys []*pg.Node
	for _, item := range order {
		keys = append(keys, item.GetSortBy().Node)
	}
	return keys
}
