package rewrite

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// bypassComment, in a comment, sends a statement upstream untouched.
const bypassComment = "catproxy:bypass"

// Normalize appends sql to dst without its comments, outer white space and
// final semicolons, so that a tool's per-run comments do not split the cache.
// It also reports whether a comment asks for the statement to be left alone.
//
// A text is appended as it is if a server may reject what would be left out: a comment
// that is not closed or not UTF-8, or a vertical tab.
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
	if l.openComment || bytes.IndexByte(sql, '\v') >= 0 || !utf8.Valid(sql) {
		return append(dst[:start], sql...), bypass
	}
	return dst[:end], bypass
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
