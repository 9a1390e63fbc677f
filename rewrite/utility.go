package rewrite

import "strings"

// recognizeUtility fills in the plan of the statements that PostgreSQL's
// grammar has no query for, and reports whether words is one.
func (p *Plan) recognizeUtility(words []word) bool {
	if len(words) < 2 {
		return false
	}
	switch rest := words[1:]; {
	case words[0].is("show"):
		name := ""
		if nameLength(rest) == len(rest) {
			name = joinName(rest)
		}
		p.Stats, p.DuckDBOnly = name == "catproxy.stats", name == "tables"
		p.Describable = p.DuckDBOnly
		if !p.Stats && !p.DuckDBOnly {
			p.Refusal = NotCatalog
		}
	case isDescribe(words[0]):
		p.DuckDBOnly = true
		if describedTable(rest) != len(rest) {
			p.Refusal = NotCatalog
		}
	default:
		return false
	}
	return true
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
