-- Does the table exist? For -M extended or -M prepared:
--   pgbench -n -M extended -T 10 -D schema=app -D table=events -f exists.sql DSN
SELECT 1 FROM information_schema.tables WHERE table_schema = :schema AND table_name = :table LIMIT 1;
