// Package ducklake knows DuckLake's metadata tables and how duckgres presents
// them: it writes the SQL that catproxy sends, reads the errors that come back,
// and watches the metadata database. Every name in its SQL is quoted.
package ducklake

import "strings"

// catalog is the name under which duckgres attaches the lake.
const catalog = "ducklake"

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return `'` + strings.ReplaceAll(text, `'`, `''`) + `'` }

func quoteTexts(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quoteText(text)
	}
	return strings.Join(quoted, ", ")
}
