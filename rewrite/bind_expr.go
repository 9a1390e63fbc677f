package rewrite

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

var (
	textTypes  = wordSet(`text varchar name`)
	oidTypes   = wordSet(`regclass regnamespace`)
	otherTypes = wordSet(`bool bpchar char int2 int4 int8 float4 float8 numeric oid regtype regproc json jsonb int2vector`)
)

// value binds an expression whose value matters.
func (b *binder) value(n *pg.Node, s *scope) kind { return b.reveal(b.expr(n, s)) }

// condition binds an optional expression that has to be a boolean.
func (b *binder) condition(n *pg.Node, s *scope) {
	if n != nil && b.value(n, s) == kindText {
		b.converts(false)
	}
}

// converts notes a conversion. Unless it is steady it fails for some values, and whether
// it meets one depends on the order of filters, which a stand-in need not keep.
func (b *binder) converts(steady bool) {
	if b.fallible, b.needsRealRelations = true, true; !steady {
		b.mayFail()
	}
}

// looksUpOID notes that the statement finds an object by itself, whose OID no
// stand-in shares.
func (b *binder) looksUpOID() { b.beyondNames, b.needsRealRelations = true, true }

// unify returns the kind of a column that is fed from two expressions.
func (b *binder) unify(x, y kind) kind {
	switch {
	case x == y, y == kindNull:
		return x
	case x == kindNull:
		return y
	}
	b.reveal(x)
	b.reveal(y)
	b.converts(!x.isText() && !y.isText())
	return kindOther
}

func (b *binder) unifyAll(list []*pg.Node, s *scope) kind {
	k := kindNull
	for _, n := range list {
		k = b.unify(k, b.expr(n, s))
	}
	return k
}

func (b *binder) expr(node *pg.Node, s *scope) kind {
	switch n := node.GetNode().(type) {
	case *pg.Node_AConst:
		return constantKind(n.AConst)
	case *pg.Node_ParamRef:
		b.params = append(b.params, n.ParamRef)
		if n.ParamRef.Number < 1 {
			b.refuse(Unsupported)
		}
		return kindText
	case *pg.Node_ColumnRef:
		return b.columnRef(n.ColumnRef, s)
	case *pg.Node_AExpr:
		return b.operator(n.AExpr, s)
	case *pg.Node_BoolExpr:
		for _, arg := range n.BoolExpr.Args {
			b.condition(arg, s)
		}
	case *pg.Node_NullTest:
		b.match(b.expr(n.NullTest.Arg, s))
	case *pg.Node_TypeCast:
		return b.cast(n.TypeCast, s)
	case *pg.Node_FuncCall:
		return b.call(n.FuncCall, s)
	case *pg.Node_SqlvalueFunction:
		if n.SqlvalueFunction.Op < pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE { // the clock
			b.refuse(Volatile)
		}
		return kindText
	case *pg.Node_CaseExpr:
		return b.caseExpr(n.CaseExpr, s)
	case *pg.Node_CoalesceExpr:
		return b.unifyAll(n.CoalesceExpr.Args, s)
	case *pg.Node_SubLink:
		return b.subLink(n.SubLink, s)
	default:
		return b.unmappedExpr(node, s)
	}
	return kindOther
}

// unmappedExpr binds the expressions that duckgres does not look into.
func (b *binder) unmappedExpr(node *pg.Node, s *scope) kind {
	b.unmapped++
	defer func() { b.unmapped-- }()
	switch n := node.GetNode().(type) {
	case *pg.Node_BooleanTest:
		b.condition(n.BooleanTest.Arg, s)
	case *pg.Node_AArrayExpr:
		if b.reveal(b.unifyAll(n.AArrayExpr.Elements, s)) == kindText {
			return kindTexts
		}
	case *pg.Node_CollateClause:
		if lastName(n.CollateClause.Collname) != "default" {
			b.mayBeRejected()
		}
		return b.value(n.CollateClause.Arg, s)
	case *pg.Node_MinMaxExpr:
		return b.reveal(b.unifyAll(n.MinMaxExpr.Args, s))
	case *pg.Node_RowExpr:
		if b.reveal(b.unifyAll(n.RowExpr.Args, s)) == kindText {
			return kindTexts
		}
		b.converts(false)
	case *pg.Node_AIndirection:
		return b.indirection(n.AIndirection, s)
	default:
		b.refuse(Unsupported)
	}
	return kindOther
}

