package planner

import (
	"strings"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file has the bounds that keep any text from crashing the planner or keeping it busy.

// maxLength is the length in bytes of the longest text that is parsed.
const maxLength = 60 << 10

// The parser is C code that recurses once for each operator, and running out of stack there ends the
// process. These bounds keep it far from that.
const (
	// maxOperators bounds the number of tokens other than constants, parameters and commas.
	maxOperators = 2000
	// maxDepth bounds the nesting of parentheses and brackets.
	maxDepth = 64
)

// whyNotToParse returns a reason if a text is unsafe to give to the parser, or if the removal of its
// comments may have changed its meaning.
func whyNotToParse(sql string, words sqltext.Words) reason.Reason {
	if !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0 {
		return reason.Unparsed
	}
	operators := 0
	depth := 0
	for i, w := range words {
		switch {
		case w.Kind == sqltext.String && i > 0 && words[i-1].Kind == sqltext.String:
			// SQL joins two strings that have a line break between them, and a comment there can matter.
			return reason.Unsupported
		case w.Kind == sqltext.String, w.Kind == sqltext.Number, w.Kind == sqltext.Param, w.Symbol == ',':
			continue
		case w.Symbol == '(', w.Symbol == '[':
			depth++
		case w.Symbol == ')', w.Symbol == ']':
			depth--
		}
		operators++
		if operators > maxOperators || depth > maxDepth {
			return reason.TooComplex
		}
	}
	return ""
}

// A budget is the work that planning one text may still do. A unit is about one column that is copied or
// compared. A short text can need a lot of work: "SELECT * FROM q a, q b" doubles the columns of q, and can
// be nested. So a step whose work can grow much faster than the text has to spend from the budget.
type budget int

const (
	// maxWork is the budget for one text. Using it up takes some tens of milliseconds, and at most about 50 MB.
	maxWork = 400_000
	// reflectionCost is the price of looking at one node of the tree by reflection.
	reflectionCost = 4
)

// overBudget is the value of the panic that ends planning when the budget is used up.
type overBudget struct{}

// spend takes some units from the budget. If there are too few, it panics, and withinBudget recovers.
// That spares every step of the visit an error result.
func (b *budget) spend(units int) {
	*b -= budget(units)
	if *b < 0 {
		panic(overBudget{})
	}
}

// withinBudget calls plan with a full budget, and reports whether it finished before that was used up.
func withinBudget(plan func(*budget)) (finished bool) {
	defer func() {
		cause := recover()
		if cause != nil && cause != (overBudget{}) {
			panic(cause)
		}
	}()
	plan(new(budget(maxWork)))
	return true
}
