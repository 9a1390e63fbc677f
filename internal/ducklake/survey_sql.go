package ducklake

// SurveyQuery reads what a connection's DuckDB instance holds beside the lake, and [ParseSurvey] reads its result. It
// fetches no statistics, binds no view, and cannot be made to fail by an object's name. It leaves out temporary tables
// and views, since they end with their session.
//
// Each row of the result is a [surveyRow]: a kind, the three parts of an object's name, and a text. Some kinds have no
// object, and put their value into the last part of the name.
var SurveyQuery = clauses(
	"WITH "+commaList(askTranslations, surveyPlan, surveyOwnViews, userMacros),
	selectList(
		"kind",
		"database_name",
		"schema_name",
		"object_name",
		// Only the texts of the kinds named 'text of ...' are needed in full. For the others, a hash is enough to
		// tell two instances apart, and keeps the result small.
		"CASE WHEN kind LIKE 'text of %' THEN min(detail) ELSE md5(string_agg(detail, ' ' ORDER BY detail)) END",
	),
	"FROM "+subquery(unionAll(surveyParts...))+" AS objects",
	// The order is fixed, so that instances with the same contents get the same [Survey.Key].
	"GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4",
)

const (
	// surveyPlan is the WITH query plan. Its one value, json, describes everything in the memory catalog.
	surveyPlan = "plan AS (SELECT " + memoryPlan + " AS json FROM duckdb_databases() WHERE database_name = 'memory')"

	// surveyOwnViews is the WITH query own_views. It has the views of the memory catalog, where duckgres keeps its
	// own, and those of DuckDB's system catalog.
	surveyOwnViews = `own_views AS (SELECT database_name, schema_name, view_name, "sql" FROM duckdb_views()` +
		` WHERE database_name IN ('memory', 'system'))`
)

// surveyParts are the queries whose rows make up a survey. The first names the columns.
var surveyParts = []string{
	// These list what the memory catalog holds.
	surveyMemoryViews,
	surveyMemoryTables,
	surveyPlanLayout,
	surveyMemorySchemas,
	surveyMemoryIndexes,

	// These list what else a session can leave behind for a worker's next session.
	surveyMacros,
	surveyTypes,
	surveySequences,
	surveyDatabases,
	surveySettings,

	// These show whether another login, or another worker, may get other answers.
	surveyUserViews,
	surveyUserMacros,
	surveyLakePath,

	// These show how the instance's releases of duckgres and DuckDB behave.
	surveyViewTexts,
	surveyToRegclass,
	surveyTranslations,
	surveyColumns,
	surveyVersion,

	// This one lets a later statement check cheaply that the survey still holds.
	surveyFingerprint,
}

// surveyMemoryViews has a row 'view' for each view in the memory catalog, duckgres's own included.
var surveyMemoryViews = clauses(
	`SELECT 'view' AS kind, database_name, schema_name, view_name AS object_name, "sql" AS detail`,
	"FROM own_views WHERE database_name = 'memory'",
)

// surveyMemoryTables has a row 'table' for each table in the memory catalog. It takes them from the JSON of
// [memoryPlan], since duckdb_tables() would scan the lake.
var surveyMemoryTables = clauses(
	selectList(
		"'table'",
		"'memory'",
		// DuckDB 1 gives an entry's schema by itself, and DuckDB 2.0 as a part of its qualified name.
		"coalesce(json_extract_string(entry, '/schema'), json_extract_string(entry, '$.qualified_name.path[#-2]'))",
		"json_extract_string(entry, '/table')",
		"entry::text",
	),
	"FROM (SELECT unnest(json_extract(json, '$.plans[0].info.entries[*]')) AS entry FROM plan) AS entries",
	"WHERE json_extract_string(entry, '/type') = 'TABLE_ENTRY'",
)

// surveyPlanLayout has one row 'plan', with the type of the first entry in the JSON of [memoryPlan]. duckgres's own
// views are among the entries, so there always is one. If it cannot be found, neither can the tables.
const surveyPlanLayout = "SELECT 'plan', '', '', json_extract_string(json, '/plans/0/info/entries/0/type'), ''" +
	" FROM plan"

// surveyMemorySchemas has a row 'schema' for each schema in the memory catalog.
const surveyMemorySchemas = "SELECT 'schema', database_name, schema_name, '', ''" +
	" FROM duckdb_schemas() WHERE database_name = 'memory'"

// surveyMemoryIndexes has a row 'index' for each index in the memory catalog.
const surveyMemoryIndexes = `SELECT 'index', database_name, schema_name, index_name, "sql"` +
	" FROM duckdb_indexes() WHERE database_name = 'memory'"

// unsafeOverLight is a pattern for the text of a macro that has a side effect, or that may read a column which the
// light source does not know.
const unsafeOverLight = `(?i)nextval|_tables|reltuples|relnatts|pg_description|sqlite_`

