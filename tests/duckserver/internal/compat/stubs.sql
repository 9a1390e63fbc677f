-- Relations that always come up empty here, with the columns that duckgres reports for them.

CREATE VIEW information_schema_routines_compat AS SELECT NULL::VARCHAR AS specific_catalog,
    NULL::VARCHAR AS specific_schema, NULL::VARCHAR AS specific_name, NULL::VARCHAR AS routine_catalog,
    NULL::VARCHAR AS routine_schema, NULL::VARCHAR AS routine_name, NULL::VARCHAR AS routine_type,
    NULL::VARCHAR AS data_type, NULL::VARCHAR AS type_udt_name, NULL::VARCHAR AS external_language,
    NULL::VARCHAR AS routine_definition WHERE false;

CREATE VIEW information_schema_sequences_compat AS SELECT NULL::VARCHAR AS sequence_catalog,
    NULL::VARCHAR AS sequence_schema, NULL::VARCHAR AS sequence_name, NULL::VARCHAR AS data_type,
    NULL::INTEGER AS numeric_precision, NULL::INTEGER AS numeric_precision_radix, NULL::INTEGER AS numeric_scale,
    NULL::VARCHAR AS start_value, NULL::VARCHAR AS minimum_value, NULL::VARCHAR AS maximum_value,
    NULL::VARCHAR AS increment, NULL::VARCHAR AS cycle_option WHERE false;

CREATE VIEW pg_aggregate AS SELECT NULL::BIGINT AS aggfnoid, NULL::VARCHAR AS aggkind,
    NULL::SMALLINT AS aggnumdirectargs, NULL::BIGINT AS aggtransfn, NULL::BIGINT AS aggfinalfn,
    NULL::BIGINT AS aggsortop, NULL::BIGINT AS aggtranstype, NULL::VARCHAR AS agginitval WHERE false;

CREATE VIEW pg_auth_members AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS roleid, NULL::BIGINT AS member,
    NULL::BIGINT AS grantor, NULL::BOOLEAN AS admin_option, NULL::BOOLEAN AS inherit_option, NULL::BOOLEAN AS set_option
    WHERE false;

CREATE VIEW pg_authid AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS rolname, NULL::BOOLEAN AS rolsuper,
    NULL::BOOLEAN AS rolinherit, NULL::BOOLEAN AS rolcreaterole, NULL::BOOLEAN AS rolcreatedb,
    NULL::BOOLEAN AS rolcanlogin, NULL::BOOLEAN AS rolreplication, NULL::BOOLEAN AS rolbypassrls,
    NULL::INTEGER AS rolconnlimit, NULL::VARCHAR AS rolpassword, NULL::TIMESTAMP AS rolvaliduntil WHERE false;

CREATE VIEW pg_available_extensions AS SELECT NULL::VARCHAR AS name, NULL::VARCHAR AS default_version,
    NULL::VARCHAR AS installed_version, NULL::VARCHAR AS comment WHERE false;

CREATE VIEW pg_cast AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS castsource, NULL::BIGINT AS casttarget,
    NULL::BIGINT AS castfunc, NULL::VARCHAR AS castcontext, NULL::VARCHAR AS castmethod WHERE false;

CREATE VIEW pg_collation AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS collname, NULL::BIGINT AS collnamespace,
    NULL::INTEGER AS collowner, NULL::VARCHAR AS collprovider, NULL::BOOLEAN AS collisdeterministic,
    NULL::INTEGER AS collencoding, NULL::VARCHAR AS collcollate, NULL::VARCHAR AS collctype,
    NULL::INTEGER AS collversion WHERE false;

CREATE VIEW pg_constraint AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS conname, NULL::BIGINT AS connamespace,
    NULL::VARCHAR AS contype, NULL::BOOLEAN AS condeferrable, NULL::BOOLEAN AS condeferred,
    NULL::BOOLEAN AS convalidated, NULL::BIGINT AS conrelid, NULL::BIGINT AS contypid, NULL::BIGINT AS conindid,
    NULL::BIGINT AS conparentid, NULL::BIGINT AS confrelid, NULL::VARCHAR AS confupdtype, NULL::VARCHAR AS confdeltype,
    NULL::VARCHAR AS confmatchtype, NULL::BOOLEAN AS conislocal, NULL::INTEGER AS coninhcount,
    NULL::BOOLEAN AS connoinherit, NULL::INTEGER[] AS conkey, NULL::INTEGER[] AS confkey, NULL::VARCHAR AS conbin,
    NULL::VARCHAR AS consrc WHERE false;

