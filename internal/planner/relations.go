package planner

import (
	_ "embed"
	"strings"
)

// A kind is as much of a value's type as the planner has to know.
type kind uint8

const (
	// kindText is a text. A parameter counts as one too.
	kindText kind = iota
	// kindTexts is an array or a row of texts.
	kindTexts
	// kindOther is any type that has no kind of its own, such as a number or a boolean.
	kindOther
	// kindNull is a NULL, which takes on the type of whatever it meets.
	kindNull
	// kindOID is an object identifier that differs from connection to connection on duckgres.
	kindOID
	// kindData is a value that changes without a catalog change, such as a row count.
	kindData
)

func (k kind) isText() bool { return k == kindText || k == kindTexts }

// A column is a column of a relation or of a query.
type column struct {
	name string
	kind kind
}

//go:embed relations.txt
var relationsText string

// cacheableRelations has the columns of each relation whose reads may be cached. Its keys are names such as
// "pg_catalog.pg_class" and "duckdb_tables()".
var cacheableRelations = parseRelations(relationsText)

// parseRelations reads relations.txt, whose first lines describe its format.
func parseRelations(text string) map[string][]column {
	kindsByMark := map[string]kind{"": kindText, "other": kindOther, "oid": kindOID, "data": kindData}
	relations := map[string][]column{}
	var relation string
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 0 || line[0] == '#' {
			continue
		}
		if line[0] != ' ' {
			relation = words[0]
			words = words[1:]
		}
		for _, word := range words {
			name, mark, _ := strings.Cut(word, ":")
			columnKind, isKnown := kindsByMark[mark]
			if !isKnown {
				// Taken for text, a misspelt :oid or :data would let wrong answers into the cache.
				panic("relations.txt: unknown mark in " + word)
			}
			relations[relation] = append(relations[relation], column{name, columnKind})
		}
	}
	return relations
}

func isSystemSchema(schema string) bool {
	return schema == "pg_catalog" || schema == "information_schema"
}

// isCatalogName reports whether a name looks like that of a catalog relation, cacheable or not. Both parts
// must be in lower case, and the schema may be empty.
func isCatalogName(schema, name string) bool {
	if schema != "" {
		return isSystemSchema(schema)
	}
	return strings.HasPrefix(name, "pg_") || strings.HasPrefix(name, "duckdb_") || strings.HasPrefix(name, "sqlite_")
}

// isStatisticsView reports whether a name is that of pg_stat_user_tables or pg_statio_user_tables. On PostgreSQL
// even their rows come and go with the statistics, so no read of them is cached.
func isStatisticsView(name string) bool { return strings.HasSuffix(name, "_user_tables") }

// The lists below say how duckgres and DuckDB build each relation. They go by the name without its schema.
// A relation that is missing from a list where it belongs can get wrong answers.

// A tableView is a catalog relation that is built on duckdb_tables(). Its fields name the columns that cannot
// be filled from a table's name and OID alone.
type tableView struct {
	// rowCount is the column with the table's estimated number of rows.
	rowCount []string
	// comment is the column with the table's comment.
	comment []string
	// width is the column with the table's number of columns.
	width []string
	// constraints are the columns about keys, indexes and checks. They are false or 0 for every table of a lake.
	constraints []string
	// details are the columns that only the real duckdb_tables() can fill, such as the table's SQL.
	details []string
	// catalogs says whose tables the relation shows once duckgres has translated its name.
	catalogs Catalogs
}

// tableViews has every catalog relation that is built on duckdb_tables().
var tableViews = map[string]tableView{
	"pg_class": {
		rowCount:    []string{"reltuples"},
		width:       []string{"relnatts"},
		constraints: []string{"relhasindex", "relhaspkey", "relchecks"},
	},
	"pg_tables":             {constraints: []string{"hasindexes"}},
	"pg_stat_user_tables":   {rowCount: []string{"n_live_tup"}},
	"pg_statio_user_tables": {},
	"pg_namespace":          {},
	"pg_attribute":          {},
	"pg_index":              {},
	"pg_description":        {comment: []string{"description"}},
	"tables":                {comment: []string{"table_comment"}, catalogs: LakeAndMemory},
	"sqlite_master":         {details: []string{"sql"}, catalogs: AllCatalogs},
	"sqlite_schema":         {details: []string{"sql"}, catalogs: AllCatalogs},
	"sqlite_temp_master":    {details: []string{"sql"}, catalogs: AllCatalogs},
	"sqlite_temp_schema":    {details: []string{"sql"}, catalogs: AllCatalogs},
	"duckdb_tables": {
		rowCount:    []string{"estimated_size"},
		comment:     []string{"comment"},
		width:       []string{"column_count"},
		constraints: []string{"has_primary_key", "index_count", "check_constraint_count"},
		details:     []string{"sql", "tags"},
		catalogs:    AllCatalogs,
	},
}

var (
	// hideableRelations are the cacheable relations of pg_catalog for which duckgres has no view of its own.
	// DuckDB looks for such a name in the search path first, where a user's table of that name would hide it.
	hideableRelations = wordSet(`pg_am pg_attrdef pg_depend pg_description pg_policies pg_proc
		pg_publication_namespace pg_sequence pg_tablespace`)

	// columnRelations are the relations that list the columns of tables and views. To read one, DuckDB has
	// to bind the views.
	columnRelations = wordSet(`columns pg_attribute pg_attrdef pg_description duckdb_columns duckdb_describe`)

	// joiningRelations are those whose views on duckgres join two of DuckDB's lists by their OIDs.
	joiningRelations = wordSet(`pg_attribute pg_index pg_stat_user_tables pg_statio_user_tables`)

	// functionRelations are the relations that list functions and macros.
	functionRelations = wordSet(`pg_proc duckdb_functions routines parameters`)

	// oidRelations are the relations that have the real OIDs of tables from another source than duckdb_tables().
	// They could not be joined to a list of tables with made-up OIDs.
	oidRelations = wordSet(`pg_attribute pg_attrdef pg_description pg_constraint duckdb_columns duckdb_constraints`)

	// oidRelationsBeyondLake are the relations that have real OIDs only of tables outside the lake.
	oidRelationsBeyondLake = wordSet(`pg_index pg_depend duckdb_indexes duckdb_dependencies`)
)

// A relation that is neither among the tableViews nor in one of these two lists is taken to show objects of
// every catalog, which is always safe.
var (
	// lakeRelations are the relations that clients join to the lake's tables by OID, and that then show
	// nothing of other catalogs.
	lakeRelations = wordSet(`pg_type pg_attrdef pg_constraint pg_depend pg_am pg_views pg_matviews pg_inherits
		pg_collation pg_roles pg_sequence pg_enum pg_range`)

	// lakeAndMemoryRelations are the relations in which duckgres shows the memory catalog as a part of the lake.
	lakeAndMemoryRelations = wordSet(`columns views schemata sequences routines`)
)
