package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// Snapshot identifies a state of the lake.
type Snapshot struct {
	ID            int64
	SchemaVersion int64
}

// metaTables are the metadata tables that are kept, with DuckLake 1.0's columns.
var metaTables = map[string]string{
	"ducklake_metadata":         "key VARCHAR, value VARCHAR, scope VARCHAR, scope_id BIGINT",
	"ducklake_snapshot":         "snapshot_id BIGINT, snapshot_time TIMESTAMPTZ, schema_version BIGINT, next_catalog_id BIGINT, next_file_id BIGINT",
	"ducklake_snapshot_changes": "snapshot_id BIGINT, changes_made VARCHAR, author VARCHAR, commit_message VARCHAR, commit_extra_info VARCHAR",
	"ducklake_schema":           "schema_id BIGINT, schema_uuid UUID, begin_snapshot BIGINT, end_snapshot BIGINT, schema_name VARCHAR, path VARCHAR, path_is_relative BOOLEAN",
	"ducklake_table":            "table_id BIGINT, table_uuid UUID, begin_snapshot BIGINT, end_snapshot BIGINT, schema_id BIGINT, table_name VARCHAR, path VARCHAR, path_is_relative BOOLEAN",
	"ducklake_column":           "table_id BIGINT, begin_snapshot BIGINT, end_snapshot BIGINT, parent_column BIGINT",
	"more_table_stats":          "table_id BIGINT, record_count BIGINT, next_row_id BIGINT, file_size_bytes BIGINT",
	"ducklake_view":             "view_id BIGINT, view_uuid UUID, begin_snapshot BIGINT, end_snapshot BIGINT, schema_id BIGINT, view_name VARCHAR, dialect VARCHAR, sql VARCHAR, column_aliases VARCHAR",
	"ducklake_macro":            "schema_id BIGINT, macro_id BIGINT, macro_name VARCHAR, begin_snapshot BIGINT, end_snapshot BIGINT",
	"ducklake_tag":              "object_id BIGINT, begin_snapshot BIGINT, end_snapshot BIGINT, key VARCHAR, value VARCHAR",
}

// tableStats is computed on each read, which costs a commit nothing. As in
// DuckLake, a table has a row from its first insert on, and a DELETE lowers no count.
const tableStats = `
CREATE VIEW ducklake_table_stats AS
SELECT t.table_id, d.estimated_size AS record_count, d.estimated_size AS next_row_id, 0::BIGINT AS file_size_bytes
FROM ducklake_table t JOIN ducklake_schema s USING (schema_id)
JOIN system.main.duckdb_tables() d ON d.schema_name = s.schema_name AND d.table_name = t.table_name
WHERE d.database_name = 'ducklake' AND t.end_snapshot IS NULL AND d.estimated_size > 0
UNION ALL FROM more_table_stats`

// script is SQL over the metadata tables that both DuckDB and PostgreSQL run.
type script []string

func (s *script) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

func (s *script) insert(table string, rows []string) {
	if len(rows) > 0 {
		s.add("INSERT INTO %s VALUES (%s)", table, strings.Join(rows, "), ("))
	}
}

func (l *Lake) qualifiedMetaSchema() string {
	return metaCatalog + "." + sqltext.QuoteName(l.metaSchema)
}

// createHistory makes the metadata tables and snapshot 0.
func (l *Lake) createHistory(ctx context.Context, dataPath string) error {
	var s script
	for table, columns := range metaTables {
		s.add("CREATE TABLE %s (%s)", table, columns)
	}
	s.insert("ducklake_metadata", []string{
		"'version', '1.0', NULL, NULL",
		"'data_path', " + sqltext.QuoteString(dataPath+"/") + ", NULL, NULL",
	})
	use := fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; USE %[1]s", l.qualifiedMetaSchema())
	if err := errors.Join(l.keeper.exec(ctx, use), l.apply(ctx, s), l.keeper.exec(ctx, tableStats)); err != nil {
		return err
	}
	return l.record(ctx, writes{catalog: true})
}

// apply runs a script as one transaction, here and in the mirror.
func (l *Lake) apply(ctx context.Context, s script) error {
	sql := strings.Join(s, ";\n")
	if err := l.keeper.exec(ctx, "BEGIN;"+sql+";COMMIT"); err != nil {
		return errors.Join(fmt.Errorf("write lake metadata: %w", err), l.keeper.exec(ctx, "ROLLBACK"))
	}
	if l.mirror != nil {
		l.mirror.apply(ctx, sql, l.keeper)
	}
	return nil
}

