package planner

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// These are the operators that a cached statement may use. The parser writes LIKE as ~~, and ILIKE as ~~*.
var (
	comparisonOperators = wordSet(`= <> < <= > >=`)
	likeOperators       = wordSet(`~~ ~~* !~~ !~~*`)
	regexpOperators     = wordSet(`~ ~* !~ !~*`)
	computingOperators  = wordSet(`+ - * / % & | << >> || @> <@ && -> ->>`)
)

// unfailingOperators are the computing operators that no value makes fail. The others can overflow, for example.
var unfailingOperators = wordSet(`& | >> ||`)

// operator visits an expression with an operator, and returns its kind. To the parser, IN with a list,
// BETWEEN, LIKE, IS DISTINCT FROM and NULLIF are operators too.
func (v visitor) operator(e *pg.A_Expr, at site) kind {
	if !isBuiltIn(e.Name) {
		v.noteUncached(reason.Volatile)
	}
	if e.Lexpr == nil {
		return v.prefixOperator(e, at)
	}
	left := v.expr(e.Lexpr, at)
	right := v.rightOperand(e, at)

	op := lastName(e.Name)
	isNullIf := e.Kind == pg.A_Expr_Kind_AEXPR_NULLIF
	if (op == "=" && !isNullIf) || likeOperators[op] {
		v.noteComparedKeys(e, left, right, at)
	}

	switch {
	case op == "=", op == "<>":
		v.equality(e, left, right, at)
		if isNullIf {
			return left
		}
	case comparisonOperators[op], strings.Contains(op, "between"):
		v.noteValueUsed(v.unifyCompared(e, left, right, at))
	case likeOperators[op], regexpOperators[op]:
		v.noteValueUsed(v.unify(left, right, at))
		v.pattern(op, e, at)
	case computingOperators[op]:
		return v.computation(op, left, right, at)
	default:
		v.noteUncached(reason.Unsupported)
	}
	return kindOther
}

// prefixOperator visits an expression such as -x.
func (v visitor) prefixOperator(e *pg.A_Expr, at site) kind {
	v.noteMayFailOnRows(at)
	if !computingOperators[lastName(e.Name)] {
		v.noteUncached(reason.Unsupported)
	}
	return v.value(e.Rexpr, at)
}

// rightOperand visits the right side of an operator. For a list or an array, it returns the elements' kind.
func (v visitor) rightOperand(e *pg.A_Expr, at site) kind {
	list := e.Rexpr.GetList()
	if list != nil { // IN and BETWEEN have a list.
		return v.exprsOfOneType(list.Items, at)
	}
	k := v.expr(e.Rexpr, at)
	if !isAnyOrAll(e) {
		return k
	}
	if k == kindTexts {
		return kindText
	}
	v.noteMayBeRejected() // In "= ANY ($1)", for example, the argument may not be an array.
	return k
}

// equality records what = or <> does with its two sides.
func (v visitor) equality(e *pg.A_Expr, left, right kind, at site) {
	// The OID 0 means "no object" on every connection, so "relnamespace <> 0" does not use an OID's value.
	number, isInteger := integer(e.Rexpr)
	if left == kindOID && isInteger && number == 0 {
		return
	}
	v.noteEqualityTest(v.unifyCompared(e, left, right, at))
}

// pattern records whether the pattern of a LIKE or a regular expression can make the statement fail.
func (v visitor) pattern(op string, e *pg.A_Expr, at site) {
	param := withoutTextCasts(e.Rexpr).GetParamRef()
	if param != nil && regexpOperators[op] && e.Kind == pg.A_Expr_Kind_AEXPR_OP {
		v.assumed.regexpParams = append(v.assumed.regexpParams, int(param.Number))
		v.noteMayBeRejected()
		return
	}
	if !isSafePattern(op, e) {
		v.noteMayFailOnRows(at)
	}
}

// isSafePattern reports whether the right side of a LIKE or a regular expression is sure to be a valid pattern.
func isSafePattern(op string, e *pg.A_Expr) bool {
	if e.Kind == pg.A_Expr_Kind_AEXPR_SIMILAR {
		return false
	}
	pattern := withoutTextCasts(e.Rexpr)
	collated := pattern.GetCollateClause()
	if collated != nil { // psql writes COLLATE after its patterns.
		pattern = collated.Arg
	}
	text, isLiteral := literal(pattern)

	if likeOperators[op] {
		// A LIKE pattern is invalid only if it ends in a backslash. The caller of Parse checks parameters for that.
		return isParam(pattern) || (isLiteral && !strings.HasSuffix(text, `\`))
	}
	_, err := regexp.Compile(text) // Go and DuckDB both use the syntax of RE2.
	return isLiteral && err == nil
}

// computation records what an operator such as + or || does with its two sides, and returns the result's kind.
func (v visitor) computation(op string, left, right kind, at site) kind {
	operands := v.noteValueUsed(v.unify(left, right, at))
	switch {
	case op == "||" && operands == kindText:
		return kindText
	case unfailingOperators[op]:
		v.noteMayBeRejected()
	default:
		v.noteMayFailOnRows(at)
	}
	return kindOther
}
