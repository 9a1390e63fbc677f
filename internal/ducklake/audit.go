package ducklake

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/snapshotcache"
)

// An Audit describes one version of the lake's catalog. It has the lake's size, and the unusual things in it that
// would make catproxy's answers wrong if they were overlooked. Connections share an Audit, so it must not be
// changed once it is made.
type Audit struct {
	// Clashes is set if two rows of the metadata claim the same name or ID, or give one object different comments.
	// DuckLake keeps one of them, by an order that SQL cannot see. The metadata tables then do not tell what
	// DuckLake shows.
	Clashes bool
	// Tables counts those in the lake.
	Tables int
	// FileViews counts the views that may take their columns from outside the lake, for example from a file.
	// Their columns can change without any DDL.
	FileViews int
	// Incomplete is set by a caller that could not read the audit, because the lake's views were too large. Any
	// name may then be a view's, and any catalog relation may be hidden by a table.
	Incomplete bool

	// ghosts are the IDs of tables that have a name but no columns, which DuckLake skips. Such a row is left
	// behind when a table's rename commits after another connection has dropped the table.
	ghosts []string
	// relations are the names of the tables and views that are named like catalog relations, with ASCII letters
	// in lower case.
	relations []string
	// macros are the names of the lake's macros, in lower case.
	macros []string
	// views are the names of the lake's views, as they are stored.
	views []string
	// usedByViews has every word of the views' queries that could be a table's name, in lower case.
	usedByViews []string
}

// ParseAudit reads the result of [Metadata.Audit]. The error is [snapshotcache.ErrNoSnapshot] if the snapshot has
// expired, since rows that it could see may then have been deleted.
func ParseAudit(result *wire.Result) (*Audit, error) {
	details, err := detailsByKind(result.Text())
	if err != nil {
		return nil, err
	}
	if details["snapshot"] == nil {
		return nil, snapshotcache.ErrNoSnapshot
	}
	// The ghosts' IDs will be written into SQL without quotes, so they have to be numbers.
	for _, id := range details["ghost"] {
		if _, err := strconv.ParseInt(id, 10, 64); err != nil {
			return nil, fmt.Errorf("read a table's ID: %w", err)
		}
	}
	n, err := parseNumbers([][]string{details["snapshot"]}, 1)
	if err != nil {
		return nil, err
	}
	viewQueries := details["view"]
	return &Audit{
		Clashes:     details["clash"] != nil,
		Tables:      int(n[0]),
		FileViews:   countFileViews(viewQueries, details["macro"]),
		ghosts:      details["ghost"],
		relations:   details["relation"],
		macros:      details["macro"],
		views:       details["view name"],
		usedByViews: namesIn(viewQueries),
	}, nil
}

// detailsByKind groups the rows of an audit: it maps each kind to the details of the rows of that kind.
func detailsByKind(rows [][]string) (map[string][]string, error) {
	details := map[string][]string{}
	for _, row := range rows {
		if len(row) != 2 {
			return nil, fmt.Errorf("a row of the audit has %d values, not 2", len(row))
		}
		kind := row[0]
		details[kind] = append(details[kind], row[1])
	}
	return details, nil
}

// countFileViews counts the views' queries that may take their columns from outside the lake. A call of one of
// the lake's macros counts too, since a macro can read anything.
func countFileViews(queries, macros []string) int {
	count := 0
	for _, query := range queries {
		if planner.ReadsFiles(query, macros) {
			count++
		}
	}
	return count
}

// namesIn returns each identifier and keyword that occurs in the queries, once and in lower case.
func namesIn(queries []string) []string {
	names := map[string]bool{}
	for _, query := range queries {
		for _, word := range sqltext.Split(query) {
			if word.Name != "" {
				names[strings.Clone(word.Name)] = true
			}
		}
	}
	return slices.Collect(maps.Keys(names))
}

// MayHaveView reports whether the lake may have a view with one of the names. They must be sorted and in lower
// case, as in [planner.Reach.UserRelations].
func (a *Audit) MayHaveView(names []string) bool {
	if a.Incomplete {
		return true
	}
	return slices.ContainsFunc(a.views, func(view string) bool { return mayBeAmong(view, names) })
}

// ReachesViews reports whether DDL may alter the columns of a view without naming that view, by changing a table
// that the view reads.
func (a *Audit) ReachesViews(change *footprint.Change) bool {
	if a.FileViews > 0 {
		// Through a table function or a macro, such a view can read a table that its own text does not name.
		return true
	}
	const anySchema = ""
	return slices.ContainsFunc(a.usedByViews, func(name string) bool { return change.TouchesTable(anySchema, name) })
}

// Hides reports whether a table, view or macro in the lake may take the place of a catalog relation or function.
// It considers those that the statement names, and DuckDB's lists on which the catalog views are built.
func (a *Audit) Hides(reach *planner.Reach) bool {
	if a.Incomplete && len(reach.Hideable) > 0 {
		return true
	}
	return hidesRelation(a.relations, reach) || hidesFunction(a.macros, reach)
}

// Size returns an estimate of the bytes that the audit keeps alive.
func (a *Audit) Size() int {
	const (
		fixed   = 96
		perName = 32
	)
	size := fixed
	for _, name := range slices.Concat(a.ghosts, a.relations, a.macros, a.views, a.usedByViews) {
		size += perName + len(name)
	}
	return size
}
