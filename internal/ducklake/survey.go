package ducklake

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/wire"
)

const (
	// memoryPlan is the JSON of all that the memory catalog holds, in a row of duckdb_databases().
	// DuckDB's other lists of tables go through the lake's too, and fetch statistics or bind views.
	// The COPY is only planned. The CASE keeps DuckDB from doing even that to learn a query's columns.
	memoryPlan = `system.main.json_serialize_plan(CASE database_name WHEN 'memory' THEN 'COPY FROM DATABASE memory TO temp (SCHEMA)' END, skip_default := true)`

	// instanceSettings are those that one session can set for all, and that change catalog answers.
	instanceSettings = `system.main.duckdb_settings() WHERE "name" IN ('default_collation', 'default_order', 'default_null_order', 'integer_division',
		'preserve_identifier_case', 'TimeZone', 'Calendar', 'ieee_floating_point_ops', 'old_implicit_casting',
		'order_by_non_integer_literal', 'scalar_subquery_error_on_multiple_rows')`

	// fingerprint changes with all that one session can change of what the others on its instance see.
	fingerprint = `(SELECT system.main.bit_xor(digest)::text FROM (
SELECT system.main.hash(database_name, path, ` + memoryPlan + `) AS digest FROM system.main.duckdb_databases()
UNION ALL SELECT system.main.hash("name", "value") FROM ` + instanceSettings + `) AS digests)`

	// userMacros is a CTE, so that a statement goes through DuckDB's 3,000 functions only once.
	userMacros = `user_macros AS (SELECT database_name, schema_name, function_name, parameters, macro_definition FROM duckdb_functions()
	WHERE NOT internal AND database_name <> 'system')`

	// fullFingerprint goes on with the rest of what a survey finds: macros, types and sequences that are
	// temporary, which a worker hands on to its next session, and the lake's macros. It needs userMacros,
	// and takes twice as long.
	fullFingerprint = `concat(` + fingerprint + `, '/', (SELECT system.main.bit_xor(digest)::text FROM (
SELECT system.main.hash(database_name, function_name, parameters, macro_definition) AS digest FROM user_macros WHERE database_name <> 'memory'
UNION ALL SELECT system.main.hash(type_name, type_oid) FROM duckdb_types() WHERE NOT internal AND database_name = 'temp'
UNION ALL SELECT system.main.hash(sequence_name) FROM duckdb_sequences() WHERE database_name = 'temp') AS digests))`

	// usesTables matches the definition of a view that may be built on duckdb_tables().
	usesTables = `_tables|[."]tables|pg_class|pg_namespace|pg_description|sqlite_master`

	// unknownToLight matches the text of a macro that has an effect, or reads what the light source may not know.
	unknownToLight = `(?i)nextval|_tables|reltuples|relnatts|pg_description|sqlite_`
)

// SurveyQuery reads all that a connection's DuckDB instance holds beside the lake. It fetches no
// statistics, binds no view, and no name can make it fail. Temporary tables and views are left
// out: they end with their session. Each row has a kind, a full name, and a text or its digest.
var SurveyQuery = `WITH ` + askTranslations + `,
plan AS (SELECT ` + memoryPlan + ` AS json FROM duckdb_databases() WHERE database_name = 'memory'),
own_views AS (SELECT database_name, schema_name, view_name, "sql" FROM duckdb_views()
	WHERE database_name IN ('memory', 'system')),
` + userMacros + `
SELECT kind, database_name, schema_name, object_name,
	CASE WHEN kind LIKE 'text of %' THEN min(detail) ELSE md5(string_agg(detail, ' ' ORDER BY detail)) END
FROM (` + strings.Join(surveyParts, "\nUNION ALL ") + `) AS objects GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4`

