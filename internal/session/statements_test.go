package session

import (
	"slices"
	"testing"
)

func TestSettings(t *testing.T) {
	got := assignmentsIn(`SET SESSION search_path TO 'Memory.main, app'; select 1; USE "ducklake".app; RESET duckgres.s3_cache; set`)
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

func TestPrepared(t *testing.T) {
	for _, c := range []struct {
		sql   string
		names []string
		all   bool
	}{
		{`DEALLOCATE S1; deallocate prepare "A""b"; PREPARE p(int) AS SELECT 1`, []string{"s1", `A"b`, "p"}, false},
		{"deallocate all", nil, true},
		{`deallocate "all"`, []string{"all"}, false},
		{"discard all", nil, true},
		{"discard temp", nil, false},
	} {
		if names, all := preparedIn(c.sql); !slices.Equal(names, c.names) || all != c.all {
			t.Errorf("Prepared(%q) = %q, %v, want %q, %v", c.sql, names, all, c.names, c.all)
		}
	}
}
