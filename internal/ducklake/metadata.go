package ducklake

import (
	"fmt"
	"math"
	"strconv"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// Metadata writes SQL over the metadata tables as a duckgres connection sees them.
type Metadata struct{ prefix string }

// NewMetadata returns the Metadata of a lake whose tables are in the given schema.
// Without one, DuckDB looks in the metadata database's default schema, which is
// where DuckLake puts them unless it is told otherwise.
func NewMetadata(schema string) Metadata {
	m := Metadata{prefix: "__ducklake_metadata_" + catalog + "."}
	if schema != "" {
		m.prefix += quoteName(schema) + "."
	}
	return m
}

// History returns the statement behind a [snapshotcache.History]. Its bounds are
// constants so that they reach the metadata database's index.
func (m Metadata) History(from, to int64) string {
	bounds := fmt.Sprintf("snapshot_id >= %d", from)
	if to != math.MaxInt64 {
		bounds += fmt.Sprintf(" AND snapshot_id <= %d", to)
	}
	return "SELECT min(snapshot_id), arg_min(schema_version, snapshot_id), epoch_us(arg_min(snapshot_time, snapshot_id)), " +
		"max(snapshot_id), arg_max(schema_version, snapshot_id), epoch_us(arg_max(snapshot_time, snapshot_id)) " +
		"FROM " + m.prefix + "ducklake_snapshot WHERE " + bounds
}

// ParseHistory reads the result of [Metadata.History].
func ParseHistory(result *wire.Result) (first, last snapshotcache.Snapshot, err error) {
	n, err := parseNumbers(result, 6)
	if err != nil {
		return first, last, err
	}
	first = snapshotcache.Snapshot{ID: n[0], SchemaVersion: n[1], Time: n[2]}
	last = snapshotcache.Snapshot{ID: n[3], SchemaVersion: n[4], Time: n[5]}
	return first, last, nil
}

func parseNumbers(result *wire.Result, count int) ([]int64, error) {
	rows := result.Text()
	if len(rows) != 1 || len(rows[0]) != count {
		return nil, fmt.Errorf("expected one row of %d numbers, got %q", count, rows)
	}
	if rows[0][0] == "" {
		return nil, snapshotcache.ErrNoSnapshot
	}
	numbers := make([]int64, count)
	for i, text := range rows[0] {
		var err error
		if numbers[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, fmt.Errorf("read a snapshot: %w", err)
		}
	}
	return numbers, nil
}

// Names returns the lake's tables and views as of one snapshot. Since the
// statement names its snapshot, its answer is known to belong to that
// snapshot's generation, in a transaction or outside. But expiry deletes the rows
// that only expired snapshots see, so the answer holds only if the snapshot is
// still there when it has been read.
func (m Metadata) Names(snapshot int64) Names {
	inSchemas := func(relations string) string {
		return "SELECT schema_name, relation_name, is_view FROM (" + relations + ") AS r JOIN " +
			m.live("ducklake_schema", snapshot) + " AS s USING (schema_id)"
	}
	tables := "SELECT schema_id, table_name AS relation_name, false AS is_view FROM " + m.live("ducklake_table", snapshot) + " AS t"
	views := "SELECT schema_id, view_name, true FROM " + m.live("ducklake_view", snapshot) + " AS v"
	return Names{all: inSchemas(tables + " UNION ALL " + views), tables: inSchemas(tables)}
}

// live returns a subquery with the rows that a snapshot sees of a metadata table.
func (m Metadata) live(table string, snapshot int64) string {
	return fmt.Sprintf("(SELECT * FROM %s%s WHERE begin_snapshot <= %d AND (end_snapshot IS NULL OR end_snapshot > %[3]d))", m.prefix, table, snapshot)
}
