package rewrite

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// query reads a query or DML. It adds onCatalog if that names a catalog relation.
func (s *Scanner) query(onCatalog Effect) {
	var (
		// selecting has a bit for each open parenthesis, the innermost lowest, that is
		// set once a SELECT has begun there. An INTO after one makes a table.
		selecting uint64
		notACall  bool // a name here is a table, alias or type, even before "("
		// After ")" a name is an alias, but for DISTINCT ON (...) and OPERATOR(...).
		aliasAfterParen = true
	)
	for s.inStatement() {
		if !s.tok.IsName() {
			switch s.tok.Symbol {
			case '(':
				selecting <<= 1
			case ')':
				selecting = selecting>>1 | 1<<63 // what was shifted out may have been set
			}
			notACall = s.tok.Symbol == ')' && aliasAfterParen
			s.advance()
			continue
		}
		mayBeCall := !notACall
		notACall = false
		switch string(s.keyword()) {
		case "select":
			selecting |= 1
		case "into":
			if selecting&1 != 0 {
				s.definition(false)
				return
			}
			notACall = true
		case "insert", "update", "delete", "merge":
			s.found.PlainRead = false
		case "as":
			notACall = true
		case "distinct", "operator":
			aliasAfterParen = false
		}
		if effect := s.qualifiedName(onCatalog); mayBeCall {
			s.effect |= effect
		}
	}
}

// qualifiedName reads a name with its qualifiers, and returns the effect of
// calling it if a parenthesis follows.
func (s *Scanner) qualifiedName(onCatalog Effect) Effect {
	builtIn := true // as far as the qualifiers go
	for qualified := false; ; qualified = true {
		name, quoted := s.lexer.Name(), s.tok.Kind == sqltext.Quoted
		s.found.ListsTables = s.found.ListsTables || planner.ListsTables(name, qualified && builtIn)
		asRelation := onCatalog != 0 && namesCatalog(name)
		mayList := string(s.keyword()) == "show"
		s.advance()                                                                       // a symbol leaves the name's text alone
		if mayList && (string(s.keyword()) == "tables" || string(s.keyword()) == "all") { // as a subquery
			s.effect |= onCatalog
		}
		if asRelation && (s.tok.Symbol != '(' || !bytes.HasPrefix(name, []byte("pg_"))) {
			s.effect |= onCatalog
		}
		switch s.tok.Symbol {
		case '(':
			return callEffect(name, builtIn && !quoted)
		case '.':
			builtIn = string(name) == "pg_catalog" || string(name) == "information_schema"
			if s.advance(); s.tok.IsName() {
				continue
			}
		}
		return 0
	}
}

func namesCatalog(name []byte) bool {
	return bytes.HasPrefix(name, []byte("pg_")) && string(name) != "pg_catalog" ||
		bytes.HasPrefix(name, []byte("duckdb_")) || bytes.HasPrefix(name, []byte("sqlite_")) || bytes.HasSuffix(name, []byte("regclass")) ||
		string(name) == "information_schema" || string(name) == "describe"
}

func callEffect(name []byte, builtIn bool) Effect {
	if builtIn && planner.IsHarmless(name) {
		return 0
	}
	if builtIn && string(name) == "set_config" {
		return Sets
	}
	if planner.MayRunDDL(name) {
		return DDL | Opaque
	}
	return Opaque
}
