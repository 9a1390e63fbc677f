package ducklake

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// An Audit is what one version of the lake's catalog has that catproxy must not overlook.
// Most lakes have none of it. An Audit is never changed.
type Audit struct {
	// Clashes is set if two rows claim one name, one ID or one comment. DuckLake keeps one of them
	// by an order that SQL cannot see, so the metadata tables then do not tell what it shows.
	Clashes bool
	Extent
	// FileViews counts the views that may take their columns from outside the lake.
	FileViews int
	// Incomplete is set if the lake has too many views to be audited, so that anything may be hidden.
	Incomplete bool

	// ghosts are the IDs of tables that have a name but no columns, which DuckLake skips.
	// A rename that commits after the table's DROP leaves one.
	ghosts []string
	// relations are the tables and views that are named like catalog relations. These and macros
	// are in lower case.
	relations, macros []string
	// views has their names, and inViews the names that their queries use.
	views, inViews []string
}

// auditQuery takes the tables' prefix, the condition for live rows, the snapshot and the count of
// columns. DuckDB takes names for equal if they differ only in ASCII case.
const auditQuery = `WITH ghosts AS (
	SELECT table_id FROM %[1]sducklake_table AS t WHERE %[2]s
		AND NOT EXISTS (SELECT 1 FROM %[1]sducklake_column AS c WHERE c.table_id = t.table_id AND %[2]s)
), names AS (
	SELECT kind, id, parent, translate(name, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz') AS name FROM (
		SELECT 'relation' AS kind, table_id AS id, schema_id AS parent, table_name AS name FROM %[1]sducklake_table
			WHERE %[2]s AND table_id NOT IN (SELECT table_id FROM ghosts)
		UNION ALL SELECT 'relation', view_id, schema_id, view_name FROM %[1]sducklake_view WHERE %[2]s
		UNION ALL SELECT 'schema', schema_id, -1, schema_name FROM %[1]sducklake_schema WHERE %[2]s) AS spelt
)
SELECT 'snapshot' AS kind, (SELECT CAST(count(*) AS text) FROM %[1]sducklake_table WHERE %[2]s) AS detail
	FROM %[1]sducklake_snapshot WHERE snapshot_id = %[3]d
UNION ALL SELECT 'columns', CAST(%[4]s AS text)
UNION ALL SELECT 'ghost', CAST(table_id AS text) FROM ghosts
UNION ALL SELECT 'clash', '' FROM names GROUP BY parent, name HAVING count(*) > 1
UNION ALL SELECT 'clash', '' FROM names GROUP BY kind, id HAVING count(*) > 1
UNION ALL SELECT 'clash', '' FROM %[1]sducklake_tag WHERE %[2]s AND key = 'comment' GROUP BY object_id HAVING count(DISTINCT value) > 1
UNION ALL SELECT kind, name FROM names WHERE kind = 'relation' AND (name LIKE 'pg%%' OR name LIKE 'duckdb%%' OR name LIKE 'sqlite%%')
UNION ALL SELECT 'macro', lower(macro_name) FROM %[1]sducklake_macro WHERE %[2]s
UNION ALL SELECT 'view name', view_name FROM %[1]sducklake_view WHERE %[2]s
UNION ALL SELECT 'view', sql FROM %[1]sducklake_view WHERE %[2]s`

// Audit returns the statement whose result [ParseAudit] reads.
func (m Metadata) Audit(snapshot int64) string {
	return m.query(fmt.Sprintf(auditQuery, m.prefix(), liveAt(snapshot), snapshot, m.countColumns()))
}

// ParseAudit reads the result of [Metadata.Audit]. The error is [snapshotcache.ErrNoSnapshot] if
// the snapshot has expired, and may have taken rows with it.
func ParseAudit(result *wire.Result) (*Audit, error) {
	details := map[string][]string{}
	for _, row := range result.Text() {
		if len(row) != 2 {
			return nil, fmt.Errorf("a row of the audit has %d values, not 2", len(row))
		}
		details[row[0]] = append(details[row[0]], row[1])
	}
	if details["snapshot"] == nil {
		return nil, snapshotcache.ErrNoSnapshot
	}
	a := &Audit{Clashes: details["clash"] != nil, ghosts: details["ghost"], relations: details["relation"], macros: details["macro"], views: details["view name"]}
	for _, id := range a.ghosts { // They will be written into SQL.
		if _, err := strconv.ParseInt(id, 10, 64); err != nil {
			return nil, fmt.Errorf("read a table's ID: %w", err)
		}
	}
	extent, err := parseNumbers([][]string{slices.Concat(details["snapshot"], details["columns"])}, 2)
	if err != nil {
		return nil, err
	}
	a.Extent = Extent{Tables: int(extent[0]), Columns: int(extent[1])}
	names := map[string]bool{}
	for _, query := range details["view"] {
		if planner.ReadsFiles(query, a.macros) {
			a.FileViews++
		}
		for _, word := range sqltext.Split(query) {
			if word.Name != "" {
				names[strings.Clone(word.Name)] = true
			}
		}
	}
	a.inViews = slices.Collect(maps.Keys(names))
	return a, nil
}

// MayHaveView reports whether one of some sorted names, as the planner gives them, may be that of a view.
func (a *Audit) MayHaveView(names []string) bool {
	return a.Incomplete || slices.ContainsFunc(a.views, func(view string) bool { return mayBeAmong(view, names) })
}

// mayBeAmong allows for the planner's names being in lower case, and perhaps cut short.
func mayBeAmong(name string, sorted []string) bool {
	_, found := slices.BinarySearch(sorted, strings.ToLower(name))
	return found || len(name) >= sqltext.MaxName-utf8.UTFMax || strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

// ReachesViews reports whether a change may alter the columns of a view that it does not name.
func (a *Audit) ReachesViews(change *footprint.Change) bool {
	// A table function or a macro can read a table that the view's own text does not show.
	return a.FileViews > 0 || slices.ContainsFunc(a.inViews, func(name string) bool { return change.TouchesTable("", name) })
}

// Hides reports whether something in the lake may take the place of a relation or function that a
// statement uses, or that the catalog's views do.
func (a *Audit) Hides(reach *planner.Reach) bool {
	if a.Incomplete && len(reach.Hideable) > 0 {
		return true
	}
	return hidesRelation(a.relations, reach) || hidesFunction(a.macros, reach)
}

// builtInLists are the views of DuckDB's that its other catalog views name without a schema.
var builtInLists = strings.Fields(`duckdb_columns duckdb_constraints duckdb_databases duckdb_indexes duckdb_schemas
	duckdb_tables duckdb_types duckdb_views`)

func hidesRelation(relations []string, reach *planner.Reach) bool {
	return overlap(relations, reach.Hideable) || overlap(relations, builtInLists)
}

func hidesFunction(macros []string, reach *planner.Reach) bool {
	return overlap(macros, reach.Calls) || slices.ContainsFunc(macros, listsCatalog)
}

func listsCatalog(function string) bool { return strings.HasPrefix(function, "duckdb_") }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// Size returns an estimate of the bytes that a keeps alive.
func (a *Audit) Size() int {
	const fixed, perName = 96, 32
	size := fixed
	for _, name := range slices.Concat(a.ghosts, a.relations, a.macros, a.views, a.inViews) {
		size += perName + len(name)
	}
	return size
}
