package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file has the small helpers that read and make nodes of the parse tree. They rely on the parser's Get
// methods, which can be called on nil and return nil for a node of another sort.

// integer returns the value of an integer constant, and whether the node is one.
func integer(n *pg.Node) (int, bool) {
	i := n.GetAConst().GetIval()
	return int(i.GetIval()), i != nil
}

// literal returns the value of a string constant, and whether the node is one.
func literal(n *pg.Node) (string, bool) {
	s := n.GetAConst().GetSval()
	return s.GetSval(), s != nil
}

func isParam(n *pg.Node) bool { return n.GetParamRef() != nil }

func isAnd(n *pg.Node) bool { return n.GetBoolExpr().GetBoolop() == pg.BoolExprType_AND_EXPR }

// isAnyOrAll reports whether an operator has an array on its right, as in "x = ANY ($1)".
func isAnyOrAll(e *pg.A_Expr) bool {
	return e.GetKind() == pg.A_Expr_Kind_AEXPR_OP_ANY || e.GetKind() == pg.A_Expr_Kind_AEXPR_OP_ALL
}

// isSetOperation reports whether a query is a UNION, an INTERSECT or an EXCEPT.
func isSetOperation(query *pg.SelectStmt) bool { return query.GetOp() != pg.SetOperation_SETOP_NONE }

func isWindowCall(n *pg.Node) bool { return n.GetFuncCall().GetOver() != nil }

// isAggregateCall reports whether a node calls an aggregate of the allow-list, without a window.
func isAggregateCall(n *pg.Node) bool {
	return cacheableFunctions[calledName(n)].isAggregate && !isWindowCall(n)
}

// isLookup reports whether the server may search the list of tables to compute an expression.
func isLookup(n *pg.Node) bool {
	name := calledName(n)
	return name == "to_regclass" || name == "pg_identify_object" || castType(n) == "regclass"
}

// hasOtherCollation reports whether a node is a COLLATE with any collation but the default one.
func hasOtherCollation(n *pg.Node) bool {
	collated := n.GetCollateClause()
	return collated != nil && lastName(collated.Collname) != "default"
}

