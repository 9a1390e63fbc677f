package sqltext

import (
	"slices"
	"strings"
)

// A Word is a token together with its name, which the lexer would otherwise overwrite.
type Word struct {
	Token
	// Name is set for an identifier or a keyword. It is in lower case, and cut off after MaxName bytes.
	Name string
}

// Is reports whether the word is the given keyword, which must be in lower case. A quoted name is no keyword.
func (w Word) Is(keyword string) bool { return w.Kind == Bare && w.Name == keyword }

// Spelling returns a name in full and in its original case, without its quotes. sql is the text that was split.
func (w Word) Spelling(sql string) string {
	if w.Kind != Quoted {
		return sql[w.Start:w.End]
	}
	return strings.ReplaceAll(strings.TrimSuffix(sql[w.Start+1:w.End], `"`), `""`, `"`)
}

// Words are the tokens of a text or of a part of it, without its comments.
type Words []Word

// Split returns the words of sql.
func Split(sql string) Words {
	var words Words
	l := NewLexer([]byte(sql), nil)
	for t := l.NextCode(); t.Kind != End; t = l.NextCode() {
		w := Word{Token: t}
		if t.IsName() {
			w.Name = string(l.Name())
		}
		words = append(words, w)
	}
	return words
}

// Statements splits the words at semicolons, and leaves out empty statements.
func (ws Words) Statements() []Words {
	var all []Words
	for len(ws) > 0 {
		n := 0
		for n < len(ws) && ws[n].Symbol != ';' {
			n++
		}
		if n > 0 {
			all = append(all, ws[:n])
		}
		ws = ws[min(n+1, len(ws)):]
	}
	return all
}

// Text returns the part of sql from the first word to the last.
func (ws Words) Text(sql string) string { return sql[ws[0].Start:ws[len(ws)-1].End] }

// NameLength returns how many words make up the qualified name at the start of ws. The dots count, so
// a.b has three words. It is 0 if ws does not begin with a name.
func (ws Words) NameLength() int {
	if len(ws) == 0 || !ws[0].IsName() {
		return 0
	}
	n := 1
	for n+1 < len(ws) && ws[n].Symbol == '.' && ws[n+1].IsName() {
		n += 2
	}
	return n
}

// Name returns the qualified name at the start of ws, in lower case.
func (ws Words) Name() string {
	var parts []string
	length := ws.NameLength()
	for i := 0; i < length; i += 2 { // Every other word is a dot.
		parts = append(parts, ws[i].Name)
	}
	return strings.Join(parts, ".")
}

// Take removes a sequence of keywords from the start of ws, and reports whether it was there.
// If only a part of it is there, nothing is removed.
func (ws *Words) Take(keywords ...string) bool {
	if len(*ws) < len(keywords) || !slices.EqualFunc((*ws)[:len(keywords)], keywords, Word.Is) {
		return false
	}
	*ws = (*ws)[len(keywords):]
	return true
}

// TakeOneOf removes the first word of ws if it is one of the keywords, and reports whether it was.
func (ws *Words) TakeOneOf(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return ws.Take(keyword) })
}

// CreatePrefix reports whether a keyword may stand between CREATE and the kind of object, and
// whether it makes that object temporary.
func CreatePrefix(keyword string) (is, temporary bool) {
	switch keyword {
	case "temp", "temporary":
		return true, true
	case "or", "replace", "local", "global", "persistent", "unlogged":
		return true, false
	}
	return false, false
}

// An Edit replaces the text from Start to End.
type Edit struct {
	Start, End int
	Text       string
}

// Splice returns a text with some edits applied. They must be in the order of the text, and must not overlap.
func Splice(sql string, edits []Edit) string {
	var b strings.Builder
	copied := 0
	for _, e := range edits {
		b.WriteString(sql[copied:e.Start])
		b.WriteString(e.Text)
		copied = e.End
	}
	b.WriteString(sql[copied:])
	return b.String()
}
