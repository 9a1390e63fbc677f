package session

import (
	"slices"
	"testing"
)

func TestAssignmentsAreTakenApart(t *testing.T) {
	got := assignmentsIn(`SET SESSION search_path TO 'Memory.main, app'; select 1; ` +
		`USE "ducklake".app; RESET duckgres.s3_cache; set`)
	want := []assignment{
		{"search_path", "session", "memory.main", "SET SESSION search_path TO 'Memory.main, app'"},
		{"use", "", "ducklake.app", `USE "ducklake".app`},
		{"duckgres.s3_cache", "", "", "RESET duckgres.s3_cache"},
		{"", "", "", "set"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
