package rewrite

// Effect is the set of things that running some SQL text may do.
type Effect uint16

// The effects. Ordinary queries and DML have none.
const (
	// DDL may change the catalog on any server.
	DDL Effect = 1 << iota
	// Opaque text may change the catalog where functions can run DDL: it calls
	// one that is not known to be harmless, or its tokens are in doubt.
	Opaque
	// Begins opens a transaction, and is the text's only transaction control.
	Begins
	// Ends commits or rolls back, and is the text's last transaction control.
	Ends
	// Steers is any other transaction control, such as a savepoint.
	Steers
	// Sets changes a setting. [Settings] says which.
	Sets
	// Prepares makes or drops prepared statements in SQL. [Prepared] says which.
	Prepares
	// Copies may switch the connection to the COPY protocol.
	Copies
	// AddsPrivate may make a temporary object or attach a database.
	AddsPrivate
	// Shadows may change what the catalog views themselves show to this
	// connection: it touches DuckDB's memory catalog, or replaces a function or
	// the lake.
	Shadows
	// Several is set for more than one statement.
	Several
	// MentionsCatalog marks a single query that is worth a call of [Parse].
	MentionsCatalog
)

// Unknown is the effect of a statement whose text was never seen.
const Unknown = DDL | Opaque | Steers | Shadows

// Has reports whether e holds any of the given effects.
func (e Effect) Has(effects Effect) bool { return e&effects != 0 }

// A Statement is what the lexical pass finds out about one statement of a text.
type Statement struct {
	// Effect never holds Several.
	Effect Effect
	// Start and End are its byte offsets in the text.
	Start, End int
	// PlainRead is set for SHOW, and for a query that holds no DML or DDL.
	PlainRead bool
	// Attaches is set for ATTACH.
	Attaches bool
	// Declares is set for DECLARE, which opens a cursor.
	Declares bool
}

// then returns the effect of a text that has e's statements and then next's.
func (e Effect) then(next Effect) Effect {
	const control = Begins | Ends | Steers
	if e.Has(control) && next.Has(control) {
		// Only an ending leaves a known state, since duckgres may ignore a BEGIN.
		if e &^= control; !next.Has(Ends) {
			next = next&^control | Steers
		}
	}
	return (e | next | Several) &^ MentionsCatalog
}

// A Scanner is the lexical first pass. The zero value is ready for use, and
// reuse saves its allocation.
type Scanner struct {
	lexer
	tok token

	// These are about the statement that is being read.
	effect                        Effect
	plainRead, attaches, declares bool
}

// Scan returns the possible effects of the text that begins with sql and goes
// on with what more returns, up to an empty chunk or a NUL. more may be nil.
func (s *Scanner) Scan(sql []byte, more func() []byte) Effect {
	return s.ScanEach(sql, more, nil)
}