CREATE VIEW pg_conversion AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS conname, NULL::BIGINT AS connamespace,
    NULL::BIGINT AS conowner, NULL::INTEGER AS conforencoding, NULL::INTEGER AS contoencoding, NULL::BIGINT AS conproc,
    NULL::BOOLEAN AS condefault WHERE false;

CREATE VIEW pg_cursors AS SELECT NULL::VARCHAR AS name, NULL::VARCHAR AS statement, NULL::BOOLEAN AS is_holdable,
    NULL::BOOLEAN AS is_binary, NULL::BOOLEAN AS is_scrollable, NULL::TIMESTAMPTZ AS creation_time WHERE false;

-- The one exception: ADBC finds no schemas in a database that is not listed.
CREATE VIEW pg_database AS SELECT oid, datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider,
    datname LIKE 'template_' AS datistemplate, datname <> 'template0' AS datallowconn, -1 AS datconnlimit,
    0 AS datfrozenxid, 0 AS datminmxid, 1663 AS dattablespace, 'en_US.UTF-8' AS datcollate, 'en_US.UTF-8' AS datctype,
    NULL::INTEGER AS daticulocale, NULL::INTEGER AS daticurules, NULL::INTEGER AS datcollversion, NULL::INTEGER AS datacl
FROM (VALUES (1, 'postgres'), (2, 'template0'), (3, 'template1'), (4, 'ducklake')) AS databases (oid, datname);

CREATE VIEW pg_db_role_setting AS SELECT NULL::BIGINT AS setdatabase, NULL::BIGINT AS setrole,
    NULL::VARCHAR[] AS setconfig WHERE false;

CREATE VIEW pg_default_acl AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS defaclrole, NULL::BIGINT AS defaclnamespace,
    NULL::VARCHAR AS defaclobjtype, NULL::VARCHAR AS defaclacl WHERE false;

CREATE VIEW pg_enum AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS enumtypid, NULL::FLOAT AS enumsortorder,
    NULL::VARCHAR AS enumlabel WHERE false;

CREATE VIEW pg_event_trigger AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS evtname, NULL::VARCHAR AS evtevent,
    NULL::BIGINT AS evtowner, NULL::BIGINT AS evtfoid, NULL::VARCHAR AS evtenabled, NULL::VARCHAR[] AS evttags
    WHERE false;

CREATE VIEW pg_extension AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS extname, NULL::BIGINT AS extowner,
    NULL::BIGINT AS extnamespace, NULL::BOOLEAN AS extrelocatable, NULL::VARCHAR AS extversion,
    NULL::VARCHAR AS extconfig, NULL::VARCHAR AS extcondition WHERE false;

CREATE VIEW pg_foreign_data_wrapper AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS fdwname, NULL::BIGINT AS fdwowner,
    NULL::BIGINT AS fdwhandler, NULL::BIGINT AS fdwvalidator, NULL::VARCHAR AS fdwoptions WHERE false;

CREATE VIEW pg_foreign_server AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS srvname, NULL::BIGINT AS srvowner,
    NULL::BIGINT AS srvfdw, NULL::VARCHAR AS srvtype, NULL::VARCHAR AS srvversion, NULL::VARCHAR AS srvoptions
    WHERE false;

CREATE VIEW pg_foreign_table AS SELECT NULL::BIGINT AS ftrelid, NULL::BIGINT AS ftserver, NULL::VARCHAR AS ftoptions
    WHERE false;

CREATE VIEW pg_indexes AS SELECT NULL::VARCHAR AS schemaname, NULL::VARCHAR AS tablename, NULL::VARCHAR AS indexname,
    NULL::VARCHAR AS tablespace, NULL::VARCHAR AS indexdef WHERE false;

CREATE VIEW pg_inherits AS SELECT NULL::BIGINT AS inhrelid, NULL::BIGINT AS inhparent, NULL::INTEGER AS inhseqno,
    NULL::BOOLEAN AS inhdetachpending WHERE false;

CREATE VIEW pg_language AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS lanname, NULL::BIGINT AS lanowner,
    NULL::BOOLEAN AS lanispl, NULL::BOOLEAN AS lanpltrusted, NULL::BIGINT AS lanplcallfoid, NULL::BIGINT AS laninline,
    NULL::BIGINT AS lanvalidator WHERE false;

