package rewrite

import (
	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Scanner is the lexical first pass. The zero value is ready for use, and
// reuse saves its allocation.
type Scanner struct {
	lexer sqltext.Lexer
	tok   sqltext.Token

	// These are about the statement that is being read.
	effect Effect
	found  Statement // but for its effect and offsets
}

// Scan returns the possible effects of the text that begins with sql and goes
// on with what more returns, up to an empty chunk or a NUL. more may be nil.
func (s *Scanner) Scan(sql []byte, more func() []byte) Effect {
	return s.ScanEach(sql, more, nil)
}

// ScanEach is Scan, and also calls each, unless it is nil, for every statement.
func (s *Scanner) ScanEach(sql []byte, more func() []byte, each func(Statement)) Effect {
	s.lexer = sqltext.NewLexer(sql, more)
	var all Effect
	first := true
	for s.skipSemicolons(); s.tok.Kind != sqltext.End; first = false {
		statement := s.scanStatement()
		if first {
			all = statement.Effect
		} else {
			all = all.then(statement.Effect)
		}
		if each != nil {
			each(statement)
		}
	}
	if s.lexer.Doubtful { // as a text that is only an open comment is
		all |= Opaque
	}
	s.lexer = sqltext.Lexer{} // the caller's buffer is not ours to keep
	return all
}

// scanStatement reads one statement, and goes on to the start of the next.
func (s *Scanner) scanStatement() Statement {
	s.effect, s.found = 0, Statement{Start: s.tok.Start}
	s.statement()
	s.found.End = s.tok.Start
	if s.tok.Kind != sqltext.End {
		s.skipSemicolons()
	}
	if s.lexer.Doubtful {
		s.effect |= Opaque
	}
	if s.effect.Has(DDL) || s.lexer.Nested {
		s.effect &^= MentionsCatalog
	}
	s.found.Effect, s.found.PlainRead = s.effect, s.found.PlainRead && !s.effect.Has(DDL)
	return s.found
}

// skipSemicolons advances to the next token that is not a semicolon.
func (s *Scanner) skipSemicolons() {
	for s.advance(); s.tok.Symbol == ';'; {
		s.advance()
	}
}

func (s *Scanner) advance() { s.tok = s.lexer.NextCode() }

func (s *Scanner) inStatement() bool { return s.tok.Kind != sqltext.End && s.tok.Symbol != ';' }

// keyword returns the current token if it is an unquoted word.
func (s *Scanner) keyword() []byte {
	if s.tok.Kind != sqltext.Bare {
		return nil
	}
	return s.lexer.Name()
}

func (s *Scanner) skipStatement() {
	for s.inStatement() {
		s.advance()
	}
}

var beginsQuery = map[string]bool{"select": true, "with": true, "from": true, "values": true}

// duckgres runs each statement that begins with one of movingVerbs, or creates one of movingKinds.
var (
	movingVerbs = map[string]bool{
		"begin": true, "insert": true, "update": true, "delete": true, "merge": true, "copy": true,
		"declare": true, "install": true, "attach": true,
	}
	movingKinds = map[string]bool{"table": true, "schema": true, "view": true, "macro": true, "secret": true}
)

// statement reads one statement, up to its semicolon.
func (s *Scanner) statement() {
	for s.tok.Symbol == '(' {
		s.advance()
	}
	s.found.Moves = movingVerbs[string(s.keyword())]
	switch string(s.keyword()) {
	case "select", "with", "table", "values", "from":
		s.found.PlainRead = true
		s.query(MentionsCatalog)
	case "insert", "update", "delete", "merge", "summarize", "pivot", "unpivot":
		s.query(0)
	case "declare":
		s.found.NamesCursor = true
		s.query(0)
		s.found.Defers, s.found.ListsTables = s.found.ListsTables, false
	case "describe", "desc":
		if s.advance(); !s.inStatement() || s.tok.IsName() && !beginsQuery[string(s.keyword())] {
			s.effect |= MentionsCatalog
		}
		s.query(0)
	case "show":
		s.found.PlainRead = true
		if s.advance(); string(s.keyword()) == "all" { // which alone lists PostgreSQL's settings
			s.advance()
		}
		if word := string(s.keyword()); word == "tables" || word == "catproxy" {
			s.effect |= MentionsCatalog
		}
	case "explain":
		s.explain()
	case "copy":
		s.copy()
	case "begin", "start":
		s.beginning()
	case "commit", "end", "rollback", "abort":
		s.ending()
	case "savepoint", "release":
		s.effect |= Steers
	case "set", "reset", "use":
		s.effect |= Sets
	case "pragma":
		s.pragma()
	case "discard":
		s.effect |= Sets | DDL | Prepares
	case "deallocate":
		s.effect |= Prepares
	case "prepare":
		s.effect |= Prepares
		if s.advance(); string(s.keyword()) == "transaction" {
			s.effect |= Steers
		}
		effect := s.effect
		s.query(0)
		s.effect, s.found.Defers, s.found.ListsTables = effect, s.found.ListsTables, false
	case "execute":
		s.found.Resumes = true
		s.definition(false)
	case "fetch", "move":
		s.found.NamesCursor, s.found.Resumes = true, true
	case "close":
		s.found.NamesCursor = true
	case "listen", "unlisten", "notify", "lock", "install", "load":
	case "attach":
		s.attach()
	case "detach", "import":
		s.effect |= DDL | Shadows
	case "create", "drop":
		s.createOrDrop()
	default:
		s.definition(false)
	}
	s.skipStatement()
}

// pragma reads a PRAGMA. Only those that list the tables are known to change nothing.
func (s *Scanner) pragma() {
	s.advance()
	name := string(s.keyword())
	s.found.ListsTables = name == "show_tables" || name == "show_tables_expanded"
	if s.found.ListsTables {
		s.effect |= MentionsCatalog
	} else {
		s.effect |= Sets | DDL
	}
}

func (s *Scanner) beginning() {
	s.effect |= Begins
	for ; s.inStatement(); s.advance() {
		if string(s.keyword()) == "isolation" {
			s.effect |= Sets
		}
	}
}

func (s *Scanner) ending() {
	kind := Ends
	for s.advance(); s.inStatement(); s.advance() {
		switch string(s.keyword()) {
		case "work", "transaction":
		case "prepared":
			s.effect |= DDL
			kind = Steers
		default: // TO SAVEPOINT, AND CHAIN
			kind = Steers
		}
	}
	s.effect |= kind
}

// explain reads an EXPLAIN, which runs its statement only with ANALYZE.
func (s *Scanner) explain() {
	s.advance()
	for inOptions := s.tok.Symbol == '('; s.inStatement(); s.advance() {
		inOptions = inOptions && s.tok.Symbol != ')'
		// An option's name may be quoted, and then spelt with Unicode escapes.
		if word := string(s.keyword()); word == "analyze" || word == "analyse" || inOptions && s.tok.Kind == sqltext.Quoted {
			s.definition(false)
			return
		}
	}
}

func (s *Scanner) copy() {
	s.effect |= Copies
	if s.advance(); string(s.keyword()) == "from" { // COPY FROM DATABASE
		s.effect |= DDL | Shadows
	}
	onCatalog := MentionsCatalog
	if s.tok.IsName() {
		onCatalog = 0
		s.qualifiedName(0) // a table, whatever follows
	}
	s.query(onCatalog)
}

func (s *Scanner) attach() {
	s.effect |= DDL | AddsPrivate
	s.found.Attaches = true
	if s.advance(); string(s.keyword()) == "or" { // OR REPLACE
		s.effect |= Shadows
	}
}
