package planner

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// Listing returns the statement that answers the plan's Listable for every table at once. For example,
//
//	SELECT tableowner FROM pg_tables WHERE tablename = $1 AND hasindexes = $2
//
// becomes
//
//	SELECT tableowner, tablename AS catproxy_key0 FROM pg_tables WHERE hasindexes = $1
//
// The listing's rows end in one column for each key. Unless the Fold is Rows, they have no other columns.
// The listing's parameter i+1 is the statement's parameter params[i].
func (p *Plan) Listing() (sql string, params []int, err error) {
	plan, s := analyze(p.SQL) // This gives a tree of our own, which may be changed.
	if plan.WhyUncached != "" {
		return "", nil, fmt.Errorf("no listing for a statement that is not cached (%s)", plan.WhyUncached)
	}
	if plan.Listable == nil {
		return "", nil, errors.New("no listing for a statement that does not ask about one table by name")
	}

	query := s.listable.query
	if plan.Listable.Fold != Rows {
		query.TargetList = nil
		query.SortClause = nil
	}
	for i, key := range s.listable.keys {
		query.TargetList = append(query.TargetList, makeSelectItem(key.columnRef, keyColumnName(i)))
	}
	query.WhereClause = makeAnd(s.listable.otherConditions)
	removeLimit(query)

	sql, err = deparse(query)
	if err != nil {
		return "", nil, err
	}
	sql, params = renumberParams(sql)
	return sql, params, nil
}

// keyColumnName returns the name of the column that holds key i in a listing or a batch.
func keyColumnName(i int) string { return fmt.Sprint("catproxy_key", i) }

// makeAnd returns the condition that all the terms hold, or nil if there are no terms.
func makeAnd(terms []*pg.Node) *pg.Node {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, terms, 0)
}

// removeLimit takes LIMIT and OFFSET out of a query.
func removeLimit(query *pg.SelectStmt) {
	query.LimitCount = nil
	query.LimitOffset = nil
	query.LimitOption = pg.LimitOption_LIMIT_OPTION_DEFAULT
}

// renumberParams closes the gaps that removed keys have left among a statement's parameters. It returns the
// new text, and the old number of each parameter: $2 and $5 become $1 and $2, and oldNumbers is {2, 5}.
func renumberParams(sql string) (renumbered string, oldNumbers []int) {
	refs := slices.DeleteFunc(sqltext.Split(sql), func(w sqltext.Word) bool { return w.Kind != sqltext.Param })
	numbers := make([]int, len(refs))
	for i, ref := range refs {
		numbers[i], _ = strconv.Atoi(sql[ref.Start+1 : ref.End]) // The deparser writes only valid numbers.
	}
	oldNumbers = sortedSet(numbers)

	edits := make([]sqltext.Edit, len(refs))
	for i, ref := range refs {
		index, _ := slices.BinarySearch(oldNumbers, numbers[i])
		edits[i] = sqltext.Edit{Start: ref.Start, End: ref.End, Text: fmt.Sprint("$", index+1)}
	}
	return sqltext.Splice(sql, edits), oldNumbers
}
