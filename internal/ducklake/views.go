package ducklake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/sqltext"
)

// Views are those of one DuckDB instance that are built on duckdb_tables(), rewritten to read
// another list of tables. They come from the instance's own definitions, so they hold for any
// release of duckgres. A Views is never changed.
type Views struct {
	// byName has them by catalog, schema and name.
	byName map[string]*view
	// bySpelling says what each of a statement's spellings comes to.
	bySpelling map[string]replacement
	// inMemory has the names of all relations in memory.main.
	inMemory map[string]bool
}

// A view is one WITH query of a rewritten statement.
type view struct {
	// name is the view's own, without its schema. withName is that of the WITH query.
	name, withName string
	// query is in DuckDB's syntax, and hidden is the whole WITH query in PostgreSQL's.
	query, hidden string
	// needs has the other views that it reads, each after those that it needs itself.
	needs []*view
	// isDuckgres is set for one in the memory catalog.
	isDuckgres bool
}

// A replacement is what takes the place of a [planner.Mention].
type replacement struct {
	// relation is set for a relation. For a lookup, around has the text between the uses of its argument.
	relation *view
	around   []string
	needs    []*view
}

// listOfTables stands for duckdb_tables() itself. Its query is the light source.
var listOfTables = &view{name: "duckdb_tables", withName: "catproxy_tables"}

const inMemoryMain, inSystemMain = "memory.main.", "system.main."

// definitions are what a survey has found for [Views].
type definitions struct {
	// views has their CREATE statements, by catalog, schema and name. All names are in lower case.
	views map[string]string
	// relations and macros are the names in memory.main.
	relations, macros map[string]bool
	// toRegclass is that macro's parameter, a space, and its expression.
	toRegclass string
	// translated is what duckgres has made of askTranslations.
	translated string
}

func newDefinitions() definitions {
	return definitions{views: map[string]string{}, relations: map[string]bool{}, macros: map[string]bool{}}
}

// askTranslations is a WITH query that nothing reads, and that DuckDB therefore does not even bind.
// It has each spelling once. In current_query(), a survey sees what duckgres has translated them into.
var askTranslations = func() string {
	relations, expressions := planner.Spellings()
	for _, relation := range relations {
		expressions = append(expressions, "(SELECT 1 FROM "+relation+")")
	}
	expressions = append(expressions, "1 AS catproxy_asked")
	return "catproxy_asked AS (SELECT " + strings.Join(expressions, afterSpelling) + ")"
}()

const (
	afterSpelling = " AS catproxy_spelling, "
	// readTranslations is the expression for [definitions.translated].
	readTranslations = `regexp_extract(current_query(), 'catproxy_asked AS [(]SELECT (.*?)1 AS catproxy_asked', 1)`
)

var (
	viewDefinition   = regexp.MustCompile(`(?s)^CREATE (?:TEMP )?VIEW [\w."]+ AS (.*);\s*$`)
	askedRelation    = regexp.MustCompile(`^\(SELECT 1 FROM ([\w."]+)\)$`)
	callOfToRegclass = regexp.MustCompile(`^(memory\.main\.)?to_regclass\('` + planner.LookupArgument + `'\)$`)
	lookupArgument   = regexp.MustCompile(`'?` + planner.LookupArgument + `'?`)
)

// A viewMaker makes Views. Whatever it does not understand it leaves out, and a statement that needs that then scans.
type viewMaker struct {
	definitions
	*Views
	visited map[string]bool
}

func newViews(found definitions) *Views {
	m := viewMaker{
		definitions: found,
		Views: &Views{
			byName:     map[string]*view{},
			bySpelling: map[string]replacement{},
			inMemory:   found.relations,
		},
		visited: map[string]bool{},
	}
	for _, name := range slices.Sorted(maps.Keys(found.views)) {
		m.view(name)
	}
	relations, lookups := planner.Spellings()
	translated := strings.Split(found.translated, afterSpelling)
	if len(translated) != len(lookups)+len(relations)+1 {
		return m.Views
	}
	for i, spelling := range lookups {
		m.bySpelling[spelling] = m.lookup(translated[i])
	}
	for i, spelling := range relations {
		var relation *view
		if name := askedRelation.FindStringSubmatch(translated[len(lookups)+i]); name != nil {
			relation = m.inSearchPath(sqltext.Split(name[1]).Name())
		}
		m.bySpelling[spelling] = replacementBy(relation)
	}
	return m.Views
}

func replacementBy(relation *view) replacement {
	if relation == nil {
		return replacement{}
	}
	return replacement{relation: relation, needs: append(slices.Clone(relation.needs), relation)}
}

