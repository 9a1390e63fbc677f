-- information_schema shows the lake and the memory catalog as one; pg_* shows the lake alone.

CREATE VIEW information_schema_tables_compat AS
SELECT 'ducklake' AS table_catalog, shown_schema(s) AS table_schema, n AS table_name, kind AS table_type,
    NULL AS self_referencing_column_name, NULL AS reference_generation, NULL AS user_defined_type_catalog,
    NULL AS user_defined_type_schema, NULL AS user_defined_type_name,
    'YES' AS is_insertable_into, 'NO' AS is_typed, NULL AS commit_action
FROM (SELECT database_name, schema_name, table_name, 'BASE TABLE' FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_name, 'VIEW' FROM duckdb_views()) r(db, s, n, kind)
WHERE db IN ('ducklake', 'memory') AND NOT is_hidden(n) AND in_scope(s);

CREATE VIEW information_schema_views_compat AS
SELECT 'ducklake' AS table_catalog, shown_schema(schema_name) AS table_schema, view_name AS table_name,
    sql AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into,
    'NO' AS is_trigger_updatable, 'NO' AS is_trigger_deletable, 'NO' AS is_trigger_insertable_into
FROM duckdb_views()
WHERE database_name IN ('ducklake', 'memory') AND NOT is_hidden(view_name) AND in_scope(schema_name);

CREATE VIEW information_schema_columns_compat AS
SELECT 'ducklake' AS table_catalog, table_schema, table_name, column_name, column_index AS ordinal_position,
    -- DuckLake gives a table's column without a default the expression NULL.
    coalesce(c.column_default, CASE WHEN database_name = 'ducklake' AND view_oid IS NULL THEN 'NULL' END) AS column_default,
    CASE WHEN c.is_nullable THEN 'YES' ELSE 'NO' END AS is_nullable, shown_type(c.data_type) AS data_type,
    character_maximum_length, NULL::INTEGER AS character_octet_length, numeric_precision, numeric_scale,
    NULL::INTEGER AS datetime_precision, NULL AS interval_type, NULL AS interval_precision,
    NULL AS character_set_catalog, NULL AS character_set_schema, NULL AS character_set_name,
    NULL AS collation_catalog, NULL AS collation_schema, NULL AS collation_name,
    NULL AS domain_catalog, NULL AS domain_schema, NULL AS domain_name,
    NULL AS udt_catalog, NULL AS udt_schema, NULL::VARCHAR AS udt_name,
    NULL AS scope_catalog, NULL AS scope_schema, NULL AS scope_name, NULL AS maximum_cardinality, NULL AS dtd_identifier,
    'NO' AS is_self_referencing, 'NO' AS is_identity, NULL AS identity_generation, NULL AS identity_start,
    NULL AS identity_increment, NULL AS identity_maximum, NULL AS identity_minimum, NULL AS identity_cycle,
    'NEVER' AS is_generated, NULL AS generation_expression, 'YES' AS is_updatable
FROM (
    SELECT *, row_number() OVER (PARTITION BY table_schema, table_name, column_name ORDER BY database_name) AS copy
    FROM (SELECT *, shown_schema(schema_name) AS table_schema FROM duckdb_columns())
    WHERE database_name IN ('ducklake', 'memory') AND in_scope(table_schema)) c
LEFT JOIN (SELECT view_oid FROM duckdb_views()) ON view_oid = table_oid
WHERE copy = 1;

CREATE VIEW information_schema_schemata_compat AS
SELECT 'ducklake' AS catalog_name, schema_name, 'duckdb' AS schema_owner, NULL AS default_character_set_catalog,
    NULL AS default_character_set_schema, NULL AS default_character_set_name, NULL AS sql_path
FROM (SELECT schema_name FROM duckdb_schemas()
    WHERE database_name IN ('ducklake', 'memory') AND schema_name NOT IN ('main', 'pg_catalog', 'information_schema')
        AND in_scope(schema_name)
    UNION ALL VALUES ('public'), ('pg_catalog'), ('information_schema'), ('pg_toast'));

CREATE VIEW pg_tables AS
SELECT shown_schema(schema_name) AS schemaname, table_name AS tablename, 'duckdb' AS tableowner,
    NULL::INTEGER AS tablespace, index_count > 0 AS hasindexes, false AS hasrules, false AS hastriggers
FROM duckdb_tables()
WHERE database_name = 'ducklake' AND NOT is_internal(table_name) AND table_name <> 'pg_type' AND in_scope(schema_name);

CREATE VIEW pg_views AS
SELECT shown_schema(schema_name) AS schemaname, view_name AS viewname, 'duckdb' AS viewowner, sql AS definition
FROM duckdb_views()
WHERE database_name = 'ducklake' AND NOT is_internal(view_name) AND view_name <> 'pg_type' AND in_scope(schema_name);

CREATE VIEW pg_class_full AS
SELECT oid, relname, relnamespace, 0 AS reltype, 0 AS reloftype, 0 AS relowner, 0 AS relam, 0 AS relfilenode,
    0 AS reltablespace, 0 AS relpages, size::FLOAT AS reltuples, 0 AS relallvisible, 0 AS reltoastrelid,
    0::BIGINT AS reltoastidxid, indexes > 0 AS relhasindex, false AS relisshared, 'p' AS relpersistence, relkind, relnatts,
    relchecks, false AS relhasoids, relhaspkey, false AS relhasrules, false AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
    NULL AS relreplident, false AS relispartition, 0 AS relrewrite, 0 AS relfrozenxid, NULL AS relminmxid,
    NULL AS relacl, NULL AS reloptions, NULL AS relpartbound
