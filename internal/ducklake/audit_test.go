package ducklake

import (
	"errors"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/snapshotcache"
)

func TestAnAuditSaysWhatTheMetadataTablesDoNot(t *testing.T) {
	plain, err := ParseAudit(result("snapshot,", "view,SELECT * FROM orders"))
	if err != nil || plain.Clashes || plain.FileViews {
		t.Errorf("got %+v and %v", plain, err)
	}
	odd, err := ParseAudit(result("snapshot,", "clash,", "ghost,7", "view,SELECT * FROM read_csv('a.csv')"))
	if err != nil || !odd.Clashes || !odd.FileViews || !strings.Contains(Version{Audit: odd}.tables(), "NOT IN (7)") {
		t.Errorf("got %+v and %v", odd, err)
	}
}

func TestAnAuditThatCannotBeTrustedIsAnError(t *testing.T) {
	if _, err := ParseAudit(result("ghost,7")); !errors.Is(err, snapshotcache.ErrNoSnapshot) {
		t.Errorf("without its snapshot: got %v", err)
	}
	if _, err := ParseAudit(result("snapshot,", "ghost,7) OR (true")); err == nil {
		t.Error("a text was taken for a table's ID")
	}
}
