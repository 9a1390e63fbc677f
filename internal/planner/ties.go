package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file has a batch report the values that depend on how DuckDB has broken a tie: that of
// row_number(), or of an aggregate such as string_agg, whose ORDER BY finds two rows equal.

// collectingAggregates put their values into the result in the order in which they get them.
var collectingAggregates = wordSet(`string_agg array_agg json_agg jsonb_agg json_object_agg`)

// checkableCalls returns the calls of a statement whose ties [reportTies] can report.
func checkableCalls(stmt *pg.SelectStmt, f *facts) []*pg.Node {
	calls := orderedCallsIn(stmt, f)
	if inner := filteredSubquery(stmt, f); inner != nil {
		calls = append(calls, orderedCallsIn(inner, f)...)
	}
	return calls
}

// orderedCallsIn returns the calls in a query's own select list that say in which order they take their rows.
func orderedCallsIn(stmt *pg.SelectStmt, f *facts) (calls []*pg.Node) {
	for _, n := range f.ownTargetNodes(stmt) {
		call := n.GetFuncCall()
		window := call.GetOver()
		numbersRows := calledName(n) == "row_number" && window != nil && window.Name == "" && window.Refname == ""
		collectsInOrder := collectingAggregates[calledName(n)] && window == nil && len(call.AggOrder) > 0
		if numbersRows || collectsInOrder {
			calls = append(calls, n)
		}
	}
	return calls
}

// filteredSubquery returns the subquery that a statement only filters and sorts, as pgjdbc's do, or nil.
func filteredSubquery(stmt *pg.SelectStmt, f *facts) *pg.SelectStmt {
	onlyFilters := !f.aggregated[stmt] && len(stmt.DistinctClause)+len(stmt.GroupClause) == 0
	// A star would show the subquery's added column, which then has to come after the statement's own.
	starIsAlone := !hasStar(stmt) || len(stmt.TargetList) == 1
	if !onlyFilters || !starIsAlone || len(stmt.FromClause) != 1 {
		return nil
	}
	return stmt.FromClause[0].GetRangeSubselect().GetSubquery().GetSelectStmt()
}

const tieColumn = "catproxy_tie"

// reportTies returns an item for the statement's select list, which is NULL unless one of the
// checkableCalls has met a tie. underStar counts the columns that it has added to the statement's star.
func reportTies(stmt *pg.SelectStmt, f *facts) (target *pg.Node, underStar int) {
	inner := filteredSubquery(stmt, f)
	if inner == nil || len(orderedCallsIn(inner, f)) == 0 {
		return tieTarget(tieColumn, orderedCallsIn(stmt, f)), 0
	}
	const innerColumn = "catproxy_inner_tie"
	inner.TargetList = append(inner.TargetList, tieTarget(innerColumn, orderedCallsIn(inner, f)))
	if stmt.WhereClause != nil { // A row with a tie has to reach the result, whatever its other values are.
		test := &pg.NullTest{Arg: columnNamed(innerColumn), Nulltesttype: pg.NullTestType_IS_NOT_NULL}
		either := []*pg.Node{stmt.WhereClause, {Node: &pg.Node_NullTest{NullTest: test}}}
		stmt.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_OR_EXPR, either, 0)
	}
	if hasStar(stmt) {
		underStar = 1
	}
	return pg.MakeResTargetNodeWithNameAndVal(tieColumn, columnNamed(innerColumn), 0), underStar
}

// tieTarget returns "CASE WHEN <a call has a tie> THEN 1 ... END AS name", or NULL for no calls.
func tieTarget(name string, calls []*pg.Node) *pg.Node {
	value := &pg.Node{Node: &pg.Node_AConst{AConst: &pg.A_Const{Isnull: true}}}
	var cases []*pg.Node
	for _, call := range calls {
		cases = append(cases, pg.MakeCaseWhenNode(hasTie(call.GetFuncCall()), pg.MakeAConstIntNode(1, 0), 0))
	}
	if cases != nil {
		value = pg.MakeCaseExprNode(nil, cases, 0)
	}
	return pg.MakeResTargetNodeWithNameAndVal(name, value, 0)
}

// hasTie returns the condition under which a call's order leaves two rows tied. That is one of
//
//	count(*) OVER (PARTITION BY <its partition and its sort keys>) > 1
//	count(*) > count(DISTINCT ROW(<its sort keys>))
func hasTie(call *pg.FuncCall) *pg.Node {
	count := func(c *pg.FuncCall) *pg.Node {
		c.Funcname = []*pg.Node{pg.MakeStrNode("count")}
		return &pg.Node{Node: &pg.Node_FuncCall{FuncCall: c}}
	}
	exceeds := func(a, b *pg.Node) *pg.Node {
		return pg.MakeAExprNode(pg.A_Expr_Kind_AEXPR_OP, []*pg.Node{pg.MakeStrNode(">")}, a, b, 0)
	}
	if window := call.Over; window != nil {
		peers := &pg.WindowDef{PartitionClause: slices.Concat(window.PartitionClause, sortKeysOf(window.OrderClause))}
		return exceeds(count(&pg.FuncCall{AggStar: true, Over: peers}), pg.MakeAConstIntNode(1, 0))
	}
	keys := &pg.RowExpr{Args: sortKeysOf(call.AggOrder), RowFormat: pg.CoercionForm_COERCE_EXPLICIT_CALL}
	distinctKeys := count(&pg.FuncCall{AggDistinct: true, Args: []*pg.Node{{Node: &pg.Node_RowExpr{RowExpr: keys}}}})
	return exceeds(count(&pg.FuncCall{AggStar: true}), distinctKeys)
}

func sortKeysOf(order []*pg.Node) (keys []*pg.Node) {
	for _, item := range order {
		keys = append(keys, item.GetSortBy().Node)
	}
	return keys
}