FROM (SELECT database_name, schema_name, table_oid, table_name, schema_oid, 'r', column_count, estimated_size,
        index_count, check_constraint_count, has_primary_key FROM duckdb_tables()
    UNION ALL SELECT database_name, schema_name, view_oid, view_name, schema_oid, 'v', column_count, 0, 0, 0, false FROM duckdb_views()
) r(db, s, oid, relname, relnamespace, relkind, relnatts, size, indexes, relchecks, relhaspkey)
WHERE db = 'ducklake' AND NOT is_internal(relname) AND relname <> 'pg_type' AND in_scope(s);

-- A schema without relations is not listed.
CREATE VIEW pg_namespace AS
SELECT schema_oid AS oid, shown_schema(schema_name) AS nspname,
    CASE schema_name WHEN 'main' THEN 6171 ELSE 10 END::BIGINT AS nspowner, NULL AS nspacl
FROM (SELECT database_name, schema_oid, schema_name FROM duckdb_tables()
    UNION SELECT database_name, schema_oid, schema_name FROM duckdb_views())
WHERE database_name = 'ducklake' AND in_scope(schema_name)
UNION ALL VALUES (11, 'pg_catalog', 10, NULL), (12, 'information_schema', 10, NULL), (99, 'pg_toast', 10, NULL);

CREATE VIEW pg_attribute AS
SELECT table_oid::UINTEGER AS attrelid, column_name AS attname,
    coalesce(type_oid(data_type), data_type_id)::UINTEGER AS atttypid, 0 AS attstattarget, NULL AS attlen,
    column_index::SMALLINT AS attnum, 0::SMALLINT AS attndims, -1 AS attcacheoff,
    CASE WHEN data_type LIKE 'DECIMAL%' THEN numeric_precision * 65536 + numeric_scale + 4 ELSE -1 END AS atttypmod,
    false AS attbyval, NULL AS attalign, NULL AS attstorage, NULL AS attcompression, NOT is_nullable AS attnotnull,
    relkind = 'r' AS atthasdef, false AS atthasmissing, '' AS attidentity, '' AS attgenerated, false AS attisdropped,
    true AS attislocal, 0 AS attinhcount, 0::UINTEGER AS attcollation, NULL AS attacl, NULL AS attoptions,
    NULL AS attfdwoptions, NULL AS attmissingval
FROM duckdb_columns() JOIN memory.main.pg_class_full c ON c.oid = table_oid JOIN memory.main.pg_namespace n ON n.oid = relnamespace;

CREATE VIEW pg_type AS
SELECT * REPLACE (oid::UINTEGER AS oid, typnamespace::UINTEGER AS typnamespace, typowner::UINTEGER AS typowner,
    0::UINTEGER AS typrelid, 0::UINTEGER AS typelem, 0::UINTEGER AS typarray, 0::UINTEGER AS typbasetype,
    0::UINTEGER AS typcollation, ',' AS typdelim, false AS typnotnull, -1 AS typtypmod, 0 AS typndims)
FROM pg_catalog.pg_type WHERE oid IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY oid ORDER BY typnamespace, typname) = 1;

CREATE VIEW pg_index AS SELECT i.* FROM pg_catalog.pg_index i JOIN memory.main.pg_class_full ON oid = indrelid;

-- These two are built on DuckDB's own pg_class, and are not filtered for a project-scoped login.
CREATE VIEW pg_stat_user_tables AS
SELECT r.oid AS relid, shown_schema(nspname) AS schemaname, relname, 0::BIGINT AS seq_scan, 0::BIGINT AS seq_tup_read,
    0::BIGINT AS idx_scan, 0::BIGINT AS idx_tup_fetch, 0::BIGINT AS n_tup_ins, 0::BIGINT AS n_tup_upd,
    0::BIGINT AS n_tup_del, 0::BIGINT AS n_tup_hot_upd, reltuples::BIGINT AS n_live_tup, 0::BIGINT AS n_dead_tup,
    0::BIGINT AS n_mod_since_analyze, 0::BIGINT AS n_ins_since_vacuum, NULL::TIMESTAMP AS last_vacuum,
    NULL::TIMESTAMP AS last_autovacuum, NULL::TIMESTAMP AS last_analyze, NULL::TIMESTAMP AS last_autoanalyze,
    0::BIGINT AS vacuum_count, 0::BIGINT AS autovacuum_count, 0::BIGINT AS analyze_count, 0::BIGINT AS autoanalyze_count
FROM pg_catalog.pg_class r JOIN pg_catalog.pg_namespace s ON s.oid = relnamespace WHERE relkind = 'r';

CREATE VIEW pg_statio_user_tables AS
SELECT relid, schemaname, relname, 0::BIGINT AS heap_blks_read, 0::BIGINT AS heap_blks_hit, 0::BIGINT AS idx_blks_read,
    0::BIGINT AS idx_blks_hit, 0::BIGINT AS toast_blks_read, 0::BIGINT AS toast_blks_hit, 0::BIGINT AS tidx_blks_read,
    0::BIGINT AS tidx_blks_hit
FROM memory.main.pg_stat_user_tables;

CREATE TABLE __duckgres_column_metadata (
    table_schema VARCHAR NOT NULL, table_name VARCHAR NOT NULL, column_name VARCHAR NOT NULL,
    character_maximum_length INTEGER, numeric_precision INTEGER, numeric_scale INTEGER);