func constantKind(c *pg.A_Const) kind {
	switch {
	case c.Isnull:
		return kindNull
	case c.GetSval() != nil:
		return kindText
	}
	return kindOther
}

func (b *binder) indirection(n *pg.A_Indirection, s *scope) kind {
	b.mayBeRejected()
	whole := b.value(n.Arg, s)
	for i, step := range n.Indirection {
		if index := step.GetAIndices(); index != nil {
			for _, bound := range []*pg.Node{index.Lidx, index.Uidx} {
				if bound != nil {
					b.value(bound, s)
				}
			}
		} else if field := lastName(n.Indirection[i : i+1]); field != "x" && field != "n" {
			// Those are _pg_expandarray's. To PostgreSQL any other name can be a function.
			b.refuse(Unsupported)
		}
	}
	if index := n.Indirection[0].GetAIndices(); whole == kindTexts && len(n.Indirection) == 1 && index != nil && !index.IsSlice {
		return kindText
	}
	return kindOther
}

// uncast looks through casts that leave text as it is.
func uncast(n *pg.Node) *pg.Node {
	for cast := n.GetTypeCast(); cast != nil && isPlainText(cast.TypeName); cast = n.GetTypeCast() {
		n = cast.Arg
	}
	return n
}

func isPlainText(t *pg.TypeName) bool {
	return builtIn(t.Names) && textTypes[lastName(t.Names)] && len(t.Typmods) == 0 && len(t.ArrayBounds) == 0
}

// builtIn reports whether a function, operator or type is named without a
// schema, or in one of the system's.
func builtIn(name []*pg.Node) bool {
	schema := lastName(name[:len(name)-1])
	return len(name) == 1 || len(name) == 2 && (schema == "pg_catalog" || schema == "information_schema")
}

func (b *binder) cast(c *pg.TypeCast, s *scope) kind {
	from := b.expr(c.Arg, s)
	name := lastName(c.TypeName.Names)
	if isPlainText(c.TypeName) {
		b.reveal(from)
		return kindText
	}
	countAsInteger := lastName(c.Arg.GetFuncCall().GetFuncname()) == "count" && (name == "int4" || name == "int8")
	if !countAsInteger || len(c.TypeName.ArrayBounds) > 0 {
		b.converts(b.castIsSteady(c, from))
	}
	switch {
	case !builtIn(c.TypeName.Names):
		b.refuse(Volatile)
	case from == kindNull && (name == "oid" || oidTypes[name]):
		return kindNull
	case from == kindOID && (name == "oid" || oidTypes[name]):
		b.findsAnything = b.findsAnything || name != "oid" && c.Arg.GetColumnRef() == nil
		return kindOID
	case from == kindText && oidTypes[name]:
		b.looksUpOID()
		b.findsByName(c.Arg)
		return kindOID
	case !textTypes[name] && !oidTypes[name] && !otherTypes[name]:
		b.refuse(Volatile) // 'now'::timestamp, or a type with a user's input function
	}
	switch b.reveal(from); {
	case characters[name] && len(c.TypeName.ArrayBounds) > 0:
		return kindTexts
	case characters[name]:
		return kindText
	}
	return kindOther
}

