package rewrite

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Reach says what a text asks of duckdb_tables(), DuckDB's list of tables, which on a
// lake fetches every table's statistics. It is known whatever the plan's Refusal, and
// also of a text that holds several statements.
type Reach struct {
	// Scans is set if duckgres reads that list for the text.
	Scans bool
	// ReadOnly is set if the text reads nothing but catalog relations, and calls only functions
	// that are known to have no effect. The fields below mean something only then.
	ReadOnly bool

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
	// Cheap is set if the text goes through neither the lake's tables nor their columns.
	Cheap bool

	// Bracketed is set if duckgres rewrites the text into one that begins with a parenthesis,
	// as it does a union of three. Such a text has no WITH at its start.
	Bracketed bool

	// Steady is set if the order in which the server joins and filters rows cannot decide
	// whether the text fails. That holds provided that the parameters in Numbers are
	// integers, all others are text, and no two relations share one of the Unique names. With
	// NamesAreKeys, no two schemas may share a name either, nor two relations of one schema.
	Steady, NamesAreKeys bool
	Numbers              []int
	Unique               []string
}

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
		Scans: r.Scans || next.Scans, ReadOnly: r.ReadOnly && next.ReadOnly,
		Hideable: union(r.Hideable, next.Hideable), Calls: union(r.Calls, next.Calls),
		RowCounts: r.RowCounts || next.RowCounts, Comments: r.Comments || next.Comments, Widths: r.Widths || next.Widths,
		Details: r.Details || next.Details, Columns: r.Columns || next.Columns, NeedsOIDs: r.NeedsOIDs || next.NeedsOIDs,
		Functions: r.Functions || next.Functions, Catalogs: max(r.Catalogs, next.Catalogs), Cheap: r.Cheap && next.Cheap,
		Steady: r.Steady && next.Steady, NamesAreKeys: r.NamesAreKeys || next.NamesAreKeys,
		Numbers: slices.Concat(r.Numbers, next.Numbers), Unique: slices.Concat(r.Unique, next.Unique),
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// guessReach returns what can be said of a text that is not parsed.
func guessReach(words []word) Reach {
	return Reach{Scans: slices.ContainsFunc(words, func(w word) bool {
		_, onTables := tableViews[w.name] // as the last word of SHOW TABLES is
		return onTables || strings.HasSuffix(w.name, "regclass")
	})}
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
	withMemory     = wordSet(`columns views schemata sequences routines`)
	cheapRelations = wordSet(`schemata duckdb_schemas pg_database pg_roles pg_type pg_enum pg_range pg_am pg_extension`)
	// columnRelations are built on duckdb_columns(), or bind the one view that they describe.
	columnRelations = wordSet(`columns pg_attribute pg_attrdef duckdb_columns duckdb_describe`)
	// oidRelations have tables' real OIDs from another source than duckdb_tables(). With
	// oidRelationsBeyondLake that is so only of the tables in other catalogs.
	oidRelations           = wordSet(`pg_attribute pg_attrdef pg_description pg_constraint duckdb_columns duckdb_constraints`)
	oidRelationsBeyondLake = wordSet(`pg_index pg_depend duckdb_indexes duckdb_dependencies`)
	oidColumns             = []string{"oid", "relid", "table_oid", "indrelid"}
	functionRelations      = wordSet(`pg_proc duckdb_functions routines parameters`)

	// pureTableFunctions are those that a read-only text may have in FROM, beside listingFunctions.
	pureTableFunctions = wordSet(`unnest generate_series generate_subscripts range aclexplode pg_options_to_table
		pg_get_keywords pg_identify_object _pg_expandarray json_each json_array_elements jsonb_array_elements`)
	listingFunctions = wordSet(`duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_describe
		duckdb_extensions duckdb_functions duckdb_indexes duckdb_keywords duckdb_schemas duckdb_sequences duckdb_settings
		duckdb_tables duckdb_types duckdb_views`)
)

// A mentions is all that one statement names, found without resolving the names.
type mentions struct {
	relations []mentioned
	calls     []string
	ctes      map[string]bool
	columns   map[string]bool
	// wholes has the names before ".*". A bare name can stand for a whole row too.
	wholes map[string]bool
	// findsByName is set if it looks a relation up, and anyCatalog if not only in the lake.
	findsByName, anyCatalog bool
	mayWrite                bool

	// starred has the relations whose columns are all read, without being named.
	starred  map[proto.Message]bool
	inExists map[*pg.SelectStmt]bool
}

type mentioned struct {
	node                proto.Message
	schema, name, alias string
}

