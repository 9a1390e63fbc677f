package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// expr visits an expression, which may be nil, and returns its kind. The caller has to record what becomes
// of the result, with noteValueUsed or noteEqualityTest, or else pass the kind on.
func (v visitor) expr(n *pg.Node, at site) kind {
	if n.GetNode() == nil {
		return kindNull
	}
	before := v.findings
	first := len(v.expressions)
	v.expressions = append(v.expressions, n)
	if isLookup(n) {
		v.lookups = append(v.lookups, lookup{node: n, untranslated: at.untranslated})
	}

	k := v.translatedExpr(n, at)

	v.spans[n] = span{first, len(v.expressions)}
	v.noteCulprit(before, func() string { return describeExpr(n) })
	return k
}

// value visits an expression whose value matters to the answer, and returns its kind.
func (v visitor) value(n *pg.Node, at site) kind {
	return v.noteValueUsed(v.expr(n, at))
}

// boolean visits an expression that is used as a truth value. It may be nil.
func (v visitor) boolean(n *pg.Node, at site) {
	k := v.value(n, at)
	if k == kindText { // "WHERE relname" converts a text to a boolean.
		v.noteRiskyConversion(at)
	}
}

// noteValueUsed records that a value of the given kind matters to the answer, as it does when it is shown,
// sorted or computed with. It returns the kind to go on with: an OID that has been recorded is a plain number.
func (v visitor) noteValueUsed(k kind) kind {
	v.noteEqualityTest(k)
	if k == kindOID {
		v.usesOIDs = true
		return kindOther
	}
	return k
}

// noteEqualityTest is for a value that is only tested for equality with others of its kind. If the value changes
// without DDL, as a row count does, the statement is not cached. For an OID nothing is recorded:
// "a.attrelid = c.oid" joins the same rows on every connection, whatever the numbers are.
func (v visitor) noteEqualityTest(k kind) {
	if k == kindData {
		v.noteUncached(reason.DataColumn)
	}
}

// unify returns the kind to which the server brings two values that have to have one type, such as the
// branches of a CASE. If their kinds differ, it records the conversion.
func (v visitor) unify(x, y kind, at site) kind {
	switch {
	case x == y, y == kindNull:
		return x
	case x == kindNull:
		return y
	}
	v.noteValueUsed(x)
	v.noteValueUsed(y)
	if x.isText() || y.isText() {
		v.noteRiskyConversion(at)
	} else {
		v.noteSafeConversion()
	}
	return kindOther
}

// exprsOfOneType visits expressions that the server brings to one type, and returns the kind of that type.
func (v visitor) exprsOfOneType(list []*pg.Node, at site) kind {
	k := kindNull
	for _, n := range list {
		k = v.unify(k, v.expr(n, at), at)
	}
	return k
}

// translatedExpr has a case for each sort of expression inside which duckgres looks for catalog relations
// to translate. It hands all other sorts to overlookedExpr.
func (v visitor) translatedExpr(node *pg.Node, at site) kind {
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		return kindOfConstant(n.AConst)
	case *pg.Node_ParamRef:
		if n.ParamRef.Number < 1 {
			v.noteUncached(reason.Unsupported)
		}
		return kindText
	case *pg.Node_ColumnRef:
		return v.columnRef(n.ColumnRef, at)
	case *pg.Node_AExpr:
		return v.operator(n.AExpr, at)
	case *pg.Node_BoolExpr:
		for _, arg := range n.BoolExpr.Args {
			v.boolean(arg, at)
		}
		return kindOther
	case *pg.Node_NullTest:
		v.noteEqualityTest(v.expr(n.NullTest.Arg, at))
		return kindOther
	case *pg.Node_TypeCast:
		return v.cast(n.TypeCast, at)
	case *pg.Node_FuncCall:
		return v.call(n.FuncCall, at)
	case *pg.Node_SqlvalueFunction:
		// The parser numbers CURRENT_DATE and the others that read the clock before CURRENT_ROLE.
		if n.SqlvalueFunction.Op < pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE {
			v.noteUncached(reason.Volatile)
		}
		if slices.Contains(userKeywords, n.SqlvalueFunction.Op) {
			v.showsUser = true
		}
		return kindText
	case *pg.Node_CaseExpr:
		return v.caseExpr(n.CaseExpr, at)
	case *pg.Node_CoalesceExpr:
		return v.exprsOfOneType(n.CoalesceExpr.Args, at)
	case *pg.Node_SubLink:
		return v.subqueryInExpr(node, at)
	default:
		return v.overlookedExpr(node, at.overlooked())
	}
}

