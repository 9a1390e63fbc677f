package planner

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Fold says how a Listable's answer follows from the rows that match its keys.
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
	// Only a [Template] has these two: a name that is cast to regclass, and a table's OID.
	RelationKey
	OIDKey
)

var roles = map[string]Role{
	"table_schema": SchemaKey, "schemaname": SchemaKey, "nspname": SchemaKey, "schema_name": SchemaKey,
	"table_name": TableKey, "tablename": TableKey, "relname": TableKey, "viewname": TableKey, "view_name": TableKey,
	"column_name": ColumnKey, "attname": ColumnKey,
}

// roleOf returns the role of a relation's column, or 0.
func roleOf(relation, name string) Role {
	if !slices.Contains(relations[relation], column{name, kindText}) {
		return 0
	}
	return roles[name]
}

// A Key is a name that every row of an answer must equal.
type Key struct {
	Role Role
	// Param is the parameter that holds the name, counted from 1, or else 0.
	Param int
	// Literal is the name if Param is 0.
	Literal string
}

// keyIn returns the Key for a parameter, or for a constant that has no escapes. With those, the
// server's reading of it may not be the parser's.
func keyIn(n *pg.Node, role Role) (Key, bool) {
	if param := n.GetParamRef(); param != nil {
		return Key{Role: role, Param: int(param.Number)}, true
	}
	text, ok := literal(n)
	return Key{Role: role, Literal: text}, ok && !strings.Contains(text, `\`)
}

// A Listable is a statement about one table. Its answer, and that of the same
// statement about any other table, can be cut from one listing.
type Listable struct {
	Template
	Fold Fold
	// Limit is the most rows that an answer of Fold Rows has; 0 means any number.
	Limit int
}

const placeholderPrefix = "catproxy:key"

// Placeholder returns the string constant that stands for key i in a Shape.
func Placeholder(i int) string { return fmt.Sprintf("'%s%d'", placeholderPrefix, i) }

// A questionTree is a Listable as it stands in the tree.
type questionTree struct {
	core  *pg.SelectStmt
	fold  Fold
	limit int
	keys  []equation
	rest  []*pg.Node // are the other conditions
}

// questionIn returns the statement's, or nil.
func questionIn(stmt *pg.SelectStmt, f *facts, equations []equation) *questionTree {
	t := &questionTree{core: stmt}
	if !isFilter(stmt) {
		return nil
	}
	only := stmt.TargetList[0].GetResTarget().Val
	switch {
	case len(stmt.TargetList) == 1 && len(stmt.FromClause) == 0 && stmt.WhereClause == nil &&
		only.GetSubLink().GetSubLinkType() == pg.SubLinkType_EXISTS_SUBLINK:
		t.core, t.fold = only.GetSubLink().Subselect.GetSelectStmt(), Exists
		if !isFilter(t.core) || f.aggregated[t.core] {
			return nil
		}
	case len(stmt.TargetList) == 1 && countsRows(only.GetFuncCall()):
		t.fold = Count
	case f.aggregated[stmt]:
		return nil
	default:
		t.limit, _ = integer(stmt.LimitCount)
	}

	isKey := map[*pg.Node]bool{}
	for _, e := range equations {
		if e.inWhere && e.stmt == t.core && e.role != 0 && !e.foldsCase && !e.isPattern && len(e.operands) == 1 {
			if operand := uncast(e.operands[0]); operand.GetParamRef() != nil || operand.GetAConst().GetSval() != nil {
				t.keys, isKey[e.node] = append(t.keys, e), true
			}
		}
	}
	for _, c := range f.conditions {
		if c.inWhere && c.stmt == t.core && !isKey[c.node] {
			t.rest = append(t.rest, c.node)
		}
	}
	if !slices.ContainsFunc(t.keys, func(e equation) bool { return e.role == TableKey }) {
		return nil
	}
	return t
}

// question returns t as a Listable, or nil if t is nil or its keys cannot be replaced in the text.
func (t *questionTree) question(sql string, words sqltext.Words, f *facts) *Listable {
	if t == nil || strings.Contains(sql, placeholderPrefix) {
		return nil
	}
	q, isKey := &Listable{Fold: t.fold, Limit: t.limit}, map[*pg.ParamRef]bool{}
	var edits []sqltext.Edit
	for i, e := range t.keys {
		operand := uncast(e.operands[0])
		key, ok := keyIn(operand, e.role)
		if q.Keys = append(q.Keys, key); key.Param > 0 {
			isKey[operand.GetParamRef()] = true
			continue
		}
		at := wordAt(words, operand.GetAConst().Location)
		if !ok || at == len(words) || sql[words[at].Start] != '\'' {
			return nil
		}
		edits = append(edits, sqltext.Edit{Start: words[at].Start, End: words[at].End, Text: Placeholder(i)})
	}
	for param := range f.params() {
		if !isKey[param] {
			q.Others = append(q.Others, int(param.Number))
		}
	}
	q.Shape, q.Others = sqltext.Splice(sql, edits), sortedSet(q.Others)
	return q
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
