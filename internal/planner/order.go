package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file finds what a statement's rows are sorted by, and has a batch bring that along. Where
// the sort keys leave two rows tied, a batch may order them otherwise than the statement by itself
// would. So it also reports the ties inside its values (ties.go), and such an answer is not used.

// NotAColumn is among a plan's SortColumns for a key that the result does not show, or may not.
const NotAColumn = -1

// sortColumnsOf returns [Plan.SortColumns].
func sortColumnsOf(stmt *pg.SelectStmt, budget *budget) (columns []int) {
	for _, item := range stmt.SortClause {
		budget.spend(len(leftmost(stmt).TargetList))
		column, _ := outputFor(stmt, item.GetSortBy().Node)
		columns = append(columns, column)
	}
	return columns
}

// ShownSortColumns returns the SortColumns before the first that is NotAColumn, and whether those are all.
func (p *Plan) ShownSortColumns() (columns []int, areAll bool) {
	hidden := slices.Index(p.SortColumns, NotAColumn)
	if hidden < 0 {
		return p.SortColumns, true
	}
	return p.SortColumns[:hidden], false
}

// leftmost returns the query that names the columns of a set operation, or any other query as it is.
func leftmost(stmt *pg.SelectStmt) *pg.SelectStmt {
	for stmt.Larg != nil {
		stmt = stmt.Larg
	}
	return stmt
}

// outputFor reports whether a sort key is one of the query's columns, and returns that column's
// index. The index is NotAColumn also if it is in doubt: a star stands for other columns on each server.
func outputFor(stmt *pg.SelectStmt, key *pg.Node) (column int, isOutput bool) {
	if position, isNumber := integer(key); isNumber {
		return max(position-1, NotAColumn), true
	}
	column = NotAColumn
	fields, afterStar := key.GetColumnRef().GetFields(), false
	samePart := func(a, b *pg.Node) bool { return nameIn(a) == nameIn(b) }
	for i, item := range leftmost(stmt).TargetList {
		target := item.GetResTarget()
		ref := target.Val.GetColumnRef()
		afterStar = afterStar || isStar(ref)
		name := cmp.Or(strings.ToLower(target.Name), lastName(ref.GetFields()))
		isNamed := len(fields) == 1 && nameIn(fields[0]) == name
		isSame := len(fields) > 1 && slices.EqualFunc(fields, ref.GetFields(), samePart)
		switch {
		case isNamed && (afterStar || isOutput):
			return NotAColumn, true
		case isNamed, isSame && !afterStar:
			column, isOutput = i, true
		}
	}
	return column, isOutput
}

// canSortOutside reports whether each of a query's sort keys is one of its columns, or can be made one.
func canSortOutside(stmt *pg.SelectStmt) bool {
	for _, item := range stmt.SortClause {
		key := item.GetSortBy().Node
		column, isOutput := outputFor(stmt, key)
		canBeAdded := !isOutput && uncase(key).GetColumnRef() != nil && len(stmt.DistinctClause) == 0
		if column == NotAColumn && !canBeAdded {
			return false
		}
	}
	return len(stmt.TargetList) > 0
}

const noLimit = math.MaxInt

// rangeOf returns a query's OFFSET and LIMIT, and whether both are plain numbers or absent.
func rangeOf(stmt *pg.SelectStmt) (offset, limit int, isConstant bool) {
	offset, hasOffset := integer(stmt.LimitOffset)
	limit, hasLimit := integer(stmt.LimitCount)
	if stmt.LimitCount == nil {
		limit, hasLimit = noLimit, true
	}
	hasOffset = hasOffset || stmt.LimitOffset == nil
	withTies := stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	return offset, limit, hasOffset && hasLimit && offset >= 0 && limit >= 0 && !withTies
}

var (
	directions = map[pg.SortByDir]string{pg.SortByDir_SORTBY_ASC: " ASC", pg.SortByDir_SORTBY_DESC: " DESC"}
	nullOrders = map[pg.SortByNulls]string{
		pg.SortByNulls_SORTBY_NULLS_FIRST: " NULLS FIRST", pg.SortByNulls_SORTBY_NULLS_LAST: " NULLS LAST",
	}
)

