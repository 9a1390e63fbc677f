package ducklake

import (
	"math"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// History returns the statement that reads the oldest and the newest snapshot whose IDs lie between from and to
// inclusive. Together with [ParseHistory] it makes a [snapshotcache.History].
func (m Metadata) History(from, to int64) string {
	return m.query(m.history(from, to))
}

// history returns a query of one row: the ID, schema version and time of the oldest snapshot in a range, and then
// those of the newest. All six are NULL if the range has no snapshot.
//
// The query finds the two with min and max instead of LIMIT, since a worker runs a text with that word twice.
func (m Metadata) history(from, to int64) string {
	snapshots := m.table("ducklake_snapshot") + " WHERE snapshot_id >= " + number(from)
	if to != math.MaxInt64 {
		snapshots += " AND snapshot_id <= " + number(to)
	}
	edges := subquery(
		"SELECT min(snapshot_id) AS oldest_edge, max(snapshot_id) AS newest_edge",
		"FROM "+snapshots,
	)
	return clauses(
		"SELECT oldest.*, newest.*",
		"FROM "+edges+" AS edges",
		joinSnapshotAtEdge("oldest", snapshots),
		joinSnapshotAtEdge("newest", snapshots),
	)
}

// snapshotMicroseconds gives [snapshotcache.Snapshot.Time]. The cast is for SQLite, which stores the time as text.
const snapshotMicroseconds = "(extract(epoch FROM snapshot_time::timestamptz) * 1000000)::bigint"

// joinSnapshotAtEdge returns the join that adds the columns of one snapshot to the query of [Metadata.history].
// edge is "oldest" or "newest", and snapshots is the table of snapshots with its WHERE clause.
func joinSnapshotAtEdge(edge, snapshots string) string {
	candidates := subquery(
		selectList(
			"snapshot_id AS "+edge+"_id",
			"schema_version AS "+edge+"_version",
			snapshotMicroseconds+" AS "+edge+"_time",
		),
		"FROM "+snapshots,
	)
	return clauses(
		"LEFT JOIN "+candidates+" AS "+edge,
		"ON "+edge+"_id = "+edge+"_edge",
	)
}

// ParseHistory reads the result of [Metadata.History]. The error is [snapshotcache.ErrNoSnapshot] if the range
// has no snapshot.
func ParseHistory(result *wire.Result) (first, last snapshotcache.Snapshot, err error) {
	return parseHistory(result.Text())
}

func parseHistory(rows [][]string) (first, last snapshotcache.Snapshot, err error) {
	n, err := parseNumbers(rows, 6)
	if err != nil {
		return first, last, err
	}
	first = snapshotcache.Snapshot{ID: n[0], SchemaVersion: n[1], Time: n[2]}
	last = snapshotcache.Snapshot{ID: n[3], SchemaVersion: n[4], Time: n[5]}
	return first, last, nil
}

// ListedSnapshot returns a query of one snapshot, for a login that cannot read the metadata tables.
// [ParseListedSnapshot] reads its result.
func ListedSnapshot(id int64) string {
	return clauses(
		selectList("snapshot_id", "schema_version", snapshotMicroseconds+" AS microseconds"),
		"FROM ducklake_snapshots('ducklake')",
		"WHERE snapshot_id = "+number(id),
	)
}

// ParseListedSnapshot reads the result of [ListedSnapshot].
func ParseListedSnapshot(result *wire.Result) (snapshotcache.Snapshot, error) {
	n, err := parseNumbers(result.Text(), 3)
	if err != nil {
		return snapshotcache.Snapshot{}, err
	}
	return snapshotcache.Snapshot{ID: n[0], SchemaVersion: n[1], Time: n[2]}, nil
}
