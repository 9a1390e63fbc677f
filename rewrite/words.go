package rewrite

import "strings"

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
