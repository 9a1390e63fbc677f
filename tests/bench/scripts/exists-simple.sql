-- exists.sql for -M simple, in which pgbench pastes variables into the text:
--   pgbench -n -T 10 -D schema=app -D table=events -f exists-simple.sql DSN
SELECT 1 FROM information_schema.tables WHERE table_schema = ':schema' AND table_name = ':table' LIMIT 1;
