package rewrite

import (
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// createOrDrop tells secrets, which are no part of the catalog, from the rest.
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
	s.definition(macro)
	s.found.ListsTables = s.found.ListsTables && creates && kind == "table" // Nothing else runs its query.
}

// prefixes reads a verb, such as CREATE, and the words after it that qualify the object. It
// reports whether that is temporary.
func (s *Scanner) prefixes() (temporary bool) {
	for s.advance(); ; s.advance() {
		isPrefix, makesTemporary := sqltext.CreatePrefix(string(s.keyword()))
		if !isPrefix {
			return temporary
		}
		temporary = temporary || makesTemporary
	}
}

// definition reads possible DDL for names in the connection's private catalogs. For a macro, it
// also looks whether that takes the name of a built-in function.
func (s *Scanner) definition(macro bool) {
	s.effect |= DDL
	for inSchema := false; s.inStatement(); {
		if verb := string(s.keyword()); verb == "create" || verb == "into" {
			if s.prefixes() {
				s.effect |= AddsPrivate
			}
			continue
		}
		if !s.tok.IsName() {
			s.advance()
			continue
		}
		name := s.lexer.Name()
		s.found.ListsTables = s.found.ListsTables || planner.ListsTables(name, inSchema)
		inSchema = string(name) == "information_schema"
		ifQualifier := privateCatalogs[string(name)]
		switch s.advance(); s.tok.Symbol { // A symbol leaves the last name alone.
		case '.':
			s.effect |= ifQualifier
		case '(':
			if macro && planner.IsPure(string(s.lexer.Name())) {
				s.effect |= Shadows
			}
			macro = false
		}
	}
}

// privateCatalogs has the effect of DDL in each.
var privateCatalogs = map[string]Effect{"memory": Shadows, "temp": AddsPrivate, "temporary": AddsPrivate, "pg_temp": AddsPrivate}