// overlookedExpr visits the sorts of expression inside which duckgres does not translate catalog relations.
// In "ARRAY[(SELECT count(*) FROM pg_class)]", for example, pg_class is DuckDB's own view.
func (v visitor) overlookedExpr(node *pg.Node, at site) kind {
	switch n := node.Node.(type) {
	case *pg.Node_BooleanTest:
		v.boolean(n.BooleanTest.Arg, at)
		return kindOther
	case *pg.Node_AArrayExpr:
		elements := v.noteValueUsed(v.exprsOfOneType(n.AArrayExpr.Elements, at))
		if elements == kindText {
			return kindTexts
		}
		return kindOther
	case *pg.Node_CollateClause:
		if hasOtherCollation(node) { // The server may not have that collation.
			v.noteMayBeRejected()
		}
		return v.value(n.CollateClause.Arg, at)
	case *pg.Node_MinMaxExpr:
		return v.noteValueUsed(v.exprsOfOneType(n.MinMaxExpr.Args, at))
	case *pg.Node_RowExpr:
		fields := v.noteValueUsed(v.exprsOfOneType(n.RowExpr.Args, at))
		if fields == kindText {
			return kindTexts
		}
		v.noteRiskyConversion(at) // Comparing this row with another may convert any of its fields.
		return kindOther
	case *pg.Node_AIndirection:
		return v.indirection(n.AIndirection, at)
	default:
		v.unknown(node, at)
		return kindOther
	}
}

func kindOfConstant(c *pg.A_Const) kind {
	switch {
	case c.Isnull:
		return kindNull
	case c.GetSval() != nil:
		return kindText
	}
	return kindOther
}

// indirection visits an expression that takes a part of a value, such as a[1], a[1:2] or (a).x.
func (v visitor) indirection(n *pg.A_Indirection, at site) kind {
	v.noteMayBeRejected()
	whole := v.value(n.Arg, at)
	for _, step := range n.Indirection {
		index := step.GetAIndices()
		if index != nil {
			v.value(index.Lidx, at)
			v.value(index.Uidx, at)
			continue
		}
		// Drivers read the fields x and n of _pg_expandarray(). PostgreSQL may take any other (a).f for f(a).
		field := nameIn(step)
		if field != "x" && field != "n" {
			v.noteUncached(reason.Unsupported)
		}
	}

	index := n.Indirection[0].GetAIndices()
	takesOneElement := len(n.Indirection) == 1 && index != nil && !index.IsSlice
	if whole == kindTexts && takesOneElement {
		return kindText
	}
	return kindOther
}

// caseExpr visits "CASE WHEN condition THEN ..." or "CASE value WHEN other THEN ...".
func (v visitor) caseExpr(c *pg.CaseExpr, at site) kind {
	tested := v.expr(c.Arg, at)
	var results []*pg.Node
	for _, n := range c.Args {
		when := n.GetCaseWhen()
		if c.Arg == nil {
			v.boolean(when.Expr, at)
		} else {
			other := v.expr(when.Expr, at)
			v.noteEqualityTest(v.unify(tested, other, at))
		}
		results = append(results, when.Result)
	}
	results = append(results, c.Defresult)
	return v.exprsOfOneType(results, at)
}

// subqueryInExpr visits a subquery inside an expression, which the parser calls a SubLink: an EXISTS, an IN,
// an ANY or ALL, an ARRAY(...), or a scalar subquery.
func (v visitor) subqueryInExpr(node *pg.Node, at site) kind {
	subquery := node.GetSubLink()
	if subquery.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		at.inExists = true
		v.statement(subquery.Subselect, asProof, at)
		return kindOther
	}

	k := kindNull
	for _, c := range v.statement(subquery.Subselect, asInput, at) {
		k = v.unify(k, c.kind, at)
	}
	switch subquery.SubLinkType {
	case pg.SubLinkType_EXPR_SUBLINK:
		v.scalars = append(v.scalars, scalarQuery{node, at})
		return k
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		v.comparisonWithSubquery(subquery, k, at)
	default:
		v.noteValueUsed(k)
	}
	return kindOther
}

// comparisonWithSubquery visits the left side and the operator of "x IN (subquery)" or "x < ALL (subquery)".
// rows is the kind of the subquery's values.
func (v visitor) comparisonWithSubquery(subquery *pg.SubLink, rows kind, at site) {
	left := v.expr(subquery.Testexpr, at)
	k := v.unify(left, rows, at)
	op := lastName(subquery.OperName)
	if op == "" || op == "=" { // The parser gives an IN no operator.
		v.noteEqualityTest(k)
		return
	}
	if !comparisonOperators[op] || !isBuiltIn(subquery.OperName) {
		v.noteUncached(reason.Unsupported)
	}
	v.noteValueUsed(k)
}

// userKeywords give the name of the user who runs the statement.
var userKeywords = []pg.SQLValueFunctionOp{
	pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE,
	pg.SQLValueFunctionOp_SVFOP_CURRENT_USER,
	pg.SQLValueFunctionOp_SVFOP_SESSION_USER,
	pg.SQLValueFunctionOp_SVFOP_USER,
}
