package rewrite

import (
	"testing"
)

func TestNormalize(t *testing.T) {
	for _, c := range []struct {
		sql, want string
		bypass    bool
	}{
		{"\n  select 1 ;; \n", "select 1", false},
		{"/* run 7 */ select/**/1 -- done", "select 1", false},
		{"select '/* catproxy:bypass */', \"--\"", "select '/* catproxy:bypass */', \"--\"", false},
		{"select 1 /*catproxy:bypass*/;", "select 1", true},
		{"select 1 /* open", "select 1 /* open", false},
		{"select 1 /* a /* b */", "select 1 /* a /* b */", false},
		{"select 1 -- \xff", "select 1 -- \xff", false},
		{"\vselect 1", "\vselect 1", false},
		{"-- catproxy:bypass\nselect 1", "select 1", true},
	} {
		got, bypass := Normalize(nil, []byte(c.sql))
		if string(got) != c.want || bypass != c.bypass {
			t.Errorf("Normalize(%q) = %q, %v, want %q, %v", c.sql, got, bypass, c.want, c.bypass)
		}
	}
}
