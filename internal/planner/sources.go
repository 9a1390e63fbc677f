package planner

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Source is a catalog relation that makes duckgres fetch the statistics of
// every table, although the names in the lake are enough to build it.
type Source string

// The sources.
const (
	Tables      Source = "information_schema.tables"
	PGTables    Source = "pg_catalog.pg_tables"
	PGClass     Source = "pg_catalog.pg_class"
	PGNamespace Source = "pg_catalog.pg_namespace"
)

// sourceColumns lists the columns of each source that follow from the lake's names alone; nil means
// all. A statement that reads no others is NamesOnly, and gives the same rows over a stand-in.
var sourceColumns = map[Source]map[string]bool{
	Tables:      nil,
	PGTables:    nil,
	PGClass:     wordSet(`relname relnamespace relkind relowner relam relpersistence relispartition`),
	PGNamespace: wordSet(`oid nspname nspowner`),
}

// keyColumns lists the columns that a plan with KeysOnly may read.
var keyColumns = map[Source]map[string]bool{
	Tables:   wordSet(`table_catalog table_schema table_name table_type`),
	PGTables: wordSet(`schemaname tablename`),
}

// companions may stand beside a source in a probe: duckgres reads them without
// statistics, and they hold no OID of the lake's.
var companions = wordSet(`information_schema.columns information_schema.views information_schema.schemata
	pg_catalog.pg_views pg_catalog.pg_matviews pg_catalog.pg_am`)

// A sourceUse says how a statement reads its relations.
type sourceUse struct {
	sources []instance
	// namesOnly and keysOnly are as in a Plan. With replaceable, it gives the same answer over stand-ins.
	namesOnly, keysOnly, replaceable bool
}

func sourceUseOf(f *facts) sourceUse {
	// No stand-in shares the OID of an object that the server finds. Whether a conversion meets a
	// bad value depends on the order of filters, which a stand-in need not keep.
	u := sourceUse{namesOnly: !f.findsObjects, keysOnly: true, replaceable: !f.findsObjects && !f.converts && !f.usesOIDs}
	for _, in := range f.instances {
		supplied, isSource := sourceColumns[Source(in.relation)]
		if !isSource || !in.node.Inh || in.unmapped {
			u.namesOnly, u.replaceable = false, u.replaceable && companions[in.relation]
			continue
		}
		readsOnly := func(columns map[string]bool) bool {
			return !in.whole && !slices.ContainsFunc(in.reads, func(name string) bool { return !columns[name] })
		}
		if supplied != nil && !readsOnly(supplied) {
			u.namesOnly, u.replaceable = false, false
		}
		keys := keyColumns[Source(in.relation)]
		u.sources, u.keysOnly = append(u.sources, in), u.keysOnly && keys != nil && readsOnly(keys)
	}
	return u
}

// A sourceRef is the place where a statement names a Source.
type sourceRef struct {
	source     Source
	start, end int
	alias      string // is the name to give a stand-in, unless an alias follows
}

// locate returns the places of the sources in order, or nil if one cannot be replaced.
func (u sourceUse) locate(words sqltext.Words) (refs []sourceRef) {
	for _, in := range u.sources {
		i := wordAt(words, in.node.Location)
		n := words[i:].NameLength()
		// Neither "TABLE name" nor "name *" takes a subquery.
		if !u.replaceable || n == 0 || i == 0 || words[i-1].Is("table") || i+n < len(words) && words[i+n].Symbol == '*' {
			return nil
		}
		ref := sourceRef{source: Source(in.relation), start: words[i].Start, end: words[i+n-1].End}
		if in.node.Alias == nil {
			ref.alias = in.name
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, func(a, b sourceRef) int { return a.start - b.start })
	return refs
}

// Sources returns those that [Plan.Substitute] replaces, in order. There are none unless that gives a
// statement with the same rows. If the plan is not one that CannotFail, that statement may fail.
func (p *Plan) Sources() []Source {
	sources := make([]Source, len(p.sources))
	for i, ref := range p.sources {
		sources[i] = ref.source
	}
	return sources
}

// OnlySource returns the statement's relation if it has just one, a Source.
func (p *Plan) OnlySource() (Source, bool) {
	if len(p.sources) != 1 || !p.NamesOnly {
		return "", false
	}
	return p.sources[0].source, true
}

// Substitute returns the statement with each of its Sources replaced by the query that standIn gives
// for it. Everything else stays the client's own text, so the upstream still evaluates its
// predicates, casts, order and limit. Where it can, it has each query run once however often it is used.
func (p *Plan) Substitute(standIn func(Source) string) string {
	once := len(p.sources) > 1 && beginsWithSelect.MatchString(p.SQL)
	var shared []string
	queries, edits := map[Source]string{}, make([]sqltext.Edit, len(p.sources))
	for i, ref := range p.sources {
		if queries[ref.source] == "" {
			if queries[ref.source] = standIn(ref.source); once {
				name := fmt.Sprint("catproxy_source", len(shared))
				shared = append(shared, name+" AS MATERIALIZED ("+queries[ref.source]+")")
				queries[ref.source] = "SELECT * FROM " + name
			}
		}
		edits[i] = sqltext.Edit{Start: ref.start, End: ref.end, Text: "(" + queries[ref.source] + ")"}
		if ref.alias != "" {
			edits[i].Text += " AS " + ref.alias
		}
	}
	if once {
		return "WITH " + strings.Join(shared, ", ") + " " + sqltext.Splice(p.SQL, edits)
	}
	return sqltext.Splice(p.SQL, edits)
}

var beginsWithSelect = regexp.MustCompile(`(?i)^select\b`)
