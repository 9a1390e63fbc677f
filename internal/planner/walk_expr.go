package planner

import (
	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// expr walks an expression, and returns its kind.
func (w walker) expr(n *pg.Node, at site) kind {
	if n.GetNode() == nil {
		return kindNull
	}
	first, before := len(w.nodes), w.findings
	w.nodes = append(w.nodes, n)
	if isLookup(n) {
		w.lookups = append(w.lookups, lookup{n, at.unmapped})
	}
	k := w.mappedExpr(n, at)
	w.spans[n] = span{first, len(w.nodes)}
	w.blame(before, func() string { return nameOfExpr(n) })
	return k
}

// value walks an expression whose value matters.
func (w walker) value(n *pg.Node, at site) kind { return w.reveal(w.expr(n, at)) }

// boolean walks an expression that has to be one. n may be nil.
func (w walker) boolean(n *pg.Node, at site) {
	if w.value(n, at) == kindText {
		w.convert(false, at)
	}
}

// reveal notes that a value matters, and not only what it equals.
func (w walker) reveal(k kind) kind {
	if w.match(k); k == kindOID {
		w.usesOIDs = true
		return kindOther
	}
	return k
}

// match notes that a value is only tested for equality with others of its kind.
func (w walker) match(k kind) {
	if k == kindData {
		w.refuse(reason.DataColumn)
	}
}

// unify returns the kind of a column that is fed from two expressions.
func (w walker) unify(x, y kind, at site) kind { return w.unifyGiven(false, x, y, at) }

// unifyGiven is unify, where textConverts may say that a text on one side is sure to convert to the other.
func (w walker) unifyGiven(textConverts bool, x, y kind, at site) kind {
	switch {
	case x == y, y == kindNull:
		return x
	case x == kindNull:
		return y
	}
	w.reveal(x)
	w.reveal(y)
	w.convert(textConverts || !x.isText() && !y.isText(), at)
	return kindOther
}

func (w walker) unifyAll(list []*pg.Node, at site) kind {
	k := kindNull
	for _, n := range list {
		k = w.unify(k, w.expr(n, at), at)
	}
	return k
}

// mappedExpr has the expressions in which duckgres looks for catalog relations.
func (w walker) mappedExpr(node *pg.Node, at site) kind {
	switch n := node.Node.(type) {
	case *pg.Node_AConst:
		if n.AConst.Isnull {
			return kindNull
		} else if n.AConst.GetSval() != nil {
			return kindText
		}
	case *pg.Node_ParamRef:
		if n.ParamRef.Number < 1 {
			w.refuse(reason.Unsupported)
		}
		return kindText
	case *pg.Node_ColumnRef:
		return w.columnRef(n.ColumnRef, at)
	case *pg.Node_AExpr:
		return w.operator(n.AExpr, at)
	case *pg.Node_BoolExpr:
		for _, arg := range n.BoolExpr.Args {
			w.boolean(arg, at)
		}
	case *pg.Node_NullTest:
		w.match(w.expr(n.NullTest.Arg, at))
	case *pg.Node_TypeCast:
		return w.cast(n.TypeCast, at)
	case *pg.Node_FuncCall:
		return w.call(n.FuncCall, at)
	case *pg.Node_SqlvalueFunction:
		if n.SqlvalueFunction.Op < pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE { // Those read the clock.
			w.refuse(reason.Volatile)
		}
		return kindText
	case *pg.Node_CaseExpr:
		return w.caseExpr(n.CaseExpr, at)
	case *pg.Node_CoalesceExpr:
		return w.unifyAll(n.CoalesceExpr.Args, at)
	case *pg.Node_SubLink:
		return w.subLink(node, at)
	default:
		return w.unmappedExpr(node, at.whereUnmapped())
	}
	return kindOther
}

// unmappedExpr has the others.
func (w walker) unmappedExpr(node *pg.Node, at site) kind {
	switch n := node.Node.(type) {
	case *pg.Node_BooleanTest:
		w.boolean(n.BooleanTest.Arg, at)
	case *pg.Node_AArrayExpr:
		if w.reveal(w.unifyAll(n.AArrayExpr.Elements, at)) == kindText {
			return kindTexts
		}
	case *pg.Node_CollateClause:
		if lastName(n.CollateClause.Collname) != "default" {
			w.mayBeRejected()
		}
		return w.value(n.CollateClause.Arg, at)
	case *pg.Node_MinMaxExpr:
		return w.reveal(w.unifyAll(n.MinMaxExpr.Args, at))
	case *pg.Node_RowExpr:
		if w.reveal(w.unifyAll(n.RowExpr.Args, at)) == kindText {
			return kindTexts
		}
		w.convert(false, at)
	case *pg.Node_AIndirection:
		return w.indirection(n.AIndirection, at)
	default:
		w.unknown(node, at)
	}
	return kindOther
}

func (w walker) indirection(n *pg.A_Indirection, at site) kind {
	w.mayBeRejected()
	whole := w.value(n.Arg, at)
	for _, step := range n.Indirection {
		if index := step.GetAIndices(); index != nil {
			w.value(index.Lidx, at)
			w.value(index.Uidx, at)
		} else if field := nameIn(step); field != "x" && field != "n" {
			// Those are _pg_expandarray's. To PostgreSQL any other name can be a function.
			w.refuse(reason.Unsupported)
		}
	}
	if index := n.Indirection[0].GetAIndices(); whole == kindTexts && len(n.Indirection) == 1 && index != nil && !index.IsSlice {
		return kindText
	}
	return kindOther
}

func (w walker) caseExpr(c *pg.CaseExpr, at site) kind {
	var results []*pg.Node
	subject := w.expr(c.Arg, at)
	for _, n := range c.Args {
		when := n.GetCaseWhen()
		if c.Arg == nil {
			w.boolean(when.Expr, at)
		} else {
			w.match(w.unify(subject, w.expr(when.Expr, at), at))
		}
		results = append(results, when.Result)
	}
	return w.unifyAll(append(results, c.Defresult), at)
}

func (w walker) subLink(node *pg.Node, at site) kind {
	l := node.GetSubLink()
	if l.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		at.inExists = true
		w.statement(l.Subselect, asProof, at)
		return kindOther
	}
	k := kindNull
	for _, c := range w.statement(l.Subselect, asInput, at) {
		k = w.unify(k, c.kind, at)
	}
	switch l.SubLinkType {
	case pg.SubLinkType_EXPR_SUBLINK:
		w.scalars = append(w.scalars, scalarQuery{node, at})
		return k
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		k = w.unify(w.expr(l.Testexpr, at), k, at)
		if op := lastName(l.OperName); op == "" || op == "=" { // It is IN, or = ANY.
			w.match(k)
			return kindOther
		} else if !comparisons[op] || !builtIn(l.OperName) {
			w.refuse(reason.Unsupported)
		}
	}
	w.reveal(k)
	return kindOther
}
