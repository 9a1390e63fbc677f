package ducklake

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// knownViews has, for each relation with a stand-in, the name of duckgres's view and
// the MD5 digests of the definitions that the stand-in has been tested against. To add
// a release, run the tests on it with its digests here.
var knownViews = map[rewrite.Source]struct {
	name    string
	digests []string
}{
	rewrite.Tables:   {"information_schema_tables_compat", []string{"ffe160c6fe8d0b9322ffd69d07f99a3f"}},
	rewrite.PGTables: {"pg_tables", []string{"173a127a2c011155489289bf0bd5f845"}},
}

// SurveyQuery reads all that a connection's DuckDB instance holds beside the lake, and
// the instance's settings that change answers. It fetches no statistics, and no name can
// make it fail. Temporary tables and views are left out: they end with their session.
const SurveyQuery = surveyOfDuckgres + surveyOfTables + surveyOfOthers + surveyEnd

// PartialSurveyQuery is SurveyQuery without the tables, which can only be found by going
// through all the lake's columns. That takes most of a survey's time.
const PartialSurveyQuery = surveyOfDuckgres + surveyOfOthers + surveyEnd

// FreshSurveyQuery is SurveyQuery for an instance on which no session has made anything.
const FreshSurveyQuery = surveyOfDuckgres + surveyEnd

const (
	surveyOfDuckgres = `SELECT kind, database_name, schema_name, object_name, md5(string_agg(detail, ' ' ORDER BY detail)) FROM (
SELECT 'view' AS kind, database_name, schema_name, view_name AS object_name, "sql" AS detail FROM duckdb_views() WHERE database_name <> 'temp'
UNION ALL SELECT 'setting', '', "name", "value", '' FROM duckdb_settings() WHERE "name" IN
	('default_collation', 'default_order', 'default_null_order', 'integer_division', 'preserve_identifier_case', 'TimeZone')`
	surveyOfTables = `
UNION ALL SELECT 'table', database_name, schema_name, table_name, concat_ws(' ', column_index, column_name, data_type, is_nullable, column_default, "comment")
	FROM duckdb_columns() WHERE database_name NOT IN ('temp', '` + catalog + `')`
	surveyOfOthers = `
UNION ALL SELECT 'schema', database_name, schema_name, '', '' FROM duckdb_schemas()
UNION ALL SELECT 'macro', database_name, schema_name, function_name, concat_ws(' ', parameters, macro_definition) FROM duckdb_functions() WHERE NOT internal
UNION ALL SELECT 'type', database_name, schema_name, type_name, concat_ws(' ', type_oid, logical_type, labels) FROM duckdb_types() WHERE NOT internal
UNION ALL SELECT 'sequence', database_name, schema_name, sequence_name, '' FROM duckdb_sequences()
UNION ALL SELECT 'index', database_name, schema_name, index_name, "sql" FROM duckdb_indexes()`
	surveyEnd = `
) AS objects WHERE database_name NOT IN ('system', '` + catalog + `') GROUP BY 1, 2, 3, 4 ORDER BY 1 DESC, 2, 3, 4`
)

// A MemoryRelation is a table or view in DuckDB's memory catalog.
type MemoryRelation struct {
	// Schema is as it is stored, so main for public.
	Schema, Name string
	IsView       bool
}

// A Survey is what one DuckDB instance holds beside the lake. It is never changed.
type Survey struct {
	// Key is equal for instances that give equal answers about one lake, and OutlineKey for
	// those that do for the statements of [rewrite.Reach.Outline].
	Key, OutlineKey string
	// Partial is set if it knows nothing of tables. It then serves only those statements.
	Partial bool
	// InMemory has duckgres's own views, and whatever sessions have left beside them.
	InMemory []MemoryRelation
	// HasLeftovers is set if sessions have left tables or views.
	HasLeftovers bool
	// Collates is set if names that differ may compare as equal.
	Collates bool
	// Redefines is set if sessions have left a macro in the place of a function that lists the catalog.
	Redefines bool

	unknown []rewrite.Source
}

// ParseSurvey reads the result of one of the survey queries.
func ParseSurvey(query string, result *wire.Result) (*Survey, error) {
	s, key, outlineKey := &Survey{Partial: query == PartialSurveyQuery}, sha256.New(), sha256.New()
	views := map[[3]string]string{}
	imitable := true
	for _, row := range result.Text() {
		if len(row) != 5 {
			return nil, fmt.Errorf("a row of the survey has %d values, not 5", len(row))
		}
		kind, database, schema, name, digest := row[0], row[1], row[2], row[3], row[4]
		path := [3]string{database, schema, name}
		switch _, isView := views[path]; {
		case kind == "view":
			views[path] = digest
		case kind == "table" && isView: // views come first, and their text says all
			continue
		case kind == "macro" && database == "memory" && (name == "uptime" || name == "worker_uptime"):
			continue // duckgres writes the time of each start into these
		case kind == "macro":
			s.Redefines = s.Redefines || strings.HasPrefix(strings.ToLower(name), "duckdb_")
		case kind == "setting":
			s.Collates = s.Collates || schema == "default_collation" && name != ""
		}
		isRelation := kind == "view" || kind == "table"
		builtIn := database == "memory" && (slices.Contains(internalNames, name) || kind == "view" && Special(name))
		if s.HasLeftovers = s.HasLeftovers || isRelation && !builtIn; isRelation && database == "memory" {
			s.InMemory = append(s.InMemory, MemoryRelation{schema, name, kind == "view"})
			imitable = imitable && !strings.Contains(schema+name, `\`) // duckgres may misread such a constant
		}
		if _, _ = fmt.Fprintf(key, "%q", row); kind != "table" {
			_, _ = fmt.Fprintf(outlineKey, "%q", row)
		}
	}
	s.Key, s.OutlineKey = string(key.Sum(nil)), string(outlineKey.Sum(nil))
	for source, view := range knownViews {
		if !imitable || s.Redefines || !slices.Contains(view.digests, views[[3]string{"memory", "main", view.name}]) {
			s.unknown = append(s.unknown, source)
		}
	}
	slices.Sort(s.unknown)
	return s, nil
}

// Knows reports whether the instance defines source as its stand-in does.
func (s *Survey) Knows(source rewrite.Source) bool {
	return HasStandIn(source) && !slices.Contains(s.unknown, source)
}

// Unknown returns the sources that have a stand-in and for which Knows is false.
func (s *Survey) Unknown() []rewrite.Source { return slices.Clone(s.unknown) }

// MayHold reports whether the memory catalog may have a relation of r's name, in any schema.
func (s *Survey) MayHold(r Relation) bool {
	return s.Partial || slices.ContainsFunc(s.InMemory, func(m MemoryRelation) bool { return m.Name == r.Name })
}
