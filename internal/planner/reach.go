package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Reach says what a text asks of duckdb_tables(), DuckDB's list of tables, which on a
// lake fetches every table's statistics. It is known whatever the plan's WhyUncached, and
// also of a text that holds several statements.
type Reach struct {
	// Scans is set if duckgres reads that list for the text.
	Scans bool
	// ReadOnly is set if the text only reads, and calls only functions that are known to have no
	// effect. The fields below mean something only then.
	ReadOnly bool
	// Moves is set if the text is sure to be no SELECT or SHOW in PostgreSQL's grammar. duckgres's
	// exploratory tier moves a session to a larger worker for any such statement.
	Moves bool
	// Others are the names that may be those of a user's relations. ReadOnly holds only if none is
	// a view's, since that could call anything.
	Others []string

	// Hideable are the relations that the text names in such a way that a user's table would take
	// their place. Calls are its functions, whose place a user's macro would take.
	Hideable, Calls []string

	// RowCounts, Comments and Widths are set if the answer may depend on the row counts, the
	// comments or the numbers of columns of the lake's tables.
	RowCounts, Comments, Widths bool
	// Details is set if it may depend on a table's SQL or tags, or on the row count,
	// keys or checks of a table outside the lake.
	Details bool
	// Columns is set if the text reads the columns of tables and views, for which DuckDB binds the views.
	Columns bool
	// NeedsOIDs is set if made-up OIDs for the tables could change the answer.
	NeedsOIDs bool
	// Functions is set if the answer may list the functions and macros.
	Functions bool
	// Catalogs says whose tables can show in the answer.
	Catalogs Catalogs

	// Bracketed is set if duckgres rewrites the text into one that begins with a parenthesis,
	// as it does a union of three. Such a text has no WITH at its start.
	Bracketed bool

	// Steady is set if the order in which the server joins and filters rows cannot decide
	// whether the text fails. That holds provided that the parameters in Numbers are integers, those
	// in Regexps are valid patterns, and all others are text. No two relations may share a name that
	// is among the Unique ones or in one of the UniqueParams. With NamesAreKeys, no two schemas may
	// share a name either, nor two relations of one schema.
	Steady, NamesAreKeys           bool
	Numbers, Regexps, UniqueParams []int
	Unique                         []string
}

// Cheap reports whether the text goes through neither the lake's tables nor their columns.
func (r *Reach) Cheap() bool { return !r.Scans && !r.Columns }

// Catalogs is a set of DuckDB's catalogs. Each includes those before it.
type Catalogs uint8

// The sets of catalogs.
const (
	Lake Catalogs = iota
	LakeAndMemory
	AllCatalogs
)

// and returns the Reach of a text that has r's statements and then next's.
func (r Reach) and(next Reach) Reach {
	return Reach{
		Scans: r.Scans || next.Scans, ReadOnly: r.ReadOnly && next.ReadOnly, Moves: r.Moves || next.Moves,
		Hideable: sortedSet(slices.Concat(r.Hideable, next.Hideable)), Calls: sortedSet(slices.Concat(r.Calls, next.Calls)),
		RowCounts: r.RowCounts || next.RowCounts, Comments: r.Comments || next.Comments, Widths: r.Widths || next.Widths,
		Details: r.Details || next.Details, Columns: r.Columns || next.Columns, NeedsOIDs: r.NeedsOIDs || next.NeedsOIDs,
		Functions: r.Functions || next.Functions, Catalogs: max(r.Catalogs, next.Catalogs),
		Steady: r.Steady && next.Steady, NamesAreKeys: r.NamesAreKeys || next.NamesAreKeys,
		Others:  sortedSet(slices.Concat(r.Others, next.Others)),
		Numbers: slices.Concat(r.Numbers, next.Numbers), Regexps: slices.Concat(r.Regexps, next.Regexps),
		Unique: slices.Concat(r.Unique, next.Unique), UniqueParams: slices.Concat(r.UniqueParams, next.UniqueParams),
	}
}

func (r Reach) paramCount() int { return len(r.Numbers) + len(r.Regexps) + len(r.UniqueParams) }

// guessReach returns what can be said of a text that is not parsed.
func guessReach(words sqltext.Words) Reach {
	return Reach{Scans: slices.ContainsFunc(words, func(w sqltext.Word) bool {
		_, onTables := tableViews[w.Name] // as the last word of SHOW TABLES is
		return onTables || strings.HasSuffix(w.Name, "regclass") || strings.HasPrefix(w.Name, "show_tables")
	})}
}

