// Package sqltext reads and writes SQL as text, by the lexical rules that PostgreSQL and DuckDB
// share. It has the product's only lexer and its only quoting, and knows no grammar.
package sqltext

import (
	"encoding/hex"
	"strings"
)

// Quote returns a text as an SQL string constant.
func Quote(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }

// QuoteAll returns some texts as SQL string constants, with commas between them.
func QuoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return strings.Join(quoted, ", ")
}

// QuoteName returns a name as a quoted SQL identifier.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Hex returns a text as a string constant of hexadecimal digits, which [FromHex] decodes. duckgres chooses how to
// translate a statement by the words in it, even those inside constants. This hides a name from that.
func Hex(text string) string { return "'" + hex.EncodeToString([]byte(text)) + "'" }

// FromHex returns the SQL with which DuckDB decodes an expression whose value was written by [Hex].
func FromHex(expression string) string {
	return "system.main.decode(system.main.from_hex(" + expression + "))"
}
