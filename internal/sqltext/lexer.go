package sqltext

import "bytes"

// A Kind is a class of tokens.
type Kind uint8

// The kinds of token.
const (
	End     Kind = iota // the end of the text
	Bare                // an unquoted identifier or keyword
	Quoted              // a quoted identifier
	String              // a string constant in any spelling
	Number              // a numeric constant
	Param               // a parameter, such as $1
	Comment             // a line comment or a block comment
	Symbol              // any other single byte
)

// A Token is a part of a text, between two byte offsets.
type Token struct {
	Kind Kind
	// Symbol is the token's byte if its Kind is Symbol, and otherwise 0.
	Symbol     byte
	Start, End int
}

// IsName reports whether t is an identifier or a keyword.
func (t Token) IsName() bool { return t.Kind == Bare || t.Kind == Quoted }

// MaxName is how many bytes of a name the lexer keeps. Every keyword and catalog name is shorter.
const MaxName = 64

// A Lexer splits SQL into tokens. It reads chunk by chunk, so a statement need not fit in
// memory. A NUL byte ends the text, as it does on the wire.
type Lexer struct {
	// Doubtful is set by text that a server may split differently. That is a quote or comment which is left
	// open, or a backslash before a quote, whose meaning depends on standard_conforming_strings and the encoding.
	Doubtful bool
	// Unclosed is set by a quote or a comment that the text does not close.
	Unclosed bool
	// Nested is set by a comment inside a comment, which duckgres misreads when
	// it works out what a statement returns.
	Nested bool

	// chunk is the part of the text that is being read.
	chunk []byte
	// pos is the index in the chunk of the next byte to read.
	pos int
	// offset is where the chunk begins in the whole text.
	offset int
	// more returns the next chunk, or an empty one at the end. It is nil if no chunk can follow.
	more func() []byte

	// The first nameLen bytes of name hold the last name that was read, in lower case.
	name    [MaxName]byte
	nameLen int
}

// NewLexer returns a Lexer for the text that begins with sql and goes on with what more
// returns, up to an empty chunk. more may be nil.
func NewLexer(sql []byte, more func() []byte) Lexer { return Lexer{chunk: sql, more: more} }

// Name returns the last name that was read, in lower case. Its bytes stay valid until the next name is read.
func (l *Lexer) Name() []byte { return l.name[:l.nameLen] }

// peek returns the next byte without consuming it, or 0 at the end of the text.
func (l *Lexer) peek() byte {
	if l.pos < len(l.chunk) {
		return l.chunk[l.pos]
	}
	return l.refill()
}

// refill goes on to the next chunk, and returns its first byte. That is 0 at the end of the text.
func (l *Lexer) refill() byte {
	if l.more == nil {
		return 0
	}
	l.offset += len(l.chunk)
	l.chunk = l.more()
	l.pos = 0
	if len(l.chunk) == 0 {
		l.more = nil
		return 0
	}
	return l.chunk[0]
}

// take consumes the next byte and returns it, or returns 0 at the end of the text.
func (l *Lexer) take() byte {
	c := l.peek()
	if c != 0 {
		l.pos++
	}
	return c
}

// accept consumes the next byte if it is c, and reports whether it was.
func (l *Lexer) accept(c byte) bool {
	if l.peek() != c {
		return false
	}
	l.pos++
	return true
}

// NextCode returns the next token that is not a comment.
func (l *Lexer) NextCode() Token {
	for {
		t := l.Next()
		if t.Kind != Comment {
			return t
		}
	}
}

// Next returns the next token, whose Kind is End once the text has ended.
func (l *Lexer) Next() Token {
	for isSpace(l.peek()) {
		l.pos++
	}
	t := Token{Start: l.offset + l.pos}
	c := l.take()
	switch {
	case c == 0:
		// The text has ended, and the zero Kind is End.
	case isLetter(c):
		t.Kind = l.word(c)
	case isDigit(c):
		t.Kind = Number
		for isDigit(l.peek()) || l.peek() == '.' {
			l.pos++
		}
	case c == '\'':
		t.Kind = l.stringBody(false)
	case c == '"':
		t.Kind = Quoted
		l.quotedName()
	case c == '$':
		t.Kind = l.dollar()
	case c == '-' && l.accept('-'):
		t.Kind = Comment
		for c = l.peek(); c != 0 && c != '\n' && c != '\r'; c = l.peek() {
			l.pos++
		}
	case c == '/' && l.accept('*'):
		t.Kind = Comment
		l.blockComment()
	default:
		t.Kind = Symbol
		t.Symbol = c
	}
	t.End = l.offset + l.pos
	return t
}

