package footprint

import (
	"strings"
	"unicode/utf8"
)

// A name identifies a table or view in a footprint. All spellings that may mean the same table give the same name. An
// empty part is a wildcard: without a table, a name means everything in its schema, and without a schema it means that
// table in any schema.
type name struct{ schema, table string }

// schemaItself stands in the table's place in a name that means a schema but none of its tables, as for CREATE SCHEMA.
// It overlaps only with a wildcard, since no SQL can give a table this name.
const schemaItself = "\x00"

// nameOf returns the name for a schema and a table as they are spelled in SQL or in the metadata.
func nameOf(schema, table string) name {
	n := name{schema: fold(schema), table: fold(table)}
	if n.schema == "public" {
		n.schema = "main" // duckgres shows DuckDB's schema main as public.
	}
	return n
}

// fold returns the form in which a schema's or table's name is compared: in lower case, and cut short. duckgres's
// parser cuts a name beyond 63 bytes in some statements but not in others, so only its start is reliable.
func fold(text string) string {
	const keptBytes = 56
	text = text[:min(len(text), keptBytes)]
	isBeyondASCII := strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	if isBeyondASCII {
		// Some letters, such as the Greek sigma, have two lower-case forms. Going through upper case makes them one.
		text = strings.ToUpper(text)
	}
	return strings.ToLower(text)
}

// isEverything reports whether both parts of the name are wildcards.
func (n name) isEverything() bool {
	return n == name{}
}

// overlaps reports whether two names may mean the same table or schema.
func (n name) overlaps(other name) bool {
	return partsOverlap(n.schema, other.schema) && partsOverlap(n.table, other.table)
}

func partsOverlap(a, b string) bool {
	return a == "" || b == "" || a == b
}

// withWildcards returns a table's name together with the two wider names that cover it: its whole schema, and the same
// table in any schema. A map that has all three as keys can be asked about a name with a wildcard in one lookup.
func (n name) withWildcards() [3]name {
	return [3]name{n, {schema: n.schema}, {table: n.table}}
}
