package ducklake

import (
	"fmt"

	"github.com/catproxy/catproxy/internal/wire"
)

// An Identity tells one lake from another, by where its metadata tables are. DuckLake's own UUIDs would
// not do, since a copy of a lake has the same ones.
//
// Two equal Identities are surely one lake. Two with different Origins are surely two.
type Identity struct {
	// Origin has the OIDs of the metadata database and of one table in it, and the path of the lake's files.
	// It outlasts a restart or a failover of PostgreSQL, but a copy of the whole server has it too.
	Origin string
	// Started is when that PostgreSQL server was started, which tells it from any copy.
	Started string
}

// IsKnown is false for the zero Identity.
func (id Identity) IsKnown() bool { return id != Identity{} }

// identity returns a subquery of one row, with the two parts of the lake's [Identity]. It is for PostgreSQL only.
func (m Metadata) identity() string {
	const databaseOID = "(SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())"
	return subquery(
		selectList(
			// min makes sure of exactly one row.
			"min(concat_ws('/', "+databaseOID+", tableoid, value)) AS origin",
			"CAST(extract(epoch FROM pg_catalog.pg_postmaster_start_time()) AS text) AS started",
		),
		"FROM "+m.table("ducklake_metadata"),
		"WHERE key = 'data_path'",
	)
}

// IdentifiedHistory is like [Metadata.History], but its row also has the lake's [Identity]. The metadata
// tables must be in PostgreSQL. [ParseHistory] and [ParseIdentity] both read the result.
func (m Metadata) IdentifiedHistory(from, to int64) string {
	return m.query(clauses(
		"SELECT history.*, lake.*",
		"FROM "+subquery(m.history(from, to))+" AS history,",
		m.identity()+" AS lake",
	))
}

// ParseIdentity reads the result of [Metadata.IdentifiedHistory].
func ParseIdentity(result *wire.Result) (Identity, error) {
	const historyColumns = 6
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) < historyColumns+2 {
		return Identity{}, fmt.Errorf("expected one row with the lake's identity, got %d rows", len(rows))
	}
	return Identity{Origin: rows[0][historyColumns], Started: rows[0][historyColumns+1]}, nil
}
