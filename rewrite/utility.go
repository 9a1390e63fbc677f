package rewrite

import (
	"slices"
	"strings"
)

// recognizeUtility fills in the plan of the statements that PostgreSQL's
// grammar has no query for, and reports whether words is one.
func (p *Plan) recognizeUtility(words []word) bool {
	if len(words) == 0 || slices.ContainsFunc(words, func(w word) bool { return w.symbol == ';' }) {
		return false
	}
	switch rest := words[1:]; {
	case listsTables(words):
		p.Reach = Reach{Scans: true, ReadOnly: true, Steady: true, Catalogs: AllCatalogs}
		// Without ALL, a SHOW lists only names, and the others list the columns too.
		p.Reach.Columns = len(rest) == 0 || rest[0].is("all")
		p.Reach.NeedsOIDs = p.Reach.Columns
		p.DuckDBOnly, p.Describable = true, true
		if len(rest) != 1 || !rest[0].is("tables") || !words[0].is("show") {
			p.Refusal = NotCatalog
		}
	case len(rest) == 0:
		return false
	case words[0].is("show"):
		p.Reach = Reach{ReadOnly: nameLength(rest) == len(rest), Steady: true}
		name := ""
		if nameLength(rest) == len(rest) {
			name = joinName(rest)
		}
		if p.Stats = name == "catproxy.stats"; !p.Stats {
			p.Refusal = NotCatalog
		}
	case isDescribe(words[0]):
		p.DuckDBOnly, p.Reach = true, Reach{Columns: true, Catalogs: AllCatalogs}
		if describedTable(rest) != len(rest) {
			p.Refusal = NotCatalog
		}
	default:
		return false
	}
	return true
}

// listsTables reports whether words is SHOW TABLES, or one of its variants.
func listsTables(words []word) bool {
	r := targetReader{words: words}
	if !r.takeOneOf("show", "describe", "desc") {
		return false
	}
	if r.take("tables", "from") {
		return nameLength(r.words) == len(r.words)
	}
	r.take("all")
	r.take("tables")
	return len(r.words) == 0
}

func isDescribe(w word) bool { return w.is("describe") || w.is("desc") }

// fileSuffixes make DuckDB read a file when no table has the name.
var fileSuffixes = wordSet(`csv tsv json jsonl ndjson parquet avro xlsx gz zst db duckdb`)

// describedTable returns the length of the table name at the start of words, or
// 0 if there is none or DuckDB may take it for a file.
func describedTable(words []word) int {
	n := nameLength(words)
	if n == 0 || fileSuffixes[words[n-1].name] {
		return 0
	}
	for _, w := range words[:n] {
		if strings.ContainsAny(w.name, "./") || len(w.name) == maxName {
			return 0
		}
	}
	return n
}

// replaceDescribes turns each "(DESCRIBE table)" into SQL that PostgreSQL's
// grammar accepts and that has the same columns.
func replaceDescribes(sql string, words []word) (text string, replaced bool) {
	var edits []edit
	for i := 1; i < len(words); i++ {
		if words[i-1].symbol != '(' || !isDescribe(words[i]) {
			continue
		}
		if n := describedTable(words[i+1:]); n > 0 && i+n+1 < len(words) && words[i+n+1].symbol == ')' {
			edits = append(edits, edit{words[i].start, words[i+n].end, "SELECT * FROM duckdb_describe()"})
		}
	}
	return splice(sql, edits), len(edits) > 0
}
