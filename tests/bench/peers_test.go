package bench

import (
	"io"
	"strings"
	"testing"
)

func TestAMissingPeerIsLeftOutByName(t *testing.T) {
	r := &rig{Options: Options{Progress: io.Discard}, report: &Report{}}
	_, err := findProgram("no-such-peer", "its-package")
	if !r.leftOut(err) || !strings.Contains(r.report.Markdown(), "apt-get install its-package") {
		t.Errorf("error %v, report:\n%s", err, r.report.Markdown())
	}
	if r.leftOut(io.EOF) {
		t.Error("a peer that fails was taken for a missing one")
	}
}