CREATE VIEW pg_largeobject AS SELECT NULL::BIGINT AS loid, NULL::INTEGER AS pageno, NULL::BLOB AS data WHERE false;

CREATE VIEW pg_locks AS SELECT NULL::VARCHAR AS locktype, NULL::BIGINT AS database, NULL::BIGINT AS relation,
    NULL::INTEGER AS page, NULL::SMALLINT AS tuple, NULL::VARCHAR AS virtualxid, NULL::BIGINT AS transactionid,
    NULL::BIGINT AS classid, NULL::BIGINT AS objid, NULL::SMALLINT AS objsubid, NULL::VARCHAR AS virtualtransaction,
    NULL::INTEGER AS pid, NULL::VARCHAR AS mode, NULL::BOOLEAN AS granted, NULL::BOOLEAN AS fastpath WHERE false;

CREATE VIEW pg_matviews AS SELECT NULL::VARCHAR AS schemaname, NULL::VARCHAR AS matviewname,
    NULL::VARCHAR AS matviewowner, NULL::VARCHAR AS tablespace, NULL::BOOLEAN AS hasindexes,
    NULL::BOOLEAN AS ispopulated, NULL::VARCHAR AS definition WHERE false;

CREATE VIEW pg_opclass AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS opcmethod, NULL::VARCHAR AS opcname,
    NULL::BIGINT AS opcnamespace, NULL::BIGINT AS opcowner, NULL::BIGINT AS opcfamily, NULL::BIGINT AS opcintype,
    NULL::BOOLEAN AS opcdefault, NULL::BIGINT AS opckeytype WHERE false;

CREATE VIEW pg_operator AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS oprname, NULL::BIGINT AS oprnamespace,
    NULL::BIGINT AS oprowner, NULL::VARCHAR AS oprkind, NULL::BOOLEAN AS oprcanmerge, NULL::BOOLEAN AS oprcanhash,
    NULL::BIGINT AS oprleft, NULL::BIGINT AS oprright, NULL::BIGINT AS oprresult, NULL::BIGINT AS oprcom,
    NULL::BIGINT AS oprnegate, NULL::BIGINT AS oprcode, NULL::BIGINT AS oprrest, NULL::BIGINT AS oprjoin WHERE false;

CREATE VIEW pg_partitioned_table AS SELECT NULL::BIGINT AS partrelid, NULL::VARCHAR AS partstrat,
    NULL::SMALLINT AS partnatts, NULL::BIGINT AS partdefid, NULL::SMALLINT[] AS partattrs, NULL::BIGINT[] AS partclass,
    NULL::BIGINT[] AS partcollation, NULL::VARCHAR AS partexprs WHERE false;

CREATE VIEW pg_policy AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS polname, NULL::BIGINT AS polrelid,
    NULL::VARCHAR AS polcmd, NULL::BOOLEAN AS polpermissive, NULL::BIGINT[] AS polroles, NULL::INTEGER AS polqual,
    NULL::INTEGER AS polwithcheck WHERE false;

CREATE VIEW pg_publication AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS pubname, NULL::INTEGER AS pubowner,
    NULL::BOOLEAN AS puballtables, NULL::BOOLEAN AS pubinsert, NULL::BOOLEAN AS pubupdate, NULL::BOOLEAN AS pubdelete,
    NULL::BOOLEAN AS pubtruncate, NULL::BOOLEAN AS pubviaroot WHERE false;

CREATE VIEW pg_publication_rel AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS prpubid, NULL::BIGINT AS prrelid
    WHERE false;

CREATE VIEW pg_publication_tables AS SELECT NULL::VARCHAR AS pubname, NULL::VARCHAR AS schemaname,
    NULL::VARCHAR AS tablename WHERE false;

CREATE VIEW pg_range AS SELECT NULL::BIGINT AS rngtypid, NULL::BIGINT AS rngsubtype, NULL::BIGINT AS rngmultitypid,
    NULL::BIGINT AS rngcollation, NULL::BIGINT AS rngsubopc, NULL::BIGINT AS rngcanonical, NULL::BIGINT AS rngsubdiff
    WHERE false;

CREATE VIEW pg_replication_slots AS SELECT NULL::VARCHAR AS slot_name, NULL::VARCHAR AS plugin,
    NULL::VARCHAR AS slot_type, NULL::BIGINT AS datoid, NULL::VARCHAR AS database, NULL::BOOLEAN AS temporary,
    NULL::BOOLEAN AS active, NULL::INTEGER AS active_pid, NULL::BIGINT AS xmin, NULL::BIGINT AS catalog_xmin,
    NULL::VARCHAR AS restart_lsn, NULL::VARCHAR AS confirmed_flush_lsn WHERE false;

