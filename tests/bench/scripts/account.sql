-- One fixed row of the tables that pgbench -i makes, for a result cache to serve:
--   pgbench -n -T 10 -f account.sql DSN
SELECT abalance FROM pgbench_accounts WHERE aid = 1;
