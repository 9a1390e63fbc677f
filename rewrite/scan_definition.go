package rewrite

import (
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// createOrDrop reads a CREATE or a DROP. That is DDL, unless it is about a secret, which is no part of the catalog.
func (s *Scanner) createOrDrop() {
	creates := string(s.keyword()) == "create"
	temporary := s.prefixes()
	kind := string(s.keyword())
	s.found.Moves = creates && movingKinds[kind]
	if kind == "secret" {
		return
	}
	macro := kind == "macro" || kind == "function"
	if temporary {
		s.effect |= AddsPrivate
	}
	if temporary && macro {
		s.effect |= Shadows
	}
	hasQuery := s.definition(macro)
	// Only CREATE TABLE runs the query in it. A view or a macro merely stores one.
	runsQuery := creates && kind == "table"
	s.found.ListsTables = s.found.ListsTables && runsQuery
	s.found.Writes = hasQuery && runsQuery && !temporary
}

// prefixes reads a verb such as CREATE, and words such as OR REPLACE and TEMP after it. It reports whether
// those make the object temporary.
func (s *Scanner) prefixes() (temporary bool) {
	for s.advance(); ; s.advance() {
		isPrefix, makesTemporary := sqltext.CreatePrefix(string(s.keyword()))
		if !isPrefix {
			return temporary
		}
		temporary = temporary || makesTemporary
	}
}

// definition reads the rest of a statement that may be DDL, and notes whether it touches one of the connection's
// private catalogs. If the statement defines a macro, it also notes whether that hides a built-in function.
// It reports whether the statement seems to have a query in it.
func (s *Scanner) definition(macro bool) (hasQuery bool) {
	s.effect |= DDL
	afterInformationSchema := false
	for s.inStatement() {
		verb := string(s.keyword())
		if verb == "create" || verb == "into" {
			temporary := s.prefixes()
			if temporary {
				s.effect |= AddsPrivate
			}
			continue
		}
		if !s.tok.IsName() {
			s.advance()
			continue
		}
		name := s.lexer.Name()
		hasQuery = hasQuery || beginsQuery[string(s.keyword())]
		s.found.ListsTables = s.found.ListsTables || planner.ListsTables(name, afterInformationSchema)
		afterInformationSchema = string(name) == "information_schema"
		effectAsCatalog := privateCatalogs[string(name)]
		s.advance() // If the next token is a symbol, the lexer still has the name.
		switch s.tok.Symbol {
		case '.':
			s.effect |= effectAsCatalog
		case '(':
			if macro && planner.IsPure(string(s.lexer.Name())) {
				s.effect |= Shadows
			}
			macro = false // Only the first name before a parenthesis is the macro's own.
		}
	}
	return hasQuery
}

// privateCatalogs has the catalogs and schemas that are no part of the lake, with the effect of DDL in each.
var privateCatalogs = map[string]Effect{
	"memory":    Shadows,
	"temp":      AddsPrivate,
	"temporary": AddsPrivate,
	"pg_temp":   AddsPrivate,
}
