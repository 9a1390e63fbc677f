package rewrite

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

var (
	comparisons = wordSet(`= <> < <= > >=`)
	likes       = wordSet(`~~ ~~* !~~ !~~*`)
	regexps     = wordSet(`~ ~* !~ !~*`)
	arithmetic  = wordSet(`+ - * / % & | << >> || @> <@ && -> ->>`)
)

func (b *binder) operator(e *pg.A_Expr, s *scope) kind {
	if !builtIn(e.Name) {
		b.refuse(Volatile)
	}
	op := lastName(e.Name)
	if e.Lexpr == nil { // a prefix operator
		b.mayFail()
		if !arithmetic[op] {
			b.refuse(Unsupported)
		}
		return b.value(e.Rexpr, s)
	}

	left := b.expr(e.Lexpr, s)
	var right kind
	switch list := e.Rexpr.GetList(); {
	case list != nil: // IN, BETWEEN
		right = b.unifyAll(list.Items, s)
	case e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY, e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL:
		if right = b.expr(e.Rexpr, s); right == kindTexts {
			right = kindText
		} else {
			b.mayBeRejected() // such as a parameter that is no array
		}
	default:
		right = b.expr(e.Rexpr, s)
	}

	switch {
	case op == "=", op == "<>":
		if zero, ok := integer(e.Rexpr); !ok || zero != 0 || left != kindOID { // "no object" is 0 everywhere
			b.match(b.compare(left, right, e))
		}
		if e.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return left
		}
	case comparisons[op], strings.Contains(op, "between"):
		b.reveal(b.compare(left, right, e))
	case likes[op], regexps[op]:
		b.reveal(b.unify(left, right))
		if !safePattern(op, e) {
			b.mayFail()
		}
	case arithmetic[op]:
		if b.reveal(b.unify(left, right)) == kindText && op == "||" {
			return kindText
		}
		if op == "&" || op == "|" || op == ">>" || op == "||" {
			b.mayBeRejected()
		} else {
			b.mayFail()
		}
	default:
		b.refuse(Unsupported)
	}
	return kindOther
}

// safePattern reports whether matching against the right side of e cannot fail.
func safePattern(op string, e *pg.A_Expr) bool {
	if e.Kind == pg.A_Expr_Kind_AEXPR_SIMILAR {
		return false
	}
	pattern := uncast(e.Rexpr)
	if collated := pattern.GetCollateClause(); collated != nil { // as psql writes it
		pattern = collated.Arg
	}
	text := pattern.GetAConst().GetSval()
	if likes[op] { // only a last, lone escape character fails
		return pattern.GetParamRef() != nil || text != nil && !strings.HasSuffix(text.Sval, `\`)
	}
	_, err := regexp.Compile(text.GetSval()) // RE2, as in DuckDB
	return text != nil && err == nil
}
