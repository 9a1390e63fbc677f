-- An operator at work. The variable schema names a new schema; duck is on for duckgres.

CREATE SCHEMA :schema;
CREATE TABLE :schema.orders (id integer NOT NULL, customer text, total numeric(10, 2));
CREATE VIEW :schema.large AS SELECT * FROM :schema.orders WHERE total > 10;
\echo == created
\ir psql_inspect.sql
\ir psql_inspect.sql

\echo == loaded
-- \copy expands no variables, but a variable can hold a whole command.
\set load '\\copy ' :schema '.orders FROM orders.csv WITH (FORMAT csv, HEADER)'
\set unload '\\copy (SELECT * FROM ' :schema '.orders ORDER BY id) TO pstdout WITH (FORMAT csv)'
:load
:unload
SELECT 'sum ' || sum(total) AS sum FROM :schema.orders;

ALTER TABLE :schema.orders ADD COLUMN discount integer;
CREATE OR REPLACE VIEW :schema.large AS SELECT * FROM :schema.orders WHERE total > 10;
\echo == altered
\ir psql_inspect.sql
\ir psql_inspect.sql

DROP VIEW :schema.large;
DROP TABLE :schema.orders;
\echo == dropped
\dt :schema.*
DROP SCHEMA :schema;
