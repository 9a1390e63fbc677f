package ducklake

import "github.com/catproxy/catproxy/internal/wire"

// A Sight is what a connection sees of the lake. Asking for one in a transaction pins its
// snapshot, as a read of the catalog would, and opens nothing else in the metadata database.
type Sight struct {
	Snapshot int64
	// Catalog is the OID of one of the lake's schemas. DuckLake numbers all its objects anew
	// whenever it loads a version of the catalog. So on one DuckDB instance, an equal number
	// means the same version and the same OIDs.
	Catalog int64
	// Began is when the transaction began, in microseconds.
	Began int64
}

const (
	// CurrentSnapshot reads only the snapshot's ID, which a project-scoped login may do too.
	CurrentSnapshot = "SELECT id FROM ducklake_current_snapshot('" + catalog + "')"
	// SightQuery reads a whole Sight.
	SightQuery = "SELECT (" + CurrentSnapshot + "), (SELECT coalesce(min(oid), 0) FROM duckdb_schemas() WHERE database_name = '" + catalog + "'), " +
		transactionStart

	transactionStart = "epoch_us(now())"
)

// ParseID reads the result of CurrentSnapshot.
func ParseID(result *wire.Result) (int64, error) {
	numbers, err := parseNumbers(result, 1)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// ParseSight reads the result of SightQuery.
func ParseSight(result *wire.Result) (Sight, error) {
	n, err := parseNumbers(result, 3)
	if err != nil {
		return Sight{}, err
	}
	return Sight{Snapshot: n[0], Catalog: n[1], Began: n[2]}, nil
}