func (b *binder) call(c *pg.FuncCall, s *scope) kind {
	name := lastName(c.Funcname)
	f, known := functions[name]
	if name == "current_setting" && len(c.Args) == 1 {
		f, known = function{result: kindText}, fixedSettings[c.Args[0].GetAConst().GetSval().GetSval()]
	}
	if !known || !builtIn(c.Funcname) || c.Funcname[len(c.Funcname)-1].GetString_().GetSval() != name {
		b.refuse(Volatile)
	}
	if !known && !unfailingFunctions[name] || failingFunctions[name] && !b.isFixedSeries(c) {
		b.mayFail()
	} else if !f.total {
		b.mayBeRejected()
	}
	if f.result == kindOID {
		b.readsCatalog = true
		for _, arg := range c.Args {
			b.findsByName(arg)
		}
		b.findsAnything = b.findsAnything || name != "to_regclass"
	}
	if !known && name != "md5" && name != "current_setting" {
		f.result = kindOther
	}
	if f.aggregate || c.Over != nil {
		b.aggregated[s.stmt] = true
	}
	if name == "pg_table_is_visible" && len(c.Args) == 1 && c.Args[0].GetColumnRef() != nil && c.Over == nil {
		b.ignoredArgument(c.Args[0], s) // on duckgres it is true of any OID
		return f.result
	}
	if f.takesOID || f.result == kindOID {
		b.looksUpOID()
	}

	for i, arg := range c.Args {
		k := b.expr(arg, s)
		if i == 0 && comparesOID[name] {
			// The argument need not be the OID of a row that the statement is about.
			b.findsAnything = b.findsAnything || name != "format_type"
			if k == kindText && !b.takenAsNumber(arg) && !b.onResultRows {
				b.unsteady = true
			}
		}
		switch {
		case k == kindOID && (f.takesOID || name == "count"):
		case i == 0 && f.takesOID && !strings.HasPrefix(name, "has_") && arg.GetColumnRef() == nil:
			b.usesOIDs = true // it is given one
			b.match(k)
		default:
			b.reveal(k)
		}
	}
	b.whereUnmapped(func() {
		b.condition(c.AggFilter, s)
		for _, n := range c.AggOrder {
			b.value(b.sortKey(n), s)
		}
	})
	b.window(c.Over, s)
	return f.result
}

// ignoredArgument binds a column for which a stand-in need not supply the real value.
func (b *binder) ignoredArgument(n *pg.Node, s *scope) {
	needsRealRelations, beyondNames := b.needsRealRelations, b.beyondNames
	b.match(b.expr(n, s))
	b.needsRealRelations, b.beyondNames = needsRealRelations, beyondNames
}

func (b *binder) caseExpr(c *pg.CaseExpr, s *scope) kind {
	var results []*pg.Node
	subject := kindNull
	if c.Arg != nil {
		subject = b.expr(c.Arg, s)
	}
	for _, n := range c.Args {
		when := n.GetCaseWhen()
		if c.Arg == nil {
			b.condition(when.Expr, s)
		} else {
			b.match(b.unify(subject, b.expr(when.Expr, s)))
		}
		results = append(results, when.Result)
	}
	if c.Defresult != nil {
		results = append(results, c.Defresult)
	}
	return b.unifyAll(results, s)
}

func (b *binder) subLink(l *pg.SubLink, s *scope) kind {
	stmt := l.Subselect.GetSelectStmt()
	b.inExists[stmt] = l.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK
	unusual := b.unusualOutput
	columns := b.query(stmt, s)
	if b.inExists[stmt] {
		b.unusualOutput = unusual // its columns go nowhere
		return kindOther
	}
	k := kindNull
	for _, c := range columns {
		k = b.unify(k, c.kind)
	}
	switch l.SubLinkType {
	case pg.SubLinkType_EXPR_SUBLINK:
		oneRow := len(stmt.GetFromClause()) == 0 || b.aggregated[stmt] && len(stmt.GroupClause) == 0
		if !oneRow && b.findsOneRow(stmt) {
			b.mayBeRejected()
		} else if !oneRow || stmt.GetOp() != pg.SetOperation_SETOP_NONE || len(stmt.GetValuesLists()) > 1 {
			b.mayFail()
		}
		return k
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		k = b.unify(b.expr(l.Testexpr, s), k)
		if op := lastName(l.OperName); op == "" || op == "=" { // IN, = ANY
			b.match(k)
			return kindOther
		} else if !comparisons[op] || !builtIn(l.OperName) {
			b.refuse(Unsupported)
		}
	}
	b.reveal(k)
	return kindOther
}
