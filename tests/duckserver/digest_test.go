package duckserver_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/testdata"
)

// recognized returns the views that have their recorded digests.
func recognized(s *harness.Session) string {
	var views []string
	for _, row := range s.Run("SELECT view_name, md5(sql) FROM duckdb_views() WHERE database_name = 'memory'").Rows() {
		if testdata.ViewDigests()[row[0]] == row[1] {
			views = append(views, row[0])
		}
	}
	slices.Sort(views)
	return strings.Join(views, " ")
}

func TestRecordedDigests(t *testing.T) {
	eachManner(t, func(t *testing.T, u *harness.Upstream) {
		s := harness.NewSession(t, u.Endpoint)
		expect(t, "recognized", recognized(s), "information_schema_tables_compat pg_class_full pg_namespace pg_tables")
		expect(t, "digest of another text", s.Value("select md5('abc')"), "900150983cd24fb0d6963f7d28e17f72")
	})
}

func TestChangedViewsHaveOtherDigests(t *testing.T) {
	s := harness.NewSession(t, harness.NewTestServer(t, duckserver.Config{Views: map[string]string{
		"pg_namespace": "SELECT * FROM @ WHERE nspname <> 'system'", "pg_tables": "SELECT * FROM @ WHERE schemaname <> 'system'",
	}}).Endpoint)
	expect(t, "in an older release", recognized(s), "information_schema_tables_compat pg_class_full")
	expect(t, "its schemas", s.Value("select string_agg(nspname, ' ' order by nspname) from pg_namespace"), "information_schema pg_catalog pg_toast")
	s.Run("create or replace view memory.main.pg_class_full as select 1")
	expect(t, "after a change", recognized(s), "information_schema_tables_compat")
}
