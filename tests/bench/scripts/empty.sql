-- An empty query: the least that a round trip can cost.
--   pgbench -n -T 10 -f empty.sql DSN
;
