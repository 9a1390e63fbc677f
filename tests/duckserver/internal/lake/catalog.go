package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// objectKey names an object in a schema, or with an empty name the schema.
type objectKey struct{ schema, name string }

func (k objectKey) String() string {
	if k.name == "" {
		return sqltext.QuoteName(k.schema)
	}
	return sqltext.QuoteName(k.schema) + "." + sqltext.QuoteName(k.name)
}

// object is a schema, table, view or macro in the newest snapshot.
type object struct {
	key        objectKey
	kind       string // "schema", "table", "view", "scalar_macro" or "table_macro"
	oid        int64  // DuckDB's, which ALTER keeps; a replaced object has another
	definition string // a view's SQL, or a digest of a table's
	comment    string // as an SQL literal
	hasRows    bool
	width      int64 // a table's number of columns

	id    int64 // DuckLake's
	uuid  string
	begin int64
}

// history returns the metadata table that lists the object, without "ducklake_".
func (o object) history() string { return o.kind[strings.LastIndex(o.kind, "_")+1:] }

// Schemas sort first, so that they have an id before their contents need it.
const listObjects = `
SELECT 'schema', schema_name, '', oid, '', NULL, false, 0 FROM duckdb_schemas()
	WHERE database_name = 'ducklake' AND schema_name NOT IN ('information_schema', 'pg_catalog')
UNION ALL SELECT 'table', schema_name, table_name, table_oid, hash(sql)::VARCHAR, comment, estimated_size > 0, column_count
	FROM duckdb_tables() WHERE database_name = 'ducklake'
UNION ALL SELECT 'view', schema_name, view_name, view_oid, sql, comment, false, 0
	FROM duckdb_views() WHERE database_name = 'ducklake' AND NOT internal
ORDER BY 1, 4`

const listMacros = `
SELECT DISTINCT if(function_type = 'macro', 'scalar_macro', function_type), schema_name, function_name, function_oid, '', NULL, false, 0::BIGINT
FROM duckdb_functions() WHERE database_name = 'ducklake' ORDER BY 4`

func (l *Lake) list(ctx context.Context, query string) ([]object, error) {
	var objects []object
	err := l.keeper.each(ctx, query, func(row []driver.Value) {
		o := object{
			kind: row[0].(string), key: objectKey{schema: row[1].(string), name: row[2].(string)},
			oid: row[3].(int64), definition: row[4].(string), comment: "NULL", hasRows: row[6].(bool), width: row[7].(int64),
		}
		if comment, ok := row[5].(string); ok {
			o.comment = sqltext.QuoteString(comment)
		}
		objects = append(objects, o)
	})
	return objects, err
}

// change is the difference between two snapshots.
type change struct {
	snapshot int64 // the later one
	notes    []string
	names    []string            // the old and new ones of all that changed, without the schema
	widths   []string            // the ids of the tables that get new rows for their columns, each with their number
	ends     script              // of rows that the earlier one has
	rows     map[string][]string // new ones, by metadata table
}

// noteOrder is the order of the entries in changes_made.
var noteOrder = []string{
	"dropped_schema", "dropped_table", "dropped_view", "created_schema", "created_table", "created_view",
	"created_scalar_macro", "created_table_macro", "dropped_scalar_macro", "dropped_table_macro",
	"inserted_into_table", "deleted_from_table", "altered_table", "altered_view",
}

// note adds an entry to changes_made, unless it is there.
func (c *change) note(what string, subject any) {
	if entry := fmt.Sprintf("%s:%v", what, subject); !slices.Contains(c.notes, entry) {
		c.notes = append(c.notes, entry)
	}
}