CREATE VIEW pg_rewrite AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS rulename, NULL::BIGINT AS ev_class,
    NULL::SMALLINT AS ev_type, NULL::SMALLINT AS ev_enabled, NULL::BOOLEAN AS is_instead, NULL::VARCHAR AS ev_qual,
    NULL::VARCHAR AS ev_action WHERE false;

CREATE VIEW pg_roles AS SELECT NULL::BIGINT AS oid, NULL::VARCHAR AS rolname, NULL::BOOLEAN AS rolsuper,
    NULL::BOOLEAN AS rolinherit, NULL::BOOLEAN AS rolcreaterole, NULL::BOOLEAN AS rolcreatedb,
    NULL::BOOLEAN AS rolcanlogin, NULL::BOOLEAN AS rolreplication, NULL::BOOLEAN AS rolbypassrls,
    NULL::INTEGER AS rolconnlimit, NULL::INTEGER AS rolpassword, NULL::INTEGER AS rolvaliduntil,
    NULL::VARCHAR[] AS rolconfig WHERE false;

CREATE VIEW pg_rules AS SELECT NULL::VARCHAR AS schemaname, NULL::VARCHAR AS tablename, NULL::VARCHAR AS rulename,
    NULL::VARCHAR AS definition WHERE false;

CREATE VIEW pg_sequences AS SELECT NULL::VARCHAR AS schemaname, NULL::VARCHAR AS sequencename,
    NULL::VARCHAR AS sequenceowner, NULL::INTEGER AS data_type, NULL::BIGINT AS start_value, NULL::BIGINT AS min_value,
    NULL::BIGINT AS max_value, NULL::BIGINT AS increment_by, NULL::BOOLEAN AS cycle, NULL::INTEGER AS cache_size,
    NULL::BIGINT AS last_value WHERE false;

CREATE VIEW pg_shadow AS SELECT NULL::VARCHAR AS usename, NULL::BIGINT AS usesysid, NULL::BOOLEAN AS usecreatedb,
    NULL::BOOLEAN AS usesuper, NULL::BOOLEAN AS userepl, NULL::BOOLEAN AS usebypassrls, NULL::VARCHAR AS passwd,
    NULL::TIMESTAMP AS valuntil, NULL::VARCHAR[] AS useconfig WHERE false;

CREATE VIEW pg_shdescription AS SELECT NULL::BIGINT AS objoid, NULL::BIGINT AS classoid, NULL::VARCHAR AS description
    WHERE false;

CREATE VIEW pg_stat_activity AS SELECT NULL::INTEGER AS datid, NULL::VARCHAR AS datname, NULL::INTEGER AS pid,
    NULL::INTEGER AS usesysid, NULL::VARCHAR AS usename, NULL::VARCHAR AS application_name,
    NULL::VARCHAR AS client_addr, NULL::INTEGER AS client_port, NULL::TIMESTAMP AS backend_start,
    NULL::TIMESTAMP AS xact_start, NULL::TIMESTAMP AS query_start, NULL::TIMESTAMP AS state_change,
    NULL::VARCHAR AS wait_event_type, NULL::VARCHAR AS wait_event, NULL::VARCHAR AS state, NULL::INTEGER AS backend_xid,
    NULL::INTEGER AS backend_xmin, NULL::VARCHAR AS query, NULL::VARCHAR AS backend_type, NULL::INTEGER AS leader_pid,
    NULL::INTEGER AS worker_id, NULL::DOUBLE AS query_progress, NULL::BIGINT AS rows_processed,
    NULL::BIGINT AS total_rows_to_process WHERE false;

CREATE VIEW pg_stat_all_tables AS SELECT NULL::BIGINT AS relid, NULL::VARCHAR AS schemaname, NULL::VARCHAR AS relname,
    NULL::BIGINT AS seq_scan, NULL::BIGINT AS seq_tup_read, NULL::BIGINT AS idx_scan, NULL::BIGINT AS idx_tup_fetch,
    NULL::BIGINT AS n_tup_ins, NULL::BIGINT AS n_tup_upd, NULL::BIGINT AS n_tup_del, NULL::BIGINT AS n_tup_hot_upd,
    NULL::BIGINT AS n_live_tup, NULL::BIGINT AS n_dead_tup, NULL::TIMESTAMPTZ AS last_vacuum,
    NULL::TIMESTAMPTZ AS last_autovacuum, NULL::TIMESTAMPTZ AS last_analyze, NULL::TIMESTAMPTZ AS last_autoanalyze,
    NULL::BIGINT AS vacuum_count, NULL::BIGINT AS autovacuum_count, NULL::BIGINT AS analyze_count,
    NULL::BIGINT AS autoanalyze_count WHERE false;

