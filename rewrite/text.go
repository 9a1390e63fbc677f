package rewrite

import (
	"bytes"
	"strings"
)

// bypassComment, in a comment, sends a statement upstream untouched.
const bypassComment = "catproxy:bypass"

// Normalize appends sql to dst without its comments, outer white space and
// final semicolons, so that a tool's per-run comments do not split the cache.
// It also reports whether a comment asks for the statement to be left alone.
func Normalize(dst, sql []byte) (normalized []byte, bypass bool) {
	start := len(dst)
	end := start // of the last token that counts
	l := lexer{chunk: sql}
	copied := 0
	for t := l.next(); t.kind != tokenEnd; t = l.next() {
		if len(dst) > start {
			dst = append(dst, sql[copied:t.start]...)
		}
		copied = t.end
		switch {
		case t.kind == tokenComment:
			bypass = bypass || bytes.Contains(sql[t.start:t.end], []byte(bypassComment))
			if len(dst) > start {
				dst = append(dst, ' ')
			}
		case t.symbol == ';':
			dst = append(dst, ';')
		default:
			dst = append(dst, sql[t.start:t.end]...)
			end = len(dst)
		}
	}
	return dst[:end], bypass
}

// A word is a token that keeps its text.
type word struct {
	token
	name string // in lower case, for a name
}

func (w word) is(keyword string) bool { return w.kind == tokenWord && w.name == keyword }

// split returns the tokens of sql without its comments.
func split(sql string) []word {
	var words []word
	l := lexer{chunk: []byte(sql)}
	for t := l.nextCode(); t.kind != tokenEnd; t = l.nextCode() {
		w := word{token: t}
		if t.isName() {
			w.name = string(l.text())
		}
		words = append(words, w)
	}
	return words
}

// Statements splits SQL text at its semicolons. Each statement keeps the
// comments before it.
func Statements(sql string) []string {
	var all []string
	start := 0
	for _, words := range statements(split(sql)) {
		end := words[len(words)-1].end
		all = append(all, strings.TrimLeft(sql[start:end], "; \t\r\n"))
		start = end
	}
	return all
}

// statements splits words at semicolons.
func statements(words []word) [][]word {
	var all [][]word
	for len(words) > 0 {
		n := 0
		for n < len(words) && words[n].symbol != ';' {
			n++
		}
		if n > 0 {
			all = append(all, words[:n])
		}
		words = words[min(n+1, len(words)):]
	}
	return all
}

// nameLength returns how many of words make up the qualified name at their start.
func nameLength(words []word) int {
	if len(words) == 0 || !words[0].isName() {
		return 0
	}
	n := 1
	for n+1 < len(words) && words[n].symbol == '.' && words[n+1].isName() {
		n += 2
	}
	return n
}

// maxLabel bounds a statement's label.
const maxLabel = 400

// label returns the statement on one line, with a question mark for each constant.
func label(sql string, words []word) string {
	var b strings.Builder
	for i, w := range words {
		if b.Len() > maxLabel {
			return strings.ToValidUTF8(b.String()[:maxLabel], "") + "…"
		}
		if i > 0 && w.start > words[i-1].end {
			b.WriteByte(' ')
		}
		if w.kind == tokenString || w.kind == tokenNumber {
			b.WriteByte('?')
		} else {
			b.WriteString(sql[w.start:w.end])
		}
	}
	return b.String()
}

// An edit replaces the text from start to end.
type edit struct {
	start, end int
	text       string
}

// splice applies edits, which are in order and do not overlap.
func splice(sql string, edits []edit) string {
	var b strings.Builder
	copied := 0
	for _, e := range edits {
		b.WriteString(sql[copied:e.start])
		b.WriteString(e.text)
		copied = e.end
	}
	b.WriteString(sql[copied:])
	return b.String()
}