var surveyParts = []string{
	// What the memory catalog holds. DuckDB 2.0's plans have a qualified_name in place of a schema.
	`SELECT 'view' AS kind, database_name, schema_name, view_name AS object_name, "sql" AS detail
	FROM own_views WHERE database_name = 'memory'`,
	`SELECT 'table', 'memory',
		coalesce(json_extract_string(entry, '/schema'), json_extract_string(entry, '$.qualified_name.path[#-2]')),
		json_extract_string(entry, '/table'), entry::text
	FROM (SELECT unnest(json_extract(json, '$.plans[0].info.entries[*]')) AS entry FROM plan) AS entries
	WHERE json_extract_string(entry, '/type') = 'TABLE_ENTRY'`,
	`SELECT 'plan', '', '', json_extract_string(json, '/plans/0/info/entries/0/type'), '' FROM plan`,
	`SELECT 'schema', database_name, schema_name, '', '' FROM duckdb_schemas() WHERE database_name = 'memory'`,
	`SELECT 'index', database_name, schema_name, index_name, "sql"
	FROM duckdb_indexes() WHERE database_name = 'memory'`,

	// What a worker also hands on to its next session.
	`SELECT CASE WHEN database_name <> 'memory' OR regexp_extract(macro_definition, '` + unknownToLight + `') <> ''
			THEN 'foreign macro' ELSE 'macro' END,
		database_name, schema_name, function_name, concat_ws(' ', parameters, macro_definition)
	FROM user_macros`,
	`SELECT 'type', database_name, schema_name, type_name, concat_ws(' ', type_oid, logical_type, labels)
	FROM duckdb_types() WHERE NOT internal AND database_name IN ('memory', 'temp')`,
	`SELECT 'sequence', database_name, schema_name, sequence_name, ''
	FROM duckdb_sequences() WHERE database_name IN ('memory', 'temp')`,
	`SELECT 'database', database_name, '', '', concat_ws(' ', "type", path)
	FROM duckdb_databases() WHERE database_name NOT IN ('memory', 'temp', 'system', '` + catalog + `')`,
	`SELECT 'setting', '', "name", "value", '' FROM ` + instanceSettings,

	// What this release of duckgres and of DuckDB does.
	`SELECT 'text of view', database_name, schema_name, view_name, "sql" FROM own_views
	WHERE regexp_extract("sql", '` + usesTables + `') <> ''
		AND (database_name = 'system'
			OR schema_name = 'main' AND regexp_extract(view_name, '^(pg|information_schema)_') <> '')`,
	`SELECT 'text of macro', database_name, schema_name, function_name, concat_ws(' ', parameters[1], macro_definition)
	FROM user_macros WHERE database_name = 'memory' AND schema_name = 'main' AND function_name = 'to_regclass'`,
	`SELECT 'text of translations', '', '', '', ` + readTranslations,
	`SELECT 'columns', '', '', typeof((SELECT t FROM system.main.duckdb_tables() AS t WHERE false)), ''`,
	`SELECT 'version', '', '', library_version, '' FROM system.main.pragma_version()`,
	`SELECT 'fingerprint', '', '', ` + fullFingerprint + `, ''`,
}

// WithFingerprint returns a query of one row with the instance's fingerprint as one more column.
// The full one begins with the other, and a slash.
func WithFingerprint(query string, full bool) string {
	with, column := "", fingerprint
	if full {
		with, column = "WITH "+userMacros+" ", fullFingerprint
	}
	return with + "SELECT q.*, " + column + " AS fingerprint FROM (" + query + ") AS q"
}

// Fingerprint returns that column, or "" if the result has no row.
func Fingerprint(result *wire.Result) string {
	if rows := result.Text(); len(rows) == 1 && len(rows[0]) > 0 {
		return rows[0][len(rows[0])-1]
	}
	return ""
}

// A MemoryRelation is a table or view in DuckDB's memory catalog.
type MemoryRelation struct {
	// Schema is as it is stored, so main for public.
	Schema, Name string
	IsView       bool
}

// A Survey is what one DuckDB instance holds beside the lake. It is never changed.
type Survey struct {
	// Key is equal for instances that give equal answers about one lake.
	Key string
	// Fingerprint is the full one. While it stays the same, so does the Survey. It
	// differs from one process of duckgres's to the next.
	Fingerprint string
	// InMemory has duckgres's own views, and whatever sessions have left beside them.
	InMemory []MemoryRelation
	// HasLeftovers is set if sessions have left tables or views, and LeftViews if views.
	HasLeftovers, LeftViews bool
	// Attached is set if the instance has other databases, whose contents are not surveyed.
	Attached bool
	// ShowsMetadata is set if DuckLake has not hidden its metadata database from the catalog. Such a
	// build may give NULL as the row count of a table that was never written. All later ones give 0.
	ShowsMetadata bool
	// Collates is set if names that differ may compare as equal.
	Collates bool
	// AllowsLight is set if duckdb_tables() is the built-in, with the columns that the light source
	// imitates. With MoreColumns it has others too, which the light source lacks.
	AllowsLight, MoreColumns bool
	// Redefined is set if a macro takes the place of one of DuckDB's lists.
	Redefined bool
	// AnyErrorAborts is set from DuckDB 2.0 on. Until then a transaction outlives a statement that cannot be planned.
	AnyErrorAborts bool

	// Views are those that a light source can be put into.
	Views *Views

	// macros are those that are not duckgres's own, or are not safe over the light source. They
	// are in lower case.
	macros []string
}

