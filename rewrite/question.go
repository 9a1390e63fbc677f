package rewrite

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A Fold says how a Question's answer follows from the rows that match its keys.
type Fold uint8

// The folds.
const (
	Rows   Fold = iota // the rows themselves
	Count              // one row with their number
	Exists             // one row that says whether there are any
)

// A Role is what a Key names.
type Role uint8

// The roles.
const (
	SchemaKey Role = iota + 1
	TableKey
	ColumnKey
)

var roles = map[string]Role{
	"table_schema": SchemaKey, "schemaname": SchemaKey, "nspname": SchemaKey, "schema_name": SchemaKey,
	"table_name": TableKey, "tablename": TableKey, "relname": TableKey, "viewname": TableKey, "view_name": TableKey,
	"column_name": ColumnKey, "attname": ColumnKey,
}

// A Key is a name that every row of an answer must equal.
type Key struct {
	Role Role
	// Param is the parameter that holds the name, counted from 1, or else 0.
	Param int
	// Literal is the name if Param is 0.
	Literal string
}

// A Question is a statement about one table. Its answer, and that of the same
// statement about any other table, can be cut from one listing.
type Question struct {
	// Shape is the statement with a [Placeholder] for each literal key, so the
	// same for every table.
	Shape string
	Keys  []Key
	Fold  Fold
	// Limit is the most rows that an answer of Fold Rows has; 0 means any number.
	Limit int
	// Others are the parameters that are used other than as keys.
	Others []int
}

const placeholderPrefix = "catproxy:key"

// Placeholder returns the string constant that stands for key i in a Shape.
func Placeholder(i int) string { return fmt.Sprintf("'%s%d'", placeholderPrefix, i) }

// A keyTerm is a condition "column = key".
type keyTerm struct {
	role    Role
	column  *pg.Node
	operand *pg.Node
}

// questionParts is a Question as it stands in the tree.
type questionParts struct {
	core  *pg.SelectStmt
	fold  Fold
	limit int
	keys  []keyTerm
	rest  []*pg.Node // the other conditions
}

