// Package sqltext writes values into SQL, in the forms that PostgreSQL and DuckDB share.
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
