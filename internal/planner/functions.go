package planner

import (
	"bytes"
	"strings"
)

// A function is one whose result follows from its arguments, the catalog and
// the connection's settings.
type function struct {
	result    kind
	total     bool // no argument makes it fail
	takesOID  bool // its first argument may name an object by OID
	aggregate bool
}

// functions is the allow-list for cached statements.
var functions = func() map[string]function {
	all := map[string]function{}
	for names, f := range map[string]function{
		`lower upper current_schema current_database version quote_ident quote_literal format_type
		 pg_get_userbyid pg_encoding_to_char replace concat btrim ltrim rtrim`: {result: kindText, total: true},
		`length char_length strpos position starts_with row_number rank dense_rank`: {result: kindOther, total: true},
		`current_schemas`: {result: kindTexts, total: true},
		`substr substring left right split_part regexp_replace translate concat_ws format array_to_string
		 like_escape similar_to_escape lpad rpad`: {result: kindText},
		`array_length array_upper array_lower array_position cardinality unnest generate_series generate_subscripts
		 string_to_array parse_ident regexp_match abs to_regtype pg_options_to_table json_build_object
		 jsonb_build_object json_build_array _pg_expandarray _pg_char_max_length _pg_numeric_precision
		 _pg_numeric_scale _pg_datetime_precision`: {result: kindOther},
		`to_regclass to_regnamespace`:                                   {result: kindOID},
		`obj_description col_description shobj_description pg_get_expr`: {result: kindText, total: true, takesOID: true},
		`pg_table_is_visible pg_type_is_visible pg_function_is_visible pg_collation_is_visible
		 pg_is_other_temp_schema`: {result: kindOther, total: true, takesOID: true},
		`pg_get_viewdef pg_get_indexdef pg_get_constraintdef pg_get_triggerdef pg_get_ruledef pg_get_partkeydef
		 pg_get_function_result pg_get_function_arguments pg_get_functiondef
		 pg_get_function_identity_arguments pg_get_statisticsobjdef_columns`: {result: kindText, takesOID: true},
		// On duckgres it is NULL, and on PostgreSQL nothing depends on telling that from text.
		`pg_get_serial_sequence`: {result: kindNull, takesOID: true},
		`has_table_privilege has_schema_privilege has_column_privilege has_any_column_privilege
		 has_database_privilege pg_has_role pg_relation_is_publishable`: {result: kindOther, takesOID: true},
		`count`:      {result: kindOther, total: true, aggregate: true},
		`string_agg`: {result: kindText, aggregate: true},
		`min max sum bool_and bool_or every array_agg json_agg jsonb_agg json_object_agg`: {result: kindOther, aggregate: true},
	} {
		for _, name := range strings.Fields(names) {
			all[name] = f
		}
	}
	return all
}()

var (
	// failingFunctions are those of the allow-list that DuckDB accepts and some value then makes fail.
	failingFunctions = wordSet(`format regexp_replace regexp_match like_escape similar_to_escape lpad rpad
		generate_series parse_ident abs sum json_object_agg`)
	// unfailingFunctions are not stable enough for the allow-list, but no value makes them fail.
	unfailingFunctions = wordSet(`now random clock_timestamp statement_timestamp transaction_timestamp gen_random_uuid
		pg_backend_pid pg_my_temp_schema current_setting pg_is_in_recovery pg_relation_size pg_table_size pg_total_relation_size pg_indexes_size md5`)
	// comparesOID has those that look their first argument up among the catalog's OIDs.
	comparesOID = wordSet(`format_type pg_get_viewdef pg_get_constraintdef`)
)

// fixedSettings are what current_setting may read in a cached statement: they
// cannot change while the server runs.
var fixedSettings = wordSet(`server_version server_version_num server_encoding max_index_keys max_identifier_length`)

// harmless holds every word that may stand before "(" in a statement that
// changes neither the catalog nor a setting.
var harmless = func() map[string]bool {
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
	for name := range functions {
		all[name] = true
	}
	return all
}()

var (
	// writers are those of harmless that leave something behind, or read what one has left.
	writers = wordSet(`nextval setval currval lastval pg_notify`)
	// otherPure have no effect, and are in none of the lists above.
	otherPure = wordSet(`array_dims array_positions array_replace bit_and bit_or columns contains ends_with ifnull
		inet_server_addr json_array_elements_text json_extract json_extract_string json_object list list_contains
		pg_get_function_sqlbody pg_stat_get_numscans pg_tablespace_location quote_nullable regexp_split_to_array
		row_security_active to_regproc typeof`)
)

// IsHarmless reports whether a word, in lower case, may stand before "(" in a statement that changes
// neither the catalog nor a setting.
func IsHarmless(word []byte) bool { return harmless[string(word)] }

// MayRunDDL reports whether a function of DuckDB's can. Only those that maintain a lake, or run SQL elsewhere, do.
func MayRunDDL(name []byte) bool {
	return (bytes.HasPrefix(name, []byte("ducklake_")) || bytes.HasSuffix(name, []byte("_execute"))) && !IsHarmless(name)
}

// IsPure reports whether a function is known to leave nothing behind, so that it may be run twice.
func IsPure(name string) bool {
	known := harmless[name] || unfailingFunctions[name] || otherPure[name] || pureTableFunctions[name] || listingFunctions[name]
	return known && !writers[name] && !strings.Contains(name, "advisory")
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(words) {
		set[word] = true
	}
	return set
}
