package planner

import (
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

var (
	comparisons = wordSet(`= <> < <= > >=`)
	likes       = wordSet(`~~ ~~* !~~ !~~*`)
	regexps     = wordSet(`~ ~* !~ !~*`)
	arithmetic  = wordSet(`+ - * / % & | << >> || @> <@ && -> ->>`)
)

func (w walker) operator(e *pg.A_Expr, at site) kind {
	if !builtIn(e.Name) {
		w.refuse(reason.Volatile)
	}
	op := lastName(e.Name)
	if e.Lexpr == nil { // a prefix operator
		w.mayFail(at)
		if !arithmetic[op] {
			w.refuse(reason.Unsupported)
		}
		return w.value(e.Rexpr, at)
	}

	left := w.expr(e.Lexpr, at)
	var right kind
	switch list := e.Rexpr.GetList(); {
	case list != nil: // IN, BETWEEN
		right = w.unifyAll(list.Items, at)
	case e.Kind == pg.A_Expr_Kind_AEXPR_OP_ANY, e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL:
		if right = w.expr(e.Rexpr, at); right == kindTexts {
			right = kindText
		} else {
			w.mayBeRejected() // such as a parameter that is no array
		}
	default:
		right = w.expr(e.Rexpr, at)
	}

	if op == "=" && e.Kind != pg.A_Expr_Kind_AEXPR_NULLIF || likes[op] {
		w.noteComparison(e, left, right, at)
	}
	switch {
	case op == "=", op == "<>":
		if zero, ok := integer(e.Rexpr); !ok || zero != 0 || left != kindOID { // "no object" is 0 everywhere
			w.match(w.compare(left, right, e, at))
		}
		if e.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return left
		}
	case comparisons[op], strings.Contains(op, "between"):
		w.reveal(w.compare(left, right, e, at))
	case likes[op], regexps[op]:
		w.reveal(w.unify(left, right, at))
		if param := uncast(e.Rexpr).GetParamRef(); param != nil && regexps[op] && e.Kind == pg.A_Expr_Kind_AEXPR_OP {
			w.regexps = append(w.regexps, int(param.Number))
			w.mayBeRejected()
		} else if !safePattern(op, e) {
			w.mayFail(at)
		}
	case arithmetic[op]:
		if w.reveal(w.unify(left, right, at)) == kindText && op == "||" {
			return kindText
		}
		if op == "&" || op == "|" || op == ">>" || op == "||" {
			w.mayBeRejected()
		} else {
			w.mayFail(at)
		}
	default:
		w.refuse(reason.Unsupported)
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
