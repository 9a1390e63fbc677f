package planner

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// This file records how a statement can fail, from which its plan's CannotFail and Steady follow.
//
// When catproxy gives a statement another list of tables, the server may choose another query plan. It may
// then compute an expression for rows that it would otherwise have filtered out first:
//
//	SELECT 1 FROM pg_class WHERE relname LIKE '2%' AND relname::int > 2020
//
// So an expression that fails for some values makes the statement unsteady. The exception is the outermost
// select list and ORDER BY, which are computed for the same rows under every plan.

// noteMayFailOnRows records an expression that fails for some values, such as a division.
func (f *findings) noteMayFailOnRows(at site) {
	f.canFail = true
	f.failsOnRows = true
	if !at.onResultRows {
		f.unsteady = true
	}
}

// noteMayBeRejected records an expression that the server accepts or rejects whatever the rows hold, such as
// a collation that may not exist.
func (f *findings) noteMayBeRejected() { f.canFail = true }

// noteSafeConversion records a conversion to another type that no row can make fail.
func (f *findings) noteSafeConversion() {
	f.converts = true
	f.noteMayBeRejected()
}

// noteRiskyConversion records a conversion that fails for some values, as that of a text to a number does.
func (f *findings) noteRiskyConversion(at site) {
	f.converts = true
	f.noteMayFailOnRows(at)
}

var (
	// smallNumber matches the texts that are sure to fit into an int4.
	smallNumber = regexp.MustCompile(`^\d{1,9}$`)
	// booleanColumn matches the names of the catalog's boolean columns, such as attnotnull and relhasindex.
	booleanColumn = regexp.MustCompile(`^(att|rel|ind|typ)(is|has|notnull)`)
	// booleanTexts are the texts that are sure to convert to a boolean.
	booleanTexts = wordSet(`t f true false`)
	// wideNumberTypes are the types that are taken to hold any number in the catalog.
	wideNumberTypes = wordSet(`int4 int8 oid numeric float4 float8`)
	// characterTypes are the types of text, to which any value can be cast.
	characterTypes = wordSet(`text varchar name bpchar char`)
)

// assumeNumber reports whether a text, or each text in a list, is sure to convert to a number. It says yes
// for a parameter, and records that assumption for the caller of Parse, who knows the parameter's value.
func (v visitor) assumeNumber(n *pg.Node) bool {
	list := n.GetList()
	if list != nil {
		areAll := true
		for _, item := range list.Items { // The loop does not stop early, so that every parameter is recorded.
			isNumber := v.assumeNumber(item)
			areAll = areAll && isNumber
		}
		return areAll
	}
	n = withoutTextCasts(n)
	param := n.GetParamRef()
	if param != nil {
		v.assumed.numberParams = append(v.assumed.numberParams, int(param.Number))
		return true
	}
	text, _ := literal(n)
	return smallNumber.MatchString(text)
}

// unifyCompared returns the kind to which the server brings the two sides of a comparison. It knows that the
// texts in "c.oid = '16384'" and "attnotnull = 't'" convert without fail.
func (v visitor) unifyCompared(e *pg.A_Expr, left, right kind, at site) kind {
	var text, other *pg.Node
	switch {
	case left == kindText && right != kindText && right != kindNull:
		text, other = e.Lexpr, e.Rexpr
	case right == kindText && left != kindText && left != kindNull:
		text, other = e.Rexpr, e.Lexpr
	default:
		return v.unify(left, right, at)
	}

	isNumber := v.assumeNumber(text)
	if !isNumber && !isBooleanFor(other, text) {
		return v.unify(left, right, at)
	}
	v.noteValueUsed(left)
	v.noteValueUsed(right)
	v.noteSafeConversion()
	return kindOther
}

// isBooleanFor reports whether a column is one of the catalog's booleans, and a text is a valid value for it.
func isBooleanFor(column, text *pg.Node) bool {
	value, _ := literal(text)
	return booleanTexts[value] && booleanColumn.MatchString(defaultColumnName(column))
}

// noteCastFailure records whether a cast of a value of the given kind can fail on duckgres.
func (v visitor) noteCastFailure(c *pg.TypeCast, from kind, at site) {
	to := lastName(c.TypeName.Names)
	isCountToInteger := calledName(c.Arg) == "count" && (to == "int4" || to == "int8") && !isArray(c.TypeName)
	if isCountToInteger {
		return
	}
	isSafe := v.assumeSafeCast(c, from, at)
	if isSafe {
		v.noteSafeConversion()
	} else {
		v.noteRiskyConversion(at)
	}
}

// assumeSafeCast reports whether no value of the given kind can make a cast fail on duckgres. If that rests on
// an assumption about a parameter or the catalog, it records the assumption.
func (v visitor) assumeSafeCast(c *pg.TypeCast, from kind, at site) bool {
	to := lastName(c.TypeName.Names)
	text, isLiteral := literal(withoutTextCasts(c.Arg))
	switch {
	case from == kindNull:
		return true
	case isArray(c.TypeName):
		return characterTypes[to] && (from == kindTexts || isLiteral)
	case to == "regclass":
		return v.assumeSafeRegclass(c.Arg, from, at)
	case to == "regproc":
		// Drivers compare typinput with 'array_in'::regproc, and on duckgres both are text.
		return strings.HasSuffix(text, "array_in")
	case wideNumberTypes[to] && from == kindText:
		return v.assumeNumber(c.Arg)
	case wideNumberTypes[to]:
		return len(c.TypeName.Typmods) == 0 // A type such as numeric(2) is too narrow.
	}
	return characterTypes[to]
}

// assumeSafeRegclass reports whether the cast of an argument to regclass cannot fail on duckgres. duckgres
// turns the cast of a name into a scalar subquery, which fails if two relations have that name. So such
// a name is recorded as one that has to be unique.
func (v visitor) assumeSafeRegclass(arg *pg.Node, from kind, at site) bool {
	inner := withoutTextCasts(arg)
	if name, ok := literal(inner); ok {
		isPlainUserName := !strings.ContainsAny(name, `."`) && !strings.HasPrefix(name, "pg_")
		if isPlainUserName && !at.onResultRows {
			v.assumed.uniqueNames = append(v.assumed.uniqueNames, name)
		}
		return true
	}
	param := inner.GetParamRef()
	if param != nil && castType(arg) == "text" {
		v.assumed.uniqueParams = append(v.assumed.uniqueParams, int(param.Number))
		return true
	}
	return from == kindOID && arg.GetColumnRef() != nil
}
