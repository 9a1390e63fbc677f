package lake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"
)

// countScan names the function that a scanCounter provides.
const countScan = "__count_scan"

// countedTables is duckdb_tables(), and calls countScan as its first row is
// produced. The LIMIT keeps a query's own conditions from removing that row
// beforehand, and still lets DuckDB drop unused columns or the whole branch.
const countedTables = `(
SELECT * EXCLUDE (ordinality) FROM system.main.duckdb_tables() WITH ORDINALITY
WHERE CASE ordinality WHEN 1 THEN system.main.` + countScan + `() ELSE true END LIMIT 1000000000)`

// scanCounter is a DuckDB function that counts its calls and returns true.
type scanCounter struct {
	boolean duckdb.TypeInfo
	calls   atomic.Int64
}

func (c *scanCounter) Config() duckdb.ScalarFuncConfig {
	return duckdb.ScalarFuncConfig{ResultTypeInfo: c.boolean, Volatile: true}
}

func (c *scanCounter) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func([]driver.Value) (any, error) {
		c.calls.Add(1)
		return true, nil
	}}
}

// register makes the function known to all of a connector's connections.
func (c *scanCounter) register(ctx context.Context, connector driver.Connector) (err error) {
	if c.boolean, err = duckdb.NewTypeInfo(duckdb.TYPE_BOOLEAN); err != nil {
		return err
	}
	db := sql.OpenDB(struct{ driver.Connector }{connector}) // The wrapper keeps db from closing the connector.
	conn, err := db.Conn(ctx)
	if err != nil {
		return errors.Join(err, db.Close())
	}
	return errors.Join(duckdb.RegisterScalarUDF(conn, countScan, c), conn.Close(), db.Close())
}

// Scans returns how often sessions have executed the built-in duckdb_tables().
func (l *Lake) Scans() int { return int(l.scans.calls.Load()) }
