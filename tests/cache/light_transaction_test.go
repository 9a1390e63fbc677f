package cache

import (
	"regexp"
	"testing"

	"github.com/catproxy/catproxy/tests/internal/rig"
	"github.com/catproxy/catproxy/tests/testdata"
)

// readsRowCounts matches the shapes that are promised to need no scan only outside a transaction.
var readsRowCounts = regexp.MustCompile(`reltuples|pg_stat_user_tables|\* from pg_class`)

func TestShapesNeedNoScanInATransaction(t *testing.T) {
	rig.Parallel(t)
	for turn, c := range []struct {
		name      string
		opening   []string
		percent   int
		countsAll bool
	}{
		{"at its start", []string{"BEGIN"}, 97, false},
		{"after its own DDL", []string{"BEGIN", "CREATE TABLE app.missing (id bigint)", "ALTER TABLE app.orders ADD COLUMN added int"}, 88, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			rig.Parallel(t)
			r := newAwkwardLake(t)
			s := r.Connect()
			var reads tally
			eachShape(2+turn, func(_ int, shape testdata.Shape, w way) {
				r.Run(s, c.opening...)
				got := watchScan(r, s, w, shape.SQL, shape.Params...)
				if server := r.Upstream.Server; server != nil && server.MetadataTransactions() > 0 {
					t.Errorf("%s (%s) made the transaction read the metadata tables", shape.ID, w.name)
				}
				if got.replies.Err() != nil {
					r.Run(s, "ROLLBACK")
					r.Run(s, c.opening...)
				}
				want := watchScan(r, s, w, bypass+shape.SQL, shape.Params...)
				want.scanned = want.scanned && (c.countsAll || !readsRowCounts.MatchString(shape.SQL))
				reads.compare(r, shape, w, got, want)
				r.Run(s, "ROLLBACK")
			})
			reads.wantSpared(r, c.name, c.percent)
		})
	}
}
