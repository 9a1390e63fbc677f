//go:build clients

package clients

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/sink"
)

// The sink needs DuckDB, and an upstream that can write to this machine's temporary directory.
func TestSink(t *testing.T) {
	rig.Parallel(t)
	output, counted := compare(t, harness.NewDuck(t), runSink)
	requireShown(t, output, "created", "customer", true)
	requireShown(t, output, "created", "discount", false)
	requireShown(t, output, "altered", "discount", true)
	requireShown(t, output, "stored", fmt.Sprintf("[[%d %d]]", 6*sink.FileRows, 3*sink.FileRows), true)
	requireHits(t, counted, 4) // The last batch of each stage finds its table as the one before did.
}

// runSink loads a file three times, and then a wider one. After each stage it prints what the sink's reads say.
func runSink(t testing.TB, on target) string {
	defer on.dropSchemas(t)
	ctx, cancel := context.WithTimeout(t.Context(), on.limit)
	defer cancel()
	conn := harness.NewConn(t, on.Endpoint).PgConn()
	defer func() { rig.Must(t, conn.Close(ctx)) }()

	var out strings.Builder
	show := func(sql string, params ...string) {
		rows, err := sink.Query(ctx, conn, sql, params...)
		rig.Must(t, err)
		fmt.Fprintln(&out, rows)
	}
	batches := 0
	load := func(stage string, columns ...string) {
		s := sink.Sink{Schema: on.schema, Table: "orders", File: filepath.Join(t.TempDir(), stage+".parquet")}
		rig.Must(t, sink.WriteFile(ctx, conn, s.File, columns...))
		for range 3 {
			batches++
			rig.Must(t, s.Batch(ctx, conn, batches))
		}
		fmt.Fprintln(&out, "==", stage)
		show(sink.ExistsSQL, s.Schema, s.Table)
		show(sink.ColumnsSQL, s.Schema, s.Table)
	}
	load("created", "customer")
	load("altered", "customer", "discount")
	fmt.Fprintln(&out, "== stored")
	show("SELECT count(*), count(discount) FROM " + on.schema + ".orders")
	return out.String()
}