// ScanEach is Scan, and also calls each, unless it is nil, for every statement.
func (s *Scanner) ScanEach(sql []byte, more func() []byte, each func(Statement)) Effect {
	s.lexer = lexer{chunk: sql, more: more}
	var all Effect
	first := true
	for s.skipSemicolons(); s.tok.kind != tokenEnd; first = false {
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
	if s.doubtful { // as a text that is only an open comment is
		all |= Opaque
	}
	s.lexer = lexer{} // the caller's buffer is not ours to keep
	return all
}

// scanStatement reads one statement, and goes on to the start of the next.
func (s *Scanner) scanStatement() Statement {
	s.effect, s.plainRead, s.attaches, s.declares = 0, false, false, false
	start := s.tok.start
	s.statement()
	end := s.tok.start
	if s.tok.kind != tokenEnd {
		s.skipSemicolons()
	}
	if s.doubtful {
		s.effect |= Opaque
	}
	if s.effect.Has(DDL) || s.nested {
		s.effect &^= MentionsCatalog
	}
	return Statement{
		Effect: s.effect, Start: start, End: end,
		PlainRead: s.plainRead && !s.effect.Has(DDL), Attaches: s.attaches, Declares: s.declares,
	}
}

// skipSemicolons advances to the next token that is not a semicolon.
func (s *Scanner) skipSemicolons() {
	for s.advance(); s.tok.symbol == ';'; {
		s.advance()
	}
}

func (s *Scanner) advance() { s.tok = s.nextCode() }

func (s *Scanner) inStatement() bool { return s.tok.kind != tokenEnd && s.tok.symbol != ';' }

// keyword returns the current token if it is an unquoted word.
func (s *Scanner) keyword() []byte {
	if s.tok.kind != tokenWord {
		return nil
	}
	return s.text()
}

func (s *Scanner) skipStatement() {
	for s.inStatement() {
		s.advance()
	}
}

var beginsQuery = wordSet(`select with from values`)

// statement reads one statement, up to its semicolon.
func (s *Scanner) statement() {
	for s.tok.symbol == '(' {
		s.advance()
	}
	switch string(s.keyword()) {
	case "select", "with", "table", "values", "from":
		s.plainRead = true
		s.query(MentionsCatalog)
	case "insert", "update", "delete", "merge", "summarize", "pivot", "unpivot":
		s.query(0)
	case "declare":
		s.declares = true
		s.query(0)
	case "describe", "desc":
		if s.advance(); !s.inStatement() || s.tok.isName() && !beginsQuery[string(s.keyword())] {
			s.effect |= MentionsCatalog
		}
		s.query(0)
	case "show":
		s.plainRead = true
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
		s.effect |= Sets | DDL
	case "discard":
		s.effect |= Sets | DDL | Prepares
	case "deallocate":
		s.effect |= Prepares
	case "prepare":
		s.effect |= Prepares
		if s.advance(); string(s.keyword()) == "transaction" {
			s.effect |= Steers
		}
	case "fetch", "move", "close", "listen", "unlisten", "notify", "lock", "install", "load":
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
	for inOptions := s.tok.symbol == '('; s.inStatement(); s.advance() {
		inOptions = inOptions && s.tok.symbol != ')'
		// An option's name may be quoted, and then spelt with Unicode escapes.
		if word := string(s.keyword()); word == "analyze" || word == "analyse" || inOptions && s.tok.kind == tokenQuoted {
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
	if s.tok.isName() {
		s.qualifiedName(0) // a table, whatever follows
	}
	s.query(0)
}

func (s *Scanner) attach() {
	s.effect |= DDL | AddsPrivate
	s.attaches = true
	if s.advance(); string(s.keyword()) == "or" { // OR REPLACE
		s.effect |= Shadows
	}
}

// createOrDrop tells secrets, which are no part of the catalog, from the rest.
func (s *Scanner) createOrDrop() {
	temporary, macro := false, false
	for s.advance(); ; s.advance() {
		switch string(s.keyword()) {
		case "or", "replace", "persistent", "local", "global":
			continue
		case "temp", "temporary":
			temporary = true
			continue
		case "secret":
			return
		case "macro", "function":
			if temporary {
				s.effect |= Shadows
			}
			macro = true
		}
		if temporary {
			s.effect |= AddsPrivate
		}
		s.definition(macro)
		return
	}
}

// definition reads possible DDL for names in the connection's private catalogs. For a macro, it
// also looks whether that takes the name of a built-in function.
func (s *Scanner) definition(macro bool) {
	s.effect |= DDL
	var ifQualifier Effect // what the last name means if a dot follows
	afterVerb := false     // CREATE or INTO, which TEMP may follow
	for ; s.inStatement(); s.advance() {
		if s.tok.symbol == '.' {
			s.effect |= ifQualifier
		}
		if s.tok.symbol == '(' && macro {
			if macro = false; isPure(string(s.text())) { // A symbol leaves the last name's text alone.
				s.effect |= Shadows
			}
		}
		ifQualifier = 0
		if !s.tok.isName() {
			afterVerb = false
			continue
		}
		switch string(s.text()) {
		case "create", "into":
			afterVerb = true
		case "or", "replace", "local", "global":
		case "memory":
			ifQualifier = Shadows
		case "temp", "temporary", "pg_temp":
			ifQualifier = AddsPrivate
			if afterVerb {
				s.effect |= AddsPrivate
			}
		default:
			afterVerb = false
		}
	}
}
