package bench

import (
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/catproxy/catproxy/tests/testdata"
)

func TestRecordedScansAreOfReadingShapes(t *testing.T) {
	if len(testdata.Scans()) == 0 {
		t.Fatal("no scan is recorded")
	}
	shapes := readingShapes()
	for _, scan := range testdata.Scans() {
		if !slices.ContainsFunc(shapes, func(shape testdata.Shape) bool { return shape.ID == scan.ID }) {
			t.Errorf("there is no shape %s: record the scans again", scan.ID)
		}
	}
}

func TestShapeTally(t *testing.T) {
	tally := newShapeTally()
	tally.direct.values = []float64{8000, 12000}
	for _, p := range tally.passes {
		p.add("a", outcome{took: 100})
		p.add("b", outcome{took: 1000})
		p.add("c", outcome{took: 100, scanned: p.afterOwnDDL})
	}
	res := tally.result(standalone)
	want := []finding{
		{"no scan, cold ≥ 97%", "3 of 3 = 100%", met},
		{"no scan, repeated ≥ 97%", "3 of 3 = 100%", met},
		{"no scan, after own DDL ≥ 88%", "2 of 3 = 66.7%", missed},
		{"median without a scan, cold ≤ 0.111 × direct scan", "100 ms against 10.0 s: 0.0100 (range 0.0083 to 0.0125)", met},
		{"slowest without a scan ≤ 0.111 × direct scan", "1.00 s against 10.0 s: 0.100 (range 0.0833 to 0.125)", undecided},
	}
	if !slices.Equal(res.Findings, want) {
		t.Errorf("findings:\n got %#v\nwant %#v", res.Findings, want)
	}
	if !slices.Contains(res.Notes, "Still scanning, after own DDL: c.") {
		t.Errorf("the notes do not name the statement that scans: %q", res.Notes)
	}

	tally.passes[0].wrong = []string{"a"}
	report := &Report{results: []*result{tally.result(standalone)}}
	if got := report.results[0].Findings[0].Verdict; got != unverified || report.doubts() == nil {
		t.Errorf("with a wrong answer the verdict is %s and the doubts are %v", got, report.doubts())
	}
}

func TestAnswersMayDifferOnlyInOrder(t *testing.T) {
	of := func(values ...[]byte) answer {
		result := &pgconn.Result{}
		for _, value := range values {
			result.Rows = append(result.Rows, [][]byte{value})
		}
		a, _ := answerOf([]*pgconn.Result{result}, nil)
		return a
	}
	x, empty := []byte("x"), []byte{}
	failed, _ := answerOf(nil, &pgconn.PgError{Code: "22P02"})
	if !of(x, nil).equal(of(nil, x)) {
		t.Error("the order of rows counts")
	}
	if of(nil).equal(of(empty)) || of(x).equal(of(x, x)) || of().equal(failed) {
		t.Error("different answers count as equal")
	}
}
