package lake

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// objectKey names a table or view, or with an empty name a schema.
type objectKey struct{ schema, name string }

func (k objectKey) String() string {
	if k.name == "" {
		return sqltext.QuoteName(k.schema)
	}
	return sqltext.QuoteName(k.schema) + "." + sqltext.QuoteName(k.name)
}

// object is a schema, table or view in the newest snapshot.
type object struct {
	kind       string // "schema", "table" or "view"
	oid        int64  // DuckDB's; a replaced object has another
	definition string // a view's SQL, or a digest of a table's

	id    int64 // DuckLake's
	uuid  string
	begin int64
}

// Schemas sort first, so that they have an id before their contents need it.
const listObjects = `
SELECT 'schema', schema_name, '', oid, '' FROM duckdb_schemas()
	WHERE database_name = 'ducklake' AND schema_name NOT IN ('information_schema', 'pg_catalog')
UNION ALL SELECT 'table', schema_name, table_name, table_oid, hash(sql)::VARCHAR FROM duckdb_tables() WHERE database_name = 'ducklake'
UNION ALL SELECT 'view', schema_name, view_name, view_oid, sql FROM duckdb_views() WHERE database_name = 'ducklake' AND NOT internal
ORDER BY 1, 4`

const digestMacros = `
SELECT coalesce(string_agg(function_oid, ',' ORDER BY function_oid), '') FROM duckdb_functions() WHERE database_name = 'ducklake'`

// change is the difference between two snapshots.
type change struct {
	script script
	notes  []string // for changes_made
}

func (c *change) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// compareCatalog brings l.objects up to date with DuckDB's catalog and returns
// what makes the metadata tables follow as of the given snapshot.
func (l *Lake) compareCatalog(ctx context.Context, w writes, snapshot int64) (change, error) {
	var (
		c       change
		created []objectKey
		gone    = l.objects // emptied of all that lives on
		current = make(map[objectKey]object, len(l.objects))
		rows    [][]driver.Value
	)
	if err := l.keeper.each(ctx, listObjects, func(row []driver.Value) { rows = append(rows, row) }); err != nil {
		return c, err
	}
	for _, row := range rows {
		key := objectKey{schema: row[1].(string), name: row[2].(string)}
		o := object{kind: row[0].(string), oid: row[3].(int64), definition: row[4].(string)}
		if old, ok := gone[key]; ok && (old.oid == o.oid || !w.recreate) {
			if old.oid != o.oid || old.definition != o.definition {
				c.note("altered_%s:%d", o.kind, old.id)
			}
			o.id, o.uuid, o.begin = old.id, old.uuid, old.begin
			delete(gone, key)
		} else {
			created = append(created, key)
		}
		current[key] = o
	}
	l.objects = current

	var renamed *object
	ended := map[string][]string{}
	for _, old := range gone {
		ended[old.kind] = append(ended[old.kind], fmt.Sprint(old.id))
		if !w.recreate && len(gone) == 1 && len(created) == 1 {
			renamed = &old
		} else {
			c.note("dropped_%s:%d", old.kind, old.id)
		}
	}
	slices.Sort(c.notes)
	for kind, ids := range ended {
		c.script.add("UPDATE ducklake_%s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %[1]s_id IN (%[3]s)",
			kind, snapshot, strings.Join(ids, ", "))
	}
	l.addObjects(&c, created, renamed, snapshot)

	if !w.macros {
		return c, nil
	}
	err := l.keeper.each(ctx, digestMacros, func(row []driver.Value) {
		if digest := row[0].(string); digest != l.macros {
			l.macros = digest
			c.note("changed_macros")
		}
	})
	return c, err
}

// addObjects gives new objects their identity, or the one of renamed, and their rows.
func (l *Lake) addObjects(c *change, keys []objectKey, renamed *object, snapshot int64) {
	rows := map[string][]string{}
	for _, key := range keys {
		o := l.objects[key]
		if o.begin = snapshot; renamed != nil {
			o.id, o.uuid = renamed.id, renamed.uuid
		} else {
			o.id, o.uuid = l.nextID, newUUID()
			l.nextID++
		}
		l.objects[key] = o
		c.note("created_%s:%s", o.kind, key)

		quote := sqltext.QuoteString
		row := fmt.Sprintf("%d, '%s', %d, NULL, ", o.id, o.uuid, snapshot)
		schemaID := l.objects[objectKey{schema: key.schema}].id
		switch o.kind {
		case "schema":
			row += fmt.Sprintf("%s, %s, true", quote(key.schema), quote(key.schema+"/"))
		case "table":
			row += fmt.Sprintf("%d, %s, %s, true", schemaID, quote(key.name), quote(key.name+"/"))
		default:
			row += fmt.Sprintf("%d, %s, 'duckdb', %s, ''", schemaID, quote(key.name), quote(o.definition))
		}
		rows[o.kind] = append(rows[o.kind], row)
	}
	for kind, values := range rows {
		c.script.insert("ducklake_"+kind, values)
	}
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