// record adds the snapshot for a commit that just happened, if it changed the
// lake. The caller holds the gate.
func (l *Lake) record(ctx context.Context, w writes) error {
	next := Snapshot{ID: l.head.ID + 1, SchemaVersion: l.head.SchemaVersion}
	c := change{snapshot: next.ID, rows: map[string][]string{}}
	if w.catalog {
		if err := l.compareCatalog(ctx, w, &c); err != nil {
			return fmt.Errorf("read lake catalog: %w", err)
		}
		if err := l.rebindViews(ctx, c.names); err != nil {
			return fmt.Errorf("bind lake views: %w", err)
		}
	}
	l.noteEach(&c, "altered_", w.commented)
	if len(c.notes) > 0 {
		next.SchemaVersion++
	}
	l.noteEach(&c, "inserted_into_", w.inserted)
	l.noteEach(&c, "deleted_from_", w.deleted)
	if len(c.notes) == 0 {
		return nil
	}
	c.add("snapshot", "%d, %s, %d, %d, 0", next.ID, now(), next.SchemaVersion, l.nextID)
	c.add("snapshot_changes", "%d, %s, NULL, NULL, NULL", next.ID, sqltext.QuoteString(c.changesMade()))
	l.head = next
	return l.apply(ctx, c.script())
}

// noteEach enters in changes_made what was done to those of the named relations that are in the lake.
func (l *Lake) noteEach(c *change, done string, names [][]string) {
	for _, name := range names {
		if o, ok := l.find(name); ok {
			c.note(done+o.kind, o.id)
		}
	}
}

func now() string { return time.Now().UTC().Format("'2006-01-02 15:04:05.000000+00'") }

// find looks a written relation up in the lake. A bare name matches in any schema.
func (l *Lake) find(name []string) (object, bool) {
	name = withoutCatalog(name)
	if len(name) == 2 {
		if o, ok := l.objects[objectKey{schema: name[0], name: name[1]}]; ok {
			return o, true
		}
	} else if len(name) != 1 {
		return object{}, false
	}
	for key, o := range l.objects {
		if strings.EqualFold(key.name, name[len(name)-1]) && (len(name) == 1 || strings.EqualFold(key.schema, name[0])) {
			return o, true
		}
	}
	return object{}, false
}

// Expire deletes the snapshots before id, but never the newest, and the rows
// that only they could see. A table keeps its earlier names for as long as any
// snapshot has it.
func (l *Lake) Expire(ctx context.Context, id int64) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	id = min(id, l.head.ID)
	var s script
	s.add("DELETE FROM ducklake_snapshot WHERE snapshot_id < %d", id)
	s.add("DELETE FROM ducklake_snapshot_changes WHERE snapshot_id < %d", id)
	for _, table := range []string{"ducklake_schema", "ducklake_column", "ducklake_view", "ducklake_macro", "ducklake_tag"} {
		s.add("DELETE FROM %s WHERE end_snapshot <= %d", table, id)
	}
	s.add("DELETE FROM ducklake_table WHERE table_id NOT IN (SELECT table_id FROM ducklake_table WHERE end_snapshot IS NULL OR end_snapshot > %d)", id)
	return l.apply(ctx, s)
}

// Restore makes the lake as it is now the newest snapshot under the numbers of
// an earlier one, with a new time.
func (l *Lake) Restore(ctx context.Context, to Snapshot) error {
	l.gate.Lock()
	defer l.gate.Unlock()
	if to.ID < 0 || to.ID > l.head.ID {
		return fmt.Errorf("restore to snapshot %d: the newest is %d", to.ID, l.head.ID)
	}
	var s script
	s.add("DELETE FROM ducklake_snapshot WHERE snapshot_id >= %d", to.ID)
	s.add("DELETE FROM ducklake_snapshot_changes WHERE snapshot_id > %d", to.ID)
	s.add("INSERT INTO ducklake_snapshot VALUES (%d, %s, %d, %d, 0)", to.ID, now(), to.SchemaVersion, l.nextID)
	for _, table := range []string{"ducklake_schema", "ducklake_table", "ducklake_column", "ducklake_view", "ducklake_macro", "ducklake_tag"} {
		s.add("DELETE FROM %s WHERE begin_snapshot >= %d AND end_snapshot IS NOT NULL", table, to.ID)
		s.add("UPDATE %s SET end_snapshot = %d WHERE end_snapshot > %[2]d", table, to.ID)
		s.add("UPDATE %s SET begin_snapshot = %d WHERE begin_snapshot > %[2]d", table, to.ID)
	}
	for key, o := range l.objects {
		o.begin = min(o.begin, to.ID)
		l.objects[key] = o
	}
	l.head = to
	return l.apply(ctx, s)
}
