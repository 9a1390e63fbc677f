package planner

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file plans SHOW, DESCRIBE and PRAGMA show_tables by their words. PostgreSQL's parser either rejects them
// or has no query for them.

// planUtility returns the plan of a SHOW, a DESCRIBE or a PRAGMA that lists tables. It is nil for anything else.
func planUtility(words sqltext.Words) *Plan {
	hasSemicolon := slices.ContainsFunc(words, func(w sqltext.Word) bool { return w.Symbol == ';' })
	switch {
	case len(words) == 0 || hasSemicolon:
		return nil
	case isShowTablesVariant(words):
		return planShowTables(words)
	case words[0].Is("show"):
		return planShow(words[1:])
	case isDescribe(words[0]):
		return planDescribe(words[1:])
	}
	return nil
}

// isShowTablesVariant reports whether a statement is one of DuckDB's ways to list the tables:
//
//	{SHOW | DESCRIBE | DESC} [ALL] [TABLES]
//	{SHOW | DESCRIBE | DESC} TABLES FROM name
//	PRAGMA {show_tables | show_tables_expanded}
func isShowTablesVariant(words sqltext.Words) bool {
	if words[0].Is("pragma") {
		return consistsOf(words[1:], "show_tables") || consistsOf(words[1:], "show_tables_expanded")
	}
	if !words[0].Is("show") && !isDescribe(words[0]) {
		return false
	}
	rest := words[1:]
	if len(rest) >= 2 && consistsOf(rest[:2], "tables", "from") {
		name := rest[2:]
		return name.NameLength() == len(name)
	}
	rest.Take("all")
	rest.Take("tables")
	return len(rest) == 0
}

// consistsOf reports whether some words are exactly the given keywords.
func consistsOf(words sqltext.Words, keywords ...string) bool {
	return slices.EqualFunc(words, keywords, sqltext.Word.Is)
}

func isDescribe(w sqltext.Word) bool { return w.Is("describe") || w.Is("desc") }

// showTablesQuery gives the rows of SHOW TABLES, which are the tables and views in the search path.
const showTablesQuery = `SELECT found AS "name" FROM (` +
	`SELECT table_name AS found, database_name, schema_name, internal FROM duckdb_tables() UNION ALL ` +
	`SELECT view_name, database_name, schema_name, internal FROM duckdb_views()) AS relations ` +
	`WHERE NOT internal AND in_search_path(database_name, schema_name) ORDER BY 1`

// planShowTables returns the plan of SHOW TABLES or one of its variants. Only SHOW TABLES itself is cached.
func planShowTables(words sqltext.Words) *Plan {
	listsColumnsToo := len(words) == 1 || words[1].Is("all") || words[1].Is("show_tables_expanded")
	p := &Plan{
		DuckDBOnly: true,
		Reach: Reach{
			Scans:     true,
			ReadOnly:  true,
			Steady:    true,
			Catalogs:  AllCatalogs,
			Columns:   listsColumnsToo,
			NeedsOIDs: listsColumnsToo,
		},
	}
	if consistsOf(words, "show", "tables") {
		p.Describable = true
		p.Outline = Parse(showTablesQuery).Outline
		return p
	}
	p.WhyUncached = reason.NotCatalog
	p.Reach.Moves = !consistsOf(words, "show", "all") // SHOW ALL is in PostgreSQL's grammar too.
	return p
}

// planShow returns the plan of a SHOW of a setting, given the words after SHOW. catproxy answers only
// SHOW catproxy.stats.
func planShow(rest sqltext.Words) *Plan {
	isOneName := rest.NameLength() == len(rest)
	p := &Plan{
		Reach: Reach{ReadOnly: isOneName, Steady: true},
		Stats: isOneName && rest.Name() == "catproxy.stats",
	}
	if !p.Stats {
		p.WhyUncached = reason.NotCatalog
	}
	return p
}

// planDescribe returns the plan of a DESCRIBE, given the words after that verb. It is cached only if those are
// a table's name.
func planDescribe(rest sqltext.Words) *Plan {
	p := &Plan{
		DuckDBOnly: true,
		Reach:      Reach{Columns: true, Catalogs: AllCatalogs, Moves: true},
	}
	if tableNameLength(rest) != len(rest) {
		p.WhyUncached = reason.NotCatalog
	}
	return p
}

// fileSuffixes are the endings for which DuckDB reads a file if no table has the name, as in "FROM orders.csv".
var fileSuffixes = wordSet(`csv tsv json jsonl ndjson parquet avro xlsx gz zst db duckdb`)

// tableNameLength returns how many words make up the table's name with which some words begin. It is 0 if they
// do not begin with a name, or if DuckDB may take that name for a file's.
func tableNameLength(words sqltext.Words) int {
	n := words.NameLength()
	if n == 0 || fileSuffixes[words[n-1].Name] {
		return 0
	}
	for _, w := range words[:n] {
		mayBeCutOff := len(w.Name) == sqltext.MaxName // The rest of the name could be anything.
		if mayBeCutOff || strings.ContainsAny(w.Name, "./") {
			return 0
		}
	}
	return n
}

// describeSubqueries returns the words of each "DESCRIBE table" that follows an opening parenthesis.
func describeSubqueries(words sqltext.Words) []span {
	var found []span
	for i := 1; i < len(words); i++ {
		if words[i-1].Symbol != '(' || !isDescribe(words[i]) {
			continue
		}
		n := tableNameLength(words[i+1:])
		if n > 0 {
			found = append(found, span{i, i + 1 + n})
		}
	}
	return found
}

// replaceDescribes turns each "(DESCRIBE table)" into a subquery that PostgreSQL's parser accepts, and to which
// relations.txt gives the same columns. The result is only parsed, and never run.
func replaceDescribes(sql string, words sqltext.Words) (text string, hasDescribe bool) {
	var edits []sqltext.Edit
	for _, describe := range describeSubqueries(words) {
		if !hasSymbolAt(words, describe.end, ')') {
			continue
		}
		edits = append(edits, sqltext.Edit{
			Start: words[describe.first].Start,
			End:   words[describe.end-1].End,
			Text:  "SELECT * FROM duckdb_describe()",
		})
	}
	return sqltext.Splice(sql, edits), len(edits) > 0
}
