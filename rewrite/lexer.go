package rewrite

import "bytes"

type tokenKind uint8

const (
	tokenEnd     tokenKind = iota
	tokenWord              // an unquoted identifier or keyword
	tokenQuoted            // a quoted identifier
	tokenString            // a string constant in any spelling
	tokenNumber            // a numeric constant
	tokenParam             // $1
	tokenComment           // of either kind
	tokenSymbol            // any other single byte
)

// A token's text is the lexer's until the next call of next.
type token struct {
	kind       tokenKind
	symbol     byte // set for tokenSymbol
	start, end int
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuoted }

// maxName is the longest name prefix that the lexer keeps. No name that it is
// asked about is longer.
const maxName = 64

// A lexer splits SQL into tokens by the rules that PostgreSQL and DuckDB share.
// It reads chunk by chunk, so a statement need not fit in memory. A NUL byte
// ends the text, as it does on the wire.
type lexer struct {
	chunk  []byte
	pos    int           // in chunk
	offset int           // of chunk in the whole text
	more   func() []byte // returns the next chunk, or none at the end; may be nil

	name    [maxName]byte // the last name, in lower case
	nameLen int

	// doubtful is set by text that a server may split differently: a backslash
	// before a quote (standard_conforming_strings, some client encodings), or
	// something left open.
	doubtful bool
	// nested is set by a comment inside a comment, which duckgres misreads when
	// it works out what a statement returns.
	nested bool
	// openComment is set by a comment that the text does not close.
	openComment bool
}

func (l *lexer) text() []byte { return l.name[:l.nameLen] }

// peek returns the next byte, or 0 at the end.
func (l *lexer) peek() byte {
	if l.pos < len(l.chunk) {
		return l.chunk[l.pos]
	}
	return l.refill()
}

func (l *lexer) refill() byte {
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

func (l *lexer) take() byte {
	c := l.peek()
	if c != 0 {
		l.pos++
	}
	return c
}

func (l *lexer) accept(c byte) bool {
	if l.peek() != c {
		return false
	}
	l.pos++
	return true
}

// nextCode returns the next token that is not a comment.
func (l *lexer) nextCode() token {
	for {
		if t := l.next(); t.kind != tokenComment {
			return t
		}
	}
}

func (l *lexer) next() token {
	for isSpace(l.peek()) {
		l.pos++
	}
	t := token{start: l.offset + l.pos}
	switch c := l.take(); {
	case c == 0:
	case isLetter(c):
		t.kind = l.word(c)
	case isDigit(c):
		t.kind = tokenNumber
		for isDigit(l.peek()) || l.peek() == '.' {
			l.pos++
		}
	case c == '\'':
		t.kind = l.stringBody(false)
	case c == '"':
		t.kind = tokenQuoted
		l.quotedName()
	case c == '$':
		t.kind = l.dollar()
	case c == '-' && l.accept('-'):
		t.kind = tokenComment
		for c = l.peek(); c != 0 && c != '\n' && c != '\r'; c = l.peek() {
			l.pos++
		}
	case c == '/' && l.accept('*'):
		t.kind = tokenComment
		l.blockComment()
	default:
		t.kind, t.symbol = tokenSymbol, c
	}
	t.end = l.offset + l.pos
	return t
}

func (l *lexer) keep(c byte) {
	if l.nameLen < maxName {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		l.name[l.nameLen] = c
		l.nameLen++
	}
}

func (l *lexer) word(first byte) tokenKind {
	l.nameLen = 0
	l.keep(first)
	for c := l.peek(); isLetter(c) || isDigit(c) || c == '$'; c = l.peek() {
		l.keep(c)
		l.pos++
	}
	if l.nameLen == 1 && l.name[0] == 'e' && l.accept('\'') {
		return l.stringBody(true)
	}
	return tokenWord
}

func (l *lexer) quotedName() {
	l.nameLen = 0
	for {
		c := l.take()
		if c == 0 {
			l.doubtful = true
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
func (l *lexer) stringBody(escapes bool) tokenKind {
	for {
		switch l.take() {
		case 0:
			l.doubtful = true
			return tokenString
		case '\\':
			if l.peek() == '\'' {
				l.doubtful = true
			}
			if escapes {
				l.take()
			}
		case '\'':
			if !l.accept('\'') {
				return tokenString
			}
		}
	}
}

// dollar reads what follows a dollar sign: a parameter or a dollar-quoted string.
func (l *lexer) dollar() tokenKind {
	if isDigit(l.peek()) {
		for isDigit(l.peek()) {
			l.pos++
		}
		return tokenParam
	}
	var opening, closing [maxName]byte
	tag := l.dollarTag(opening[:0])
	if !l.accept('$') {
		return tokenParam // DuckDB's $name
	}
	for {
		switch l.take() {
		case 0:
			l.doubtful = true
			return tokenString
		case '$':
			// A dollar sign after the wrong tag is left unread: it may begin the right one.
			if bytes.Equal(l.dollarTag(closing[:0]), tag) && l.accept('$') {
				return tokenString
			}
		}
	}
}

func (l *lexer) dollarTag(tag []byte) []byte {
	for c := l.peek(); isLetter(c) || isDigit(c); c = l.peek() {
		if len(tag) < maxName {
			tag = append(tag, c)
		} else {
			l.doubtful = true
		}
		l.pos++
	}
	return tag
}

func (l *lexer) blockComment() {
	for depth := 1; depth > 0; {
		switch c := l.take(); {
		case c == 0:
			l.doubtful, l.openComment = true, true
			return
		case c == '*' && l.accept('/'):
			depth--
		case c == '/' && l.accept('*'):
			depth++
			l.nested = true
		}
	}
}

func isSpace(c byte) bool  { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
