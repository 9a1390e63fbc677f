package ducklake

import (
	"errors"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/planner"
)

func survey(t *testing.T, rows ...string) *Survey {
	t.Helper()
	s, err := ParseSurvey(result(append(rows, "plan,,,TABLE_ENTRY,")...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWorkersLookAlikeUnlessASessionHasLeftSomething(t *testing.T) {
	for row, alike := range map[string]bool{
		"macro,memory,main,worker_uptime,its start": true,
		"foreign macro,temp,main,worker_uptime,own": false,
		"fingerprint,,,of this instance,":           true,
		"table,memory,main,t,its columns":           false,
		"database,ext,,,its path":                   false,
		"schema,memory,app,,":                       false,
		"setting,,default_order,DESCENDING,":        false,
	} {
		got := survey(t, row).Key == survey(t).Key
		if got != alike {
			t.Errorf("with %s: alike is %t", row, got)
		}
	}
}

func TestASurveySaysWhatAnInstanceHolds(t *testing.T) {
	s := survey(t, "table,memory,app,t,", "setting,,default_collation,nocase,")
	if !s.Collates || survey(t, "setting,,default_collation,,").Collates {
		t.Errorf("the collation: got %+v", s)
	}
	if !s.MayHold(Relation{Name: "t"}) || s.MayHold(Relation{Name: "e"}) {
		t.Errorf("the memory catalog: got %+v", s)
	}
	untouched := survey(t,
		"view,memory,main,pg_type,",
		"view,memory,main,information_schema_new_compat,",
		"table,memory,main,__duckgres_column_metadata,",
	)
	if !s.HasLeftovers || untouched.HasLeftovers {
		t.Error("duckgres's own relations are not told from what sessions have left")
	}
	if _, err := ParseSurvey(result("view,memory")); err == nil {
		t.Error("a short row was accepted")
	}
}

func TestAnInstanceThatCannotListItsTablesHasNoSurvey(t *testing.T) {
	for _, table := range []string{"table,memory,,t,", "table,memory,main,,"} {
		if _, err := ParseSurvey(result("plan,,,TABLE_ENTRY,", table)); !errors.Is(err, ErrNoSurvey) {
			t.Errorf("with a plan that gives %s: got %v", table, err)
		}
	}
	if _, err := ParseSurvey(result("plan,,,,")); !errors.Is(err, ErrNoSurvey) {
		t.Errorf("got %v", err)
	}
}

func TestWhatMayHideANameInAStatement(t *testing.T) {
	reach := &planner.Parse("select pg_get_userbyid(1) from pg_tables, pg_policies").Reach
	for row, hides := range map[string]bool{
		"table,memory,main,PG_Policies,":               true,
		"table,memory,main,duckdb_views,":              true,
		"table,memory,main,orders,":                    false,
		"foreign macro,temp,main,pg_get_userbyid,":     true,
		"macro,memory,main,pg_get_userbyid,duckgres's": false,
		"macro,memory,main,duckdb_views,":              true,
		"foreign macro,temp,main,other,":               false,
	} {
		got := survey(t, row).Hides(reach)
		if got != hides {
			t.Errorf("on the instance, %s: got %t", row, got)
		}
	}
	for row, hides := range map[string]bool{
		"relation,pg_policies":   true,
		"relation,pg_backup":     false,
		"relation,duckdb_views":  true,
		"relation,duckdb_events": false,
		"macro,pg_get_userbyid":  true,
		"macro,duckdb_columns":   true,
		"macro,other":            false,
	} {
		audit, err := ParseAudit(result("snapshot,5", "columns,70", row))
		if err != nil || audit.Hides(reach) != hides {
			t.Errorf("in the lake, %s: got %+v and %v", row, audit, err)
		}
	}
}

func TestTheLightSourceOutlivesANewColumnButNotAChangedOne(t *testing.T) {
	var known []string
	for _, column := range imitatedColumns {
		known = append(known, `"`+column.name+`" `+column.dataType)
	}
	same := "STRUCT(" + strings.Join(known, ", ") + ")"
	for rowType, want := range map[string][2]bool{
		same: {true, false},
		strings.Replace(same, `"tags"`, `owner VARCHAR, "tags"`, 1):         {true, true},
		strings.Replace(same, `"table_oid" BIGINT`, "table_oid UBIGINT", 1): {false, true},
		strings.Replace(same, `"sql" VARCHAR`, "create_sql VARCHAR", 1):     {false, true},
	} {
		hasAll, hasMore := compareColumns(rowType)
		if [2]bool{hasAll, hasMore} != want {
			t.Errorf("%s: got %t and %t", rowType, hasAll, hasMore)
		}
	}
}
