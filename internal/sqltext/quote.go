// Package sqltext reads and writes SQL as text, by the lexical rules that PostgreSQL and DuckDB
// share. It has the product's only lexer and its only quoting, and knows no grammar.
package sqltext

import (
	"encoding/hex"
	"strings"
)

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

// Hex returns a constant for [FromHex]. duckgres goes by the words in a statement when it
// translates it, also by those in constants, so a name that it must not see is written this way.
func Hex(text string) string { return "'" + hex.EncodeToString([]byte(text)) + "'" }

// FromHex returns DuckDB's expression for the text that another holds in hexadecimal.
func FromHex(expression string) string {
	return "system.main.decode(system.main.from_hex(" + expression + "))"
}
