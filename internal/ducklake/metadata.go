package ducklake

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/duckerr"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// metadataCatalog is the name under which DuckLake attaches its metadata database.
const metadataCatalog = "__ducklake_metadata_" + catalog

// Metadata writes SQL over the metadata tables as a duckgres connection sees them.
type Metadata struct {
	// Schema holds the tables. Without one, DuckDB looks in the metadata database's default
	// schema, which is where DuckLake puts them unless it is told otherwise.
	Schema string
	// InPostgres is set if that database is PostgreSQL, which can then run a whole query by itself.
	InPostgres bool
}

// prefix qualifies the name of a metadata table in the SQL that is given to query.
func (m Metadata) prefix() string {
	switch {
	case m.InPostgres:
		return sqltext.QuoteName(cmp.Or(m.Schema, "public")) + "."
	case m.Schema == "":
		return metadataCatalog + "."
	}
	return metadataCatalog + "." + sqltext.QuoteName(m.Schema) + "."
}

// query leaves a query of the metadata tables to PostgreSQL if they are there, which has indexes
// and takes one round trip. So the SQL has to be valid in DuckDB too, and to name all its columns.
func (m Metadata) query(sql string) string {
	if !m.InPostgres {
		return sql
	}
	return "SELECT * FROM system.main.postgres_query('" + metadataCatalog + "', " + sqltext.Quote(sql) + ")"
}

// LiftIdleTimeout has to come before a client's transaction first reads metadata tables that are
// in PostgreSQL. That read opens a second transaction there, which idles until the client's ends.
// If PostgreSQL timed it out, the client's COMMIT would fail.
var LiftIdleTimeout = Metadata{InPostgres: true}.query("SELECT pg_catalog.set_config('idle_in_transaction_session_timeout', '0', true) AS lifted")

// NotInPostgres reports whether an error of a statement for metadata in PostgreSQL says that it is
// in another kind of database.
func NotInPostgres(err error) bool {
	message := duckerr.Message(err)
	return strings.Contains(message, "does not refer to a Postgres database") ||
		strings.HasPrefix(message, "Catalog Error: Table Function with name") && strings.Contains(message, "postgres_query")
}

// History returns the statement behind a [snapshotcache.History].
func (m Metadata) History(from, to int64) string { return m.query(m.history(from, to)) }

// history has one row, with NULLs if there is no such snapshot. It avoids LIMIT, since a worker
// runs a text with that word twice.
func (m Metadata) history(from, to int64) string {
	snapshots := fmt.Sprintf("%sducklake_snapshot WHERE snapshot_id >= %d", m.prefix(), from)
	if to != math.MaxInt64 {
		snapshots += fmt.Sprintf(" AND snapshot_id <= %d", to)
	}
	// SQLite stores the time as text.
	edge := func(name string) string {
		return fmt.Sprintf(" LEFT JOIN (SELECT snapshot_id AS %[1]s_id, schema_version AS %[1]s_version, "+
			"(extract(epoch FROM snapshot_time::timestamptz) * 1000000)::bigint AS %[1]s_time FROM %[2]s) AS %[1]s ON %[1]s_id = %[1]s_edge", name, snapshots)
	}
	return "SELECT oldest.*, newest.* FROM (SELECT min(snapshot_id) AS oldest_edge, max(snapshot_id) AS newest_edge FROM " + snapshots + ") AS edges" +
		edge("oldest") + edge("newest")
}

// ParseHistory reads the result of [Metadata.History].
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

// parseNumbers reads the first values of a single row. A fingerprint may follow them.
func parseNumbers(rows [][]string, count int) ([]int64, error) {
	if len(rows) != 1 || len(rows[0]) < count {
		return nil, fmt.Errorf("expected one row of %d numbers, got %q", count, rows)
	}
	if rows[0][0] == "" {
		return nil, snapshotcache.ErrNoSnapshot
	}
	numbers := make([]int64, count)
	for i := range numbers {
		var err error
		if numbers[i], err = strconv.ParseInt(rows[0][i], 10, 64); err != nil {
			return nil, fmt.Errorf("read a number in the metadata: %w", err)
		}
	}
	return numbers, nil
}

// liveAt returns the condition for the rows of a metadata table that a snapshot sees.
func liveAt(snapshot int64) string {
	return fmt.Sprintf("begin_snapshot <= %d AND (end_snapshot IS NULL OR end_snapshot > %[1]d)", snapshot)
}

// A Version is the lake's catalog as of one snapshot, and writes SQL that reads it from the metadata
// tables. Expiry deletes the rows that only expired snapshots see. So what that SQL reads holds
// only if the snapshot, or a later one with the same rows, is still there afterwards.
type Version struct {
	Metadata
	Snapshot int64
	// Audit is that of the snapshot's generation. It must not have found a clash.
	Audit *Audit
}

func (v Version) live(table string) string {
	return "(SELECT * FROM " + v.prefix() + table + " WHERE " + liveAt(v.Snapshot) + ")"
}

// tables returns a FROM item with the tables that DuckLake loads, as t, and their schemas, as s.
func (v Version) tables() string {
	from := v.live("ducklake_table") + " AS t JOIN " + v.live("ducklake_schema") + " AS s ON s.schema_id = t.schema_id"
	if ghosts := cmp.Or(v.Audit, &Audit{}).ghosts; len(ghosts) > 0 {
		from += " AND t.table_id NOT IN (" + strings.Join(ghosts, ", ") + ")"
	}
	return from
}

// comments returns a subquery with each object's comment. DuckLake skips a tag without a value.
func (v Version) comments() string {
	return "(SELECT object_id, min(value) AS remark FROM " + v.live("ducklake_tag") + " AS g WHERE key = 'comment' AND value IS NOT NULL GROUP BY object_id)"
}

// CommentedTables returns a query of the schema and name of each table that has a comment.
func (v Version) CommentedTables() string {
	return v.query("SELECT schema_name, table_name FROM " + v.tables() + " JOIN " + v.comments() + " AS c ON c.object_id = t.table_id")
}

// rowCounts returns a subquery with the least and the most that each table's row count may be. Row counts
// have no history. DuckLake skips a row that lacks a count or a size, and of several it takes
// whichever comes first.
func (v Version) rowCounts() string {
	return "(SELECT table_id, min(record_count) AS least_rows, max(record_count) AS most_rows FROM " + v.prefix() +
		"ducklake_table_stats WHERE record_count IS NOT NULL AND file_size_bytes IS NOT NULL GROUP BY table_id)"
}

// widths returns a subquery with each table's number of columns.
func (v Version) widths() string {
	return "(SELECT table_id, count(*) AS width FROM " + v.live("ducklake_column") + " AS c WHERE parent_column IS NULL GROUP BY table_id)"
}

// RowCountsInDoubt returns a query that has a row unless the row counts are known to be those of the snapshot.
func (v Version) RowCountsInDoubt() string {
	return v.query(fmt.Sprintf("SELECT 1 AS doubt WHERE EXISTS (SELECT 1 FROM %sducklake_snapshot WHERE snapshot_id > %d) "+
		"OR EXISTS (SELECT 1 FROM %s AS n JOIN %s AS t ON t.table_id = n.table_id WHERE least_rows < most_rows)",
		v.prefix(), v.Snapshot, v.rowCounts(), v.live("ducklake_table")))
}
