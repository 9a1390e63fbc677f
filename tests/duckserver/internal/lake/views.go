package lake

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/tests/duckserver/internal/sqltext"
)

// DuckLake binds a view anew for each version of the catalog, so its columns
// follow those of its tables, and a broken one has none. DuckDB's own views keep
// the columns that they were made with. So a commit makes anew each view that it
// may have affected, and marks the columns of those that it cannot.

// brokenMark is the comment that keeps a column out of duckdb_columns().
const brokenMark = "__broken"

// dependents returns the views that mention one of names, or such a view.
func (l *Lake) dependents(names []string) []object {
	bodies := map[objectKey]sqltext.Tokens{}
	for key, o := range l.objects {
		if o.kind == "view" {
			tokens := sqltext.Scan(o.definition)
			bodies[key] = tokens[slices.IndexFunc(tokens, func(t sqltext.Token) bool { return t.Is("AS") })+1:]
		}
	}
	var found []object
	for i := 0; i < len(names); i++ { // names grows meanwhile
		for key, body := range bodies {
			if body.Mentions(names[i]) {
				found, names = append(found, l.objects[key]), append(names, key.name)
				delete(bodies, key)
			}
		}
	}
	return found
}

// sourcesFirst orders views so that each comes after those that it names with their schema.
func sourcesFirst(views []object) (ordered []object) {
	seen := map[objectKey]bool{}
	var add func(object)
	add = func(view object) {
		if seen[view.key] {
			return
		}
		seen[view.key] = true
		for _, source := range views {
			if strings.Contains(strings.ToLower(view.definition), strings.ToLower(source.key.schema+"."+source.key.name)) {
				add(source)
			}
		}
		ordered = append(ordered, view)
	}
	for _, view := range views {
		add(view)
	}
	return ordered
}

// rebindViews brings up to date the views that depend on the changed names.
func (l *Lake) rebindViews(ctx context.Context, changed []string) (err error) {
	views := l.dependents(changed)
	if len(views) == 0 {
		return nil
	}
	c, err := connect(ctx, l.connector)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := c.exec(ctx, sessionSetup); err != nil {
		return err
	}
	// Binding a view changes its columns in place, also for the transactions that began earlier.
	// So the old one is dropped unread, and before any view over it is made.
	for _, view := range sourcesFirst(views) {
		remake := fmt.Sprintf("BEGIN; DROP VIEW ducklake.%s; %s\nCOMMENT ON VIEW ducklake.%[1]s IS %[3]s; COMMIT", view.key, view.definition, view.comment)
		if c.exec(ctx, remake) != nil {
			_ = c.exec(ctx, "ROLLBACK") // it fails if the COMMIT has
			markBroken(ctx, c, view.key)
		}
	}
	return c.each(ctx, "SELECT schema_name, view_name, view_oid FROM duckdb_views() WHERE database_name = 'ducklake' AND NOT internal",
		func(row []driver.Value) {
			key := objectKey{schema: row[0].(string), name: row[1].(string)}
			view := l.objects[key]
			view.oid = row[2].(int64)
			l.objects[key] = view
		})
}

// markBroken hides a view's columns, unless an open transaction has changed the view.
func markBroken(ctx context.Context, c conn, view objectKey) {
	var marks script
	columns := fmt.Sprintf("SELECT column_name FROM duckdb_columns() WHERE database_name = 'ducklake' AND schema_name = %s AND table_name = %s",
		sqltext.QuoteString(view.schema), sqltext.QuoteString(view.name))
	_ = c.each(ctx, columns, func(row []driver.Value) {
		marks.add("COMMENT ON COLUMN ducklake.%s.%s IS '%s'", view, sqltext.QuoteName(row[0].(string)), brokenMark)
	})
	_ = c.exec(ctx, strings.Join(marks, ";\n"))
}