func (c *change) changesMade() string {
	rank := func(entry string) int {
		kind, _, _ := strings.Cut(entry, ":")
		return slices.Index(noteOrder, kind)
	}
	slices.SortStableFunc(c.notes, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return strings.Join(c.notes, ",")
}

// end closes the current rows of a metadata table that have one of the ids.
func (c *change) end(table, column string, ids ...string) {
	c.ends.add("UPDATE ducklake_%s SET end_snapshot = %d WHERE end_snapshot IS NULL AND %s IN (%s)",
		table, c.snapshot, column, strings.Join(ids, ", "))
}

func (c *change) add(table, format string, args ...any) {
	c.rows[table] = append(c.rows[table], fmt.Sprintf(format, args...))
}

// script returns what makes the metadata tables follow.
func (c *change) script() script {
	s := c.ends
	for table, rows := range c.rows {
		s.insert("ducklake_"+table, rows)
	}
	if len(c.widths) > 0 {
		s.add("INSERT INTO ducklake_column SELECT id, %d, NULL, NULL FROM (VALUES (%s)) AS t(id, width), generate_series(1, width)",
			c.snapshot, strings.Join(c.widths, "), ("))
	}
	return s
}

// compareCatalog brings l.objects and l.macros up to date with DuckDB's catalog,
// and enters the differences in c.
func (l *Lake) compareCatalog(ctx context.Context, w writes, c *change) error {
	listed, err := l.list(ctx, listObjects)
	if err != nil {
		return err
	}
	before := slices.Collect(maps.Values(l.objects))
	l.objects = make(map[objectKey]object, len(listed))
	l.compare(c, before, listed, func(o object) { l.objects[o.key] = o })

	// Listing macros is slow, so it needs a cause.
	orphaned := func(macro object) bool {
		schema, ok := l.objects[objectKey{schema: macro.key.schema}]
		return !ok || schema.begin == c.snapshot
	}
	if !w.macros && !slices.ContainsFunc(l.macros, orphaned) {
		return nil
	}
	if listed, err = l.list(ctx, listMacros); err != nil {
		return err
	}
	before, l.macros = l.macros, nil
	l.compare(c, before, listed, func(o object) { l.macros = append(l.macros, o) })
	return nil
}

// compare gives each listed object its identity, old or new, and hands it to keep.
func (l *Lake) compare(c *change, before, listed []object, keep func(object)) {
	gone := make(map[int64]object, len(before)) // emptied of all that lives on
	for _, o := range before {
		gone[o.oid] = o
	}
	for _, o := range listed {
		old, existed := gone[o.oid]
		delete(gone, o.oid)
		if !existed {
			old = object{id: l.nextID, uuid: newUUID(), comment: "NULL"}
			l.nextID++
			if o.hasRows {
				c.note("inserted_into_table", old.id)
			}
		}
		o.id, o.uuid, o.begin = old.id, old.uuid, old.begin
		switch {
		case o.key != old.key: // DuckLake writes a rename as a creation, and keeps the id.
			if o.begin = c.snapshot; existed {
				c.end(o.history(), o.history()+"_id", fmt.Sprint(o.id))
			}
			c.names = append(c.names, old.key.name, o.key.name)
			c.create(o, l.objects[objectKey{schema: o.key.schema}].id)
		case o.definition != old.definition, o.comment != old.comment:
			c.note("altered_"+o.kind, o.id)
			c.names = append(c.names, o.key.name)
		}
		if o.width != old.width {
			if c.widths = append(c.widths, fmt.Sprint(o.id, ", ", o.width)); existed {
				c.end("column", "table_id", fmt.Sprint(o.id))
			}
		}
		if o.comment != old.comment {
			c.end("tag", "object_id", fmt.Sprint(o.id))
			c.add("tag", "%d, %d, NULL, 'comment', %s", o.id, c.snapshot, o.comment)
		}
		keep(o)
	}
	c.drop(slices.SortedFunc(maps.Values(gone), func(a, b object) int { return cmp.Compare(a.id, b.id) }))
}

// create gives an object its row.
func (c *change) create(o object, schemaID int64) {
	c.note("created_"+o.kind, o.key)
	quote := sqltext.QuoteString
	identity := fmt.Sprintf("%d, '%s', %d, NULL", o.id, o.uuid, c.snapshot)
	switch table := o.history(); table {
	case "schema":
		c.add(table, "%s, %s, %s, true", identity, quote(o.key.schema), quote(o.key.schema+"/"))
	case "table":
		c.add(table, "%s, %d, %s, %s, true", identity, schemaID, quote(o.key.name), quote(o.key.name+"/"))
	case "view":
		c.add(table, "%s, %d, %s, 'duckdb', %s, ''", identity, schemaID, quote(o.key.name), quote(o.definition))
	default:
		c.add(table, "%d, %d, %s, %d, NULL", schemaID, o.id, quote(o.key.name), c.snapshot)
	}
}

// drop ends the rows of objects and of their comments.
func (c *change) drop(objects []object) {
	ids := map[string][]string{}
	for _, o := range objects {
		c.note("dropped_"+o.kind, o.id)
		c.names = append(c.names, o.key.name)
		ids[o.history()] = append(ids[o.history()], fmt.Sprint(o.id))
	}
	for table, ended := range ids {
		c.end(table, table+"_id", ended...)
	}
	if tables := ids["table"]; len(tables) > 0 {
		c.end("column", "table_id", tables...)
	}
	if relations := slices.Concat(ids["table"], ids["view"]); len(relations) > 0 {
		c.end("tag", "object_id", relations...)
	}
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
