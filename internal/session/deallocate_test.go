package session

import (
	"slices"
	"testing"
)

func TestThePreparedStatementsThatSQLNamesAreFound(t *testing.T) {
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
		names, all := preparedIn(c.sql)
		if !slices.Equal(names, c.names) || all != c.all {
			t.Errorf("preparedIn(%q) = %q, %v, want %q, %v", c.sql, names, all, c.names, c.all)
		}
	}
}
