package rewrite

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file has the binder's part in Reach.Steady. Over another source of the same rows
// the server may choose another plan, and with it apply an expression to rows that it
// would otherwise have filtered out first. So an expression that some value makes fail is
// harmless only where it meets the same rows under every plan: in the outermost select list.

// mayFail notes an expression that fails for some values.
func (b *binder) mayFail() {
	b.fallible = true
	b.unsteady = b.unsteady || !b.onResultRows
}

// mayBeRejected notes an expression that the server accepts or rejects whatever the rows are.
func (b *binder) mayBeRejected() { b.fallible = true }

// onRows runs walk with onResultRows set to result.
func (b *binder) onRows(result bool, walk func()) {
	before := b.onResultRows
	b.onResultRows = result
	walk()
	b.onResultRows = before
}

var (
	digits         = regexp.MustCompile(`^\d{1,9}$`)
	booleanColumns = regexp.MustCompile(`^(att|rel|ind|typ)(is|has|notnull)`)
	booleans       = wordSet(`t f true false`)
)

// takenAsNumber reports whether n is text that is sure to convert to a number. If it is
// a parameter, that is left to whoever knows its value.
func (b *binder) takenAsNumber(n *pg.Node) bool {
	if list := n.GetList(); list != nil {
		all := true
		for _, item := range list.Items {
			all = b.takenAsNumber(item) && all
		}
		return all
	}
	if param := uncast(n).GetParamRef(); param != nil {
		b.numbers = append(b.numbers, int(param.Number))
		return true
	}
	return digits.MatchString(uncast(n).GetAConst().GetSval().GetSval())
}

// compare is unify for the two sides of an operator.
func (b *binder) compare(left, right kind, e *pg.A_Expr) kind {
	unsteady := b.unsteady
	k := b.unify(left, right)
	text, other := e.Rexpr, e.Lexpr
	if left == kindText {
		text, other = other, text
	}
	if (left == kindText) == (right == kindText) || left == kindNull || right == kindNull {
		return k
	}
	if b.takenAsNumber(text) || booleans[text.GetAConst().GetSval().GetSval()] && booleanColumns.MatchString(outputName(other)) {
		b.unsteady = unsteady
	}
	return k
}

var (
	wideNumbers = wordSet(`int4 int8 oid numeric float4 float8`)
	characters  = wordSet(`text varchar name bpchar char`)
)

// castIsSteady reports whether no value of the given kind makes a cast fail on duckgres.
func (b *binder) castIsSteady(c *pg.TypeCast, from kind) bool {
	to, literal := lastName(c.TypeName.Names), c.Arg.GetAConst().GetSval()
	switch {
	case from == kindNull:
		return true
	case len(c.TypeName.ArrayBounds) > 0:
		return characters[to] && (from == kindTexts || literal != nil)
	case to == "regclass" && literal != nil:
		// duckgres makes this a subquery, which fails if two relations have that very name.
		if !strings.ContainsAny(literal.Sval, `."`) && !strings.HasPrefix(literal.Sval, "pg_") && !b.onResultRows {
			b.unique = append(b.unique, literal.Sval)
		}
		return true
	case to == "regclass":
		return from == kindOID && c.Arg.GetColumnRef() != nil
	case wideNumbers[to] && from == kindText:
		return b.takenAsNumber(c.Arg)
	}
	return characters[to] || wideNumbers[to] && len(c.TypeName.Typmods) == 0
}

// findsOneRow reports whether stmt has at most one row, because of its limit or because
// it asks one relation for a row by its key.
func findsOneRow(stmt *pg.SelectStmt) bool {
	if limit, ok := integer(stmt.GetLimitCount()); ok && limit <= 1 {
		return true
	}
	if len(stmt.GetFromClause()) != 1 {
		return false
	}
	from := stmt.FromClause[0].GetRangeVar()
	name := from.GetRelname()
	if name != "pg_class" && name != "pg_namespace" {
		return false
	}
	if from.Alias != nil {
		name = strings.ToLower(from.Alias.Aliasname)
	}
	qualifier := func(n *pg.Node) (string, bool) {
		fields := n.GetColumnRef().GetFields()
		if len(fields) == 0 {
			return "", false
		}
		return lastName(fields[:len(fields)-1]), true
	}
	isKey := func(n *pg.Node) bool {
		q, isColumn := qualifier(n)
		return isColumn && (q == "" || q == name) && outputName(n) == "oid"
	}
	isOuter := func(n *pg.Node) bool {
		q, isColumn := qualifier(n)
		return isColumn && q != "" && q != name || n.GetAConst() != nil || n.GetParamRef() != nil
	}
	for _, term := range conjuncts(stmt.WhereClause) {
		e := term.GetAExpr()
		if e.GetKind() == pg.A_Expr_Kind_AEXPR_OP && lastName(e.Name) == "=" &&
			(isKey(e.Lexpr) && isOuter(e.Rexpr) || isKey(e.Rexpr) && isOuter(e.Lexpr)) {
			return true
		}
	}
	return false
}