// moveOrderOutside takes ORDER BY, LIMIT and OFFSET out of a query, since a subquery's order counts
// for nothing. It adds the columns that the layout names, and returns the ORDER BY for the outside.
func moveOrderOutside(stmt *pg.SelectStmt, f *facts, sortColumns []int) (layout Layout, orderBy string) {
	layout.Offset, layout.Limit, _ = rangeOf(stmt)
	layout.AnyOrder = comesInAnyOrder(stmt, f)
	if followsOneList(stmt, f) {
		sortByPlaceInList(stmt, f.instances[0].alias)
		sortColumns = []int{NotAColumn}
	}

	var terms []string
	var added []*pg.Node
	for i, item := range stmt.SortClause {
		sort := item.GetSortBy()
		term := fmt.Sprint(sortColumns[i] + 1)
		if sortColumns[i] == NotAColumn {
			term = fmt.Sprint("catproxy_order", i)
			added = append(added, pg.MakeResTargetNodeWithNameAndVal(term, sort.Node, 0))
		} else {
			layout.SortKeys = append(layout.SortKeys, sortColumns[i])
		}
		terms = append(terms, term+directions[sort.SortbyDir]+nullOrders[sort.SortbyNulls])
	}
	tie, underStar := reportTies(stmt, f)
	stmt.TargetList = slices.Concat(stmt.TargetList, added, []*pg.Node{tie})
	stmt.SortClause, stmt.LimitOffset, stmt.LimitCount = nil, nil, nil
	stmt.LimitOption = pg.LimitOption_LIMIT_OPTION_DEFAULT

	const tieAndIndex = 2
	layout.Extra = underStar + len(added) + tieAndIndex
	for i := range added {
		layout.SortKeys = append(layout.SortKeys, -tieAndIndex-1-i)
	}
	if terms == nil {
		return layout, ""
	}
	return layout, " ORDER BY " + strings.Join(terms, ", ")
}

// comesInAnyOrder reports whether a query gives all its rows, unsorted, from information_schema.columns.
// duckgres's view ranks them in a window, which gives them another order on each run.
func comesInAnyOrder(stmt *pg.SelectStmt, f *facts) bool {
	isShuffled := func(in instance) bool { return in.stmt == stmt && in.relation == "information_schema.columns" }
	isWhole := stmt.LimitOffset == nil && stmt.LimitCount == nil
	return len(stmt.SortClause) == 0 && isWhole && slices.ContainsFunc(f.instances, isShuffled)
}

// followsOneList reports whether a query only filters one of DuckDB's lists, such as duckdb_columns().
// Directly, its rows then come in the order of that list.
func followsOneList(stmt *pg.SelectStmt, f *facts) bool {
	clauses := len(stmt.SortClause) + len(stmt.DistinctClause) + len(stmt.GroupClause)
	onlyFilters := clauses == 0 && !f.aggregated[stmt] && !hasStar(stmt)
	hasOneSource := len(f.queries) == 1 && len(f.instances) == 1 && len(stmt.FromClause) == 1
	return onlyFilters && hasOneSource && stmt.FromClause[0].GetRangeFunction() != nil
}

// sortByPlaceInList numbers the rows of such a query's list, and sorts the query by that number.
func sortByPlaceInList(stmt *pg.SelectStmt, alias string) {
	const place = "catproxy_place"
	rowNumber := &pg.FuncCall{Funcname: []*pg.Node{pg.MakeStrNode("row_number")}, Over: &pg.WindowDef{}}
	numbered := &pg.SelectStmt{
		TargetList: []*pg.Node{
			pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, 0), 0),
			pg.MakeResTargetNodeWithNameAndVal(place, &pg.Node{Node: &pg.Node_FuncCall{FuncCall: rowNumber}}, 0),
		},
		FromClause: stmt.FromClause,
	}
	stmt.FromClause = []*pg.Node{{Node: &pg.Node_RangeSubselect{RangeSubselect: &pg.RangeSubselect{
		Subquery: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: numbered}},
		Alias:    &pg.Alias{Aliasname: alias},
	}}}}
	key := &pg.SortBy{Node: columnNamed(place), SortbyDir: pg.SortByDir_SORTBY_ASC}
	stmt.SortClause = []*pg.Node{{Node: &pg.Node_SortBy{SortBy: key}}}
}

func hasStar(stmt *pg.SelectStmt) bool {
	return slices.ContainsFunc(stmt.TargetList, func(target *pg.Node) bool {
		return isStar(target.GetResTarget().Val.GetColumnRef())
	})
}

func columnNamed(name string) *pg.Node {
	return pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, 0)
}
