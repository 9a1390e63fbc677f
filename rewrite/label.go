package rewrite

import (
	"regexp"
	"strings"
)

// label returns the whole statement on one line, with a question mark for each constant.
// It ends early only where it is in doubt which of the rest is inside a constant.
func label(sql string, words []word) string {
	var b strings.Builder
	done := 0 // the text before this offset has been dealt with
	for i, w := range words {
		if w.end <= done {
			continue
		}
		if i > 0 && w.start > done {
			b.WriteByte(' ')
		}
		if endsInDoubt(sql, words, i) {
			b.WriteString("? …")
			break
		}
		if end, ok := constantAt(sql, words, i); ok && w.start >= done {
			b.WriteByte('?')
			done = end
		}
		if done < w.end {
			b.WriteString(sql[max(w.start, done):w.end])
			done = w.end
		}
	}
	return b.String()
}

// number matches a numeric constant in any spelling. The lexer's own numbers stop at the first
// letter, because servers differ on what follows, and it may be a keyword that has an effect.
var number = regexp.MustCompile(`^(?i:0x[\da-f_]+|0[ob][\d_]+|[\d.][\d._]*(?:e[+-]?\d[\d_]*)?)`)

// constantAt returns the end of the constant that begins with words[i], if one does.
func constantAt(sql string, words []word, i int) (end int, ok bool) {
	w := words[i]
	touches := func(n int, kind tokenKind) bool {
		return i+n < len(words) && words[i+n].kind == kind && words[i+n].start == words[i+n-1].end
	}
	switch {
	case w.kind == tokenString:
		return w.end, true
	case w.kind == tokenNumber, w.symbol == '.' && touches(1, tokenNumber):
		return w.start + len(number.FindString(sql[w.start:])), true
	case (w.is("b") || w.is("x") || w.is("n")) && touches(1, tokenString):
		return words[i+1].end, true
	case w.is("u") && touches(1, tokenSymbol) && words[i+1].symbol == '&' && touches(2, tokenString):
		return words[i+2].end, true
	case w.is("true"), w.is("false"):
		inTest := i > 0 && words[i-1].is("is") || i > 1 && words[i-2].is("is") && words[i-1].is("not")
		return w.end, !inTest
	}
	return 0, false
}

// endsInDoubt reports whether words[i] may not end where its writer meant it to: it is a name
// that is left open, or a string that goes on if a backslash escapes its quote.
func endsInDoubt(sql string, words []word, i int) bool {
	switch w, text := words[i], sql[words[i].start:words[i].end]; {
	case w.kind == tokenQuoted:
		return strings.Count(text, `"`)%2 == 1
	case w.kind != tokenString || text[0] != '\'', i > 0 && words[i-1].is("escape"):
		return false
	default:
		return strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\'`)
	}
}