// addToName appends a byte to the current name, in lower case, unless that has MaxName bytes already.
func (l *Lexer) addToName(c byte) {
	if l.nameLen < MaxName {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		l.name[l.nameLen] = c
		l.nameLen++
	}
}

// word reads the rest of an unquoted name. If that turns out to be the E of E'...', it reads the string too.
func (l *Lexer) word(first byte) Kind {
	l.nameLen = 0
	l.addToName(first)
	for c := l.peek(); isLetter(c) || isDigit(c) || c == '$'; c = l.peek() {
		l.addToName(c)
		l.pos++
	}
	if l.nameLen == 1 && l.name[0] == 'e' && l.accept('\'') {
		return l.stringBody(true)
	}
	return Bare
}

// quotedName reads a name up to its closing quote. Inside it, two quotes stand for one.
func (l *Lexer) quotedName() {
	l.nameLen = 0
	for {
		c := l.take()
		if c == 0 {
			l.noteUnclosed()
			return
		}
		if c == '"' && !l.accept('"') {
			return
		}
		l.addToName(c)
	}
}

// noteUnclosed records that the text has ended inside a string, a quoted name or a comment.
func (l *Lexer) noteUnclosed() {
	l.Doubtful = true
	l.Unclosed = true
}

// stringBody reads a string up to its closing quote. With escapes, as in E'...', a
// backslash takes the next byte with it.
func (l *Lexer) stringBody(escapes bool) Kind {
	for {
		switch l.take() {
		case 0:
			l.noteUnclosed()
			return String
		case '\\':
			if l.peek() == '\'' {
				l.Doubtful = true
			}
			if escapes {
				l.take()
			}
		case '\'':
			if !l.accept('\'') {
				return String
			}
		}
	}
}

// dollar reads what follows a dollar sign: a parameter or a dollar-quoted string.
func (l *Lexer) dollar() Kind {
	if isDigit(l.peek()) {
		for isDigit(l.peek()) {
			l.pos++
		}
		return Param
	}
	var opening, closing [MaxName]byte
	tag := l.dollarTag(opening[:0])
	if !l.accept('$') {
		return Param // DuckDB has named parameters, such as $name.
	}
	for {
		switch l.take() {
		case 0:
			l.noteUnclosed()
			return String
		case '$':
			// A dollar sign after the wrong tag is left unread: it may begin the right one.
			if bytes.Equal(l.dollarTag(closing[:0]), tag) && l.accept('$') {
				return String
			}
		}
	}
}

// dollarTag reads the tag of a $tag$, and appends it to the given buffer. A tag that is too long to keep cannot
// be compared in full, which makes the text Doubtful.
func (l *Lexer) dollarTag(tag []byte) []byte {
	for c := l.peek(); isLetter(c) || isDigit(c); c = l.peek() {
		if len(tag) < MaxName {
			tag = append(tag, c)
		} else {
			l.Doubtful = true
		}
		l.pos++
	}
	return tag
}

// blockComment reads the rest of a /* comment */. Such comments can be nested.
func (l *Lexer) blockComment() {
	for depth := 1; depth > 0; {
		c := l.take()
		switch {
		case c == 0:
			l.noteUnclosed()
			return
		case c == '*' && l.accept('/'):
			depth--
		case c == '/' && l.accept('*'):
			depth++
			l.Nested = true
		}
	}
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isLetter reports whether a byte can begin a name. Setting the bit 0x20 turns an ASCII capital into lower case,
// and every byte of a character beyond ASCII counts as a letter.
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
