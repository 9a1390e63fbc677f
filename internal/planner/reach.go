package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Reach says what a text needs of duckdb_tables(). That is DuckDB's list of tables, which on a lake fetches
// every table's statistics. The caller decides from it whether a faster list would give the same answer.
// Every plan has a Reach, even that of an uncached statement or of a text with several statements.
type Reach struct {
	// Scans is set if duckgres reads the list of tables to run the text.
	Scans bool
	// Moves is set if the text is sure to be neither a SELECT nor a SHOW in PostgreSQL's grammar. For such
	// a statement, duckgres moves a session from its exploratory tier to a larger worker.
	Moves bool
	// ReadOnly is set if the text only reads, and calls only functions that are known to have no side effect.
	// The remaining fields mean something only if it is set.
	ReadOnly bool

	// UserRelations are the names in the text that may be those of a user's relations. ReadOnly can be trusted only if
	// none of them is a view, since a view could call anything.
	UserRelations []string
	// Hideable are the catalog relations that the text names in such a way that a user's table of the same name
	// would be read instead.
	Hideable []string
	// Calls are the functions that the text calls. A user's macro of the same name would be called instead.
	Calls []string

	// RowCounts is set if the answer may depend on how many rows the lake's tables have.
	RowCounts bool
	// Comments is set if the answer may depend on the comments of the lake's tables.
	Comments bool
	// Widths is set if the answer may depend on how many columns the lake's tables have.
	Widths bool
	// Details is set if the answer may depend on a table's SQL or tags, or on the row count, keys or checks of
	// a table outside the lake. Only the real list of tables has those.
	Details bool
	// Columns is set if the text reads the columns of tables and views, for which DuckDB binds the views.
	Columns bool
	// NeedsOIDs is set if made-up OIDs for the tables could change the answer.
	NeedsOIDs bool
	// JoinsOIDs is set if the text may compare OIDs that come from two of the catalog's lists.
	JoinsOIDs bool
	// Functions is set if the answer may list functions and macros.
	Functions bool
	// Catalogs says whose tables can show in the answer.
	Catalogs Catalogs

	// Bracketed is set if duckgres rewrites the text into one that begins with a parenthesis, as it does with
	// a UNION of three queries. A text that begins with WITH is never Bracketed.
	Bracketed bool

	// Steady is set if the order in which the server joins and filters rows cannot decide whether the text fails.
	// That rests on assumptions which the caller has to check: those in the five fields below, and that every
	// parameter which they do not list is text.
	Steady bool
	// NamesAreKeys is set if Steady assumes that no two schemas share a name, nor two relations of one schema.
	NamesAreKeys bool
	// Numbers are the parameters that Steady assumes to be integers.
	Numbers []int
	// Regexps are the parameters that Steady assumes to be valid regular expressions.
	Regexps []int
	// Unique are the names of which Steady assumes that no two relations share one, even in different schemas.
	Unique []string
	// UniqueParams are the parameters that Steady assumes to hold a name which no two relations share.
	UniqueParams []int
}

// Cheap reports whether DuckDB can run the text without going through the lake's tables or their columns.
func (r *Reach) Cheap() bool { return !r.Scans && !r.Columns }

// Catalogs is a set of DuckDB's catalogs. Each of its values includes the ones before it.
type Catalogs uint8

// The sets of catalogs.
const (
	Lake Catalogs = iota
	LakeAndMemory
	AllCatalogs
)

// followedBy returns the Reach of a text that has r's statements and then next's.
func (r Reach) followedBy(next Reach) Reach {
	return Reach{
		Scans:    r.Scans || next.Scans,
		Moves:    r.Moves || next.Moves,
		ReadOnly: r.ReadOnly && next.ReadOnly,

		UserRelations: sortedSet(slices.Concat(r.UserRelations, next.UserRelations)),
		Hideable:      sortedSet(slices.Concat(r.Hideable, next.Hideable)),
		Calls:         sortedSet(slices.Concat(r.Calls, next.Calls)),

		RowCounts: r.RowCounts || next.RowCounts,
		Comments:  r.Comments || next.Comments,
		Widths:    r.Widths || next.Widths,
		Details:   r.Details || next.Details,
		Columns:   r.Columns || next.Columns,
		NeedsOIDs: r.NeedsOIDs || next.NeedsOIDs,
		JoinsOIDs: r.JoinsOIDs || next.JoinsOIDs,
		Functions: r.Functions || next.Functions,
		Catalogs:  max(r.Catalogs, next.Catalogs),

		Steady:       r.Steady && next.Steady,
		NamesAreKeys: r.NamesAreKeys || next.NamesAreKeys,
		Numbers:      slices.Concat(r.Numbers, next.Numbers),
		Regexps:      slices.Concat(r.Regexps, next.Regexps),
		Unique:       slices.Concat(r.Unique, next.Unique),
		UniqueParams: slices.Concat(r.UniqueParams, next.UniqueParams),
	}
}

