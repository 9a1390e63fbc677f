package rewrite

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

// A Source is a catalog relation that makes duckgres fetch the statistics of
// every table, although the names in the lake are enough to build it.
type Source string

// The sources.
const (
	Tables      Source = "information_schema.tables"
	PGTables    Source = "pg_catalog.pg_tables"
	PGClass     Source = "pg_catalog.pg_class"
	PGNamespace Source = "pg_catalog.pg_namespace"
)

// sourceColumns lists what a stand-in for each source has to supply; nil means
// every column that duckgres has. Its OIDs of schemas need only agree with each
// other, and pg_class.oid, which it has for pg_table_is_visible, means nothing.
var sourceColumns = map[Source]map[string]bool{
	Tables:      nil,
	PGTables:    nil,
	PGClass:     wordSet(`relname relnamespace relkind relowner relam relpersistence relispartition`),
	PGNamespace: wordSet(`oid nspname nspowner`),
}

// keyColumns lists the columns that a plan with KeysOnly may read.
var keyColumns = map[Source]map[string]bool{
	Tables:   wordSet(`table_catalog table_schema table_name table_type`),
	PGTables: wordSet(`schemaname tablename`),
}

// companions may stand beside a source in a probe: duckgres reads them without
// statistics, and they hold no OID of the lake's.
var companions = wordSet(`information_schema.columns information_schema.views information_schema.schemata
	pg_catalog.pg_views pg_catalog.pg_matviews pg_catalog.pg_am`)
