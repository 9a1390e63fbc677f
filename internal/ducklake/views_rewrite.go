package ducklake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// This file makes [Views] out of the definitions that a survey has read.

// definitions has those findings of a survey from which [Views] are made. All names in it are in lower case.
type definitions struct {
	// views maps the full name of each catalog view to its CREATE statement.
	views map[string]string
	// relations has the names of the tables and views in memory.main.
	relations map[string]bool
	// macros has the names of the macros in memory.main.
	macros map[string]bool
	// toRegclass is the definition of duckgres's macro to_regclass: its parameter, a space, and its expression.
	toRegclass string
	// translated has the columns of [askTranslations] as duckgres has translated them.
	translated string
}

func newDefinitions() definitions {
	return definitions{
		views:     map[string]string{},
		relations: map[string]bool{},
		macros:    map[string]bool{},
	}
}

// A viewMaker holds the state of [newViews] while that rewrites one view after another.
type viewMaker struct {
	found definitions
	made  *Views
	// visited has the full names of the views that have been begun. It keeps a view from being rewritten twice, and
	// ends the recursion if a definition seems to name its own view.
	visited map[string]bool
}

// newViews rewrites each view that is built on duckdb_tables(), and works out which of them each spelling stands for.
func newViews(found definitions) *Views {
	m := viewMaker{
		found: found,
		made: &Views{
			byName:     map[string]*view{},
			bySpelling: map[string]replacement{},
			inMemory:   found.relations,
		},
		visited: map[string]bool{},
	}
	// The WITH queries are numbered as they are made. Sorting gives them the same numbers on every instance.
	for _, fullName := range slices.Sorted(maps.Keys(found.views)) {
		m.makeView(fullName)
	}
	m.addSpellings()
	return m.made
}

// viewDefinition matches a CREATE VIEW statement as DuckDB prints it, and captures the view's query.
var viewDefinition = regexp.MustCompile(`(?s)^CREATE (?:TEMP )?VIEW [\w."]+ AS (.*);\s*$`)

// makeView rewrites the view with a full name, unless that has been done before, and returns it. It returns nil if
// there is no such view, if its definition is not understood, or if it is not built on duckdb_tables().
func (m viewMaker) makeView(fullName string) *view {
	if m.visited[fullName] {
		return m.made.byName[fullName]
	}
	m.visited[fullName] = true

	definition := viewDefinition.FindStringSubmatch(m.found.views[fullName])
	if definition == nil {
		return nil
	}
	home := fullName[:strings.LastIndexByte(fullName, '.')+1]
	query, needs := m.rewrite(definition[1], home)
	if len(needs) == 0 {
		return nil
	}
	withName := fmt.Sprint("catproxy_view", len(m.made.byName))
	v := &view{
		name:       strings.TrimPrefix(fullName, home),
		withName:   withName,
		query:      query,
		withQuery:  hiddenWithQuery(withName, "NOT MATERIALIZED", query),
		needs:      needs,
		isDuckgres: home == inMemoryMain,
	}
	m.made.byName[fullName] = v
	return v
}

// rewrite changes a view's query so that it can stand in a client's statement. home is the view's catalog and schema,
// with a final dot.
//
// duckdb_tables() and the views that are built on it become the names of WITH queries, and are returned in needs. Other
// objects that the query finds without a schema get their full names, since a client's search path may not lead there.
func (m viewMaker) rewrite(sql, home string) (rewritten string, needs []*view) {
	var edits []sqltext.Edit
	for _, ref := range referencesIn(sql) {
		read := m.makeViewReadBy(ref, home)
		if read != nil {
			edit := sqltext.Edit{Start: ref.start, End: ref.end, Text: read.withName}
			if ref.isCall {
				edit.End = ref.callEnd
			}
			edits = append(edits, edit)
			needs = addViews(needs, read.needsAndItself())
		} else if qualified, ok := m.qualify(ref, home); ok {
			edits = append(edits, sqltext.Edit{Start: ref.start, End: ref.end, Text: qualified})
		}
	}
	return sqltext.Splice(sql, edits), needs
}

// makeViewReadBy returns the rewritten view that a reference reads, and makes it first if need be. It returns
// [listOfTables] for a call of duckdb_tables(), and nil for anything that is not built on that.
func (m viewMaker) makeViewReadBy(ref reference, home string) *view {
	switch {
	case ref.isCall && strings.TrimPrefix(ref.name, inSystemMain) == listOfTables.name:
		return listOfTables
	case !ref.isCall && (ref.followsFrom || ref.followsComma):
		return m.makeView(fullNameFrom(home, ref.name))
	default:
		return nil
	}
}

// qualify returns the full name to write in the place of a reference, if that is to a macro or relation in memory.main,
// or to one of DuckDB's views such as duckdb_columns. It reports false if the reference can stay as it is.
func (m viewMaker) qualify(ref reference, home string) (qualified string, ok bool) {
	isRelation := !ref.isCall && ref.followsFrom
	bareName, isInMemory := strings.CutPrefix(fullNameFrom(home, ref.name), inMemoryMain)
	if isInMemory {
		isMemoryMacro := ref.isCall && m.found.macros[bareName]
		isMemoryRelation := isRelation && m.found.relations[bareName]
		if isMemoryMacro || isMemoryRelation {
			return inMemoryMain + sqltext.QuoteName(bareName), true
		}
	}
	if isRelation && isNamedLikeDuckDBList(ref.name) {
		return inSystemMain + ref.name, true
	}
	return "", false
}

// A reference is a name in a view's query, with or without a schema. It may be a relation, a function, a column or just
// a keyword. The query is not parsed, so only the tokens around the name tell which.
type reference struct {
	// name is the whole name in lower case, with dots between its parts.
	name string
	// start and end are the name's byte offsets in the query.
	start, end int
	// followsFrom is set after FROM or JOIN, where a name is taken for a relation's.
	followsFrom bool
	// followsComma is set after a comma, where a name may be a relation's or a column's.
	followsComma bool
	// isCall is set if an opening parenthesis follows the name.
	isCall bool
	// callEnd is the offset after the closing parenthesis, provided that this is a call without arguments.
	callEnd int
}

// referencesIn returns the names in a query, in order. It skips the query's first word, which has nothing before it and
// is a keyword such as SELECT.
func referencesIn(sql string) []reference {
	var references []reference
	words := sqltext.Split(sql)
	for i := 1; i < len(words); {
		length := words[i:].NameLength()
		if length == 0 {
			i++
			continue
		}
		before := words[i-1]
		after := words[i+length:]
		ref := reference{
			name:         words[i:].Name(),
			start:        words[i].Start,
			end:          words[i+length-1].End,
			followsFrom:  before.Is("from") || before.Is("join"),
			followsComma: before.Symbol == ',',
			isCall:       len(after) > 1 && after[0].Symbol == '(',
		}
		if ref.isCall {
			ref.callEnd = after[1].End
		}
		references = append(references, ref)
		i += length
	}
	return references
}
