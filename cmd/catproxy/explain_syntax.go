package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/planner"
)

// syntaxError words the parser's complaint, if it has one, and shows its place in the input.
func (st statement) syntaxError() string {
	last := st.tokens[len(st.tokens)-1]
	if last.open && last.kind == commentToken { // The parser is not given the comments around a statement.
		return st.input.fault(last.start, "unterminated /* comment")
	}
	message, at := planner.SyntaxError(st.sql)
	if message == "" {
		return ""
	}
	offset := last.end()
	if at < len(st.origins) && !strings.HasSuffix(message, "at end of input") {
		offset = st.origins[at]
	}
	// The parser quotes the translation, and for an open quote all the rest of it.
	message, _, _ = strings.Cut(message, " at or near ")
	if slices.Contains(st.placeholders, offset) {
		message += ": a placeholder can stand only for a value"
	}
	return st.input.fault(offset, message)
}

func (in *input) fault(offset int, message string) string {
	return in.place(offset) + ": " + message + "\n" + in.excerpt(offset)
}

func (in *input) place(offset int) string {
	line, column := in.position(offset)
	return fmt.Sprintf("line %d, column %d", line, column)
}

// excerpt returns the text around an offset, and under it a line that points there.
func (in *input) excerpt(offset int) string {
	const reach = 50 // characters on either side
	line, column := in.position(offset)
	text, _, _ := strings.Cut(in.text[in.lineStarts[line-1]:], "\n")
	shown := []rune(strings.Map(visible, text))
	at := column - 1
	if len(shown) > at+reach {
		shown = append(shown[:at+reach], '…')
	}
	if at > reach {
		shown = append([]rune{'…'}, shown[at-reach:]...)
		at = reach + 1
	}
	return string(shown) + "\n" + strings.Repeat(" ", at) + "^"
}

// visible replaces a character that cannot be seen by one that is one column wide.
func visible(r rune) rune {
	switch {
	case r == '\t':
		return ' '
	case !unicode.IsPrint(r):
		return '·'
	}
	return r
}

// strayCharacters names the first of each kind of character that a word processor, a chat
// or a web page has put in the place of SQL's own. They are worth naming even if the
// statement parses, for then it means something else.
func (st statement) strayCharacters() string {
	var remedies, lines []string
	for _, t := range st.tokens {
		for i := range t.text {
			what, remedy := st.strayAt(t, i)
			if what != "" && !slices.Contains(remedies, remedy) {
				remedies = append(remedies, remedy)
				lines = append(lines, fmt.Sprintf("%s: %s. %s", st.input.place(t.start+i), what, remedy))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// strayAt judges the character at an index of t. A quote or comment may hold nearly any.
func (st statement) strayAt(t token, i int) (what, remedy string) {
	r, size := utf8.DecodeRuneInString(t.text[i:])
	name, remedy := strayCharacter(r)
	switch {
	case r == utf8.RuneError && size == 1 && t.isCode():
		return fmt.Sprintf("a byte that is not UTF-8 (0x%X)", t.text[i]), "Save the text as UTF-8."
	case name != "" && t.kind == wordToken:
		return fmt.Sprintf("%s (%U), which is read as part of a name", name, r), remedy
	case name == smartQuote && t.kind == quotedToken && st.leftOpen:
		return fmt.Sprintf("%s (%U), which closes no quote", name, r), remedy
	}
	return "", ""
}

const smartQuote = "a smart quote"

func strayCharacter(r rune) (name, remedy string) {
	switch {
	case r < utf8.RuneSelf:
	case strings.ContainsRune("\u00a0\u2007\u202f", r):
		return "a no-break space", "Type a plain space."
	case unicode.IsSpace(r):
		return "a typographic space", "Type a plain space."
	case unicode.Is(unicode.Cf, r):
		return "a zero-width character", "Delete it."
	case strings.ContainsRune("‘’‚‛′´＇", r):
		return smartQuote, "Type ' instead."
	case strings.ContainsRune("“”„‟″«»＂", r):
		return smartQuote, `Type " instead.`
	case unicode.Is(unicode.Pd, r), r == '−':
		return "a typographic dash", "Type - instead, or -- for a comment."
	case '！' <= r && r <= '～' && !unicode.IsLetter(r):
		return "a full-width character", "Type its ASCII form."
	}
	return "", ""
}
