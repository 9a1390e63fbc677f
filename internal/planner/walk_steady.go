package planner

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file has the walk's part in Reach.Steady. Over another source of the same rows the server
// may choose another plan, and with it apply an expression to rows that it would otherwise have
// filtered out first. So an expression that some value makes fail is harmless only where it meets
// the same rows under every plan: in the outermost select list.

// mayFail notes an expression that fails for some values.
func (f *findings) mayFail(at site) {
	f.fallible, f.failsOnRows, f.unsteady = true, true, f.unsteady || !at.onResultRows
}

// mayBeRejected notes an expression that the server accepts or rejects whatever the rows are.
func (f *findings) mayBeRejected() { f.fallible = true }

// convert notes a conversion, which fails for some values unless it is steady.
func (f *findings) convert(steady bool, at site) {
	if f.fallible, f.converts = true, true; !steady {
		f.mayFail(at)
	}
}

var (
	digits         = regexp.MustCompile(`^\d{1,9}$`)
	booleanColumns = regexp.MustCompile(`^(att|rel|ind|typ)(is|has|notnull)`)
	booleans       = wordSet(`t f true false`)
	wideNumbers    = wordSet(`int4 int8 oid numeric float4 float8`)
	characters     = wordSet(`text varchar name bpchar char`)
)

// takeAsNumber reports whether n is text that is sure to convert to a number. A parameter is
// taken for one, and noted for whoever knows its value.
func (w walker) takeAsNumber(n *pg.Node) bool {
	if list := n.GetList(); list != nil {
		all := true
		for _, item := range list.Items {
			all = w.takeAsNumber(item) && all
		}
		return all
	}
	if param := uncast(n).GetParamRef(); param != nil {
		w.numbers = append(w.numbers, int(param.Number))
		return true
	}
	text, _ := literal(uncast(n))
	return digits.MatchString(text)
}

// compare is unify for the two sides of an operator.
func (w walker) compare(left, right kind, e *pg.A_Expr, at site) kind {
	if (left == kindText) == (right == kindText) || left == kindNull || right == kindNull {
		return w.unify(left, right, at)
	}
	text, other := e.Rexpr, e.Lexpr
	if left == kindText {
		text, other = other, text
	}
	value, _ := literal(text)
	return w.unifyGiven(w.takeAsNumber(text) || booleans[value] && booleanColumns.MatchString(outputName(other)), left, right, at)
}

// castIsSteady reports whether no value of the given kind makes a cast fail on duckgres, and notes what that assumes.
func (w walker) castIsSteady(c *pg.TypeCast, from kind, at site) bool {
	to := lastName(c.TypeName.Names)
	text, isLiteral := literal(uncast(c.Arg))
	switch {
	case from == kindNull:
		return true
	case len(c.TypeName.ArrayBounds) > 0:
		return characters[to] && (from == kindTexts || isLiteral)
	case to == "regclass" && isLiteral:
		// duckgres makes this a subquery, which fails if two relations have that very name.
		if !strings.ContainsAny(text, `."`) && !strings.HasPrefix(text, "pg_") && !at.onResultRows {
			w.unique = append(w.unique, text)
		}
		return true
	case to == "regclass" && lastName(c.Arg.GetTypeCast().GetTypeName().GetNames()) == "text" && uncast(c.Arg).GetParamRef() != nil:
		w.regclasses = append(w.regclasses, int(uncast(c.Arg).GetParamRef().Number))
		return true
	case to == "regproc": // Drivers compare this one with typinput, and both are text to duckgres.
		return strings.HasSuffix(text, "array_in")
	case to == "regclass":
		return from == kindOID && c.Arg.GetColumnRef() != nil
	case wideNumbers[to] && from == kindText:
		return w.takeAsNumber(c.Arg)
	}
	return characters[to] || wideNumbers[to] && len(c.TypeName.Typmods) == 0
}