// reachOf returns the Reach of a statement that b has bound.
func reachOf(stmt *pg.Node, b *binder) Reach {
	m := mentions{
		ctes: map[string]bool{}, columns: map[string]bool{}, wholes: map[string]bool{},
		starred: map[proto.Message]bool{}, inExists: map[*pg.SelectStmt]bool{},
	}
	visitAll(stmt.ProtoReflect(), m.note)
	// Where duckgres does not put its own view in a relation's place, DuckDB's shows every catalog.
	unmapped := b.readsUnmapped || b.skipped
	onlyLakeComments := b.joinsToLake("pg_catalog.pg_description", "objoid")
	r := Reach{
		Scans: m.findsByName, ReadOnly: !m.mayWrite && stmt.GetSelectStmt() != nil, Calls: union(m.calls, nil),
		NeedsOIDs: b.usesOIDs, Functions: !onlyLakeComments,
		Cheap: !m.findsByName, Bracketed: isBracketed(stmt.GetSelectStmt()),
		Steady: !b.unsteady && !b.skipped, NamesAreKeys: b.namesAreKeys, Numbers: b.numbers, Unique: b.unique,
	}
	if unmapped || m.anyCatalog || !onlyLakeComments || !b.joinsToLake("pg_catalog.pg_attrdef", "adrelid") {
		r.Catalogs = AllCatalogs
	}
	// Where the binder has lost track of names, any mention of an OID counts.
	lostTrack := b.skipped || b.unresolved
	r.NeedsOIDs = r.NeedsOIDs || lostTrack && (m.findsByName || slices.ContainsFunc(oidColumns, func(c string) bool { return m.columns[c] }))
	oidsBeyondLake := false
	for _, rel := range m.relations {
		if m.isCTE(rel) {
			continue
		}
		if rel.isHideable(unmapped) {
			r.Hideable = append(r.Hideable, rel.name)
		}
		r.Cheap = r.Cheap && cheapRelations[rel.name]
		r.Columns = r.Columns || columnRelations[rel.name]
		r.NeedsOIDs = r.NeedsOIDs || oidRelations[rel.name]
		r.Functions = r.Functions || functionRelations[rel.name] || lostTrack && rel.name == "pg_description"
		oidsBeyondLake = oidsBeyondLake || oidRelationsBeyondLake[rel.name]
		view, onTables := tableViews[rel.name]
		if onTables = onTables && isCatalogName(rel); !onTables {
			r.ReadOnly = r.ReadOnly && isCatalogName(rel)
			switch {
			case withMemory[rel.name]:
				r.Catalogs = max(r.Catalogs, LakeAndMemory)
			case !joinedToTables[rel.name]:
				r.Catalogs = AllCatalogs
			}
			continue
		}
		whole := m.starred[rel.node] || m.wholes[rel.alias] || m.columns[rel.alias] || m.columns["*"]
		reads := func(columns string) bool {
			return columns != "" && (whole || slices.ContainsFunc(strings.Fields(columns), func(c string) bool { return m.columns[c] }))
		}
		r.Scans, r.Catalogs = true, max(r.Catalogs, view.catalogs)
		r.NeedsOIDs = r.NeedsOIDs || lostTrack && whole
		r.RowCounts, r.Widths = r.RowCounts || reads(view.rowCount), r.Widths || reads(view.width)
		beyondLake := unmapped || rel.name == "duckdb_tables"
		r.Details = r.Details || reads(view.text) || beyondLake && (reads(view.rowCount) || reads(view.keys))
		// duckgres's information_schema.tables has no comment among its columns.
		r.Comments = r.Comments || reads(view.comment) && (rel.name != "tables" || unmapped || m.columns[view.comment])
	}
	r.NeedsOIDs = r.NeedsOIDs || oidsBeyondLake && r.Catalogs == AllCatalogs
	r.Hideable = union(r.Hideable, nil)
	return r
}

// isHideable reports whether DuckDB looks for the relation in the search path, where a user's
// table comes first. It does unless duckgres has put a view of its own in the relation's place.
func (rel mentioned) isHideable(unmapped bool) bool {
	_, isFunction := rel.node.(*pg.RangeFunction)
	_, isMapped := relations["pg_catalog."+rel.name]
	return rel.schema == "" && !isFunction && (unmapped || !isMapped || hideable[rel.name])
}

func (m *mentions) isCTE(rel mentioned) bool {
	return rel.schema == "" && m.ctes[rel.name] && !isCatalogName(rel)
}

// isBracketed follows pg_query's deparser, which brackets a side of a set operation that is
// more than a plain SELECT.
func isBracketed(stmt *pg.SelectStmt) bool {
	left := stmt.GetLarg()
	return stmt.GetWithClause() == nil && (left.GetLarg() != nil || left.GetWithClause() != nil ||
		len(left.GetSortClause()) > 0 || left.GetLimitCount() != nil || left.GetLimitOffset() != nil)
}

