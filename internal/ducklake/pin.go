package ducklake

import "github.com/catproxy/catproxy/internal/wire"

// A Pin says which state of the lake a connection sees. In a transaction, reading the pin fixes the transaction's
// snapshot, just as the client's own catalog read would. It does not read the metadata tables, and so does not
// hold the second connection to their database.
type Pin struct {
	// Snapshot is the ID of the snapshot that the connection sees.
	Snapshot int64
	// Catalog is the lowest OID among the lake's schemas. DuckLake numbers all its objects anew whenever it loads
	// a version of the catalog. So on one DuckDB instance, an equal number means the same version and the same OIDs.
	Catalog int64
	// Began is when the transaction began, in microseconds since 1970.
	Began int64
}

const (
	// currentSnapshot is a FROM item of one row, whose column id is the snapshot that the connection sees.
	currentSnapshot = "ducklake_current_snapshot('" + catalog + "')"
	// transactionStart is the expression for [Pin.Began]. In DuckDB, now() is the time of the transaction's BEGIN.
	transactionStart = "system.main.epoch_us(system.main.now())"
)

// PinQuery reads a whole [Pin]. It joins the snapshot to each of DuckDB's schemas, and min makes one row of that.
const PinQuery = "SELECT system.main.min(id) AS snapshot," +
	" coalesce(system.main.min(oid) FILTER (WHERE " + ofTheLake + "), 0) AS catalog_oid," +
	" " + transactionStart + " AS began" +
	" FROM " + currentSnapshot + ", system.main.duckdb_schemas()"

// SnapshotQuery reads a [Pin] in which only Snapshot is set. It is for a scoped login, which may not run
// [PinQuery].
const SnapshotQuery = "SELECT id, 0 AS catalog_oid, 0 AS began FROM " + currentSnapshot

// ParsePin reads the result of [PinQuery] or [SnapshotQuery].
func ParsePin(result *wire.Result) (Pin, error) {
	n, err := parseNumbers(result.Text(), 3)
	if err != nil {
		return Pin{}, err
	}
	return Pin{Snapshot: n[0], Catalog: n[1], Began: n[2]}, nil
}
