// Package sqltext cuts SQL into tokens and statements without parsing it, so
// it also works on syntax that only DuckDB accepts. It never fails: an
// unterminated string or comment runs to the end of the text.
package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Kind tells tokens apart.
type Kind int

// The kinds of token. Comments and white space yield none.
const (
	Symbol  Kind = iota // one byte of punctuation
	Word                // a keyword or bare identifier
	Quoted              // a double-quoted identifier
	Literal             // a string or number
	Param               // $1
)

// Token is the piece of SQL at [Start, End).
type Token struct {
	Kind       Kind
	Text       string // without the quotes, for Quoted
	Start, End int
}

// Is reports whether t is one of the given keywords or symbols, in any case.
func (t Token) Is(texts ...string) bool {
	return (t.Kind == Word || t.Kind == Symbol) &&
		slices.ContainsFunc(texts, func(s string) bool { return strings.EqualFold(s, t.Text) })
}

// IsName reports whether t can be an identifier.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Names reports whether t is the identifier name, quoted or not, in any case.
func (t Token) Names(name string) bool { return t.IsName() && strings.EqualFold(t.Text, name) }

// Tokens is a run of tokens.
type Tokens []Token

// At returns token i, or a token that matches nothing if there is none.
func (ts Tokens) At(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// Has reports whether any token is one of the given keywords or symbols.
func (ts Tokens) Has(texts ...string) bool {
	return slices.ContainsFunc(ts, func(t Token) bool { return t.Is(texts...) })
}

// Mentions reports whether any token is the identifier name.
func (ts Tokens) Mentions(name string) bool {
	return slices.ContainsFunc(ts, func(t Token) bool { return t.Names(name) })
}

// Skip drops the leading tokens that are among the given keywords or symbols.
func (ts Tokens) Skip(texts ...string) Tokens {
	for ts.At(0).Is(texts...) {
		ts = ts[1:]
	}
	return ts
}

// Name returns the parts of the dotted name that ts starts with.
func (ts Tokens) Name() []string {
	var parts []string
	for i := 0; ts.At(i).IsName(); i += 2 {
		parts = append(parts, ts[i].Text)
		if !ts.At(i + 1).Is(".") {
			break
		}
	}
	return parts
}

// Main drops opening parentheses and a WITH clause, so that the result starts
// with the verb of the statement.
func (ts Tokens) Main() Tokens {
	ts = ts.Skip("(")
	if !ts.At(0).Is("WITH") {
		return ts
	}
	depth := 0
	for i, t := range ts {
		switch {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case depth == 0 && t.Is("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"):
			return ts[i:]
		}
	}
	return ts
}

var dollarQuote = regexp.MustCompile(`^\$([\pL_][\pL\d_]*)?\$`)

// Scan returns the tokens of sql.
func Scan(sql string) Tokens {
	var ts Tokens
	for i := 0; i < len(sql); {
		rest := sql[i:]
		if n := blankLen(rest); n > 0 {
			i += n
			continue
		}
		kind, n := nextToken(rest)
		text := rest[:n]
		if kind == Quoted {
			text = strings.ReplaceAll(strings.TrimSuffix(text[1:], `"`), `""`, `"`)
		}
		ts = append(ts, Token{Kind: kind, Text: text, Start: i, End: i + n})
		i += n
	}
	return ts
}

// blankLen returns the length of the white space or comment that s starts with.
func blankLen(s string) int {
	switch {
	case strings.IndexByte(" \t\n\r\f\v", s[0]) >= 0:
		return 1
	case strings.HasPrefix(s, "--"):
		return span(s, 0, func(c byte) bool { return c != '\n' && c != '\r' })
	case !strings.HasPrefix(s, "/*"):
		return 0
	}
	for i, depth := 0, 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

func nextToken(s string) (Kind, int) {
	switch c := s[0]; {
	case c == '"':
		return Quoted, quotedLen(s, false)
	case c == '\'':
		return Literal, quotedLen(s, false)
	case strings.HasPrefix(s, "E'"), strings.HasPrefix(s, "e'"):
		return Literal, 1 + quotedLen(s[1:], true)
	case isDigit(c):
		return Literal, span(s, 0, func(c byte) bool { return isDigit(c) || c == '.' })
	case isLetter(c):
		return Word, span(s, 0, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
	case c == '$':
		if n := span(s, 1, isDigit); n > 1 {
			return Param, n
		}
		if tag := dollarQuote.FindString(s); tag != "" {
			_, after, _ := strings.Cut(s[len(tag):], tag)
			return Literal, len(s) - len(after)
		}
	}
	return Symbol, 1
}

func quotedLen(s string, backslashes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case backslashes && s[i] == '\\', s[i] == s[0] && i+1 < len(s) && s[i+1] == s[0]:
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return len(s)
}

func span(s string, i int, in func(byte) bool) int {
	for i < len(s) && in(s[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

// Split returns the statements of sql that are not empty. They keep their
// comments and lose their semicolons.
func Split(sql string) []string {
	var statements []string
	start, empty := 0, true
	for _, t := range append(Scan(sql), Token{Text: ";", Start: len(sql)}) {
		if !t.Is(";") {
			empty = false
			continue
		}
		if !empty {
			statements = append(statements, strings.TrimSpace(sql[start:t.Start]))
		}
		start, empty = t.End, true
	}
	return statements
}

// Replace returns sql with each of its tokens ts replaced by what with
// returns for its index. An empty replacement keeps the token.
func Replace(sql string, ts Tokens, with func(i int) string) string {
	var b strings.Builder
	done := 0
	for i, t := range ts {
		if text := with(i); text != "" {
			b.WriteString(sql[done:t.Start])
			b.WriteString(text)
			done = t.End
		}
	}
	return b.String() + sql[done:]
}

// QuoteName quotes an identifier.
func QuoteName(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }

// QuoteString quotes a string constant.
func QuoteString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
