package planner

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Template is a statement without the values that say which table it is about. A tool that goes
// from table to table sends the same Template again and again.
type Template struct {
	// Shape is the text with a placeholder for each key that is a constant.
	Shape string
	// Keys are the values that differ from table to table. At least one of them names a table.
	Keys []Key
	// Others are the numbers of the parameters whose values have to stay the same from table to table.
	Others []int
}

// A Batchable is a Template that a [Batch] answers exactly, for any values of its keys.
type Batchable struct {
	Template
	// IsUnsorted is set if nothing tells a batch in which order the statement's rows come directly.
	IsUnsorted bool
}

// A variable is a constant or a parameter in the tree that a column of a batch's keys can stand for.
type variable struct {
	node *pg.Node
	role Role
}

// noteComparison notes the variables of a comparison, whose sides have been walked.
func (w walker) noteComparison(e *pg.A_Expr, left, right kind, at site) {
	if e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY || e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL {
		return
	}
	note := func(side *pg.Node, k kind, operands ...*pg.Node) {
		column, isColumn := w.columns[uncase(side).GetColumnRef()]
		if !isColumn {
			return
		}
		for _, operand := range operands {
			if k == kindOID {
				w.noteVariable(withoutNumberCasts(operand), OIDKey, at)
			} else if role := roleOf(w.instances[column.instance].relation, column.name); role == SchemaKey || role == TableKey {
				w.noteVariable(uncase(operand), role, at)
			}
		}
	}
	if list := e.Rexpr.GetList(); list != nil {
		note(e.Lexpr, left, list.Items...)
		return
	}
	note(e.Lexpr, left, e.Rexpr)
	note(e.Rexpr, right, e.Lexpr)
}

func withoutNumberCasts(n *pg.Node) *pg.Node {
	for slices.Contains([]string{"oid", "int4", "int8"}, lastName(n.GetTypeCast().GetTypeName().GetNames())) {
		n = n.GetTypeCast().Arg
	}
	return n
}

// noteVariable notes n if it is a constant or a parameter.
func (w walker) noteVariable(n *pg.Node, role Role, at site) {
	_, isNumber := integer(n)
	_, isText := literal(n)
	if !at.unmapped && (isText || n.GetParamRef() != nil || isNumber && role == OIDKey) {
		w.variables = append(w.variables, variable{n, role})
	}
}

// templateOf returns the statement's Template, or nil, and the nodes of each of its Variables.
func templateOf(sql string, words sqltext.Words, stmt *pg.SelectStmt, f *facts) (*Batchable, [][]*pg.Node) {
	variables := exactVariables(stmt, f)
	var (
		t     Batchable
		nodes [][]*pg.Node
		edits []sqltext.Edit
	)
	fixed := paramsUsedOtherwise(variables, f)
	for _, v := range variables {
		key := Key{Role: v.role, Param: int(v.node.GetParamRef().GetNumber())}
		if key.Param == 0 {
			at := wordAt(words, v.node.GetAConst().Location)
			if at == len(words) || words[at].Kind != sqltext.Number && sql[words[at].Start] != '\'' {
				continue
			}
			// The mark keeps the first byte of a text, since a number has another type.
			edit := sqltext.Edit{Start: words[at].Start, End: words[at].End, Text: "'\x00"}
			if number, isNumber := integer(v.node); isNumber {
				key.Literal, edit.Text = strconv.Itoa(number), "\x00"
			} else {
				key.Literal, _ = literal(v.node)
			}
			edits = append(edits, edit)
		} else if i := slices.Index(t.Keys, key); i >= 0 {
			nodes[i] = append(nodes[i], v.node)
			continue
		}
		if !fixed[key.Param] {
			t.Keys, nodes = append(t.Keys, key), append(nodes, []*pg.Node{v.node})
		}
	}
	if len(t.Keys) > maxVariables || !slices.ContainsFunc(t.Keys, func(key Key) bool { return key.Role != SchemaKey }) {
		return nil, nil
	}
	for param, isFixed := range fixed {
		if isFixed {
			t.Others = append(t.Others, param)
		}
	}
	slices.Sort(t.Others)
	slices.SortFunc(edits, func(a, b sqltext.Edit) int { return a.Start - b.Start })
	t.IsUnsorted = len(stmt.SortClause) == 0 && !comesInAnyOrder(stmt, f) && !followsOneList(stmt, f)
	t.Shape = sqltext.Splice(sql, edits)
	return &t, nodes
}

const maxVariables = 16

// paramsUsedOtherwise returns the parameters that are not a variable, in one role, wherever they stand.
func paramsUsedOtherwise(variables []variable, f *facts) map[int]bool {
	roles := map[*pg.ParamRef]Role{}
	for _, v := range variables {
		roles[v.node.GetParamRef()] = v.role
	}
	fixed, first := map[int]bool{}, map[int]Role{}
	for param := range f.params() {
		n := int(param.Number)
		if first[n] == 0 {
			first[n] = roles[param]
		}
		fixed[n] = fixed[n] || roles[param] == 0 || roles[param] != first[n]
	}
	return fixed
}
