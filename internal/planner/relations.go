package planner

import (
	_ "embed"
	"strings"
)

// A kind is as much of a value's type as caching depends on.
type kind uint8

const (
	kindText  kind = iota
	kindTexts      // an array of text
	kindOther
	kindNull
	kindOID  // private to a connection on duckgres
	kindData // changes without a catalog change
)

func (k kind) isText() bool { return k == kindText || k == kindTexts }

type column struct {
	name string
	kind kind
}

//go:embed relations.txt
var relationsText string

// relations is the allow-list of catalog relations, by qualified name.
var relations = func() map[string][]column {
	kinds := map[string]kind{"": kindText, "other": kindOther, "oid": kindOID, "data": kindData}
	all := map[string][]column{}
	var relation string
	for line := range strings.Lines(relationsText) {
		words := strings.Fields(line)
		if len(words) == 0 || line[0] == '#' {
			continue
		}
		if line[0] != ' ' {
			relation, words = words[0], words[1:]
		}
		for _, word := range words {
			name, mark, _ := strings.Cut(word, ":")
			all[relation] = append(all[relation], column{name, kinds[mark]})
		}
	}
	return all
}()

// hideable are the relations of pg_catalog that duckgres does not map to a view of its own.
// DuckDB looks for such a name in the search path first, where a user may have a table of it.
var hideable = wordSet(`pg_am pg_attrdef pg_depend pg_description pg_policies pg_proc pg_publication_namespace
	pg_sequence pg_tablespace`)

// isCatalogName reports whether a name, in lower case, is like those of the catalog's relations.
func isCatalogName(schema, name string) bool {
	return schema == "pg_catalog" || schema == "information_schema" ||
		schema == "" && (strings.HasPrefix(name, "pg_") || strings.HasPrefix(name, "duckdb_") || strings.HasPrefix(name, "sqlite_"))
}