// ListsTables reports whether a name, in lower case, is that of a relation built on duckdb_tables().
// inSystemSchema says that it follows the name of one, as tables has to.
func ListsTables(name []byte, inSystemSchema bool) bool {
	if len(name) < len("tables") || name[2] != '_' && name[0] != 'd' && name[0] != 's' && !inSystemSchema { // Most names end here.
		return false
	}
	_, onTables := tableViews[string(name)]
	return onTables && (inSystemSchema || string(name) != "tables")
}

// A tableView is a catalog relation that is built on duckdb_tables(). It names those of
// its columns that come from more than a table's name and its columns.
type tableView struct {
	rowCount, comment, width string
	// keys are false or 0 for every table of a lake.
	keys string
	// text is what only the built-in knows.
	text string
	// catalogs are those whose tables duckgres's edition of it has.
	catalogs Catalogs
}

// tableViews has them by their last name.
var tableViews = map[string]tableView{
	"pg_class":              {rowCount: "reltuples", width: "relnatts", keys: "relhasindex relhaspkey relchecks"},
	"pg_tables":             {keys: "hasindexes"},
	"pg_stat_user_tables":   {rowCount: "n_live_tup"},
	"pg_statio_user_tables": {},
	"pg_namespace":          {},
	"pg_attribute":          {},
	"pg_index":              {},
	"pg_description":        {comment: "description"},
	"tables":                {comment: "table_comment", catalogs: LakeAndMemory},
	"sqlite_master":         {text: "sql", catalogs: AllCatalogs},
	"sqlite_schema":         {text: "sql", catalogs: AllCatalogs},
	"sqlite_temp_master":    {text: "sql", catalogs: AllCatalogs},
	"sqlite_temp_schema":    {text: "sql", catalogs: AllCatalogs},
	"duckdb_tables": {
		rowCount: "estimated_size", comment: "comment", width: "column_count", keys: "has_primary_key index_count check_constraint_count",
		text: "sql tags", catalogs: AllCatalogs,
	},
}

var (
	// joinedToTables are the relations that clients join to the lake's tables by OID, and
	// that then show nothing of other catalogs.
	joinedToTables = wordSet(`pg_type pg_attrdef pg_constraint pg_depend pg_am pg_views pg_matviews pg_inherits
		pg_collation pg_roles pg_sequence pg_enum pg_range`)
	// withMemory are the relations in which duckgres shows the memory catalog as a part of the lake.
	withMemory = wordSet(`columns views schemata sequences routines`)
	// columnRelations are built on duckdb_columns(), or bind the one view that they describe.
	columnRelations = wordSet(`columns pg_attribute pg_attrdef pg_description duckdb_columns duckdb_describe`)
	// oidRelations have tables' real OIDs from another source than duckdb_tables(). With
	// oidRelationsBeyondLake that is so only of the tables in other catalogs.
	oidRelations           = wordSet(`pg_attribute pg_attrdef pg_description pg_constraint duckdb_columns duckdb_constraints`)
	oidRelationsBeyondLake = wordSet(`pg_index pg_depend duckdb_indexes duckdb_dependencies`)
	oidColumns             = "oid relid table_oid indrelid"
	functionRelations      = wordSet(`pg_proc duckdb_functions routines parameters`)
)

