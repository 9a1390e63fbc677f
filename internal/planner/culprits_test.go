package planner

import (
	"testing"

	"github.com/catproxy/catproxy/internal/reason"
)

func TestTheCauseIsNamed(t *testing.T) {
	for _, c := range []struct {
		sql  string
		why  reason.Reason
		want string
	}{
		{"select reltuples from pg_class", reason.DataColumn, "the column reltuples"},
		{"select reltuples from pg_class", reason.InexactColumn, "the column reltuples"},
		{"select * from pg_class", reason.InexactColumn, "the *, which includes reltuples"},
		{"select table_name, sql from duckdb_tables()", reason.InexactColumn, "the column sql"},
		{"select relname from pg_stat_user_tables", reason.DataColumn, "the relation pg_stat_user_tables"},
		{"select upper(absent) from pg_class", reason.UnknownColumn, "the column absent"},
		{"select lower(relname), now() from pg_class", reason.Volatile, "the function now"},
		{"select 1 from pg_class, app.orders", reason.NotCatalog, "the relation orders"},
		{"select 1 from pg_class, app.orders", reason.MayWrite, "the relation orders"},
		{"select upper(mine(relname)) from pg_class", reason.MayWrite, "the function mine"},
		{"select 1 from pg_class for update", reason.MayWrite, "the locking clause"},
		{"create table t as select relname from pg_class", reason.MayWrite, "the CREATE statement"},
		{"set statement_timeout = '5s'; select relname from pg_class", reason.MayWrite, "the SET statement"},
		{
			"set statement_timeout = '5s'; select relname from pg_class",
			reason.NotCatalog,
			"the other statements in its message",
		},
		{"select 1 from pg_class where relname::int = 1", reason.MayFail, "the cast to int4"},
		{"select 1 from pg_class where relname ~ ('secret' || $1)", reason.MayFail, "the operator ~"},
		{"select reltuples from pg_class", reason.Bypassed, ""},
	} {
		got := Parse(c.sql).Culprit(c.why)
		if got != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.sql, c.why, got, c.want)
		}
	}
}