func findQuestion(sql string, words []word, stmt *pg.SelectStmt, b *binder) *Question {
	parts, ok := dissect(stmt, b)
	if !ok || strings.Contains(sql, placeholderPrefix) {
		return nil
	}
	q := &Question{Fold: parts.fold, Limit: parts.limit}
	var edits []edit
	others := slices.Clone(b.params)
	for i, term := range parts.keys {
		if param := term.operand.GetParamRef(); param != nil {
			q.Keys = append(q.Keys, Key{Role: term.role, Param: int(param.Number)})
			b.budget.spend(len(others))
			others = slices.DeleteFunc(others, func(p *pg.ParamRef) bool { return p == param })
			continue
		}
		constant := term.operand.GetAConst()
		at := wordAt(words, constant.Location)
		if at == len(words) || sql[words[at].start] != '\'' || strings.Contains(constant.GetSval().Sval, `\`) {
			return nil // with escapes, the server's reading of it may not be ours
		}
		q.Keys = append(q.Keys, Key{Role: term.role, Literal: constant.GetSval().Sval})
		edits = append(edits, edit{words[at].start, words[at].end, Placeholder(i)})
	}
	q.Shape, q.Others = splice(sql, edits), paramNumbers(others)
	return q
}

func paramNumbers(params []*pg.ParamRef) []int {
	var numbers []int
	for _, p := range params {
		numbers = append(numbers, int(p.Number))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func dissect(stmt *pg.SelectStmt, b *binder) (questionParts, bool) {
	parts := questionParts{core: stmt}
	if !isFilter(stmt) {
		return parts, false
	}
	only := stmt.TargetList[0].GetResTarget().Val
	switch {
	case len(stmt.TargetList) == 1 && len(stmt.FromClause) == 0 && stmt.WhereClause == nil &&
		only.GetSubLink().GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK:
		parts.core, parts.fold = only.GetSubLink().Subselect.GetSelectStmt(), Exists
		if !isFilter(parts.core) || b.aggregated[parts.core] {
			return parts, false
		}
	case len(stmt.TargetList) == 1 && countsRows(only.GetFuncCall()):
		parts.fold = Count
	case b.aggregated[stmt]:
		return parts, false
	default:
		parts.limit, _ = integer(stmt.LimitCount)
	}

	for _, term := range conjuncts(parts.core.WhereClause) {
		if key, ok := asKey(term, b); ok {
			parts.keys = append(parts.keys, key)
		} else {
			parts.rest = append(parts.rest, term)
		}
	}
	return parts, slices.ContainsFunc(parts.keys, func(k keyTerm) bool { return k.role == TableKey })
}

// isFilter reports whether stmt treats each row of its FROM clause by itself,
// but for aggregates, order and a positive limit.
func isFilter(stmt *pg.SelectStmt) bool {
	limit, constant := integer(stmt.LimitCount)
	return len(stmt.TargetList) > 0 && stmt.WithClause == nil && stmt.HavingClause == nil && stmt.LimitOffset == nil &&
		len(stmt.DistinctClause)+len(stmt.GroupClause)+len(stmt.WindowClause) == 0 &&
		(stmt.LimitCount == nil || constant && limit > 0 && stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_COUNT)
}

// countsRows reports whether c is count(*) or count(1).
func countsRows(c *pg.FuncCall) bool {
	if lastName(c.GetFuncname()) != "count" || c.AggDistinct || c.AggFilter != nil || c.Over != nil {
		return false
	}
	if len(c.Args) != 1 {
		return c.AggStar
	}
	_, constant := integer(c.Args[0])
	return constant
}

func conjuncts(n *pg.Node) []*pg.Node {
	if n == nil {
		return nil
	}
	if n.GetBoolExpr().GetBoolop() != pg.BoolExprType_AND_EXPR {
		return []*pg.Node{n}
	}
	var all []*pg.Node
	for _, arg := range n.GetBoolExpr().Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}

func asKey(term *pg.Node, b *binder) (keyTerm, bool) {
	e := term.GetAExpr()
	if lastName(e.GetName()) != "=" {
		return keyTerm{}, false
	}
	left, right := uncast(e.Lexpr), uncast(e.Rexpr)
	switch items := e.Rexpr.GetList().GetItems(); {
	case e.Kind == pg.A_Expr_Kind_AEXPR_IN && len(items) == 1:
		right = uncast(items[0])
	case e.Kind != pg.A_Expr_Kind_AEXPR_OP:
		return keyTerm{}, false
	case left.GetColumnRef() == nil:
		left, right = right, left
	}
	role := b.roles[left.GetColumnRef()]
	isName := right.GetParamRef() != nil || right.GetAConst().GetSval() != nil
	return keyTerm{role, left, right}, role != 0 && isName
}

// Listing returns the statement that asks the plan's Question about every table
// at once. Its rows end in one column for each key; for a Fold other than Rows
// they have no other. Its parameter i+1 is the statement's params[i]. It is
// an error if [Parse] finds no Question in the plan's SQL.
func (p *Plan) Listing() (sql string, params []int, err error) {
	plan, stmt, b := analyze(p.SQL) // the tree is too large to keep in every Plan
	if plan.Refusal != "" {
		return "", nil, fmt.Errorf("no listing for a statement that is refused as %s", plan.Refusal)
	}
	if plan.Question == nil {
		return "", nil, errors.New("no listing for a statement that does not ask about one table by name")
	}
	parts, _ := dissect(stmt, b)
	core := parts.core
	if parts.fold != Rows {
		core.TargetList, core.SortClause = nil, nil
	}
	for i, key := range parts.keys {
		core.TargetList = append(core.TargetList, pg.MakeResTargetNodeWithNameAndVal(fmt.Sprint("catproxy_key", i), key.column, 0))
	}
	core.LimitCount, core.LimitOption = nil, pg.LimitOption_LIMIT_OPTION_DEFAULT
	switch len(parts.rest) {
	case 0:
		core.WhereClause = nil
	case 1:
		core.WhereClause = parts.rest[0]
	default:
		core.WhereClause = pg.MakeBoolExprNode(pg.BoolExprType_AND_EXPR, parts.rest, 0)
	}

	b = &binder{budget: new(budget(math.MaxInt))} // It is a part of what has just kept to a budget.
	b.statement(core)
	params = paramNumbers(b.params)
	for _, ref := range b.params {
		ref.Number = int32(slices.Index(params, int(ref.Number)) + 1)
	}
	sql, err = pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: core}}}}})
	if err != nil {
		return "", nil, fmt.Errorf("write the listing: %w", err)
	}
	return sql, params, nil
}
