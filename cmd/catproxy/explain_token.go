package main

import (
	"regexp"
	"strings"
)

// This file splits a text as a client does before sending it. Strings, names and comments
// end where they do for the server, but placeholders and psql's commands are still there.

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

// As for the server, every character outside ASCII is a letter.
const letter = `A-Za-z_\x{80}-\x{10FFFF}`

// tokenForms are tried in order. A form with a group is open unless that group matches.
var tokenForms = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{spaceToken, regexp.MustCompile(`^[ \t-\r]+`)},
	{commentToken, regexp.MustCompile(`^--[^\n\r]*`)},
	{quotedToken, regexp.MustCompile(`(?s)^[Ee]'(?:[^'\\]|\\.|'')*(')?`)},
	{quotedToken, regexp.MustCompile(`^'(?:[^']|'')*(')?`)},
	{quotedToken, regexp.MustCompile(`^"(?:[^"]|"")*(")?`)},
	{wordToken, regexp.MustCompile(`^(?:[` + letter + `][` + letter + `\d$]*|\$\d+|\d+(?:\.\d*)?)`)},
	{symbolToken, regexp.MustCompile(`^(?:::|\\;)`)},
	// These commands take the rest of the line. The others end at a backslash outside quotes.
	{commandToken, regexp.MustCompile(`^\\(?:!|(?i:copy|ef|ev|sf|sv|h|help)\b)[^\n]*`)},
	{commandToken, regexp.MustCompile(`^\\(?:'(?:[^'\\\n]|\\.)*'|"[^"\n]*"|` + "`[^`\n]*`" + `|[^\\\n])*(?:\\\\)?`)},
}

var dollarQuote = regexp.MustCompile(`^\$(?:[` + letter + `][` + letter + `\d]*)?\$`)

// tokenAt returns the token that begins at an offset before the end of text.
func tokenAt(text string, start int) token {
	rest := text[start:]
	if strings.HasPrefix(rest, "/*") {
		length, closed := blockCommentLength(rest)
		return token{commentToken, rest[:length], start, !closed}
	}
	if tag := dollarQuote.FindString(rest); tag != "" {
		_, after, closed := strings.Cut(rest[len(tag):], tag)
		return token{quotedToken, rest[:len(rest)-len(after)], start, !closed}
	}
	for _, form := range tokenForms {
		if match := form.pattern.FindStringSubmatch(rest); match != nil {
			return token{form.kind, match[0], start, len(match) > 1 && match[1] == ""}
		}
	}
	return token{kind: symbolToken, text: rest[:1], start: start}
}

// blockCommentLength measures the comment at the start of text, with those nested in it.
func blockCommentLength(text string) (length int, closed bool) {
	for depth := 0; length < len(text); {
		switch {
		case strings.HasPrefix(text[length:], "/*"):
			depth, length = depth+1, length+2
		case strings.HasPrefix(text[length:], "*/"):
			if depth, length = depth-1, length+2; depth == 0 {
				return length, true
			}
		default:
			length++
		}
	}
	return length, false
}
