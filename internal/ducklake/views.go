package ducklake

import (
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
)

// Views has those catalog views of one DuckDB instance that are built on duckdb_tables(), rewritten to read a light
// source instead. They are made from the instance's own definitions, so they follow its release of duckgres. A view
// whose definition is not understood is left out, and a statement that needs it cannot be inlined.
//
// Nothing changes a Views once it is made, so connections can share it.
type Views struct {
	// byName has the views by their full names in lower case, such as memory.main.pg_class_full.
	byName map[string]*view
	// bySpelling has the replacement for each of [planner.Spellings], such as pg_catalog.pg_class. It follows from what
	// duckgres was seen to translate that spelling into.
	bySpelling map[string]replacement
	// inMemory has the names of all tables and views in memory.main, in lower case.
	inMemory map[string]bool
}

// A view is a catalog view that has been rewritten as a WITH query.
type view struct {
	// name is the view's own name, without its catalog and schema.
	name string
	// withName is the name of the WITH query, such as catproxy_view0.
	withName string
	// query is the view's rewritten query, in DuckDB's syntax.
	query string
	// withQuery is the whole WITH query, as it goes into a statement. It is in PostgreSQL's syntax, and has query in
	// hexadecimal.
	withQuery string
	// needs has the other views that this one reads, directly or not. Each comes after the views that it reads itself.
	needs []*view
	// isDuckgres is set for a view in memory.main, where duckgres keeps its own. The other views are DuckDB's.
	isDuckgres bool
}

// listOfTables stands for duckdb_tables() itself among the views that another one needs. It has no query of its own,
// since each statement brings its own light source.
var listOfTables = &view{name: "duckdb_tables", withName: "catproxy_tables"}

// A replacement takes the place of a [planner.Mention] in a client's statement. A mention is either a relation, such as
// pg_class, or a lookup, such as 'orders'::regclass. The zero value means that no replacement is known.
type replacement struct {
	// relation is the view that replaces a relation. It is nil for a lookup.
	relation *view
	// aroundArgument is the expression that replaces a lookup, split at each place where the lookup's argument goes.
	aroundArgument []string
	// needs has the views that the statement must then define. Each comes after the views that it reads.
	needs []*view
}

func (r replacement) isKnown() bool {
	return len(r.needs) > 0
}

// replacementBy returns the replacement that reads a view, or the zero replacement if the view is nil.
func replacementBy(relation *view) replacement {
	if relation == nil {
		return replacement{}
	}
	return replacement{relation: relation, needs: relation.needsAndItself()}
}

// needsAndItself returns all the views that a statement must define in order to read this one, in a valid order.
func (v *view) needsAndItself() []*view {
	return append(slices.Clone(v.needs), v)
}

// addViews appends to views those of more that it does not yet have, and keeps their order.
func addViews(views, more []*view) []*view {
	for _, v := range more {
		if !slices.Contains(views, v) {
			views = append(views, v)
		}
	}
	return views
}

// Unknown returns those of the four main catalog relations that cannot be read over a light source on this instance,
// because their translation or their definition was not understood.
func (v *Views) Unknown() (unknown []planner.Source) {
	for _, source := range []planner.Source{planner.Tables, planner.PGTables, planner.PGClass, planner.PGNamespace} {
		if v.bySpelling[string(source)].relation == nil {
			unknown = append(unknown, source)
		}
	}
	return unknown
}

// These prefixes turn an object's name into its full name. duckgres keeps its views and macros in memory.main, and
// DuckDB keeps its own in the catalog system.
const (
	inMemoryMain      = "memory.main."
	inSystemMain      = "system.main."
	inSystemPGCatalog = "system.pg_catalog."
)

// inSearchPath returns the view that DuckDB finds under a name in a client's statement. It returns nil if that is not
// one of these views, or if it depends on the session's search path.
func (v *Views) inSearchPath(name string) *view {
	if name == "duckdb_tables()" || name == inSystemMain+"duckdb_tables()" {
		return listOfTables
	}
	if strings.Contains(name, ".") {
		return v.byName[fullNameFrom(inSystemMain, name)]
	}
	if v.inMemory[name] {
		// The search path decides whether memory.main's relation or DuckDB's own of that name comes first.
		return nil
	}
	found := v.byName[inSystemMain+name]
	if found != nil {
		return found
	}
	return v.byName[inSystemPGCatalog+name]
}

// fullNameFrom returns the full name that a name would have in the definition of a view, supposing that it means an
// object beside that view or one of DuckDB's own. home is the view's catalog and schema, with a final dot.
func fullNameFrom(home, name string) string {
	parts := strings.Split(name, ".")
	switch {
	case len(parts) == 1 && isNamedLikeDuckDBList(name):
		return inSystemMain + name
	case len(parts) == 1:
		return home + name
	case len(parts) == 2 && parts[0] == "main":
		homeCatalog, _, _ := strings.Cut(home, ".")
		return homeCatalog + "." + name
	case len(parts) == 2: // The schemas pg_catalog and information_schema are in the catalog system.
		return "system." + name
	default:
		return name
	}
}

// size returns an estimate of the bytes that the views keep alive.
func (v *Views) size() int {
	const perEntry = 256
	// A name in inMemory takes about a quarter of the room of the other entries.
	size := perEntry * (len(v.byName) + len(v.bySpelling) + len(v.inMemory)/4)
	for _, one := range v.byName {
		size += len(one.query) + len(one.withQuery)
	}
	return size
}
