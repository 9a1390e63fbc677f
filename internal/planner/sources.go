package planner

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Source is a catalog relation that makes duckgres fetch the statistics of every table, although the names
// in the lake are enough to build it. A subquery that builds it from those names is called a stand-in.
type Source string

// The sources.
const (
	Tables      Source = "information_schema.tables"
	PGTables    Source = "pg_catalog.pg_tables"
	PGClass     Source = "pg_catalog.pg_class"
	PGNamespace Source = "pg_catalog.pg_namespace"
)

// standInColumns has, for each Source, the columns that follow from the lake's names alone. nil stands for all
// columns. A statement that reads no others gives the same rows over a stand-in.
var standInColumns = map[Source]map[string]bool{
	Tables:      nil,
	PGTables:    nil,
	PGClass:     wordSet(`relname relnamespace relkind relowner relam relpersistence relispartition`),
	PGNamespace: wordSet(`oid nspname nspowner`),
}

// keyColumns has the columns that a plan with KeysOnly may read.
var keyColumns = map[Source]map[string]bool{
	Tables:   wordSet(`table_catalog table_schema table_name table_type`),
	PGTables: wordSet(`schemaname tablename`),
}

// companionRelations are the relations that a statement may read beside a stand-in. duckgres reads them without
// fetching statistics, and they hold no OID of the lake's that would have to match the stand-in's.
var companionRelations = wordSet(`information_schema.columns information_schema.views information_schema.schemata
	pg_catalog.pg_views pg_catalog.pg_matviews pg_catalog.pg_am`)

// A sourceUse says how a statement uses the Sources.
type sourceUse struct {
	// sources are the occurrences that are a Source.
	sources []occurrence
	// namesOnly is set if the statement reads nothing but the standInColumns of Sources.
	namesOnly bool
	// keysOnly is set if the statement reads no columns of its Sources but the keyColumns.
	keysOnly bool
	// isReplaceable is set if the statement gives the same answer over stand-ins.
	isReplaceable bool
}

func sourceUseOf(f *facts) sourceUse {
	use := sourceUse{
		namesOnly: !f.findsObjects,
		keysOnly:  true,
		// A stand-in's OIDs are made up, so they match no object that the server finds. And whether a conversion
		// meets a bad value depends on the order of the filters, which a stand-in may change.
		isReplaceable: !f.findsObjects && !f.usesOIDs && !f.converts,
	}
	for _, o := range f.occurrences {
		if !o.isSource() {
			use.namesOnly = false
			if !companionRelations[o.relation] {
				use.isReplaceable = false
			}
			continue
		}

		use.sources = append(use.sources, o)
		supplied := standInColumns[Source(o.relation)]
		if supplied != nil && !o.readsOnly(supplied) {
			use.namesOnly = false
			use.isReplaceable = false
		}
		keys := keyColumns[Source(o.relation)]
		if keys == nil || !o.readsOnly(keys) {
			use.keysOnly = false
		}
	}
	return use
}

// isSource reports whether the occurrence is duckgres's own view of a Source, written without ONLY.
func (o occurrence) isSource() bool {
	_, isListed := standInColumns[Source(o.relation)]
	return isListed && o.node.Inh && !o.untranslated
}

// readsOnly reports whether the statement reads no columns of the occurrence but the given ones.
func (o occurrence) readsOnly(columns map[string]bool) bool {
	return !o.readsAll && !slices.ContainsFunc(o.reads, func(name string) bool { return !columns[name] })
}

// A sourcePlace is the part of a statement's text that names a Source.
type sourcePlace struct {
	source     Source
	start, end int
	// alias is the name that the stand-in has to be given. It is empty if the text has an alias already.
	alias string
}

// places returns where the text names its Sources, from left to right. It is nil if stand-ins cannot replace
// all of them.
func (use sourceUse) places(words sqltext.Words) []sourcePlace {
	if !use.isReplaceable {
		return nil
	}
	var places []sourcePlace
	for _, o := range use.sources {
		first := wordAt(words, o.location)
		end := first + words[first:].NameLength()
		if first == 0 || end == first {
			return nil
		}
		// In "TABLE pg_tables" and "FROM pg_tables *", the grammar allows no subquery in the place of the name.
		if words[first-1].Is("table") || hasSymbolAt(words, end, '*') {
			return nil
		}
		place := sourcePlace{source: Source(o.relation), start: words[first].Start, end: words[end-1].End}
		if !o.hasAlias {
			place.alias = o.name
		}
		places = append(places, place)
	}
	slices.SortFunc(places, func(a, b sourcePlace) int { return a.start - b.start })
	return places
}

// Sources returns the relations that [Plan.Substitute] replaces, in the order of the text. There are none unless
// the statement gives the same rows over stand-ins. It may still fail over them, unless the plan says CannotFail.
func (p *Plan) Sources() []Source {
	sources := make([]Source, len(p.sources))
	for i, place := range p.sources {
		sources[i] = place.source
	}
	return sources
}

// OnlySource returns the statement's relation, if it has only one and that is a Source.
func (p *Plan) OnlySource() (Source, bool) {
	if len(p.sources) != 1 || !p.NamesOnly {
		return "", false
	}
	return p.sources[0].source, true
}

var beginsWithSelect = regexp.MustCompile(`(?i)^select\b`)

// Substitute returns the statement with each of its Sources replaced by the query that standIn gives for it.
// Everything else stays the client's own text, so the upstream still evaluates its conditions, casts, order
// and limit.
func (p *Plan) Substitute(standIn func(Source) string) string {
	// With several places, each stand-in becomes a WITH query, so that it runs once however often it is used.
	// A WITH clause can only be put in front of a text that begins with SELECT.
	usesWith := len(p.sources) > 1 && beginsWithSelect.MatchString(p.SQL)
	var withQueries []string
	subqueries := map[Source]string{}
	for _, place := range p.sources {
		if subqueries[place.source] != "" {
			continue
		}
		subquery := standIn(place.source)
		if usesWith {
			name := fmt.Sprint("catproxy_source", len(withQueries))
			withQueries = append(withQueries, name+" AS MATERIALIZED ("+subquery+")")
			subquery = "SELECT * FROM " + name
		}
		subqueries[place.source] = subquery
	}

	edits := make([]sqltext.Edit, len(p.sources))
	for i, place := range p.sources {
		text := "(" + subqueries[place.source] + ")"
		if place.alias != "" {
			text += " AS " + place.alias
		}
		edits[i] = sqltext.Edit{Start: place.start, End: place.end, Text: text}
	}
	sql := sqltext.Splice(p.SQL, edits)
	if usesWith {
		return "WITH " + strings.Join(withQueries, ", ") + " " + sql
	}
	return sql
}