CREATE VIEW pg_stat_database AS SELECT NULL::BIGINT AS datid, NULL::VARCHAR AS datname, NULL::INTEGER AS numbackends,
    NULL::BIGINT AS xact_commit, NULL::BIGINT AS xact_rollback, NULL::BIGINT AS blks_read, NULL::BIGINT AS blks_hit,
    NULL::BIGINT AS tup_returned, NULL::BIGINT AS tup_fetched, NULL::BIGINT AS tup_inserted,
    NULL::BIGINT AS tup_updated, NULL::BIGINT AS tup_deleted, NULL::BIGINT AS conflicts, NULL::BIGINT AS temp_files,
    NULL::BIGINT AS temp_bytes, NULL::BIGINT AS deadlocks, NULL::TIMESTAMPTZ AS stats_reset WHERE false;

CREATE VIEW pg_stat_statements AS SELECT NULL::BIGINT AS userid, NULL::BIGINT AS dbid, NULL::BIGINT AS queryid,
    NULL::VARCHAR AS query, NULL::BIGINT AS calls, NULL::DOUBLE AS total_exec_time, NULL::DOUBLE AS total_time,
    NULL::DOUBLE AS min_exec_time, NULL::DOUBLE AS max_exec_time, NULL::DOUBLE AS mean_exec_time,
    NULL::DOUBLE AS stddev_exec_time, NULL::BIGINT AS rows, NULL::BIGINT AS shared_blks_hit,
    NULL::BIGINT AS shared_blks_read, NULL::BIGINT AS shared_blks_dirtied, NULL::BIGINT AS shared_blks_written,
    NULL::BIGINT AS local_blks_hit, NULL::BIGINT AS local_blks_read, NULL::BIGINT AS local_blks_dirtied,
    NULL::BIGINT AS local_blks_written, NULL::BIGINT AS temp_blks_read, NULL::BIGINT AS temp_blks_written,
    NULL::DOUBLE AS blk_read_time, NULL::DOUBLE AS blk_write_time WHERE false;

CREATE VIEW pg_statistic_ext AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS stxrelid, NULL::BIGINT AS stxnamespace,
    NULL::VARCHAR AS stxname, NULL::INTEGER AS stxowner, NULL::INTEGER AS stxstattarget, NULL::VARCHAR[] AS stxkeys,
    NULL::VARCHAR[] AS stxkind WHERE false;

CREATE VIEW pg_timezone_names AS SELECT NULL::VARCHAR AS name, NULL::VARCHAR AS abbrev, NULL::INTERVAL AS utc_offset,
    NULL::BOOLEAN AS is_dst WHERE false;

CREATE VIEW pg_trigger AS SELECT NULL::BIGINT AS oid, NULL::BIGINT AS tgrelid, NULL::VARCHAR AS tgname,
    NULL::BIGINT AS tgfoid, NULL::SMALLINT AS tgtype, NULL::VARCHAR AS tgenabled, NULL::BOOLEAN AS tgisinternal,
    NULL::BIGINT AS tgconstrrelid, NULL::BIGINT AS tgconstrindid, NULL::BIGINT AS tgconstraint,
    NULL::BOOLEAN AS tgdeferrable, NULL::BOOLEAN AS tginitdeferred, NULL::SMALLINT AS tgnargs, NULL::VARCHAR AS tgattr,
    NULL::VARCHAR AS tgargs, NULL::VARCHAR AS tgqual, NULL::VARCHAR AS tgoldtable, NULL::VARCHAR AS tgnewtable,
    NULL::BIGINT AS tgparentid WHERE false;

CREATE VIEW pg_user AS SELECT NULL::VARCHAR AS usename, NULL::BIGINT AS usesysid, NULL::BOOLEAN AS usecreatedb,
    NULL::BOOLEAN AS usesuper, NULL::BOOLEAN AS userepl, NULL::BOOLEAN AS usebypassrls, NULL::VARCHAR AS passwd,
    NULL::INTEGER AS valuntil, NULL::VARCHAR[] AS useconfig WHERE false;
