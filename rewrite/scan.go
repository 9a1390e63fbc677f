package rewrite

import (
	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Scanner finds out from the words of a text what running it may do. It knows no grammar, so it works
// for any dialect. The zero value is ready for use, and one Scanner can read any number of texts in turn.
type Scanner struct {
	lexer sqltext.Lexer
	// tok is the token that is being looked at.
	tok sqltext.Token

	// effect is the effect of the current statement, as far as it has been read.
	effect Effect
	// found is what else is known of the current statement. Its Effect and End are filled in last.
	found Statement
}

// Scan returns the possible effects of the text that begins with sql and goes
// on with what more returns, up to an empty chunk or a NUL. more may be nil.
func (s *Scanner) Scan(sql []byte, more func() []byte) Effect {
	return s.ScanEach(sql, more, nil)
}

// ScanEach returns the possible effects of a text, as [Scanner.Scan] does. It also calls each for every statement
// in the text, unless each is nil.
func (s *Scanner) ScanEach(sql []byte, more func() []byte, each func(Statement)) Effect {
	s.lexer = sqltext.NewLexer(sql, more)
	var all Effect
	first := true
	s.skipSemicolons()
	for s.tok.Kind != sqltext.End {
		statement := s.scanStatement()
		if first {
			all = statement.Effect
			first = false
		} else {
			all = all.then(statement.Effect)
		}
		if each != nil {
			each(statement)
		}
	}
	if s.lexer.Doubtful { // A text can be doubtful without having a statement, if it is only an open comment.
		all |= Opaque
	}
	s.lexer = sqltext.Lexer{} // This lets go of the caller's buffer.
	return all
}

// scanStatement reads one statement, and goes on to the start of the next.
func (s *Scanner) scanStatement() Statement {
	s.effect = 0
	s.found = Statement{Start: s.tok.Start}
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
	s.found.Effect = s.effect
	s.found.PlainRead = s.found.PlainRead && !s.effect.Has(DDL)
	return s.found
}

// skipSemicolons advances to the next token that is not a semicolon.
func (s *Scanner) skipSemicolons() {
	s.advance()
	for s.tok.Symbol == ';' {
		s.advance()
	}
}

func (s *Scanner) advance() { s.tok = s.lexer.NextCode() }

func (s *Scanner) inStatement() bool { return s.tok.Kind != sqltext.End && s.tok.Symbol != ';' }

// keyword returns the current token in lower case if it is an unquoted word, and otherwise nil.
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

// beginsQuery has the keywords with which a query can begin.
var beginsQuery = map[string]bool{"select": true, "with": true, "from": true, "values": true}

var (
	// movingVerbs begin the statements for which duckgres is sure to move a session to a larger worker.
	movingVerbs = map[string]bool{
		"begin": true, "insert": true, "update": true, "delete": true, "merge": true, "copy": true,
		"declare": true, "install": true, "attach": true,
	}
	// movingKinds are the kinds of object whose CREATE is sure to move a session to a larger worker.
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
	case "insert", "update", "delete", "merge":
		s.found.Writes = true
		s.query(0)
	case "summarize", "pivot", "unpivot":
		s.query(0)
	case "declare":
		s.found.NamesCursor = true
		s.query(0)
		s.keepQueryForLater()
	case "describe", "desc":
		s.describe()
	case "show":
		s.show()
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
		s.prepare()
	case "execute":
		s.found.Resumes = true
		s.definition(false)
	case "fetch", "move":
		s.found.NamesCursor = true
		s.found.Resumes = true
	case "close":
		s.found.NamesCursor = true
	case "listen", "unlisten", "notify", "lock", "install", "load":
		// These change neither the catalog nor a setting.
	case "attach":
		s.attach()
	case "detach", "import":
		s.effect |= DDL | Shadows
	case "create", "drop":
		s.createOrDrop()
	default:
		s.definition(false) // Any statement that is not known may be DDL.
	}
	s.skipStatement()
}

// keepQueryForLater records that the query which has just been read does not run yet.
func (s *Scanner) keepQueryForLater() {
	s.found.Defers = s.found.ListsTables
	s.found.ListsTables = false
}

// describe reads a DESCRIBE. That reads the catalog if a table's name or nothing follows, and not a query.
func (s *Scanner) describe() {
	s.advance()
	namesTable := s.tok.IsName() && !beginsQuery[string(s.keyword())]
	if namesTable || !s.inStatement() {
		s.effect |= MentionsCatalog
	}
	s.query(0)
}

// show reads a SHOW. SHOW TABLES, SHOW ALL TABLES and SHOW catproxy.stats are worth parsing. SHOW ALL by itself
// is not, since it lists PostgreSQL's settings.
func (s *Scanner) show() {
	s.found.PlainRead = true
	s.advance()
	if string(s.keyword()) == "all" {
		s.advance()
	}
	word := string(s.keyword())
	if word == "tables" || word == "catproxy" {
		s.effect |= MentionsCatalog
	}
}

// prepare reads a PREPARE. The prepared query does not run yet, so its effects do not count.
func (s *Scanner) prepare() {
	s.effect |= Prepares
	s.advance()
	if string(s.keyword()) == "transaction" {
		s.effect |= Steers
	}
	ownEffect := s.effect
	s.query(0)
	s.effect = ownEffect
	s.keepQueryForLater()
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

// beginning reads a BEGIN or START TRANSACTION. An isolation level in it counts as a setting.
func (s *Scanner) beginning() {
	s.effect |= Begins
	for ; s.inStatement(); s.advance() {
		if string(s.keyword()) == "isolation" {
			s.effect |= Sets
		}
	}
}

// ending reads a COMMIT, END, ROLLBACK or ABORT. Only their plain forms are sure to end the transaction.
func (s *Scanner) ending() {
	kind := Ends
	for s.advance(); s.inStatement(); s.advance() {
		switch string(s.keyword()) {
		case "work", "transaction":
		case "prepared": // The prepared transaction may have run DDL.
			s.effect |= DDL
			kind = Steers
		default: // After TO SAVEPOINT or AND CHAIN, a transaction is still open.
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
		// Any quoted option may be ANALYZE, since it can be spelt with Unicode escapes.
		isQuotedOption := inOptions && s.tok.Kind == sqltext.Quoted
		word := string(s.keyword())
		if word == "analyze" || word == "analyse" || isQuotedOption {
			s.definition(false)
			return
		}
	}
}

// copy reads a COPY. Only "COPY (query)" can be a catalog read.
func (s *Scanner) copy() {
	s.effect |= Copies
	s.advance()
	if string(s.keyword()) == "from" { // DuckDB's COPY FROM DATABASE copies a whole catalog.
		s.effect |= DDL | Shadows
	}
	onCatalog := MentionsCatalog
	if s.tok.IsName() {
		onCatalog = 0
		s.qualifiedName(0) // This is a table, and no call, even if a list of columns follows.
		s.found.Writes = string(s.keyword()) != "to"
	}
	s.query(onCatalog)
}

// attach reads an ATTACH.
func (s *Scanner) attach() {
	s.effect |= DDL | AddsPrivate
	s.found.Attaches = true
	s.advance()
	if string(s.keyword()) == "or" { // ATTACH OR REPLACE may put another database in the place of the lake.
		s.effect |= Shadows
	}
}
