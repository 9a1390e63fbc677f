package planner

import pg "github.com/pganalyze/pg_query_go/v5"

// This file collects the values that may say which table a statement is about. batchable.go chooses the keys
// of a batch from them.

// A keyCandidate is a constant or a parameter that names a schema or a table, or holds an OID.
type keyCandidate struct {
	node *pg.Node
	role Role
}

// noteComparedKeys records the candidates in a comparison such as "relname = 'orders'" or "attrelid IN ($1, $2)".
// Both sides must have been visited, and left and right are their kinds.
func (v visitor) noteComparedKeys(e *pg.A_Expr, left, right kind, at site) {
	if isAnyOrAll(e) {
		return
	}
	list := e.Rexpr.GetList()
	if list != nil {
		for _, item := range list.Items {
			v.noteComparedKey(e.Lexpr, left, item, at)
		}
		return
	}
	v.noteComparedKey(e.Lexpr, left, e.Rexpr, at)
	v.noteComparedKey(e.Rexpr, right, e.Lexpr, at)
}

// noteComparedKey records an operand as a candidate if the other side of its comparison, whose kind is k,
// is a column that holds an OID or the name of a schema or table.
func (v visitor) noteComparedKey(side *pg.Node, k kind, operand *pg.Node, at site) {
	column, isColumn := v.columns[withoutCaseChanges(side).GetColumnRef()]
	if !isColumn {
		return
	}
	if k == kindOID {
		v.noteCandidate(withoutNumberCasts(operand), OIDKey, at)
		return
	}
	role := roleOf(v.relationOf(column), column.name)
	if role == SchemaKey || role == TableKey {
		v.noteCandidate(withoutCaseChanges(operand), role, at)
	}
}

// noteCandidate records an expression as a candidate if it is a parameter, a text, or the number of an OID.
// Nothing is a candidate in a clause that duckgres overlooks.
func (v visitor) noteCandidate(n *pg.Node, role Role, at site) {
	_, isText := literal(n)
	_, isInteger := integer(n)
	isValue := isParam(n) || isText || (isInteger && role == OIDKey)
	if isValue && !at.untranslated {
		v.candidates = append(v.candidates, keyCandidate{node: n, role: role})
	}
}