// paramCount returns the total length of the Reach's lists of parameters.
func (r Reach) paramCount() int { return len(r.Numbers) + len(r.Regexps) + len(r.UniqueParams) }

// nameCount returns the total length of the Reach's lists of names.
func (r Reach) nameCount() int {
	return len(r.UserRelations) + len(r.Hideable) + len(r.Calls) + len(r.Unique)
}

// guessReach returns the Reach of a text that is not parsed. It says only whether some word suggests a scan.
func guessReach(words sqltext.Words) Reach {
	suggestsScan := func(w sqltext.Word) bool {
		_, isTableView := tableViews[w.Name] // The name "tables" also catches SHOW TABLES.
		return isTableView || strings.HasSuffix(w.Name, "regclass") || strings.HasPrefix(w.Name, "show_tables")
	}
	return Reach{Scans: slices.ContainsFunc(words, suggestsScan)}
}

// ListsTables reports whether a name, in lower case, is that of a relation built on duckdb_tables().
// inSystemSchema says that the name follows a schema such as information_schema. Without one, "tables" is
// a user's table.
func ListsTables(name []byte, inSystemSchema bool) bool {
	// The relay calls this for every name in every statement, so most names are ruled out without the map.
	// What passes may begin with pg_, duckdb_ or sqlite_.
	if len(name) < len("tables") {
		return false
	}
	if name[2] != '_' && name[0] != 'd' && name[0] != 's' && !inSystemSchema {
		return false
	}
	_, isTableView := tableViews[string(name)]
	return isTableView && (inSystemSchema || string(name) != "tables")
}

// tableOIDColumns are the columns in which the tableViews show a table's OID.
var tableOIDColumns = []string{"oid", "relid", "table_oid", "indrelid"}

// A reachBuilder works out the Reach of one statement from its facts.
type reachBuilder struct {
	Reach
	facts *facts
	// untranslated is set if duckgres may leave some relation to DuckDB, whose own views show every catalog.
	untranslated bool
	// readsAnyColumn is set if the statement may read any column of any relation, through COLUMNS().
	readsAnyColumn bool
}

// reachOf returns the Reach of a statement. It leaves Steady, NamesAreKeys, Moves and Bracketed to the caller.
func reachOf(f *facts, links []link) Reach {
	b := reachBuilder{
		Reach: Reach{
			ReadOnly:     !f.mayWrite,
			Numbers:      f.assumed.numberParams,
			Regexps:      f.assumed.regexpParams,
			Unique:       f.assumed.uniqueNames,
			UniqueParams: f.assumed.uniqueParams,
		},
		facts:          f,
		untranslated:   f.readsUntranslated() || f.unsupported,
		readsAnyColumn: f.choosesColumnsByPattern(),
	}
	if b.untranslated {
		b.Catalogs = AllCatalogs
	}
	b.addExpressions()
	b.addUnjoinedRows(links)
	for _, o := range f.occurrences {
		b.addOccurrence(o)
	}

	b.JoinsOIDs = joinsOIDs(f)

	// This has to come last, when it is known which catalogs can show.
	hasOIDsBeyondLake := func(o occurrence) bool { return oidRelationsBeyondLake[o.name] && !o.belongsToUser() }
	if b.Catalogs == AllCatalogs && slices.ContainsFunc(f.occurrences, hasOIDsBeyondLake) {
		b.NeedsOIDs = true
	}

	b.UserRelations = sortedSet(b.UserRelations)
	b.Hideable = sortedSet(b.Hideable)
	b.Calls = sortedSet(b.Calls)
	return b.Reach
}

// joinsOIDs reports whether a statement has two sources of OIDs, or one that is a join in itself.
func joinsOIDs(f *facts) bool {
	sources := len(f.lookups)
	for _, o := range f.occurrences {
		if o.schema == "information_schema" || o.belongsToUser() {
			continue
		}
		if joiningRelations[o.name] {
			return true
		}
		sources++
	}
	return sources > 1
}

// addExpressions adds what the statement's calls, lookups and uses of OIDs need.
func (b *reachBuilder) addExpressions() {
	f := b.facts
	for _, n := range f.expressions {
		name := calledName(n)
		if name != "" {
			b.Calls = append(b.Calls, name)
		}
	}
	hasLookup := len(f.lookups) > 0
	if hasLookup {
		b.Scans = true
	}
	// Unlike a cast to regclass, these two functions search every catalog.
	if slices.Contains(b.Calls, "to_regclass") || slices.Contains(b.Calls, "pg_identify_object") {
		b.Catalogs = AllCatalogs
	}
	// If the visit has lost track of names, it may have missed the use of an OID. Then any mention of one counts.
	mayUseOIDs := f.lostTrack() && (hasLookup || f.namesAny(tableOIDColumns))
	if f.usesOIDs || mayUseOIDs {
		b.NeedsOIDs = true
	}
}

