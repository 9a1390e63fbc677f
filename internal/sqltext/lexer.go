package sqltext

import "bytes"

// A Kind is a class of tokens.
type Kind uint8

// The kinds.
const (
	End     Kind = iota
	Bare         // an unquoted identifier or keyword
	Quoted       // a quoted identifier
	String       // a string constant in any spelling
	Number       // a numeric constant
	Param        // $1
	Comment      // of either kind
	Symbol       // any other single byte
)

// A Token is a part of a text, between two byte offsets.
type Token struct {
	Kind       Kind
	Symbol     byte // is set for that Kind
	Start, End int
}

// IsName reports whether t is an identifier or a keyword.
func (t Token) IsName() bool { return t.Kind == Bare || t.Kind == Quoted }

// MaxName is how much of a name the lexer keeps. No name that it is asked about is longer.
const MaxName = 64

// A Lexer splits SQL into tokens. It reads chunk by chunk, so a statement need not fit in
// memory. A NUL byte ends the text, as it does on the wire.
type Lexer struct {
	// Doubtful is set by text that a server may split differently: a backslash before a quote
	// (standard_conforming_strings, some client encodings), or something left open.
	Doubtful bool
	// Unclosed is set by a quote or a comment that the text does not close.
	Unclosed bool
	// Nested is set by a comment inside a comment, which duckgres misreads when
	// it works out what a statement returns.
	Nested bool

	chunk  []byte
	pos    int           // in chunk
	offset int           // of chunk in the whole text
	more   func() []byte // returns the next chunk, or none at the end; may be nil

	name    [MaxName]byte
	nameLen int
}

// NewLexer returns a Lexer for the text that begins with sql and goes on with what more
// returns, up to an empty chunk. more may be nil.
func NewLexer(sql []byte, more func() []byte) Lexer { return Lexer{chunk: sql, more: more} }

// Name returns the last name, in lower case. The next name overwrites it.
func (l *Lexer) Name() []byte { return l.name[:l.nameLen] }

// peek returns the next byte, or 0 at the end.
func (l *Lexer) peek() byte {
	if l.pos < len(l.chunk) {
		return l.chunk[l.pos]
	}
	return l.refill()
}

func (l *Lexer) refill() byte {
	if l.more == nil {
		return 0
	}
	l.offset += len(l.chunk)
	l.chunk, l.pos = l.more(), 0
	if len(l.chunk) == 0 {
		l.more = nil
		return 0
	}
	return l.chunk[0]
}

func (l *Lexer) take() byte {
	c := l.peek()
	if c != 0 {
		l.pos++
	}
	return c
}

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
		if t := l.Next(); t.Kind != Comment {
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
	switch c := l.take(); {
	case c == 0:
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
		t.Kind, t.Symbol = Symbol, c
	}
	t.End = l.offset + l.pos
	return t
}

func (l *Lexer) keep(c byte) {
	if l.nameLen < MaxName {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		l.name[l.nameLen] = c
		l.nameLen++
	}
}

func (l *Lexer) word(first byte) Kind {
	l.nameLen = 0
	l.keep(first)
	for c := l.peek(); isLetter(c) || isDigit(c) || c == '$'; c = l.peek() {
		l.keep(c)
		l.pos++
	}
	if l.nameLen == 1 && l.name[0] == 'e' && l.accept('\'') {
		return l.stringBody(true)
	}
	return Bare
}

func (l *Lexer) quotedName() {
	l.nameLen = 0
	for {
		c := l.take()
		if c == 0 {
			l.Doubtful, l.Unclosed = true, true
			return
		}
		if c == '"' && !l.accept('"') {
			return
		}
		l.keep(c)
	}
}

// stringBody reads up to the closing quote. With escapes, as in E'...', a
// backslash takes the next byte with it.
func (l *Lexer) stringBody(escapes bool) Kind {
	for {
		switch l.take() {
		case 0:
			l.Doubtful, l.Unclosed = true, true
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
		return Param // DuckDB's $name
	}
	for {
		switch l.take() {
		case 0:
			l.Doubtful, l.Unclosed = true, true
			return String
		case '$':
			// A dollar sign after the wrong tag is left unread: it may begin the right one.
			if bytes.Equal(l.dollarTag(closing[:0]), tag) && l.accept('$') {
				return String
			}
		}
	}
}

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

func (l *Lexer) blockComment() {
	for depth := 1; depth > 0; {
		switch c := l.take(); {
		case c == 0:
			l.Doubtful, l.Unclosed = true, true
			return
		case c == '*' && l.accept('/'):
			depth--
		case c == '/' && l.accept('*'):
			depth++
			l.Nested = true
		}
	}
}

func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