// isStar reports whether a reference, which may be nil, is * or alias.*.
func isStar(ref *pg.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// hasStar reports whether a query's select list has * or alias.*.
func hasStar(query *pg.SelectStmt) bool {
	return slices.ContainsFunc(query.TargetList, func(target *pg.Node) bool {
		return isStar(target.GetResTarget().Val.GetColumnRef())
	})
}

// nameIn returns one part of a qualified name, in lower case. It is empty for a star.
func nameIn(part *pg.Node) string { return strings.ToLower(part.GetString_().GetSval()) }

// lastName returns the last part of a qualified name, in lower case: the c of a.b.c.
func lastName(parts []*pg.Node) string {
	if len(parts) == 0 {
		return ""
	}
	return nameIn(parts[len(parts)-1])
}

// qualifierOf returns the last part but one of a qualified name, in lower case: the b of a.b.c.
// It is empty for a name of one part.
func qualifierOf(parts []*pg.Node) string {
	if len(parts) < 2 {
		return ""
	}
	return nameIn(parts[len(parts)-2])
}

// calledName returns the name of the function that a node calls. It is empty if the node is not a call.
func calledName(n *pg.Node) string { return lastName(n.GetFuncCall().GetFuncname()) }

// castType returns the name of the type to which a node casts. It is empty if the node is not a cast.
func castType(n *pg.Node) string { return lastName(n.GetTypeCast().GetTypeName().GetNames()) }

// isBuiltIn reports whether the name of a function, operator or type has no schema, or one of the system's.
func isBuiltIn(name []*pg.Node) bool {
	return len(name) == 1 || (len(name) == 2 && isSystemSchema(qualifierOf(name)))
}

// aliasOf returns the name by which a query refers to a FROM item: its alias, or without one its own name.
func aliasOf(name string, alias *pg.Alias) string {
	return strings.ToLower(cmp.Or(alias.GetAliasname(), name))
}

// textTypes are the types that hold a text without padding it.
var textTypes = wordSet(`text varchar name`)

// isPlainText reports whether a cast to a type leaves a text as it is. varchar(3), for example, does not.
func isPlainText(t *pg.TypeName) bool {
	return isBuiltIn(t.Names) && textTypes[lastName(t.Names)] && len(t.Typmods) == 0 && !isArray(t)
}

func isArray(t *pg.TypeName) bool { return len(t.ArrayBounds) > 0 }

// withoutTextCasts returns the x of an expression such as x::text::varchar.
func withoutTextCasts(n *pg.Node) *pg.Node {
	for {
		cast := n.GetTypeCast()
		if cast == nil || !isPlainText(cast.TypeName) {
			return n
		}
		n = cast.Arg
	}
}

// withoutCaseChanges returns the x of an expression such as lower(x::text). It looks through lower, upper
// and casts to text.
func withoutCaseChanges(n *pg.Node) *pg.Node {
	n = withoutTextCasts(n)
	name := calledName(n)
	if (name == "lower" || name == "upper") && len(n.GetFuncCall().Args) == 1 {
		return withoutCaseChanges(n.GetFuncCall().Args[0])
	}
	return n
}

// withoutNumberCasts returns the x of an expression such as x::int8::oid.
func withoutNumberCasts(n *pg.Node) *pg.Node {
	for slices.Contains([]string{"oid", "int4", "int8"}, castType(n)) {
		n = n.GetTypeCast().Arg
	}
	return n
}

// defaultColumnName returns a name for a column that has no alias. It need not be the server's name, but two
// columns that a server would name alike get the same one.
func defaultColumnName(n *pg.Node) string {
	switch {
	case n.GetColumnRef() != nil:
		return lastName(n.GetColumnRef().Fields)
	case n.GetTypeCast() != nil:
		return defaultColumnName(n.GetTypeCast().Arg)
	}
	return cmp.Or(calledName(n), "?column?")
}

// hasFixedType reports whether an expression has the same type whatever the values of its parameters are.
func hasFixedType(n *pg.Node) bool {
	switch {
	case n.GetBoolExpr() != nil, n.GetTypeCast() != nil:
		return true
	case n.GetSubLink() != nil:
		return true // The subquery's own select list is checked when it is visited.
	case n.GetAExpr() != nil:
		return comparisonOperators[lastName(n.GetAExpr().Name)]
	case n.GetCaseExpr() != nil:
		return hasConstantResults(n.GetCaseExpr())
	}
	return false
}

// hasConstantResults reports whether a CASE has a constant after each THEN and after ELSE.
func hasConstantResults(c *pg.CaseExpr) bool {
	for _, when := range c.Args {
		if when.GetCaseWhen().Result.GetAConst() == nil {
			return false
		}
	}
	return c.Defresult.GetAConst() != nil
}

// wordAt returns the index of the first word that begins at or after a node's location. It is len(words) if
// there is no such word.
func wordAt(words sqltext.Words, location int32) int {
	i, _ := slices.BinarySearchFunc(words, int(location), func(w sqltext.Word, offset int) int {
		return w.Start - offset
	})
	return i
}

// hasSymbolAt reports whether there is a word with the given index, and it is the given symbol.
func hasSymbolAt(words sqltext.Words, i int, symbol byte) bool {
	return i < len(words) && words[i].Symbol == symbol
}

// makeName returns the nodes for the parts of a qualified name.
func makeName(parts ...string) []*pg.Node {
	nodes := make([]*pg.Node, len(parts))
	for i, part := range parts {
		nodes[i] = pg.MakeStrNode(part)
	}
	return nodes
}

// makeColumnRef returns a reference to the column whose name has the given parts.
func makeColumnRef(parts ...string) *pg.Node { return pg.MakeColumnRefNode(makeName(parts...), 0) }

// makeSelectItem returns "value AS name" for a select list.
func makeSelectItem(value *pg.Node, name string) *pg.Node {
	return pg.MakeResTargetNodeWithNameAndVal(name, value, 0)
}

func makeCall(call *pg.FuncCall) *pg.Node { return &pg.Node{Node: &pg.Node_FuncCall{FuncCall: call}} }

func makeQuery(query *pg.SelectStmt) *pg.Node {
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}
}

// deparse turns a query's tree back into SQL.
func deparse(query *pg.SelectStmt) (string, error) {
	sql, err := pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: makeQuery(query)}}})
	if err != nil {
		return "", fmt.Errorf("write a statement: %w", err)
	}
	return sql, nil
}
