package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExplainRefusesBadInput(t *testing.T) {
	wantRun(t, []string{"explain", "--dialect", "mysql", "select 1"}, "", exitUsage, "duckgres or postgres")
	wantRun(t, []string{"explain", "none.sql"}, "", exitUsage, "none.sql")
	wantRun(t, []string{"explain"}, " \n", exitUsage, "no statement")
	wantRun(t, []string{"explain"}, "s\x00e\x00", exitUsage, "UTF-16")
}

func TestExplainReadsSQLFromAnywhere(t *testing.T) {
	const sql = "-- a check\nselect 1 from information_schema.tables\nwhere table_schema = 'app' and table_name = $1;"
	file := filepath.Join(t.TempDir(), "saved on windows.sql")
	if err := os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(sql, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	want := wantRun(t, []string{"explain", sql}, "", 0, "probed, cached, listed", "ducklake_table", `"ducklake"."app"."$1" LIMIT 0`)
	for _, args := range [][]string{{"explain"}, {"explain", "-"}, {"explain", file}, {"explain", "--file", file}} {
		if got := wantRun(t, args, sql, 0); got != want {
			t.Errorf("%q:\n%s\nwant\n%s", args, got, want)
		}
	}
	wantRun(t, []string{"explain", "select oid from pg_class; drop table t"}, "", 0, "private_oids", "may change the catalog")
}
