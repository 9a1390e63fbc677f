package rewrite

import (
	"slices"
	"strings"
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
	words := slices.DeleteFunc(split(query), func(w word) bool { return w.symbol == '{' || w.symbol == '}' })
	inFrom, atItem := []bool{false}, false // inFrom has an entry for each open parenthesis.
	for i, w := range words {
		depth, isCall := len(inFrom)-1, i+1 < len(words) && words[i+1].symbol == '('
		switch {
		case w.symbol == '(':
			inFrom = append(inFrom, atItem)
			continue
		case w.symbol == ')' && depth > 0:
			inFrom = inFrom[:depth]
		case w.is("from") && (i == 0 || !words[i-1].is("distinct")), w.is("join"), w.is("pivot"), w.is("unpivot"),
			w.is("describe"), w.is("summarize"), w.symbol == ',' && inFrom[depth]:
			inFrom[depth], atItem = true, true
			continue
		case w.kind == tokenWord && endsFrom[w.name]:
			inFrom[depth] = false
		case w.is("lateral"):
			continue
		case atItem && !namesLakeRelation(words[i:]), isCall && slices.Contains(macros, w.name):
			return true
		}
		atItem = false
	}
	return false
}

// namesLakeRelation reports whether the FROM item at the start of words is the name of a table or
// view in the lake, or a function that makes rows out of its arguments.
func namesLakeRelation(words []word) bool {
	n := describedTable(words)
	switch {
	case n == 0:
		return false
	case n < len(words) && words[n].symbol == '(':
		return pureTableFunctions[words[n-1].name]
	}
	return strings.Count(joinName(words[:n]), ".") < 2 || lakeCatalogs[words[0].name]
}
