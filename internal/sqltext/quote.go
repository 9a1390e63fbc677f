// Package sqltext reads and writes SQL as text, by the lexical rules that PostgreSQL and DuckDB
// share. It has the product's only lexer and its only quoting, and knows no grammar.
package sqltext

import "strings"

// Quote returns a string constant.
func Quote(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }

// QuoteAll returns string constants with commas between them.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return strings.Join(quoted, ", ")
}

// QuoteName returns a quoted identifier.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
