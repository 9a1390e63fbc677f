package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file finds what a statement's rows are sorted by, and makes a batch sort its rows in the same way.
// Where two rows have equal sort keys, a batch may order them otherwise than the statement by itself would.
// So a batch returns the sort keys too, and the caller discards an answer with such a tie.

// NotAColumn stands in a plan's SortColumns for an item of ORDER BY that is not known to be among the
// columns of the result.
const NotAColumn = -1

// sortColumnsOf returns, for each item of a query's ORDER BY, the index of its column or NotAColumn.
func sortColumnsOf(query *pg.SelectStmt, budget *budget) []int {
	var columns []int
	for _, item := range query.SortClause {
		budget.spend(len(leftmostQuery(query).TargetList))
		column, _ := outputColumnOf(query, item.GetSortBy().Node)
		columns = append(columns, column)
	}
	return columns
}

// ShownSortColumns returns the plan's SortColumns up to the first that is NotAColumn, and whether those are
// all of them.
func (p *Plan) ShownSortColumns() (columns []int, areAll bool) {
	firstHidden := slices.Index(p.SortColumns, NotAColumn)
	if firstHidden < 0 {
		return p.SortColumns, true
	}
	return p.SortColumns[:firstHidden], false
}

// leftmostQuery returns the query whose select list names the columns. In a UNION that is the first one.
func leftmostQuery(query *pg.SelectStmt) *pg.SelectStmt {
	for query.Larg != nil {
		query = query.Larg
	}
	return query
}

// outputColumnOf reports whether a sort key is one of the query's columns, and returns that column's index.
// The index can be NotAColumn even then: it is not known after a star, which stands for a different number of
// columns on each server, nor if two columns have the key's name.
func outputColumnOf(query *pg.SelectStmt, key *pg.Node) (column int, isOutput bool) {
	if position, isPosition := integer(key); isPosition {
		return max(position-1, NotAColumn), true
	}
	keyName := key.GetColumnRef().GetFields()
	isSamePart := func(a, b *pg.Node) bool { return nameIn(a) == nameIn(b) }

	column = NotAColumn
	afterStar := false
	for i, item := range leftmostQuery(query).TargetList {
		target := item.GetResTarget()
		ref := target.Val.GetColumnRef()
		afterStar = afterStar || isStar(ref)
		outputName := cmp.Or(strings.ToLower(target.Name), lastName(ref.GetFields()))

		// "ORDER BY a" goes by the column's name, and "ORDER BY t.a" by its expression.
		hasSameName := len(keyName) == 1 && nameIn(keyName[0]) == outputName
		hasSameExpr := len(keyName) > 1 && slices.EqualFunc(keyName, ref.GetFields(), isSamePart)
		if hasSameName && (afterStar || isOutput) {
			return NotAColumn, true
		}
		if hasSameName || (hasSameExpr && !afterStar) {
			column = i
			isOutput = true
		}
	}
	return column, isOutput
}

// canSortOutside reports whether a batch can take over a query's ORDER BY. For that, each sort key has to be
// one of the query's columns, or a column of a relation that can be added to its select list.
func canSortOutside(query *pg.SelectStmt) bool {
	for _, item := range query.SortClause {
		key := item.GetSortBy().Node
		column, isOutput := outputColumnOf(query, key)
		isInputColumn := !isOutput && withoutCaseChanges(key).GetColumnRef() != nil
		canBeAdded := isInputColumn && len(query.DistinctClause) == 0 // A new column changes which rows are distinct.
		if column == NotAColumn && !canBeAdded {
			return false
		}
	}
	return len(query.TargetList) > 0
}

// noLimit is the limit of a query without LIMIT.
const noLimit = math.MaxInt

// offsetAndLimit returns a query's OFFSET and LIMIT, and whether each is either absent or a plain number.
func offsetAndLimit(query *pg.SelectStmt) (offset, limit int, isConstant bool) {
	offset, offsetIsConstant := countOrDefault(query.LimitOffset, 0)
	limit, limitIsConstant := countOrDefault(query.LimitCount, noLimit)
	withTies := query.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	return offset, limit, offsetIsConstant && limitIsConstant && !withTies
}

// countOrDefault returns the number after LIMIT or OFFSET, or the default if the node is nil. It reports false
// for anything but a constant that is 0 or more.
func countOrDefault(n *pg.Node, byDefault int) (int, bool) {
	if n == nil {
		return byDefault, true
	}
	count, isInteger := integer(n)
	return count, isInteger && count >= 0
}

