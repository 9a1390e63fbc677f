package rewrite

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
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
	case to == "regproc": // Drivers compare this one with typinput, and both are text to duckgres.
		return strings.HasSuffix(literal.GetSval(), "array_in")
	case to == "regclass":
		return from == kindOID && c.Arg.GetColumnRef() != nil
	case wideNumbers[to] && from == kindText:
		return b.takenAsNumber(c.Arg)
	}
	return characters[to] || wideNumbers[to] && len(c.TypeName.Typmods) == 0
}

// isFixedSeries reports whether c counts up between two numbers that come from neither a row nor
// a parameter, as drivers do to number the schemas of the search path.
func (b *binder) isFixedSeries(c *pg.FuncCall) bool {
	return lastName(c.Funcname) == "generate_series" && len(c.Args) == 2 && !b.contains(c, func(m proto.Message) bool {
		switch n := m.(type) {
		case *pg.ColumnRef, *pg.ParamRef, *pg.SubLink:
			return true
		case *pg.A_Const:
			return n.GetIval() == nil && n.GetBoolval() == nil
		}
		return false
	})
}
