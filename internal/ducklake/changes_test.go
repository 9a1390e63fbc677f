package ducklake

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/internal/footprint"
)

func TestChangesMadeAreReadOrElseEverythingHasChanged(t *testing.T) {
	for made, want := range map[string]string{
		`inserted_into_table:3,altered_table:12,altered_view:4,altered_table:12`: "12 4",
		`dropped_table:1,created_table:"s"."a,altered_table:9,""b"`:              "",
		`created_schema:"s"`:              "",
		`created_scalar_macro:"s"."m"`:    "wide",
		`altered_table:1,something_new:2`: "wide",
		`altered_table:"a"`:               "wide",
		`created_table:s.t`:               "wide",
		``:                                "wide",
	} {
		ids, err := alteredTables([][]string{{made}})
		got := strings.Join(ids, " ")
		if errors.Is(err, ErrWideChange) {
			got = "wide"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", made, got, want)
		}
	}
}

func TestAStepHoldsOnlyIfAllItsSnapshotsAreThere(t *testing.T) {
	rows := [][]string{
		{"relation", "1", "renamed", "t", "f"},
		{"relation", "2", "v", "f", "t"},
		{"snapshots", "3", "", "f", "f"},
		{"schema", "1", "gone", "t", "f"},
		{"schema", "2", "main", "f", "f"},
	}
	want := &footprint.Step{
		Relations: []footprint.Relation{{Schema: "gone", Name: "renamed"}},
		Schemas:   []string{"gone"},
		Views:     []footprint.Relation{{Schema: "main", Name: "v"}},
	}
	if got, err := parseStep(rows, 3); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and error %v", got, err)
	}
	if _, err := parseStep(rows, 4); !errors.Is(err, ErrWideChange) {
		t.Errorf("with a snapshot missing: got error %v", err)
	}
}
