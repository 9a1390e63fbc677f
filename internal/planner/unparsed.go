package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file handles a text that PostgreSQL's parser rejects, and that may be in DuckDB's own syntax, such as
// "FROM pg_class" or "GROUP BY ALL". It is never cached, but its words can show that it only reads.

var (
	// queryVerbs are the words with which a query begins.
	queryVerbs = wordSet(`select with from`)
	// riskyKeywords can begin something inside a query that is more than a plain read. PIVOT creates a type.
	riskyKeywords = wordSet(`insert update delete merge into create copy pivot pivot_wider show describe summarize`)
	// duckDBKeywords are keywords of DuckDB's that can stand before "(" without being a call.
	duckDBKeywords = wordSet(`exclude rename qualify`)
)

// reachOfUnparsed works out the Reach of a text from its words alone. Any name in it may be a relation or
// a column, so each counts as both. Such a text is never Steady.
func reachOfUnparsed(words sqltext.Words) Reach {
	guess := guessReach(words)
	if !guess.Scans || !queryVerbs[words[0].Name] || mayDoMoreThanRead(words) {
		return guess
	}

	f := &facts{findings: findings{unsupported: true}, columnNames: map[string]bool{}}
	readsAll := mayReadUnnamedColumns(words)
	var calls, others []string
	for i, w := range words {
		f.columnNames[w.Name] = w.IsName()
		if !w.IsName() || picksColumns(words, i) {
			continue
		}
		if strings.HasSuffix(w.Name, "regclass") {
			f.usesOIDs = true
		}
		o, isRelation := catalogRelationAt(words, i)
		switch {
		case isRelation:
			o.readsAll = readsAll
			f.occurrences = append(f.occurrences, o)
		case isCallAt(words, i):
			calls = append(calls, w.Name)
		default:
			others = append(others, w.Name)
		}
	}

	r := reachOf(f, nil)
	if !r.Scans { // The word that suggested a scan is not a relation, so what the text needs is not known.
		return guess
	}
	r.Calls = sortedSet(append(r.Calls, calls...))
	r.UserRelations = sortedSet(others)
	return r
}

// isCallAt reports whether the word with the given index is a name that a parenthesis follows.
func isCallAt(words sqltext.Words, i int) bool {
	return words[i].IsName() && hasSymbolAt(words, i+1, '(')
}

// mayDoMoreThanRead reports whether some word of a query may have a side effect, or hides what the query reads.
// DuckDB's #1, for example, reads a column by its position.
func mayDoMoreThanRead(words sqltext.Words) bool {
	for i, w := range words {
		isRiskyKeyword := w.Kind == sqltext.Bare && riskyKeywords[w.Name]
		isUnknownCall := isCallAt(words, i) && !IsPure(w.Name) && !duckDBKeywords[w.Name]
		if w.Symbol == '#' || w.Symbol == ';' || isRiskyKeyword || isUnknownCall {
			return true
		}
	}
	return false
}

// mayReadUnnamedColumns reports whether a query may read columns that it does not name. It may if it has no select
// list or begins with FROM, or if some word picks columns.
func mayReadUnnamedColumns(words sqltext.Words) bool {
	hasSelect := slices.ContainsFunc(words, func(w sqltext.Word) bool { return w.Is("select") })
	if !hasSelect || words[0].Is("from") {
		return true
	}
	for i := range words {
		if picksColumns(words, i) {
			return true
		}
	}
	return false
}

// picksColumns reports whether the word with the given index is a star, NATURAL or a call of COLUMNS().
// The star in count(*) does not count.
func picksColumns(words sqltext.Words, i int) bool {
	w := words[i]
	isStar := w.Symbol == '*' && words[i-1].Symbol != '('
	return isStar || w.Is("natural") || (w.Is("columns") && isCallAt(words, i))
}

// catalogRelationAt returns an occurrence for the name with the given index, if that may be a catalog relation.
func catalogRelationAt(words sqltext.Words, i int) (occurrence, bool) {
	name := words[i].Name
	switch {
	case i >= 2 && words[i-2].Name == "information_schema":
		return occurrence{schema: "information_schema", name: name, node: &pg.RangeVar{}}, true
	case isCallAt(words, i):
		return occurrence{name: name}, catalogFunctions[name]
	case isCatalogName("", name) && name != "pg_catalog":
		return occurrence{name: name, node: &pg.RangeVar{}}, true
	}
	return occurrence{}, false
}