// reachOf returns the Reach of a statement, but for what depends on its scalar subqueries.
func reachOf(stmt *pg.Node, f *facts, links []link) Reach {
	var calls []string
	for _, n := range f.nodes {
		if name := calledName(n); name != "" {
			calls = append(calls, name)
		}
	}
	findsByName := len(f.lookups) > 0
	findsAnywhere := slices.Contains(calls, "to_regclass") || slices.Contains(calls, "pg_identify_object")
	anyColumn := f.choosesColumnsByPattern()

	// Where duckgres does not put its own view in a relation's place, DuckDB's shows every catalog.
	unmapped := f.readsUnmapped() || f.unsupported
	onlyLakeComments := joinsToLake(f, links, "pg_catalog.pg_description")
	r := Reach{
		Scans: findsByName, ReadOnly: !f.mayWrite, NeedsOIDs: f.usesOIDs, Functions: !onlyLakeComments,
		Bracketed: isBracketed(stmt.GetSelectStmt()), Numbers: f.numbers, Regexps: f.regexps, Unique: f.unique, UniqueParams: f.regclasses,
	}
	if unmapped || findsAnywhere || !onlyLakeComments || !joinsToLake(f, links, "pg_catalog.pg_attrdef") {
		r.Catalogs = AllCatalogs
	}
	// Where the walk has lost track of names, any mention of an OID counts.
	lostTrack := f.unsupported || f.unresolved
	r.NeedsOIDs = r.NeedsOIDs || lostTrack && (findsByName || f.namesAny(oidColumns))
	oidsBeyondLake := false
	for _, rel := range f.instances {
		if rel.isUsers() {
			r.Others = append(r.Others, rel.name)
			continue
		}
		if rel.node == nil {
			calls = append(calls, rel.name)
		} else if rel.isHideable(unmapped) {
			r.Hideable = append(r.Hideable, rel.name)
		}
		r.Columns = r.Columns || columnRelations[rel.name]
		r.NeedsOIDs = r.NeedsOIDs || oidRelations[rel.name]
		r.Functions = r.Functions || functionRelations[rel.name] || lostTrack && rel.name == "pg_description"
		oidsBeyondLake = oidsBeyondLake || oidRelationsBeyondLake[rel.name]
		view, onTables := tableViews[rel.name]
		if onTables = onTables && isCatalogName(rel.schema, rel.name); !onTables {
			r.ReadOnly = r.ReadOnly && isCatalogName(rel.schema, rel.name)
			switch {
			case withMemory[rel.name]:
				r.Catalogs = max(r.Catalogs, LakeAndMemory)
			case !joinedToTables[rel.name]:
				r.Catalogs = AllCatalogs
			}
			continue
		}
		whole := rel.whole || f.names[rel.alias] || anyColumn
		reads := func(columns string) bool { return columns != "" && (whole || f.namesAny(columns)) }
		r.Scans, r.Catalogs = true, max(r.Catalogs, view.catalogs)
		r.NeedsOIDs = r.NeedsOIDs || lostTrack && whole
		r.RowCounts, r.Widths = r.RowCounts || reads(view.rowCount), r.Widths || reads(view.width)
		beyondLake := unmapped || rel.name == "duckdb_tables"
		r.Details = r.Details || reads(view.text) || beyondLake && (reads(view.rowCount) || reads(view.keys))
		// duckgres's information_schema.tables has no comment among its columns.
		r.Comments = r.Comments || reads(view.comment) && (rel.name != "tables" || unmapped || f.names[view.comment])
	}
	r.NeedsOIDs = r.NeedsOIDs || oidsBeyondLake && r.Catalogs == AllCatalogs
	r.Hideable, r.Calls, r.Others = sortedSet(r.Hideable), sortedSet(calls), sortedSet(r.Others)
	return r
}

// choosesColumnsByPattern reports whether the statement has DuckDB's COLUMNS().
func (f *facts) choosesColumnsByPattern() bool {
	return slices.ContainsFunc(f.nodes, func(n *pg.Node) bool { return calledName(n) == "columns" })
}

// namesAny reports whether the statement may name one of some columns, which have spaces between them.
func (f *facts) namesAny(columns string) bool {
	return slices.ContainsFunc(strings.Fields(columns), func(name string) bool { return f.names[name] })
}

// joinsToLake reports whether the statement keeps only those rows of a relation that belong, by
// OID, to a row of pg_class or pg_attribute. On duckgres those are the lake's.
func joinsToLake(f *facts, links []link, relation string) bool {
	joined := map[int]bool{}
	for _, l := range links {
		to := f.instances[l.to.instance].relation
		if l.from.name == ownerColumns[relation] && l.to.name == ownerColumns[to] && (to == classRelation || to == "pg_catalog.pg_attribute") {
			joined[l.from.instance] = true
		}
	}
	for i, in := range f.instances {
		if in.relation == relation && !joined[i] {
			return false
		}
	}
	return true
}

// isUsers reports whether the relation can only be a user's, in the lake or in its search path.
func (in instance) isUsers() bool {
	return in.node != nil && in.node.Catalogname == "" && !isCatalogName(in.schema, in.name) && !isCatalogName("", in.name)
}

// isHideable reports whether DuckDB looks for the relation in the search path, where a user's
// table comes first. It does unless duckgres has put a view of its own in the relation's place.
func (in instance) isHideable(unmapped bool) bool {
	_, isMapped := relations["pg_catalog."+in.name]
	return in.schema == "" && (unmapped || !isMapped || hideable[in.name])
}

// isBracketed follows pg_query's deparser, which brackets a side of a set operation that is
// more than a plain SELECT.
func isBracketed(stmt *pg.SelectStmt) bool {
	left := stmt.GetLarg()
	return stmt.GetWithClause() == nil && (left.GetLarg() != nil || left.GetWithClause() != nil ||
		len(left.GetSortClause()) > 0 || left.GetLimitCount() != nil || left.GetLimitOffset() != nil)
}
