package ducklake

import "github.com/catproxy/catproxy/internal/wire"

// A Pin says which state of the lake a connection sees. Asking for one in a transaction fixes its
// snapshot, as a read of the catalog would, and opens nothing else in the metadata database.
type Pin struct {
	Snapshot int64
	// Catalog is the OID of one of the lake's schemas. DuckLake numbers all its objects anew
	// whenever it loads a version of the catalog. So on one DuckDB instance, an equal number
	// means the same version and the same OIDs.
	Catalog int64
	// Began is when the transaction began, in microseconds.
	Began int64
}

const (
	currentSnapshot  = "ducklake_current_snapshot('" + catalog + "')"
	transactionStart = "system.main.epoch_us(system.main.now())"

	// PinQuery reads a Pin.
	PinQuery = "SELECT system.main.min(id) AS snapshot, coalesce(system.main.min(oid) FILTER (WHERE database_name = '" + catalog + "'), 0) AS catalog_oid, " +
		transactionStart + " AS began FROM " + currentSnapshot + ", system.main.duckdb_schemas()"
	// SnapshotQuery reads a Pin that has only its Snapshot. A project-scoped login may run it too.
	SnapshotQuery = "SELECT id, 0 AS catalog_oid, 0 AS began FROM " + currentSnapshot
)

// ParsePin reads the result of PinQuery or SnapshotQuery.
func ParsePin(result *wire.Result) (Pin, error) {
	n, err := parseNumbers(result.Text(), 3)
	if err != nil {
		return Pin{}, err
	}
	return Pin{Snapshot: n[0], Catalog: n[1], Began: n[2]}, nil
}
