-- columns.sql for -M simple, in which pgbench pastes variables into the text:
--   pgbench -n -T 10 -D schema=app -D table=events -f columns-simple.sql DSN
SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = ':schema' AND table_name = ':table' ORDER BY ordinal_position;
