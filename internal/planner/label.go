package planner

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// label returns a statement on one line, with a question mark for each constant. Constants may be secrets, so
// the label ends early where it is in doubt whether the rest is inside one.
func label(sql string, words sqltext.Words) string {
	var b strings.Builder
	done := 0 // The text before this offset has been written or masked. A constant can span several words.
	for i, w := range words {
		if w.End <= done {
			continue
		}
		if i > 0 && w.Start > done {
			b.WriteByte(' ')
		}
		if hasDoubtfulEnd(sql, words, i) {
			b.WriteString("? …")
			break
		}
		if end, isConstant := endOfConstant(sql, words, i); isConstant && w.Start >= done {
			b.WriteByte('?')
			done = end
		}
		// A constant can end in the middle of a word: the lexer splits 2e3as into 2 and e3as.
		if done < w.End {
			b.WriteString(sql[max(w.Start, done):w.End])
			done = w.End
		}
	}
	return b.String()
}

// numericConstant matches a number in any spelling, such as 0x1F, 1_000 or 1.5e3. The lexer's own numbers stop at
// the first letter, because servers differ on what follows, and that may be a keyword which it must not miss.
var numericConstant = regexp.MustCompile(`^(?i:0x[\da-f_]+|0[ob][\d_]+|[\d.][\d._]*(?:e[+-]?\d[\d_]*)?)`)

// endOfConstant reports whether a constant begins at the word with the given index, and returns the offset at
// which it ends.
func endOfConstant(sql string, words sqltext.Words, i int) (end int, isConstant bool) {
	// adjoins reports whether word j is of some kind, and follows the word before it without a space.
	adjoins := func(j int, kind sqltext.Kind) bool {
		return j < len(words) && words[j].Kind == kind && words[j].Start == words[j-1].End
	}
	w := words[i]
	switch {
	case w.Kind == sqltext.String:
		return w.End, true
	case w.Kind == sqltext.Number, w.Symbol == '.' && adjoins(i+1, sqltext.Number):
		return w.Start + len(numericConstant.FindString(sql[w.Start:])), true
	case (w.Is("b") || w.Is("x") || w.Is("n")) && adjoins(i+1, sqltext.String):
		// This is a string with a prefix, such as X'1F'.
		return words[i+1].End, true
	case w.Is("u") && adjoins(i+1, sqltext.Symbol) && words[i+1].Symbol == '&' && adjoins(i+2, sqltext.String):
		// This is a string with Unicode escapes, such as U&'\0061'.
		return words[i+2].End, true
	case w.Is("true"), w.Is("false"):
		// In IS TRUE and IS NOT FALSE, the word is a part of the operator.
		followsIs := i >= 1 && words[i-1].Is("is")
		followsIsNot := i >= 2 && words[i-2].Is("is") && words[i-1].Is("not")
		return w.End, !followsIs && !followsIsNot
	}
	return 0, false
}

// hasDoubtfulEnd reports whether the word with the given index may not end where its writer meant it to. That is
// so for a quoted name that is never closed, and for a string such as 'it\'s', whose backslash may be an escape.
func hasDoubtfulEnd(sql string, words sqltext.Words, i int) bool {
	w := words[i]
	text := sql[w.Start:w.End]
	if w.Kind == sqltext.Quoted {
		return strings.Count(text, `"`)%2 == 1
	}
	isPlainString := w.Kind == sqltext.String && text[0] == '\''
	if !isPlainString {
		return false
	}
	if i > 0 && words[i-1].Is("escape") { // In LIKE ... ESCAPE '\', the backslash is meant as it stands.
		return false
	}
	return strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\'`)
}
