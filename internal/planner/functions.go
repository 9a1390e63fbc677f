package planner

import (
	"bytes"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A function is what the planner knows about one of the functions that a cached statement may call.
type function struct {
	result kind
	// neverFails is set if no argument can make a call fail.
	neverFails bool
	// takesOID is set if the first argument may name an object by its OID.
	takesOID    bool
	isAggregate bool
}

// cacheableFunctions has the functions that a cached statement may call. The result of each must follow from
// its arguments, the catalog and the connection's settings. If the value in some row can make a new one fail,
// add it to failingFunctions too.
var cacheableFunctions = func() map[string]function {
	all := map[string]function{}
	add := func(f function, names string) {
		for name := range strings.FieldsSeq(names) {
			all[name] = f
		}
	}

	// These compute their result from plain values.
	add(function{result: kindText, neverFails: true}, `
		lower upper current_schema current_database version quote_ident quote_literal format_type
		pg_get_userbyid pg_encoding_to_char replace concat btrim ltrim rtrim`)
	add(function{result: kindOther, neverFails: true}, `
		length char_length strpos position starts_with row_number rank dense_rank`)
	add(function{result: kindTexts, neverFails: true}, `current_schemas`)
	add(function{result: kindText}, `
		substr substring left right split_part regexp_replace translate concat_ws format array_to_string
		like_escape similar_to_escape lpad rpad`)
	add(function{result: kindOther}, `
		array_length array_upper array_lower array_position cardinality unnest generate_series generate_subscripts
		string_to_array parse_ident regexp_match abs to_regtype pg_options_to_table json_build_object
		jsonb_build_object json_build_array _pg_expandarray _pg_char_max_length _pg_numeric_precision
		_pg_numeric_scale _pg_datetime_precision`)

	// These find an object by its name.
	add(function{result: kindOID}, `to_regclass to_regnamespace`)

	// These tell something about the object that has a given OID.
	add(function{result: kindText, takesOID: true, neverFails: true}, `
		obj_description col_description shobj_description pg_get_expr`)
	add(function{result: kindOther, takesOID: true, neverFails: true}, `
		pg_table_is_visible pg_type_is_visible pg_function_is_visible pg_collation_is_visible
		pg_is_other_temp_schema`)
	add(function{result: kindText, takesOID: true}, `
		pg_get_viewdef pg_get_indexdef pg_get_constraintdef pg_get_triggerdef pg_get_ruledef pg_get_partkeydef
		pg_get_function_result pg_get_function_arguments pg_get_functiondef
		pg_get_function_identity_arguments pg_get_statisticsobjdef_columns`)
	add(function{result: kindOther, takesOID: true}, `
		has_table_privilege has_schema_privilege has_column_privilege has_any_column_privilege
		has_database_privilege pg_has_role pg_relation_is_publishable`)
	// On duckgres this one returns NULL. On PostgreSQL it returns text, but nothing there depends on the kind.
	add(function{result: kindNull, takesOID: true}, `pg_get_serial_sequence`)

	// These are the aggregates.
	add(function{result: kindOther, isAggregate: true, neverFails: true}, `count`)
	add(function{result: kindText, isAggregate: true}, `string_agg`)
	add(function{result: kindOther, isAggregate: true}, `
		min max sum bool_and bool_or every array_agg json_agg jsonb_agg json_object_agg`)
	return all
}()

// fixedSettings are the settings that a cached statement may read with current_setting. They cannot change
// while the server runs.
var fixedSettings = wordSet(`server_version server_version_num server_encoding max_index_keys max_identifier_length`)

// functionOf returns what is known of the function that a call names, and whether the call may be cached.
func functionOf(c *pg.FuncCall) (f function, isCacheable bool) {
	name := lastName(c.Funcname)
	if f, ok := cacheableFunctions[name]; ok {
		return f, true
	}
	switch {
	case name == "current_setting" && len(c.Args) == 1:
		setting, _ := literal(c.Args[0])
		return function{result: kindText}, fixedSettings[setting]
	case name == "md5":
		return function{result: kindText}, false
	}
	return function{result: kindOther}, false
}

var (
	// failingFunctions are the cacheable functions that can fail on the value in some row, after DuckDB has
	// accepted the statement.
	failingFunctions = wordSet(`format regexp_replace regexp_match like_escape similar_to_escape lpad rpad
		generate_series parse_ident abs sum json_object_agg`)

	// unfailingFunctions are functions whose calls are not cached, but which no value can make fail.
	unfailingFunctions = wordSet(`now random clock_timestamp statement_timestamp transaction_timestamp
		gen_random_uuid pg_backend_pid pg_my_temp_schema current_setting pg_is_in_recovery pg_relation_size
		pg_table_size pg_total_relation_size pg_indexes_size md5`)

	// oidSearchingFunctions are the functions that compare their first argument with the catalog's OIDs.
	oidSearchingFunctions = wordSet(`format_type pg_get_viewdef pg_get_constraintdef`)

	// setReturningFunctions are the cacheable functions that can turn one row into several in a select list.
	setReturningFunctions = wordSet(`unnest generate_series generate_subscripts _pg_expandarray`)

	// collectingAggregates are the aggregates whose result has the values in the order in which they arrived.
	collectingAggregates = wordSet(`string_agg array_agg json_agg jsonb_agg json_object_agg`)

	// catalogFunctions are the table functions with which DuckDB lists its catalog.
	catalogFunctions = wordSet(`duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies
		duckdb_describe duckdb_extensions duckdb_functions duckdb_indexes duckdb_keywords duckdb_schemas
		duckdb_sequences duckdb_settings duckdb_tables duckdb_types duckdb_views`)

	// pureTableFunctions are the functions that a read-only statement may have in FROM, besides the
	// catalogFunctions.
	pureTableFunctions = wordSet(`unnest generate_series generate_subscripts range aclexplode pg_options_to_table
		pg_get_keywords pg_identify_object _pg_expandarray json_each json_array_elements jsonb_array_elements`)
)

// harmlessWords has the words that may stand before "(" in a statement that changes neither the catalog nor
// a setting. The lexical pass cannot tell a call from "IN (" or "varchar(", so keywords and types are here too.
var harmlessWords = func() map[string]bool {
	all := wordSet(`
		all and any array as asymmetric between by case cast coalesce conflict copy cube distinct do else except
		exists extract filter first for force_not_null force_null force_quote from greatest group grouping having
		ilike in insert intersect is join lateral least like limit materialized next not nullif offset on only
		operator or over overlaps overlay returning rollup row select set sets some stdin stdout then to trim union
		using values when where with

		bit char character decimal float interval numeric time timestamp timestamptz timetz varbit varchar varying

		age array_append array_cat array_remove ascii avg ceil ceiling chr clock_timestamp current_setting
		current_time current_timestamp currval date date_bin date_part date_trunc decode encode exp first_value floor
		gen_random_uuid initcap json_array_elements jsonb_array_elements jsonb_build_array jsonb_each jsonb_set
		jsonb_object_agg lag last_value lastval lead ln log make_date make_interval md5 mod nextval now ntile
		octet_length percentile_cont percentile_disc pow power random regexp_matches repeat reverse round
		row_to_json setval sha256 sign sqrt statement_timestamp stddev timezone to_char to_date to_json to_jsonb
		to_number to_timestamp transaction_timestamp trunc txid_current variance

		pg_advisory_lock pg_advisory_unlock pg_advisory_unlock_all pg_advisory_xact_lock pg_try_advisory_lock
		pg_try_advisory_xact_lock pg_backend_pid pg_current_xact_id pg_database_size pg_indexes_size
		pg_is_in_recovery pg_notify pg_relation_size pg_size_pretty pg_sleep pg_table_size pg_total_relation_size
		pg_typeof

		duckdb_columns duckdb_constraints duckdb_indexes duckdb_schemas duckdb_tables duckdb_views
		ducklake_current_snapshot ducklake_snapshots read_csv read_json read_parquet`)
	for name := range cacheableFunctions {
		all[name] = true
	}
	return all
}()

var (
	// statefulFunctions are the harmless functions that have a side effect, or read what one of them has left.
	statefulFunctions = wordSet(`nextval setval currval lastval pg_notify`)

	// otherPureFunctions are functions without side effects that are in none of the other lists.
	otherPureFunctions = wordSet(`array_dims array_positions array_replace bit_and bit_or columns contains
		ends_with ifnull inet_server_addr json_array_elements_text json_extract json_extract_string json_object
		list list_contains pg_get_function_sqlbody pg_stat_get_numscans pg_tablespace_location quote_nullable
		regexp_split_to_array row_security_active to_regproc typeof`)
)

// IsHarmless reports whether a word, in lower case, may stand before "(" in a statement that changes
// neither the catalog nor a setting.
func IsHarmless(word []byte) bool { return harmlessWords[string(word)] }

// MayRunDDL reports whether DuckDB's function of the given name may run DDL. Only the functions that maintain
// a lake can, and those that run SQL in another database, such as postgres_execute.
func MayRunDDL(name []byte) bool {
	maintainsLake := bytes.HasPrefix(name, []byte("ducklake_"))
	runsSQL := bytes.HasSuffix(name, []byte("_execute"))
	return (maintainsLake || runsSQL) && !IsHarmless(name)
}

// IsPure reports whether a function is known to have no side effect, so that it may be run twice.
func IsPure(name string) bool {
	isKnown := harmlessWords[name] || unfailingFunctions[name] || otherPureFunctions[name] ||
		pureTableFunctions[name] || catalogFunctions[name]
	return isKnown && !statefulFunctions[name] && !strings.Contains(name, "advisory")
}

// wordSet returns the set of the words in a text, which white space separates.
func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
