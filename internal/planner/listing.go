package planner

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// Listing returns the statement that asks the plan's Listable about every table at once. Its rows
// end in one column for each key; for a Fold other than Rows they have no other. Its parameter i+1
// is the statement's params[i].
func (p *Plan) Listing() (sql string, params []int, err error) {
	plan, whole := analyze(p.SQL) // The tree is too large to keep in every Plan.
	if plan.WhyUncached != "" {
		return "", nil, fmt.Errorf("no listing for a statement that is refused as %s", plan.WhyUncached)
	}
	if plan.Listable == nil {
		return "", nil, errors.New("no listing for a statement that does not ask about one table by name")
	}
	t := whole.question
	core := t.core
	if t.fold != Rows {
		core.TargetList, core.SortClause = nil, nil
	}
	for i, key := range t.keys {
		core.TargetList = append(core.TargetList, pg.MakeResTargetNodeWithNameAndVal(fmt.Sprint("catproxy_key", i), key.ref, 0))
	}
	core.LimitCount, core.LimitOption = nil, pg.LimitOption_LIMIT_OPTION_DEFAULT
	switch len(t.rest) {
	case 0:
		core.WhereClause = nil
	case 1:
		core.WhereClause = t.rest[0]
	default:
		core.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, t.rest, 0)
	}
	if sql, err = deparse(core); err != nil {
		return "", nil, err
	}
	sql, params = renumber(sql)
	return sql, params, nil
}

// renumber numbers a statement's parameters from 1, without gaps, and returns their old numbers.
func renumber(sql string) (renumbered string, old []int) {
	refs := slices.DeleteFunc(sqltext.Split(sql), func(w sqltext.Word) bool { return w.Kind != sqltext.Param })
	numbers, edits := make([]int, len(refs)), make([]sqltext.Edit, len(refs))
	for i, ref := range refs {
		numbers[i], _ = strconv.Atoi(sql[ref.Start+1 : ref.End]) // The deparser has written it.
	}
	old = sortedSet(numbers)
	for i, ref := range refs {
		before, _ := slices.BinarySearch(old, numbers[i])
		edits[i] = sqltext.Edit{Start: ref.Start, End: ref.End, Text: fmt.Sprint("$", before+1)}
	}
	return sqltext.Splice(sql, edits), old
}
