package planner

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

var (
	// endsFrom are the words that end a FROM clause.
	endsFrom = wordSet(`select where group having order limit window qualify union intersect except values`)
	// lakeCatalogs are the ways in which a view's text names the lake and its metadata database.
	lakeCatalogs = wordSet(`ducklake ducklake_catalog __ducklake_metadata_ducklake`)
)

// ReadsFiles reports whether the query of a view, in DuckDB's syntax, may take its columns from
// anything but the lake's tables and views: a file, a table function, another catalog, or one of macros.
func ReadsFiles(query string, macros []string) bool {
	// DuckLake stores the name of its own catalog in braces.
	words := slices.DeleteFunc(sqltext.Split(query), func(w sqltext.Word) bool { return w.Symbol == '{' || w.Symbol == '}' })
	inFrom, atItem := []bool{false}, false // inFrom has an entry for each open parenthesis.
	for i, w := range words {
		depth, isCall := len(inFrom)-1, i+1 < len(words) && words[i+1].Symbol == '('
		switch {
		case w.Symbol == '(':
			inFrom = append(inFrom, atItem)
			continue
		case w.Symbol == ')' && depth > 0:
			inFrom = inFrom[:depth]
		case w.Is("from") && (i == 0 || !words[i-1].Is("distinct")), w.Is("join"), w.Is("pivot"), w.Is("unpivot"),
			w.Is("describe"), w.Is("summarize"), w.Symbol == ',' && inFrom[depth]:
			inFrom[depth], atItem = true, true
			continue
		case w.Kind == sqltext.Bare && endsFrom[w.Name]:
			inFrom[depth] = false
		case w.Is("lateral"):
			continue
		case atItem && !namesLakeRelation(words[i:]), isCall && slices.Contains(macros, w.Name):
			return true
		}
		atItem = false
	}
	return false
}

// namesLakeRelation reports whether the FROM item at the start of words is the name of a table or
// view in the lake, or a function that makes rows out of its arguments.
func namesLakeRelation(words sqltext.Words) bool {
	n := describedTable(words)
	switch {
	case n == 0:
		return false
	case n < len(words) && words[n].Symbol == '(':
		return pureTableFunctions[words[n-1].Name]
	}
	return strings.Count(words.Name(), ".") < 2 || lakeCatalogs[words[0].Name]
}
