-- Building blocks of the views.
CREATE MACRO shown_schema(s) AS CASE s WHEN 'main' THEN 'public' ELSE s END;
CREATE MACRO in_scope(s) AS
    getvariable('visible_schemas') IS NULL OR list_contains(getvariable('visible_schemas')::VARCHAR[], lower(s));
-- DuckDB plans one pattern much faster than a list of names.
CREATE MACRO is_internal(n) AS regexp_full_match(n,
    '__duckgres_(iceberg_)?column_metadata|information_schema_(columns|routines|schemata|sequences|tables|views)_compat|'
    'pg_(attribute|class_full|collation|database|inherits|matviews|namespace|partitioned_table|policy|publication|'
    'publication_rel|publication_tables|rewrite|roles|rules|sequences|stat_activity|stat_statements|stat_user_tables|'
    'statio_user_tables|statistic_ext|tables|views)');
CREATE MACRO is_hidden(n) AS memory.main.is_internal(n) OR n LIKE 'duckdb_%' OR n LIKE 'sqlite_%' OR n LIKE 'pragma_%';
CREATE MACRO shown_type(t) AS CASE
    WHEN t LIKE 'DECIMAL%' OR t = 'HUGEINT' THEN 'numeric'
    WHEN t LIKE '%[]' THEN 'ARRAY'
    WHEN t LIKE 'STRUCT%' OR t LIKE 'MAP%' THEN 'json'
    WHEN t IN ('TIME', 'TIMESTAMP') THEN lower(t) || ' without time zone'
    WHEN t = 'VARCHAR' THEN 'text'
    WHEN t = '"NULL"' THEN 'integer'
    WHEN t = 'DOUBLE' THEN 'double precision'
    WHEN t = 'TINYINT' THEN 'smallint'
    WHEN t = 'BLOB' THEN 'bytea'
    ELSE lower(t) END;
CREATE MACRO type_oid(t) AS CASE WHEN t LIKE 'DECIMAL%' THEN 1700 ELSE MAP {
    'BOOLEAN': 16, 'BLOB': 17, 'BIGINT': 20, 'SMALLINT': 21, 'TINYINT': 21, 'INTEGER': 23, 'JSON': 114,
    'FLOAT': 701, 'DOUBLE': 701, 'INTEGER[]': 1007, 'VARCHAR[]': 1015, 'BIGINT[]': 1016, 'VARCHAR': 1043,
    'DATE': 1082, 'TIME': 1083, 'TIMESTAMP': 1114, 'TIMESTAMP WITH TIME ZONE': 1184, 'INTERVAL': 1186,
    'HUGEINT': 1700, 'UUID': 2950}[t] END;

-- PostgreSQL's functions.
CREATE MACRO format_type(typid, typmod) AS CASE
    WHEN typid = 1700 AND typmod > 0 THEN format('numeric({},{})', (typmod - 4) // 65536, (typmod - 4) % 65536)
    ELSE coalesce(MAP {
        16: 'boolean', 17: 'bytea', 20: 'bigint', 21: 'smallint', 23: 'integer', 25: 'text', 26: 'oid', 114: 'json',
        700: 'real', 701: 'double precision', 1007: 'integer[]', 1015: 'character varying[]', 1016: 'bigint[]',
        1043: 'character varying', 1082: 'date', 1083: 'time without time zone', 1114: 'timestamp without time zone',
        1184: 'timestamp with time zone', 1186: 'interval', 1700: 'numeric', 2950: 'uuid'}[typid::INTEGER],
        'unknown(' || typid || ')') END;
CREATE MACRO pg_get_partkeydef(relation) AS '';

-- to_regclass ignores the schema.
CREATE MACRO to_regclass(n) AS (SELECT k.oid FROM pg_catalog.pg_class k WHERE k.relname = split_part(n, '.', -1) LIMIT 1);
CREATE MACRO version() AS 'PostgreSQL 15.0 (catproxy test server on DuckDB)';
CREATE MACRO current_setting(n) AS coalesce(MAP {'server_version': '15.0', 'server_encoding': 'UTF8'}[n], '');
CREATE MACRO set_config(n, v, is_local) AS v;
CREATE MACRO quote_ident(n) AS
    CASE WHEN regexp_full_match(n, '[a-z_][a-z0-9_]*') THEN n ELSE '"' || replace(n, '"', '""') || '"' END;
CREATE MACRO pg_get_userbyid(id) AS CASE id WHEN 6171 THEN 'pg_database_owner' ELSE 'postgres' END;
CREATE MACRO pg_get_expr(e, rel) AS e, (e, rel, pretty) AS e;
CREATE MACRO pg_table_is_visible(rel) AS true;
CREATE MACRO pg_encoding_to_char(e) AS 'UTF8';
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_backend_pid() AS 0;
CREATE MACRO pg_relation_size(rel) AS 0;
CREATE MACRO pg_table_size(rel) AS 0;
CREATE MACRO pg_total_relation_size(rel) AS 0;
CREATE MACRO pg_get_serial_sequence(rel, col) AS NULL;
CREATE MACRO pg_get_indexdef(rel) AS '', (rel, col, pretty) AS '';
CREATE MACRO _pg_expandarray(a) AS unnest(list_transform(a::INTEGER[], lambda x, n: {'x': x, 'n': n}));
CREATE MACRO obj_description(id, cat) AS NULL;
CREATE MACRO col_description(rel, col) AS NULL;