// addUnjoinedRows adds what pg_description and pg_attrdef show if they are not joined to the lake's tables.
// Both have rows for every catalog, and pg_description has rows for functions too.
func (b *reachBuilder) addUnjoinedRows(links []link) {
	if !isJoinedToLake(b.facts, links, descriptionRelation) {
		b.Functions = true
		b.Catalogs = AllCatalogs
	}
	if !isJoinedToLake(b.facts, links, attrdefRelation) {
		b.Catalogs = AllCatalogs
	}
}

// isJoinedToLake reports whether every occurrence of a relation keeps only the rows that belong, by OID, to a row
// of pg_class or pg_attribute. On duckgres those two show only the lake.
func isJoinedToLake(f *facts, links []link, relation string) bool {
	isJoined := map[int]bool{}
	for _, l := range links {
		partner := f.relationOf(l.to)
		showsOnlyLake := partner == classRelation || partner == attributeRelation
		if showsOnlyLake && f.isOwnerColumn(l.to) && l.from.name == ownerColumns[relation] {
			isJoined[l.from.occurrence] = true
		}
	}
	for i, o := range f.occurrences {
		if o.relation == relation && !isJoined[i] {
			return false
		}
	}
	return true
}

// addOccurrence adds what one relation in a FROM clause needs.
func (b *reachBuilder) addOccurrence(o occurrence) {
	switch {
	case o.belongsToUser():
		b.UserRelations = append(b.UserRelations, o.name)
		return
	case o.isFunction():
		b.Calls = append(b.Calls, o.name)
	case b.isHideable(o):
		b.Hideable = append(b.Hideable, o.name)
	}
	if !isCatalogName(o.schema, o.name) { // A name such as other.main.orders may be a view that calls anything.
		b.ReadOnly = false
	}

	if columnRelations[o.name] {
		b.Columns = true
	}
	if oidRelations[o.name] {
		b.NeedsOIDs = true
	}
	if functionRelations[o.name] || (o.name == "pg_description" && b.facts.lostTrack()) {
		b.Functions = true
	}

	view, isTableView := o.tableView()
	switch {
	case isTableView:
		b.addTableView(o, view)
	case lakeAndMemoryRelations[o.name]:
		b.Catalogs = max(b.Catalogs, LakeAndMemory)
	case !lakeRelations[o.name]:
		b.Catalogs = AllCatalogs
	}
}

// tableView returns what is known of the occurrence if it is a catalog relation built on duckdb_tables().
func (o occurrence) tableView() (tableView, bool) {
	view, isListed := tableViews[o.name]
	return view, isListed && isCatalogName(o.schema, o.name)
}

// isHideable reports whether DuckDB looks for a catalog relation in the search path, where a user's table comes
// first. It does so for a name without a schema, unless duckgres has replaced that name by a view of its own.
func (b *reachBuilder) isHideable(o occurrence) bool {
	if o.schema != "" {
		return false
	}
	_, isListed := cacheableRelations["pg_catalog."+o.name]
	hasOwnView := isListed && !hideableRelations[o.name]
	return !hasOwnView || b.untranslated
}

// addTableView adds what the statement reads of a relation that is built on duckdb_tables().
func (b *reachBuilder) addTableView(o occurrence, view tableView) {
	f := b.facts
	b.Scans = true
	b.Catalogs = max(b.Catalogs, view.catalogs)

	// An alias that is used like a column stands for the whole row, as in row_to_json(c).
	readsAll := o.readsAll || f.columnNames[o.alias] || b.readsAnyColumn
	reads := func(columns []string) bool { return len(columns) > 0 && (readsAll || f.namesAny(columns)) }
	if readsAll && f.lostTrack() {
		b.NeedsOIDs = true
	}
	if reads(view.rowCount) {
		b.RowCounts = true
	}
	if reads(view.width) {
		b.Widths = true
	}

	showsOtherCatalogs := b.untranslated || o.name == "duckdb_tables"
	readsBeyondLake := showsOtherCatalogs && (reads(view.rowCount) || reads(view.constraints))
	if reads(view.details) || readsBeyondLake {
		b.Details = true
	}

	// duckgres's own information_schema.tables has no column for the comment, so a star there does not read it.
	starLacksComment := o.name == "tables" && !b.untranslated
	if f.namesAny(view.comment) || (reads(view.comment) && !starLacksComment) {
		b.Comments = true
	}
}

// isBracketed reports whether pg_query's deparser, which duckgres uses, begins a query with a parenthesis.
// It puts one around the left side of a set operation if that side is more than a plain SELECT.
func isBracketed(query *pg.SelectStmt) bool {
	if query.GetWithClause() != nil {
		return false
	}
	left := query.GetLarg()
	return left.GetLarg() != nil || left.GetWithClause() != nil || len(left.GetSortClause()) > 0 ||
		left.GetLimitCount() != nil || left.GetLimitOffset() != nil
}
