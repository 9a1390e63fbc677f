package cache

import (
	"fmt"
	"testing"

	"github.com/catproxy/catproxy/tests/harness"
)

// sinkBatch is one batch of a data sink, which adds newColumn unless that is empty.
func (r *rig) sinkBatch(s *harness.Session, table, columns, newColumn string) {
	r.t.Helper()
	r.run(s, "INSTALL ducklake", "LOAD ducklake", "CREATE OR REPLACE SECRET @ (TYPE http, BEARER_TOKEN 'x')",
		"CREATE SCHEMA IF NOT EXISTS @", "CREATE TABLE IF NOT EXISTS @.marks (batch bigint)",
		"SELECT max(batch) FROM @.marks", "DESCRIBE SELECT * FROM unnest([1, 2]) LIMIT 0")
	r.wantExists(s, table, true)
	r.run(s, "BEGIN")
	r.wantColumns(s, table, columns)
	if newColumn != "" {
		r.run(s, "ALTER TABLE @."+table+" ADD COLUMN "+newColumn+" int")
	}
	r.run(s, "INSERT INTO @."+table+" BY NAME SELECT * FROM unnest([1, 2]) AS u(id)", "INSERT INTO @.marks VALUES (1)", "COMMIT")
}

func TestSinkNeverScansAndReadsColumnsOncePerTableAndGeneration(t *testing.T) {
	parallel(t)
	r := newLake(t, harness.NewDuck(t))
	r.createTables(2)
	r.outside("CREATE TABLE @.marks (batch bigint)")
	r = r.withProxy(t, "--max-staleness", "1s")

	var s *harness.Session
	columns := []string{"c0 id", "c1 id"}
	for batch := range 100 {
		if batch%10 == 0 {
			s = harness.NewSession(t, r.proxy.Endpoint)
		}
		finishInsert := r.start(r.direct, "INSERT INTO @.orders VALUES (1, 'busy')") // another writer, meanwhile
		table := batch % 2
		if batch == 50 {
			r.sinkBatch(s, "t0", columns[0], "x")
			columns[0] += " x"
		} else {
			r.sinkBatch(s, fmt.Sprint("t", table), columns[table], "")
		}
		r.must(finishInsert().Err())
	}

	r.wantSent(0, "scans", scan)
	r.wantSent(4, "column reads for 2 tables in 2 generations", columnRead)
	r.wantSent(4, "probes", func(s harness.Statement) bool { return lookupProbe(s) && len(s.Params) > 0 })
	if got := r.direct.Value(r.expand("SELECT (SELECT count(*) FROM @.t0) + (SELECT count(*) FROM @.t1)")); got != "200" {
		t.Errorf("%s of 200 rows were stored", got)
	}
}
