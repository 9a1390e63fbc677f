package planner

import (
	"cmp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file reads single nodes of the tree.

// integer returns the value of an integer constant.
func integer(n *pg.Node) (int, bool) {
	i := n.GetAConst().GetIval()
	return int(i.GetIval()), i != nil
}

// literal returns the value of a string constant.
func literal(n *pg.Node) (string, bool) {
	s := n.GetAConst().GetSval()
	return s.GetSval(), s != nil
}

// nameIn returns one part of a name, in lower case. It is empty for a star.
func nameIn(part *pg.Node) string { return strings.ToLower(part.GetString_().GetSval()) }

// lastName returns the last part of a qualified name, in lower case.
func lastName(parts []*pg.Node) string {
	if len(parts) == 0 {
		return ""
	}
	return nameIn(parts[len(parts)-1])
}

// qualifierOf returns the part before that.
func qualifierOf(parts []*pg.Node) string { return lastName(parts[:max(len(parts)-1, 0)]) }

// calledName returns the name of the function that n calls, if it is a call.
func calledName(n *pg.Node) string { return lastName(n.GetFuncCall().GetFuncname()) }

// builtIn reports whether a function, operator or type is named without a schema, or in one of the system's.
func builtIn(name []*pg.Node) bool {
	schema := qualifierOf(name)
	return len(name) == 1 || len(name) == 2 && (schema == "pg_catalog" || schema == "information_schema")
}

func isStar(ref *pg.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// aliasOf returns the name by which a query refers to a FROM item.
func aliasOf(name string, alias *pg.Alias) string {
	return strings.ToLower(cmp.Or(alias.GetAliasname(), name))
}

var textTypes = wordSet(`text varchar name`)

func isPlainText(t *pg.TypeName) bool {
	return builtIn(t.Names) && textTypes[lastName(t.Names)] && len(t.Typmods) == 0 && len(t.ArrayBounds) == 0
}

// uncast looks through casts that leave text as it is.
func uncast(n *pg.Node) *pg.Node {
	for cast := n.GetTypeCast(); cast != nil && isPlainText(cast.TypeName); cast = n.GetTypeCast() {
		n = cast.Arg
	}
	return n
}

// uncase also looks through what changes only the case of a text.
func uncase(n *pg.Node) *pg.Node {
	n = uncast(n)
	if name := calledName(n); (name == "lower" || name == "upper") && len(n.GetFuncCall().Args) == 1 {
		return uncase(n.GetFuncCall().Args[0])
	}
	return n
}

// outputName names a column that has no alias. Two columns that a server would name alike get the same name.
func outputName(n *pg.Node) string {
	switch {
	case n.GetColumnRef() != nil:
		return lastName(n.GetColumnRef().Fields)
	case n.GetTypeCast() != nil:
		return outputName(n.GetTypeCast().Arg)
	}
	return cmp.Or(calledName(n), "?column?")
}

// yieldsFixedType reports whether n has one type whatever its parameters are.
func yieldsFixedType(n *pg.Node) bool {
	switch {
	case n.GetSubLink() != nil, n.GetBoolExpr() != nil, n.GetTypeCast() != nil:
		return true // A subquery's own columns are judged by themselves.
	case n.GetAExpr() != nil:
		return comparisons[lastName(n.GetAExpr().Name)]
	case n.GetCaseExpr() != nil:
		for _, when := range n.GetCaseExpr().Args {
			if when.GetCaseWhen().Result.GetAConst() == nil {
				return false
			}
		}
		return n.GetCaseExpr().Defresult.GetAConst() != nil
	}
	return false
}
