package ducklake

import (
	"slices"
	"testing"

	"github.com/catproxy/catproxy/rewrite"
)

func survey(t *testing.T, rows ...string) *Survey {
	t.Helper()
	for _, view := range knownViews {
		rows = append([]string{"view,memory,main," + view.name + "," + view.digests[0]}, rows...)
	}
	slices.Sort(rows[:len(knownViews)])
	s, err := ParseSurvey(SurveyQuery, result(rows...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestWorkersLookAlikeUnlessASessionHasLeftSomething(t *testing.T) {
	for row, alike := range map[string]bool{
		"macro,memory,main,worker_uptime,its start": true,
		"table,memory,main,pg_tables,its columns":   true,
		"macro,temp,main,worker_uptime,a session's": false,
		"table,memory,main,t,its columns":           false,
		"table,ext,main,t,its columns":              false,
		"schema,memory,app,,":                       false,
		"setting,,default_order,DESCENDING,":        false,
	} {
		if got := survey(t, row).Key == survey(t).Key; got != alike {
			t.Errorf("with %s: alike is %t", row, got)
		}
	}
}

func TestASurveySaysWhatMayBeImitated(t *testing.T) {
	all := []rewrite.Source{rewrite.Tables, rewrite.PGTables}
	for row, unknown := range map[string][]rewrite.Source{
		"table,memory,app,t,":                  nil,
		"view,memory,main,pg_tables,older":     {rewrite.PGTables},
		"macro,temp,main,duckdb_tables,a fake": all,
		`table,memory,main,a\b,`:               all,
	} {
		if got := survey(t, row).Unknown(); !slices.Equal(got, unknown) {
			t.Errorf("with %s: got %q, want %q", row, got, unknown)
		}
	}

	s := survey(t, "table,memory,app,t,", "table,ext,app,e,", "setting,,default_collation,nocase,")
	if !s.Collates || survey(t, "setting,,default_collation,,").Collates || !s.MayHold(Relation{Name: "t"}) || s.MayHold(Relation{Name: "e"}) {
		t.Errorf("got %+v", s)
	}
	if !s.HasLeftovers || survey(t, "view,memory,main,pg_type,", "table,memory,main,__duckgres_column_metadata,").HasLeftovers {
		t.Error("duckgres's own relations are not told from what sessions have left")
	}
	if _, err := ParseSurvey(SurveyQuery, result("view,memory")); err == nil {
		t.Error("a short row was accepted")
	}
}

func TestOnlyTablesLeaveTheOutlineKeyAlone(t *testing.T) {
	for row, alike := range map[string]bool{
		"table,memory,main,t,its columns":    true,
		"view,memory,main,v,its text":        false,
		"macro,temp,main,lower,a session's":  false,
		"setting,,default_order,DESCENDING,": false,
	} {
		if got := survey(t, row).OutlineKey == survey(t).OutlineKey; got != alike {
			t.Errorf("with %s: alike is %t", row, got)
		}
	}
	if partial, err := ParseSurvey(PartialSurveyQuery, result()); err != nil || !partial.MayHold(Relation{Name: "t"}) {
		t.Errorf("a partial survey rules a table out: %+v, %v", partial, err)
	}
}
