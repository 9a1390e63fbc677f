package rewrite

import (
	"bytes"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// bypassComment is what a client writes in a comment to have its statement sent upstream untouched.
const bypassComment = "catproxy:bypass"

// Normalize appends sql to dst without its comments, outer white space and
// final semicolons, so that a tool's per-run comments do not split the cache.
// It also reports whether a comment asks for the statement to be left alone.
//
// The text is appended unchanged if a server might reject it for something that would be left out.
// That is so if it has an unclosed quote or comment, bytes that are not UTF-8, or a vertical tab.
func Normalize(dst, sql []byte) (normalized []byte, bypass bool) {
	start := len(dst)
	end := start // This is where the last token in dst ends that is neither a comment nor a semicolon.
	l := sqltext.NewLexer(sql, nil)
	copied := 0 // The part of sql before this offset has been dealt with.
	for t := l.Next(); t.Kind != sqltext.End; t = l.Next() {
		if len(dst) > start { // White space is kept between tokens, but not before the first.
			dst = append(dst, sql[copied:t.Start]...)
		}
		copied = t.End
		switch {
		case t.Kind == sqltext.Comment:
			bypass = bypass || bytes.Contains(sql[t.Start:t.End], []byte(bypassComment))
			if len(dst) > start {
				dst = append(dst, ' ')
			}
		case t.Symbol == ';':
			dst = append(dst, ';')
		default:
			dst = append(dst, sql[t.Start:t.End]...)
			end = len(dst)
		}
	}
	if l.Unclosed || bytes.IndexByte(sql, '\v') >= 0 || !utf8.Valid(sql) {
		return append(dst[:start], sql...), bypass
	}
	return dst[:end], bypass
}
