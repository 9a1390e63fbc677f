package ducklake

import (
	"errors"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/snapshotcache"
)

func TestAnAuditSaysWhatTheMetadataTablesDoNot(t *testing.T) {
	plain, err := ParseAudit(result("snapshot,5", "view,SELECT * FROM orders"))
	if err != nil || plain.Clashes || plain.FileViews > 0 || plain.Tables != 5 {
		t.Errorf("got %+v and %v", plain, err)
	}
	const fileView = "view,SELECT * FROM read_csv('a.csv')"
	odd, err := ParseAudit(result("snapshot,5", "clash,", "ghost,7", fileView))
	skipsGhost := strings.Contains(Version{Audit: odd}.tables(), "NOT IN (7)")
	if err != nil || !odd.Clashes || odd.FileViews != 1 || !skipsGhost {
		t.Errorf("got %+v and %v", odd, err)
	}
}

func TestAnAuditThatCannotBeTrustedIsAnError(t *testing.T) {
	if _, err := ParseAudit(result("ghost,7")); !errors.Is(err, snapshotcache.ErrNoSnapshot) {
		t.Errorf("without its snapshot: got %v", err)
	}
	if _, err := ParseAudit(result("snapshot,5", "ghost,7) OR (true")); err == nil {
		t.Error("a text was taken for a table's ID")
	}
}

func TestWhichChangesMayReachAViewsColumns(t *testing.T) {
	for _, test := range []struct {
		view, ddl string
		reaches   bool
	}{
		{`SELECT * FROM app."Orders"`, "alter table app.orders add column i int", true},
		{"SELECT * FROM orders", "create table other.orders (i int)", true},
		{"SELECT * FROM orders", "create table app.staging (i int)", false},
		{"SELECT * FROM orders", "create schema app", false},
		{"SELECT * FROM orders", "drop schema app cascade", true},
		{"SELECT * FROM orders", "create macro f() as 1", true},
		{"SELECT * FROM query_table('staging')", "create table staging (i int)", true},
	} {
		audit, err := ParseAudit(result("snapshot,5", "view,"+test.view))
		if err != nil || audit.ReachesViews(footprint.OfSQL(test.ddl)) != test.reaches {
			t.Errorf("%+v: got the opposite, or the error %v", test, err)
		}
	}
}