// surveyMacros has a row for each macro that is not DuckDB's own. Its kind is 'macro' if it is in the memory catalog,
// as duckgres's are, and is safe over the light source. Otherwise its kind is 'foreign macro'.
var surveyMacros = clauses(
	selectList(
		clauses(
			"CASE WHEN database_name <> 'memory' OR regexp_extract(macro_definition, '"+unsafeOverLight+"') <> ''",
			"THEN 'foreign macro' ELSE 'macro' END",
		),
		"database_name",
		"schema_name",
		"function_name",
		"concat_ws(' ', parameters, macro_definition)",
	),
	"FROM user_macros",
)

// surveyTypes has a row 'type' for each type that has been created in the memory catalog or as a temporary one.
const surveyTypes = "SELECT 'type', database_name, schema_name, type_name," +
	" concat_ws(' ', type_oid, logical_type, labels)" +
	" FROM duckdb_types() WHERE NOT internal AND database_name IN ('memory', 'temp')"

// surveySequences has a row 'sequence' for each sequence that is in the memory catalog or temporary.
const surveySequences = "SELECT 'sequence', database_name, schema_name, sequence_name, ''" +
	" FROM duckdb_sequences() WHERE database_name IN ('memory', 'temp')"

// surveyDatabases has a row 'database' for each attached database other than the lake. The lake's metadata database is
// among them, unless DuckLake hides it.
const surveyDatabases = `SELECT 'database', database_name, '', '', concat_ws(' ', "type", path)` +
	" FROM duckdb_databases() WHERE database_name NOT IN ('memory', 'temp', 'system', '" + catalog + "')"

// surveySettings has a row 'setting' for each of [instanceSettings]. The setting's name stands in the schema's column,
// and its value in that of the object's name.
var surveySettings = `SELECT 'setting', '', "name", "value", '' FROM ` + instanceSettings

// asksForUser is a pattern for a definition whose result may depend on the user who asks. A session's variables
// count too, since a release of duckgres could put the user's name into one.
// The word "user" does not count after an apostrophe, since DuckDB's own view pg_type has the text 'USER'.
const asksForUser = `(?i)current_user|session_user|current_role|(^|[^\w\x27])user\b|getvariable`

// surveyUserViews and surveyUserMacros have a row 'asks for user' if some view or macro outside the lake does.
const (
	surveyUserViews = "SELECT 'asks for user', '', '', '', '' FROM own_views" +
		` WHERE regexp_extract("sql", '` + asksForUser + `') <> ''`
	surveyUserMacros = "SELECT 'asks for user', '', '', '', '' FROM user_macros" +
		" WHERE database_name <> '" + catalog + "' AND regexp_extract(macro_definition, '" + asksForUser + "') <> ''"
)

// surveyLakePath has one row 'lake', with the address at which the instance finds the metadata database. The survey
// returns only a hash of it. While a lake is being moved, that keeps the answers of its old and new workers apart.
const surveyLakePath = "SELECT 'lake', '', '', '', path FROM duckdb_databases() WHERE " + ofTheLake

// mayUseTables is a pattern for the definition of a view that may be built on duckdb_tables(), directly or through
// another view.
const mayUseTables = `_tables|[."]tables|pg_class|pg_namespace|pg_description|sqlite_master`

// surveyViewTexts has a row 'text of view', with the CREATE statement, for each catalog view that may be built on
// duckdb_tables(). It takes DuckDB's views, and those in memory.main that are named like duckgres's.
var surveyViewTexts = clauses(
	`SELECT 'text of view', database_name, schema_name, view_name, "sql"`,
	"FROM own_views",
	`WHERE regexp_extract("sql", '`+mayUseTables+`') <> ''`,
	"AND (database_name = 'system'",
	"OR schema_name = 'main' AND regexp_extract(view_name, '^(pg|information_schema)_') <> '')",
)

// surveyToRegclass has a row 'text of macro' for duckgres's macro to_regclass, which looks a table up in a catalog
// view. The text is the macro's parameter, a space, and its expression.
var surveyToRegclass = clauses(
	"SELECT 'text of macro', database_name, schema_name, function_name,",
	"concat_ws(' ', parameters[1], macro_definition)",
	"FROM user_macros",
	"WHERE database_name = 'memory' AND schema_name = 'main' AND function_name = 'to_regclass'",
)

// surveyTranslations has one row 'text of translations', which shows what duckgres has made of [askTranslations].
const surveyTranslations = "SELECT 'text of translations', '', '', '', " + readTranslations

// surveyColumns has one row 'columns', with the type of a row of DuckDB's own duckdb_tables(). WHERE false keeps it
// from scanning.
const surveyColumns = "SELECT 'columns', '', ''," +
	" typeof((SELECT t FROM system.main.duckdb_tables() AS t WHERE false)), ''"

// surveyVersion has one row 'version', with DuckDB's version, such as v1.5.5.
const surveyVersion = "SELECT 'version', '', '', library_version, '' FROM system.main.pragma_version()"

// surveyFingerprint has one row 'fingerprint', with the instance's full fingerprint at the time of the survey.
var surveyFingerprint = "SELECT 'fingerprint', '', '', " + fullFingerprint + ", ''"
