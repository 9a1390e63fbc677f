package cache

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
	"github.com/catproxy/catproxy/tests/internal/rig"
)

// sinkBatch is one batch of a data sink, which adds newColumn unless that is empty.
func sinkBatch(r *rig.Rig, s *harness.Session, table, columns, newColumn string) {
	r.T.Helper()
	r.Run(s, "INSTALL ducklake", "LOAD ducklake", "CREATE OR REPLACE SECRET @ (TYPE http, BEARER_TOKEN 'x')",
		"CREATE SCHEMA IF NOT EXISTS @", "CREATE TABLE IF NOT EXISTS @.marks (batch bigint)",
		"SELECT max(batch) FROM @.marks", "DESCRIBE SELECT * FROM unnest([1, 2]) LIMIT 0")
	r.WantExists(s, table, true)
	r.Run(s, "BEGIN")
	r.WantColumns(s, table, columns)
	if newColumn != "" {
		r.Run(s, "ALTER TABLE @."+table+" ADD COLUMN "+newColumn+" int")
	}
	r.Run(s, "INSERT INTO @."+table+" BY NAME SELECT * FROM unnest([1, 2]) AS u(id)", "INSERT INTO @.marks VALUES (1)", "COMMIT")
}

func TestSinkNeverScansAndReadsColumnsOncePerChangeOfTheirTable(t *testing.T) {
	rig.Parallel(t)
	r := rig.NewWithDefaults(t, harness.NewDuck(t))
	r.CreateTables(2)
	r.Outside("CREATE TABLE @.marks (batch bigint)")

	var s *harness.Session
	columns := []string{"c0 id", "c1 id"}
	for batch := range 100 {
		if batch%10 == 0 {
			s = harness.NewSession(t, r.Proxy.Endpoint)
		}
		finishInsert := r.Start(r.Direct, "INSERT INTO @.orders VALUES (1, 'busy')") // another writer, meanwhile
		table := batch % 2
		if batch == 50 {
			sinkBatch(r, s, "t0", columns[0], "x")
			columns[0] += " x"
		} else {
			sinkBatch(r, s, fmt.Sprint("t", table), columns[table], "")
		}
		r.Must(finishInsert().Err())
	}

	r.WantSent(0, "scans", rig.Scan)
	if got := scans(r); got > 0 {
		t.Errorf("the upstream scanned %d times", got)
	}
	r.WantSent(3, "column reads for 2 tables, one of which was altered", rig.ColumnRead)
	r.WantSent(3, "probes", func(s harness.Statement) bool { return rig.LookupProbe(s) && len(s.Params) > 0 })
	if got := r.Direct.Value(r.Expand("SELECT (SELECT count(*) FROM @.t0) + (SELECT count(*) FROM @.t1)")); got != "200" {
		t.Errorf("%s of 200 rows were stored", got)
	}
}
