package rewrite

import (
	"slices"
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
		if got, bypass := Normalize(nil, []byte(c.sql)); string(got) != c.want || bypass != c.bypass {
			t.Errorf("Normalize(%q) = %q, %v, want %q, %v", c.sql, got, bypass, c.want, c.bypass)
		}
	}
}

func TestStatements(t *testing.T) {
	got := Statements("select ';';;\n/* two */ select 2 ; -- nothing")
	if want := []string{"select ';'", "/* two */ select 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSettings(t *testing.T) {
	got := Settings(`SET SESSION search_path TO 'Memory.main, app'; select 1; USE "ducklake".app; RESET duckgres.s3_cache; set`)
	want := []Setting{
		{"search_path", "memory.main", "SET SESSION search_path TO 'Memory.main, app'"},
		{"use", "ducklake.app", `USE "ducklake".app`},
		{"duckgres.s3_cache", "", "RESET duckgres.s3_cache"},
		{"", "", "set"},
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
		if names, all := Prepared(c.sql); !slices.Equal(names, c.names) || all != c.all {
			t.Errorf("Prepared(%q) = %q, %v, want %q, %v", c.sql, names, all, c.names, c.all)
		}
	}
}
