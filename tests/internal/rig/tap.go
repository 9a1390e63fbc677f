package rig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/tests/harness"
)

// The kinds of statement that reach the upstream.
var (
	Anything       = harness.Containing()
	ColumnRead     = harness.Containing("information_schema.columns")
	Listing        = harness.Containing("catproxy_key") // or a batch
	Batch          = harness.Containing("catproxy_keys")
	GenerationRead = harness.Containing("as newest_edge")
	PinRead        = harness.Containing("ducklake_current_snapshot")
	LightMacro     = harness.Containing("create or replace temp macro duckdb_tables", "struct_pack")
	WorkerCheck    = harness.Containing("as fingerprint")
	Limit0Probe    = harness.Containing(`select 1 from "ducklake".`, "limit 0")
)

// LookupProbe matches a probe that reads the names from the metadata tables.
func LookupProbe(s harness.Statement) bool {
	return s.Purpose == "probe" && strings.Contains(s.Source, "ducklake_table WHERE")
}

// LightSource matches a statement that has one in its text but is no probe, and the creation of one as a macro.
func LightSource(s harness.Statement) bool {
	return s.Source != "" && s.Purpose != "probe" || LightMacro(s)
}

// Survey matches that of a DuckDB instance.
func Survey(s harness.Statement) bool { return s.SQL == ducklake.SurveyQuery }

// LightCheck matches catproxy's own statements that run while a light source is in place.
func LightCheck(s harness.Statement) bool {
	return slices.ContainsFunc([]string{"MACRO duckdb_functions", "GROUP BY table_name HAVING count(*) > 1"},
		func(text string) bool { return s.Light && strings.Contains(s.SQL, text) })
}

// Scan matches what makes duckgres fetch every table's statistics.
func Scan(s harness.Statement) bool {
	// The optimizer answers the last of these, and a survey names those relations in a part that never runs.
	if s.Light || strings.Contains(s.SQL, "catproxy_asked") ||
		strings.Contains(s.SQL, "is_insertable_into IS DISTINCT FROM") {
		return false
	}
	sql := strings.ReplaceAll(strings.ToLower(s.SQL), `"`, "")
	return slices.ContainsFunc([]string{"information_schema.tables", "pg_tables", "pg_class", "pg_namespace"}, func(relation string) bool {
		return strings.Contains(sql, "from "+relation) || strings.Contains(sql, "from pg_catalog."+relation)
	})
}

// WantSent checks how many statements of a kind the tap has seen.
func (r *Rig) WantSent(want int, what string, match harness.Matcher) {
	r.T.Helper()
	if got := r.Tap.Count(match); got != want {
		var seen strings.Builder
		statements := r.Tap.Statements()
		for _, s := range statements[:min(len(statements), 30)] {
			fmt.Fprintf(&seen, "\n  %d: %.140s %q", s.Conn, s.SQL, s.Params)
		}
		r.T.Errorf("%s: the upstream got %d, want %d; the first of all statements:%s", what, got, want, &seen)
	}
}

// Await waits until a hold is reached.
func Await(t testing.TB, hold *harness.Hold) {
	t.Helper()
	_, err := hold.Wait(t.Context())
	Must(t, err)
}

// Await is [Await] for the rig's test.
func (r *Rig) Await(hold *harness.Hold) {
	r.T.Helper()
	Await(r.T, hold)
}
