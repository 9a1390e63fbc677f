package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

var (
	beginsQuery = wordSet(`select with from`)
	// otherStatements can begin something in a query that is more than a plain read. A PIVOT makes a type.
	otherStatements = wordSet(`insert update delete merge into create copy pivot pivot_wider show describe summarize`)
	// starModifiers stand before "(" in DuckDB's syntax.
	starModifiers = wordSet(`exclude rename qualify`)
)

// reachOfUnparsed returns the Reach of a text that may be in DuckDB's own syntax, by its words alone.
// Any of them may be a relation or a column. It is never Steady.
func reachOfUnparsed(words sqltext.Words) Reach {
	guess := guessReach(words)
	if !guess.Scans || !beginsQuery[words[0].Name] {
		return guess
	}
	f := &facts{findings: findings{unsupported: true}, names: map[string]bool{}}
	var calls, others []string
	// Without a select list, and with a star, it reads columns that it does not name.
	whole := !slices.ContainsFunc(words, func(w sqltext.Word) bool { return w.Is("select") }) || words[0].Is("from")
	for i, w := range words {
		isCall := w.IsName() && i+1 < len(words) && words[i+1].Symbol == '('
		switch {
		case w.Symbol == '#', w.Symbol == ';', w.Kind == sqltext.Bare && otherStatements[w.Name], isCall && !IsPure(w.Name) && !starModifiers[w.Name]:
			return guess
		case w.Symbol == '*' && words[i-1].Symbol != '(', w.Is("natural"), w.Is("columns") && isCall:
			whole = true
		case !w.IsName():
		case i > 1 && words[i-2].Name == "information_schema":
			f.instances = append(f.instances, instance{schema: "information_schema", name: w.Name, node: &pg.RangeVar{}})
		case isCall && listingFunctions[w.Name]:
			f.instances = append(f.instances, instance{name: w.Name})
		case isCall:
			calls = append(calls, w.Name)
		case isCatalogName("", w.Name) && w.Name != "pg_catalog":
			f.instances = append(f.instances, instance{name: w.Name, node: &pg.RangeVar{}})
		default:
			others = append(others, w.Name)
		}
		f.names[w.Name], f.usesOIDs = w.IsName(), f.usesOIDs || strings.HasSuffix(w.Name, "regclass")
	}
	for i := range f.instances {
		f.instances[i].whole = whole
	}
	r := reachOf(nil, f, nil)
	if !r.Scans {
		return guess
	}
	r.Calls, r.Others = sortedSet(append(r.Calls, calls...)), sortedSet(others)
	return r
}