func isCatalogName(rel mentioned) bool {
	switch rel.schema {
	case "pg_catalog", "information_schema":
		return true
	case "":
		return strings.HasPrefix(rel.name, "pg_") || strings.HasPrefix(rel.name, "duckdb_") || strings.HasPrefix(rel.name, "sqlite_")
	}
	return false
}

// visitAll calls visit for m and for every message below it, parents first.
func visitAll(m protoreflect.Message, visit func(proto.Message)) {
	visit(m.Interface())
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				visitAll(value.List().Get(i).Message(), visit)
			}
		default:
			visitAll(value.Message(), visit)
		}
		return true
	})
}

// contains reports whether tree has a message that matches.
func (b *binder) contains(tree proto.Message, matches func(proto.Message) bool) (found bool) {
	visitAll(tree.ProtoReflect(), func(m proto.Message) {
		b.budget.spend(visitCost)
		found = found || matches(m)
	})
	return found
}

func (m *mentions) note(node proto.Message) {
	switch n := node.(type) {
	case *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt, *pg.IntoClause, *pg.LockingClause:
		m.mayWrite = true
	case *pg.SelectStmt:
		isStar := func(target *pg.Node) bool {
			fields := target.GetResTarget().GetVal().GetColumnRef().GetFields()
			return len(fields) == 1 && fields[0].GetAStar() != nil
		}
		if slices.ContainsFunc(n.TargetList, isStar) && (!m.inExists[n] || len(n.DistinctClause)+len(n.GroupClause)+len(n.SortClause) > 0) {
			m.star(n.FromClause...)
		}
	case *pg.SubLink:
		m.inExists[n.Subselect.GetSelectStmt()] = n.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK
	case *pg.JoinExpr:
		if n.IsNatural || n.Alias != nil {
			m.star(n.Larg, n.Rarg)
		}
		for i := range n.UsingClause {
			m.columns[lastName(n.UsingClause[i:i+1])] = true
		}
	case *pg.CommonTableExpr:
		m.ctes[strings.ToLower(n.Ctename)] = true
	case *pg.RangeVar:
		m.relation(n, n.Schemaname, n.Relname, n.Alias)
	case *pg.RangeFunction:
		m.tableFunction(n)
	case *pg.ColumnRef:
		if last := len(n.Fields) - 1; n.Fields[last].GetAStar() != nil {
			m.wholes[lastName(n.Fields[:last])] = true
			return
		}
		for i := range n.Fields { // DuckDB lets a field of a struct follow a column's name
			m.columns[lastName(n.Fields[i:i+1])] = m.columns[lastName(n.Fields[i:i+1])] || i > 0 || len(n.Fields) == 1
		}
	case *pg.TypeCast:
		m.findsByName = m.findsByName || lastName(n.TypeName.Names) == "regclass"
	case *pg.FuncCall:
		m.call(n)
	}
}

// star notes that every column of the given FROM items is read.
func (m *mentions) star(items ...*pg.Node) {
	for _, item := range items {
		switch n := item.Node.(type) {
		case *pg.Node_JoinExpr:
			m.star(n.JoinExpr.Larg, n.JoinExpr.Rarg)
		case *pg.Node_RangeTableSample:
			m.star(n.RangeTableSample.Relation)
		case *pg.Node_RangeVar:
			m.starred[n.RangeVar] = true
		case *pg.Node_RangeFunction:
			m.starred[n.RangeFunction] = true
		}
	}
}

func (m *mentions) relation(node proto.Message, schema, name string, alias *pg.Alias) {
	rel := mentioned{node: node, schema: strings.ToLower(schema), name: strings.ToLower(name), alias: aliasOf(name, alias)}
	m.starred[node] = m.starred[node] || len(alias.GetColnames()) > 0 // any column may go by another name
	m.relations = append(m.relations, rel)
}

// aliasOf returns the name by which a query refers to a relation.
func aliasOf(name string, alias *pg.Alias) string {
	return strings.ToLower(cmp.Or(alias.GetAliasname(), name))
}

func (m *mentions) tableFunction(f *pg.RangeFunction) {
	for _, function := range f.Functions {
		call := function.GetList().GetItems()[0].GetFuncCall()
		switch name := lastName(call.GetFuncname()); {
		case listingFunctions[name]:
			m.relation(f, "", name, f.Alias)
		case call != nil && !pureTableFunctions[name]:
			m.mayWrite = true
		}
	}
}

func (m *mentions) call(c *pg.FuncCall) {
	name := lastName(c.Funcname)
	m.calls = append(m.calls, name)
	switch {
	case !isPure(name), !builtIn(c.Funcname):
		m.mayWrite = true
	case name == "to_regclass", name == "pg_identify_object":
		m.findsByName, m.anyCatalog = true, true
	case name == "columns": // DuckDB's way to choose columns by a pattern
		m.columns["*"] = true
	}
}
