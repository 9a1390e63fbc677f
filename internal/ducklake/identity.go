package ducklake

import (
	"fmt"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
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
	return identityAfter(result.Text(), historyColumns)
}

// identityAfter reads an Identity that follows some other columns in a result of one row.
func identityAfter(rows [][]string, columns int) (Identity, error) {
	if len(rows) != 1 || len(rows[0]) < columns+2 {
		return Identity{}, fmt.Errorf("expected one row with the lake's identity, got %d rows", len(rows))
	}
	return Identity{Origin: rows[0][columns], Started: rows[0][columns+1]}, nil
}

// DeniedByPostgres reports whether the metadata database has refused a statement for lack of a privilege.
// An operator can revoke the ones that an Identity takes, although every role has them by default.
func DeniedByPostgres(err error) bool {
	return strings.Contains(duckerr.Message(err), "permission denied for ")
}
