package planner

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// label returns the whole statement on one line, with a question mark for each constant.
// It ends early only where it is in doubt which of the rest is inside a constant.
func label(sql string, words sqltext.Words) string {
	var b strings.Builder
	done := 0 // the text before this offset has been dealt with
	for i, w := range words {
		if w.End <= done {
			continue
		}
		if i > 0 && w.Start > done {
			b.WriteByte(' ')
		}
		if endsInDoubt(sql, words, i) {
			b.WriteString("? …")
			break
		}
		if end, ok := constantAt(sql, words, i); ok && w.Start >= done {
			b.WriteByte('?')
			done = end
		}
		if done < w.End {
			b.WriteString(sql[max(w.Start, done):w.End])
			done = w.End
		}
	}
	return b.String()
}

// number matches a numeric constant in any spelling. The lexer's own numbers stop at the first
// letter, because servers differ on what follows, and it may be a keyword that has an effect.
var number = regexp.MustCompile(`^(?i:0x[\da-f_]+|0[ob][\d_]+|[\d.][\d._]*(?:e[+-]?\d[\d_]*)?)`)

// constantAt returns the end of the constant that begins with words[i], if one does.
func constantAt(sql string, words sqltext.Words, i int) (end int, ok bool) {
	w := words[i]
	touches := func(n int, kind sqltext.Kind) bool {
		return i+n < len(words) && words[i+n].Kind == kind && words[i+n].Start == words[i+n-1].End
	}
	switch {
	case w.Kind == sqltext.String:
		return w.End, true
	case w.Kind == sqltext.Number, w.Symbol == '.' && touches(1, sqltext.Number):
		return w.Start + len(number.FindString(sql[w.Start:])), true
	case (w.Is("b") || w.Is("x") || w.Is("n")) && touches(1, sqltext.String):
		return words[i+1].End, true
	case w.Is("u") && touches(1, sqltext.Symbol) && words[i+1].Symbol == '&' && touches(2, sqltext.String):
		return words[i+2].End, true
	case w.Is("true"), w.Is("false"):
		inTest := i > 0 && words[i-1].Is("is") || i > 1 && words[i-2].Is("is") && words[i-1].Is("not")
		return w.End, !inTest
	}
	return 0, false
}

// endsInDoubt reports whether words[i] may not end where its writer meant it to: it is a name
// that is left open, or a string that goes on if a backslash escapes its quote.
func endsInDoubt(sql string, words sqltext.Words, i int) bool {
	switch w, text := words[i], sql[words[i].Start:words[i].End]; {
	case w.Kind == sqltext.Quoted:
		return strings.Count(text, `"`)%2 == 1
	case w.Kind != sqltext.String || text[0] != '\'', i > 0 && words[i-1].Is("escape"):
		return false
	default:
		return strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\'`)
	}
}