// view returns the one with a full name, or nil if it does not read the list of tables.
func (m viewMaker) view(fullName string) *view {
	if m.visited[fullName] {
		return m.byName[fullName]
	}
	m.visited[fullName] = true
	definition := viewDefinition.FindStringSubmatch(m.views[fullName])
	if definition == nil {
		return nil
	}
	home := fullName[:strings.LastIndexByte(fullName, '.')+1]
	query, needs := m.rewrite(definition[1], home)
	if len(needs) == 0 {
		return nil
	}
	v := &view{
		name:       strings.TrimPrefix(fullName, home),
		withName:   fmt.Sprint("catproxy_view", len(m.byName)),
		query:      query,
		needs:      needs,
		isDuckgres: home == inMemoryMain,
	}
	v.hidden = hiddenWithQuery(v.withName, "NOT MATERIALIZED", query)
	m.byName[fullName] = v
	return v
}

// rewrite returns a definition as it has to read outside its home, which is a catalog and schema with a
// final dot. It names WITH queries in the place of duckdb_tables() and the views over that, and returns those.
func (m viewMaker) rewrite(sql, home string) (rewritten string, needs []*view) {
	var edits []sqltext.Edit
	words := sqltext.Split(sql)
	for i := 1; i < len(words); i++ {
		length := words[i:].NameLength()
		if length == 0 {
			continue
		}
		name, before, after := words[i:].Name(), words[i-1], words[i+length:]
		edit := sqltext.Edit{Start: words[i].Start, End: words[i+length-1].End}
		i += length - 1
		isCall := len(after) > 1 && after[0].Symbol == '('
		isInFrom := before.Is("from") || before.Is("join")
		fullName := inHome(name, home)
		bareName, isInMemory := strings.CutPrefix(fullName, inMemoryMain)

		var read *view
		switch {
		case isCall && strings.TrimPrefix(name, inSystemMain) == listOfTables.name:
			read, edit.End = listOfTables, after[1].End
		case !isCall && (isInFrom || before.Symbol == ','):
			read = m.view(fullName)
		}
		switch {
		case read != nil:
			edit.Text = read.withName
			needs = addViews(needs, replacementBy(read).needs)
		case isInMemory && (isCall && m.macros[bareName] || !isCall && isInFrom && m.relations[bareName]):
			edit.Text = inMemoryMain + sqltext.QuoteName(bareName)
		case !isCall && isInFrom && strings.HasPrefix(name, "duckdb_"):
			edit.Text = inSystemMain + name
		default:
			continue
		}
		edits = append(edits, edit)
	}
	return sqltext.Splice(sql, edits), needs
}

// inHome returns the full name of what a definition names, if that is in its home or among DuckDB's own.
func inHome(name, home string) string {
	parts := strings.Split(name, ".")
	switch {
	case len(parts) == 1 && strings.HasPrefix(name, "duckdb_"):
		return inSystemMain + name
	case len(parts) == 1:
		return home + name
	case len(parts) == 2 && parts[0] == "main":
		homeCatalog, _, _ := strings.Cut(home, ".")
		return homeCatalog + "." + name
	case len(parts) == 2:
		return "system." + name
	}
	return name
}

// addViews appends those of more that views lacks.
func addViews(views, more []*view) []*view {
	for _, v := range more {
		if !slices.Contains(views, v) {
			views = append(views, v)
		}
	}
	return views
}

// lookup returns the replacement for an expression that duckgres has made of a lookup.
func (m viewMaker) lookup(translated string) replacement {
	if callOfToRegclass.MatchString(translated) {
		parameter, expression, _ := strings.Cut(m.toRegclass, " ")
		var uses []sqltext.Edit
		for _, w := range sqltext.Split(expression) {
			if w.IsName() && w.Name == parameter {
				uses = append(uses, sqltext.Edit{Start: w.Start, End: w.End, Text: planner.LookupArgument})
			}
		}
		translated = sqltext.Splice(expression, uses)
	}
	expression, needs := m.rewrite(translated, inMemoryMain)
	// It goes into the client's own text, which has to stay in PostgreSQL's grammar.
	if len(needs) == 0 || planner.Parse("SELECT "+expression).Reach.Moves {
		return replacement{}
	}
	return replacement{around: lookupArgument.Split(expression, -1), needs: needs}
}

// inSearchPath returns the view that a name means in a statement, or nil if that is none of them or is in doubt.
func (v *Views) inSearchPath(name string) *view {
	switch parts := strings.Count(name, ".") + 1; {
	case name == "duckdb_tables()", name == inSystemMain+"duckdb_tables()":
		return listOfTables
	case parts == 1 && v.inMemory[name]: // Whether that one comes first depends on the search path.
		return nil
	case parts == 1 && v.byName[inSystemMain+name] != nil:
		return v.byName[inSystemMain+name]
	case parts == 1:
		return v.byName["system.pg_catalog."+name]
	}
	return v.byName[inHome(name, inSystemMain)]
}

// size returns an estimate of the bytes that v keeps alive.
func (v *Views) size() int {
	const perEntry = 256
	size := perEntry * (len(v.byName) + len(v.bySpelling) + len(v.inMemory)/4)
	for _, one := range v.byName {
		size += len(one.query) + len(one.hidden)
	}
	return size
}
