package reason

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

// The reasons are found in the source, so that a new one cannot be forgotten here too.
func TestEveryReasonHasAnExplanationAndAdvice(t *testing.T) {
	declaration := regexp.MustCompile(`\w+ +(?:Reason|Refusal) += "(\w+)"`)
	var declared []Reason
	for _, file := range []string{"reason.go", "../planner/plan.go"} {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared = append(declared, Reason(match[1]))
		}
	}
	for _, r := range declared {
		if !strings.HasSuffix(r.Explain(), ".") || !strings.HasSuffix(r.Advice(), ".") {
			t.Errorf("%s needs a sentence in reason.go and one in advice.go", r)
		}
	}
	if advised := slices.Collect(maps.Keys(advice)); len(advised) != len(declared) {
		t.Errorf("there is advice for %v, and the source declares %v", advised, declared)
	}
}

func TestTheCauseIsNamed(t *testing.T) {
	for _, c := range []struct {
		sql  string
		why  Reason
		want string
	}{
		{"select reltuples from pg_class", Reason(planner.DataColumn), "the column reltuples"},
		{"select reltuples from pg_class", InexactColumn, "the column reltuples"},
		{"select * from pg_class", InexactColumn, "the *, which includes reltuples"},
		{"select table_name, sql from duckdb_tables()", InexactColumn, "the column sql"},
		{"select relname from pg_stat_user_tables", Reason(planner.DataColumn), "the relation pg_stat_user_tables"},
		{"select upper(absent) from pg_class", Reason(planner.UnknownColumn), "the column absent"},
		{"select lower(relname), now() from pg_class", Reason(planner.Volatile), "the function now"},
		{"select 1 from pg_class, app.orders", Reason(planner.NotCatalog), "the relation orders"},
		{"select 1 from pg_class, app.orders", MayWrite, "the relation orders"},
		{"select upper(mine(relname)) from pg_class", MayWrite, "the function mine"},
		{"select 1 from pg_class for update", MayWrite, "the locking clause"},
		{"create table t as select relname from pg_class", MayWrite, "the CREATE statement"},
		{"set statement_timeout = '5s'; select relname from pg_class", MayWrite, "the SET statement"},
		{"set statement_timeout = '5s'; select relname from pg_class", Reason(planner.NotCatalog), "the other statements in its message"},
		{"select 1 from pg_class where relname::int = 1", MayFail, "the cast to int4"},
		{"select 1 from pg_class where relname ~ ('secret' || $1)", MayFail, "the operator ~"},
		{"select reltuples from pg_class", Bypassed, ""},
	} {
		if got := c.why.Culprit(planner.Parse(c.sql)); got != c.want {
			t.Errorf("%s (%s): got %q, want %q", c.sql, c.why, got, c.want)
		}
	}
}