// ErrNoSurvey reports an instance that cannot list its memory catalog in the way that a survey does.
var ErrNoSurvey = errors.New("DuckDB cannot list the memory catalog")

// ParseSurvey reads the result of SurveyQuery.
func ParseSurvey(result *wire.Result) (*Survey, error) {
	s, key := &Survey{}, sha256.New()
	found, listed := newDefinitions(), false
	for _, row := range result.Text() {
		if len(row) != 5 {
			return nil, fmt.Errorf("a row of the survey has %d values, not 5", len(row))
		}
		kind, database, schema, name, text := row[0], row[1], row[2], row[3], row[4]
		isInMemoryMain := database == "memory" && schema == "main"
		switch kind {
		case "text of view":
			found.views[strings.ToLower(database+"."+schema+"."+name)] = text
		case "text of macro":
			found.toRegclass = text
		case "text of translations":
			found.translated = text
		case "view", "table":
			if schema == "" || name == "" { // The plan has a layout that is not known.
				return nil, ErrNoSurvey
			}
			s.addRelation(MemoryRelation{schema, name, kind == "view"})
			if isInMemoryMain {
				found.relations[strings.ToLower(name)] = true
			}
		case "foreign macro":
			if database != "temp" || name != "current_database" { // duckgres gives each session that one.
				s.macros = append(s.macros, strings.ToLower(name))
			}
		case "database":
			s.ShowsMetadata, s.Attached = s.ShowsMetadata || database == metadataCatalog, s.Attached || database != metadataCatalog
		case "setting":
			s.Collates = s.Collates || schema == "default_collation" && name != ""
		case "plan": // Its first entry shows that the others can be found. duckgres's own views are among them.
			listed = strings.HasSuffix(name, "_ENTRY")
		case "columns":
			s.AllowsLight, s.MoreColumns = compareColumns(name)
		case "version":
			s.AnyErrorAborts = !strings.HasPrefix(name, "v1.")
		case "fingerprint":
			s.Fingerprint = name
		}
		if isInMemoryMain && (kind == "macro" || kind == "foreign macro") {
			found.macros[strings.ToLower(name)] = true
		}
		// duckgres writes the time of each start into two macros.
		hasStartTime := kind == "macro" && (name == "uptime" || name == "worker_uptime")
		if kind != "fingerprint" && database != catalog && !hasStartTime {
			_, _ = fmt.Fprintf(key, "%q", row) // A hash takes any write.
		}
		if kind == "macro" && listsCatalog(strings.ToLower(name)) {
			s.macros = append(s.macros, strings.ToLower(name))
		}
	}
	if !listed {
		return nil, ErrNoSurvey
	}
	s.Redefined = slices.ContainsFunc(s.macros, listsCatalog)
	s.Views = newViews(found)
	s.Key, s.AllowsLight = string(key.Sum(nil)), s.AllowsLight && !s.Redefined
	return s, nil
}

func (s *Survey) addRelation(r MemoryRelation) {
	s.InMemory = append(s.InMemory, r)
	if isOwn := r.IsView && Special(r.Name) || strings.HasPrefix(r.Name, ownTablePrefix); !isOwn {
		s.HasLeftovers, s.LeftViews = true, s.LeftViews || r.IsView
	}
}

// Hides reports whether something on the instance may take the place of a relation or function
// that a statement uses, or that the catalog's views do.
func (s *Survey) Hides(reach *planner.Reach) bool {
	return hidesFunction(s.macros, reach) || s.HasLeftovers && slices.ContainsFunc(s.InMemory, func(r MemoryRelation) bool {
		return !r.IsView && hidesRelation([]string{strings.ToLower(r.Name)}, reach)
	})
}

// MayHaveView is as for an [Audit], of the views outside the lake.
func (s *Survey) MayHaveView(names []string) bool {
	return s.Attached || slices.ContainsFunc(s.InMemory, func(r MemoryRelation) bool { return r.IsView && mayBeAmong(r.Name, names) })
}

// MayHold reports whether the memory catalog may have a relation of r's name, in any schema.
func (s *Survey) MayHold(r Relation) bool {
	return slices.ContainsFunc(s.InMemory, func(m MemoryRelation) bool { return m.Name == r.Name })
}

// Size returns an estimate of the bytes that s keeps alive.
func (s *Survey) Size() int {
	const fixed, perName = 256, 64
	size := fixed + s.Views.size()
	for _, r := range s.InMemory {
		size += perName + len(r.Schema) + len(r.Name)
	}
	for _, name := range s.macros {
		size += perName + len(name)
	}
	return size
}
