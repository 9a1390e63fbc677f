package planner

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

var (
	// itemKeywords are the words, besides FROM, that a table, a file or a table function can follow.
	itemKeywords = wordSet(`join pivot unpivot describe summarize`)
	// clauseKeywords are the words that end a FROM clause.
	clauseKeywords = wordSet(`select where group having order limit window qualify union intersect except values`)
	// lakeCatalogs are the ways in which a view's text names the lake and its metadata database.
	lakeCatalogs = wordSet(`ducklake ducklake_catalog __ducklake_metadata_ducklake`)
)

// ReadsFiles reports whether a view may take its columns from anything but the lake's tables and views: a file,
// a table function, another catalog, or one of the given macros. Such a view's columns can change without DDL.
// The view's query is in DuckDB's syntax, so this goes by its words.
func ReadsFiles(query string, macros []string) bool {
	// DuckLake stores the name of its own catalog in braces, as in {DUCKLAKE_CATALOG}.main.orders.
	isBrace := func(w sqltext.Word) bool { return w.Symbol == '{' || w.Symbol == '}' }
	words := slices.DeleteFunc(sqltext.Split(query), isBrace)

	// inFrom says whether we are in a FROM clause: for the query itself, and then for each open parenthesis.
	inFrom := []bool{false}
	// expectsItem is set if the next word begins an item of a FROM clause.
	expectsItem := false
	for i, w := range words {
		depth := len(inFrom) - 1
		switch {
		case w.Symbol == '(':
			inFrom = append(inFrom, expectsItem) // In "FROM (a JOIN b)" the clause goes on inside.
		case w.Symbol == ')' && depth > 0:
			inFrom = inFrom[:depth]
			expectsItem = false
		case introducesItem(words, i), w.Symbol == ',' && inFrom[depth]:
			inFrom[depth] = true
			expectsItem = true
		case w.Kind == sqltext.Bare && clauseKeywords[w.Name]:
			inFrom[depth] = false
			expectsItem = false
		case w.Is("lateral"):
			// The item is still to come.
		case expectsItem && !namesLakeRelation(words[i:]):
			return true
		case hasSymbolAt(words, i+1, '(') && slices.Contains(macros, w.Name):
			return true
		default:
			expectsItem = false
		}
	}
	return false
}

// introducesItem reports whether the word with the given index is a keyword that a FROM item follows.
// The FROM in "IS DISTINCT FROM" is not one.
func introducesItem(words sqltext.Words, i int) bool {
	w := words[i]
	if w.Is("from") {
		return i == 0 || !words[i-1].Is("distinct")
	}
	return w.Kind == sqltext.Bare && itemKeywords[w.Name]
}

// namesLakeRelation reports whether the FROM item with which some words begin is a table or view of the lake, or
// a function that makes its rows out of its arguments, such as range(3).
func namesLakeRelation(words sqltext.Words) bool {
	n := tableNameLength(words)
	if n == 0 {
		return false
	}
	if hasSymbolAt(words, n, '(') {
		return pureTableFunctions[words[n-1].Name]
	}
	hasCatalog := strings.Count(words.Name(), ".") >= 2
	return !hasCatalog || lakeCatalogs[words[0].Name]
}
