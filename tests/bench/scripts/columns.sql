-- One table's columns. For -M extended or -M prepared:
--   pgbench -n -M extended -T 10 -D schema=app -D table=events -f columns.sql DSN
SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = :schema AND table_name = :table ORDER BY ordinal_position;
