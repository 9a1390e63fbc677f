package planner

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// planUtility returns the plan of a statement that PostgreSQL's grammar has no query for, or nil if it is another.
func planUtility(words sqltext.Words) *Plan {
	if len(words) == 0 || slices.ContainsFunc(words, func(w sqltext.Word) bool { return w.Symbol == ';' }) {
		return nil
	}
	var (
		p       Plan
		refused bool
	)
	switch rest := words[1:]; {
	case listsTables(words):
		// Without ALL, a SHOW lists only names, and the others list the columns too.
		columns := len(rest) == 0 || rest[0].Is("all") || rest[0].Is("show_tables_expanded")
		p.Reach = Reach{Scans: true, ReadOnly: true, Steady: true, Catalogs: AllCatalogs, Columns: columns, NeedsOIDs: columns}
		p.DuckDBOnly = true
		refused = !words.Take("show", "tables") || len(words) > 0
		p.Reach.Moves = refused && !isShowAll(words)
		if !refused {
			p.Describable, p.Outline = true, Parse(showTables).Outline
		}
	case len(rest) == 0:
		return nil
	case words[0].Is("show"):
		p.Reach = Reach{ReadOnly: rest.NameLength() == len(rest), Steady: true}
		p.Stats = p.Reach.ReadOnly && rest.Name() == "catproxy.stats"
		refused = !p.Stats
	case isDescribe(words[0]):
		p.DuckDBOnly, p.Reach = true, Reach{Columns: true, Catalogs: AllCatalogs, Moves: true}
		refused = describedTable(rest) != len(rest)
	default:
		return nil
	}
	if refused {
		p.WhyUncached = reason.NotCatalog
	}
	return &p
}

// listsTables reports whether words is SHOW TABLES, or one of its variants.
func listsTables(words sqltext.Words) bool {
	if words.Take("pragma") {
		return words.TakeOneOf("show_tables", "show_tables_expanded") && len(words) == 0
	}
	if !words.TakeOneOf("show", "describe", "desc") {
		return false
	}
	if words.Take("tables", "from") {
		return words.NameLength() == len(words)
	}
	words.Take("all")
	words.Take("tables")
	return len(words) == 0
}

// isShowAll reports whether words is SHOW ALL, which PostgreSQL's grammar has too.
func isShowAll(words sqltext.Words) bool { return words.Take("show", "all") && len(words) == 0 }

func isDescribe(w sqltext.Word) bool { return w.Is("describe") || w.Is("desc") }

// fileSuffixes make DuckDB read a file when no table has the name.
var fileSuffixes = wordSet(`csv tsv json jsonl ndjson parquet avro xlsx gz zst db duckdb`)

// describedTable returns the length of the table name at the start of words, or
// 0 if there is none or DuckDB may take it for a file.
func describedTable(words sqltext.Words) int {
	n := words.NameLength()
	if n == 0 || fileSuffixes[words[n-1].Name] {
		return 0
	}
	for _, w := range words[:n] {
		if strings.ContainsAny(w.Name, "./") || len(w.Name) == sqltext.MaxName {
			return 0
		}
	}
	return n
}

// replaceDescribes turns each "(DESCRIBE table)" into SQL that PostgreSQL's
// grammar accepts and that has the same columns.
func replaceDescribes(sql string, words sqltext.Words) (text string, replaced bool) {
	var edits []sqltext.Edit
	for i := 1; i < len(words); i++ {
		if words[i-1].Symbol != '(' || !isDescribe(words[i]) {
			continue
		}
		if n := describedTable(words[i+1:]); n > 0 && i+n+1 < len(words) && words[i+n+1].Symbol == ')' {
			edits = append(edits, sqltext.Edit{Start: words[i].Start, End: words[i+n].End, Text: "SELECT * FROM duckdb_describe()"})
		}
	}
	return sqltext.Splice(sql, edits), len(edits) > 0
}
