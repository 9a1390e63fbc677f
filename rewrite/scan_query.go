package rewrite

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// query reads the rest of a query, or of an INSERT, UPDATE or the like. If that names a catalog relation,
// it adds onCatalog to the statement's effect.
func (s *Scanner) query(onCatalog Effect) {
	var (
		// selecting is a stack with one bit for each open parenthesis, and the lowest bit is the innermost.
		// A bit is set once a SELECT has begun there. An INTO after that creates a table.
		selecting uint64
		// notACall is set if the next name is that of a table, an alias or a type, even if "(" follows it.
		notACall bool
		// aliasAfterParen says that a name after ")" is an alias. That is no longer sure once the statement has had
		// DISTINCT ON (...) or OPERATOR(...), which a call can follow.
		aliasAfterParen = true
	)
	for s.inStatement() {
		if !s.tok.IsName() {
			switch s.tok.Symbol {
			case '(':
				selecting <<= 1
			case ')':
				// The stack holds only 64 bits. One that has been lost is taken to have been set.
				selecting = selecting>>1 | 1<<63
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
		effectAsCall := s.qualifiedName(onCatalog)
		if mayBeCall {
			s.effect |= effectAsCall
		}
	}
}

// qualifiedName reads a name such as a.b.c, and adds onCatalog to the statement's effect if it names the catalog.
// If a parenthesis follows, it returns the effect that a call of a function of that name would have.
func (s *Scanner) qualifiedName(onCatalog Effect) Effect {
	builtIn := true // This stays set while the name has no schema, or one of the system's.
	for qualified := false; ; qualified = true {
		name := s.lexer.Name()
		quoted := s.tok.Kind == sqltext.Quoted
		s.found.ListsTables = s.found.ListsTables || planner.ListsTables(name, qualified && builtIn)
		isCatalog := onCatalog != 0 && namesCatalog(name)
		isShow := string(s.keyword()) == "show"
		s.advance() // If the next token is a symbol, the bytes of name stay valid.

		// DuckDB allows SHOW TABLES and SHOW ALL TABLES as a subquery.
		if isShow && (string(s.keyword()) == "tables" || string(s.keyword()) == "all") {
			s.effect |= onCatalog
		}
		// A name such as pg_sleep before a parenthesis is a function, and no relation.
		if isCatalog && (s.tok.Symbol != '(' || !bytes.HasPrefix(name, []byte("pg_"))) {
			s.effect |= onCatalog
		}
		switch s.tok.Symbol {
		case '(':
			return callEffect(name, builtIn && !quoted)
		case '.':
			builtIn = string(name) == "pg_catalog" || string(name) == "information_schema"
			s.advance()
			if s.tok.IsName() {
				continue
			}
		}
		return 0
	}
}

// namesCatalog reports whether a name, in lower case, suggests that a query reads the catalog.
func namesCatalog(name []byte) bool {
	return bytes.HasPrefix(name, []byte("pg_")) && string(name) != "pg_catalog" ||
		bytes.HasPrefix(name, []byte("duckdb_")) || bytes.HasPrefix(name, []byte("sqlite_")) ||
		bytes.HasSuffix(name, []byte("regclass")) ||
		string(name) == "information_schema" || string(name) == "describe"
}

// callEffect returns the possible effect of calling a function. builtIn is false if the name has quotes or
// a user's schema, so that it may be a user's function whatever it is called.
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
