package main

import (
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file splits a text as a client does before sending it. It adds white space and psql's commands
// to the tokens of the lexer.

type tokenKind uint8

const (
	symbolToken  tokenKind = iota // "::", or one byte that begins nothing else
	spaceToken                    // ASCII white space
	commentToken                  // of either kind
	wordToken                     // a keyword, a name, a number or $1
	quotedToken                   // a string in any spelling, or a quoted name
	commandToken                  // one of psql's, with its arguments
)

type token struct {
	kind  tokenKind
	text  string
	start int // in the input
	// open is set for a quote or comment that the input does not close.
	open bool
}

func (t token) end() int { return t.start + len(t.text) }

func (t token) isCode() bool {
	return t.kind != spaceToken && t.kind != commentToken && t.kind != commandToken
}

func (t token) is(keyword string) bool {
	return t.kind == wordToken && strings.EqualFold(t.text, keyword)
}

// clientForms are the tokens that the lexer does not have. They are tried in order.
var clientForms = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{spaceToken, regexp.MustCompile(`^[ \t-\r]+`)},
	{symbolToken, regexp.MustCompile(`^(?:::|\\;)`)},
	// These commands take the rest of the line. The others end at a backslash outside quotes.
	{commandToken, regexp.MustCompile(`^\\(?:!|(?i:copy|ef|ev|sf|sv|h|help)\b)[^\n]*`)},
	{commandToken, regexp.MustCompile(`^\\(?:'(?:[^'\\\n]|\\.)*'|"[^"\n]*"|` + "`[^`\n]*`" + `|[^\\\n])*(?:\\\\)?`)},
}

var tokenKinds = map[sqltext.Kind]tokenKind{
	sqltext.Bare: wordToken, sqltext.Number: wordToken, sqltext.Param: wordToken,
	sqltext.Quoted: quotedToken, sqltext.String: quotedToken, sqltext.Comment: commentToken,
}

// tokenAt returns the token that begins at an offset before the end of the input.
func (in *input) tokenAt(start int) token {
	for _, form := range clientForms {
		match := form.pattern.FindString(in.text[start:])
		if match != "" {
			return token{kind: form.kind, text: match, start: start}
		}
	}
	lexer := sqltext.NewLexer(in.bytes[start:], nil)
	t := lexer.Next()
	return token{
		kind:  tokenKinds[t.Kind],
		text:  in.text[start : start+max(t.End, 1)],
		start: start,
		open:  lexer.Unclosed,
	}
}
