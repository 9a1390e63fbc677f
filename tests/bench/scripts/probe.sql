-- The bare probe that a client could send instead of exists.sql. For -M simple:
--   pgbench -n -T 10 -D schema=app -D table=events -f probe.sql DSN
SELECT 1 FROM :schema.:table LIMIT 0;