// These have the words that may follow an item of ORDER BY.
var (
	directionWords = map[pg.SortByDir]string{
		pg.SortByDir_SORTBY_ASC:  " ASC",
		pg.SortByDir_SORTBY_DESC: " DESC",
	}
	nullOrderWords = map[pg.SortByNulls]string{
		pg.SortByNulls_SORTBY_NULLS_FIRST: " NULLS FIRST",
		pg.SortByNulls_SORTBY_NULLS_LAST:  " NULLS LAST",
	}
)

// moveOrderOutside takes ORDER BY, LIMIT and OFFSET out of a query that is to become a batch's subquery, where
// they would not give the order of the result. It returns the batch's layout and its ORDER BY clause.
//
// A row of the batch then has the query's own columns, the sort keys that were not among those, the column
// that reports ties, and the index of the row of keys.
func moveOrderOutside(query *pg.SelectStmt, f *facts, sortColumns []int) (layout Layout, orderBy string) {
	layout.Offset, layout.Limit, _ = offsetAndLimit(query)
	layout.AnyOrder = comesInAnyOrder(query, f)
	if followsOneList(query, f) {
		sortByPlaceInList(query, f.occurrences[0].alias)
		sortColumns = []int{NotAColumn}
	}

	var terms []string
	var addedKeys []*pg.Node
	for i, item := range query.SortClause {
		sort := item.GetSortBy()
		var term string
		if sortColumns[i] == NotAColumn {
			term = fmt.Sprint("catproxy_order", i)
			addedKeys = append(addedKeys, makeSelectItem(sort.Node, term))
		} else {
			term = strconv.Itoa(sortColumns[i] + 1)
			layout.SortKeys = append(layout.SortKeys, sortColumns[i])
		}
		terms = append(terms, term+directionWords[sort.SortbyDir]+nullOrderWords[sort.SortbyNulls])
	}

	tieItem, addedToStar := reportTies(query, f)
	query.TargetList = slices.Concat(query.TargetList, addedKeys, []*pg.Node{tieItem})
	query.SortClause = nil
	removeLimit(query)

	const tieAndIndex = 2 // These two columns end every row.
	layout.Extra = addedToStar + len(addedKeys) + tieAndIndex
	for i := range addedKeys {
		layout.SortKeys = append(layout.SortKeys, -(tieAndIndex + 1 + i))
	}
	if len(terms) == 0 {
		return layout, ""
	}
	return layout, " ORDER BY " + strings.Join(terms, ", ")
}

// comesInAnyOrder reports whether a query reads information_schema.columns without ORDER BY, LIMIT or OFFSET.
// duckgres's view ranks those rows in a window, which gives them another order on each run. So any order
// is as right as another.
func comesInAnyOrder(query *pg.SelectStmt, f *facts) bool {
	if len(query.SortClause) > 0 || query.LimitOffset != nil || query.LimitCount != nil {
		return false
	}
	return slices.ContainsFunc(f.occurrences, func(o occurrence) bool {
		return o.query == query && o.relation == "information_schema.columns"
	})
}

// followsOneList reports whether a query only filters the rows of one function such as duckdb_columns().
// Run by itself, such a query gives its rows in the order in which the function lists them.
func followsOneList(query *pg.SelectStmt, f *facts) bool {
	reorders := len(query.SortClause) > 0 || len(query.DistinctClause) > 0 || len(query.GroupClause) > 0 ||
		f.aggregated[query]
	if reorders || hasStar(query) { // A star would show the column that sortByPlaceInList adds.
		return false
	}
	hasOneRelation := len(f.queries) == 1 && len(f.occurrences) == 1 && len(query.FromClause) == 1
	return hasOneRelation && query.FromClause[0].GetRangeFunction() != nil
}

// sortByPlaceInList makes the order of a query that follows one function's list explicit, so that a batch
// keeps it. The query becomes
//
//	SELECT ... FROM (SELECT *, row_number() OVER () AS catproxy_place FROM <the function>) <alias>
//	WHERE ... ORDER BY catproxy_place
func sortByPlaceInList(query *pg.SelectStmt, alias string) {
	const place = "catproxy_place"
	star := pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, 0)
	rowNumber := makeCall(&pg.FuncCall{Funcname: makeName("row_number"), Over: &pg.WindowDef{}})
	numbered := &pg.SelectStmt{
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(star, 0), makeSelectItem(rowNumber, place)},
		FromClause: query.FromClause,
	}
	subquery := &pg.RangeSubselect{Subquery: makeQuery(numbered), Alias: &pg.Alias{Aliasname: alias}}
	query.FromClause = []*pg.Node{{Node: &pg.Node_RangeSubselect{RangeSubselect: subquery}}}

	key := &pg.SortBy{Node: makeColumnRef(place), SortbyDir: pg.SortByDir_SORTBY_ASC}
	query.SortClause = []*pg.Node{{Node: &pg.Node_SortBy{SortBy: key}}}
}
