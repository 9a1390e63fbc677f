package sink_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/catproxy/catproxy/tests/duckserver"
	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/sink"
)

func TestVariantsStoreTheSameRows(t *testing.T) {
	upstream := harness.NewTestServer(t, duckserver.Config{})
	tap := harness.NewTap(t, upstream.Endpoint)
	conn := harness.NewConn(t, tap.Endpoint).PgConn()
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	narrow, wide := filepath.Join(t.TempDir(), "narrow.parquet"), filepath.Join(t.TempDir(), "wide.parquet")
	check(t, sink.WriteFile(t.Context(), conn, narrow))
	check(t, sink.WriteFile(t.Context(), conn, wide, "note"))

	for _, tt := range []struct {
		table          string
		first, then    sink.Variant
		reads, limit0s int
	}{
		{"plain", sink.Plain, sink.Plain, 2, 0},
		{"blind", sink.Plain, sink.NoCatalogReads, 0, 0},
		{"probing", sink.OwnProbe, sink.OwnProbe, 1, 1},
	} {
		t.Run(tt.table, func(t *testing.T) {
			s := sink.Sink{Schema: "app", Table: tt.table, File: narrow, Variant: tt.first}
			check(t, s.Batch(t.Context(), conn, 1)) // creates the table
			s.File = wide
			check(t, s.Batch(t.Context(), conn, 2)) // adds a column
			check(t, s.Batch(t.Context(), conn, 2)) // does nothing

			tap.Reset()
			s.Variant = tt.then
			check(t, s.Batch(t.Context(), conn, 3))
			reads, limit0s := tap.Count(harness.Containing("information_schema")), tap.Count(harness.Containing("SELECT 1", "LIMIT 0"))
			if reads != tt.reads || limit0s != tt.limit0s {
				t.Errorf("%d catalog reads and %d probes, want %d and %d", reads, limit0s, tt.reads, tt.limit0s)
			}

			tap.Reset()
			s.Short = true
			check(t, s.Batch(t.Context(), conn, 4))
			reads, long := tap.Count(harness.Containing("information_schema")), tap.Count(harness.Containing("parquet"))+tap.Count(harness.Containing("SECRET"))
			if reads != tt.reads || long != 0 {
				t.Errorf("the short batch had %d catalog reads and %d of the long one's statements, want %d and 0", reads, long, tt.reads)
			}

			rows, err := sink.Query(t.Context(), conn, "SELECT count(*), count(note) FROM app."+tt.table)
			check(t, err)
			if got, want := fmt.Sprint(rows), fmt.Sprintf("[[%d %d]]", 3*sink.FileRows+1, 2*sink.FileRows); got != want {
				t.Errorf("rows and notes = %s, want %s", got, want)
			}
		})
	}
}
