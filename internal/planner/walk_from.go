package planner

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/reason"
)

// A scope holds the names that one SELECT can see.
type scope struct {
	outer *scope
	stmt  *pg.SelectStmt
	ctes  map[string][]column
	items []fromItem
}

// A fromItem is one entry of a FROM clause.
type fromItem struct {
	name    string
	columns []column
	// instance is an index into the facts, if isInstance is set. A subquery is none.
	instance   int
	isInstance bool
}

// from walks one item of a FROM clause, and adds its names to the site's scope.
func (w walker) from(node *pg.Node, at site) {
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		w.relation(n.RangeVar, at)
	case *pg.Node_JoinExpr:
		w.join(n.JoinExpr, at)
	case *pg.Node_RangeSubselect:
		inner := at
		if !n.RangeSubselect.Lateral {
			inner.scope = &scope{outer: at.outer, stmt: at.stmt, ctes: at.ctes}
		}
		w.add(fromItem{columns: w.statement(n.RangeSubselect.Subquery, asInput, inner)}, n.RangeSubselect.Alias, at)
	case *pg.Node_RangeFunction:
		w.tableFunction(n.RangeFunction, at)
	default:
		w.unknown(node, at.whereUnmapped())
	}
}

func (w walker) add(item fromItem, alias *pg.Alias, at site) {
	if item.name = aliasOf(item.name, alias); len(alias.GetColnames()) > 0 {
		item.columns = w.rename(item.columns, alias.Colnames)
	}
	at.items = append(at.items, item)
}

func (w walker) rename(columns []column, names []*pg.Node) []column {
	w.budget.spend(len(columns))
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(names)) {
		columns[i].name = nameIn(names[i])
	}
	return columns
}

func (w walker) relation(v *pg.RangeVar, at site) {
	in := instance{
		schema: strings.ToLower(v.Schemaname), name: strings.ToLower(v.Relname),
		node: v, location: v.Location,
	}
	// duckgres puts its views in the place of catalog names even if a CTE has one.
	for s := at.scope; s != nil && in.schema == "" && !isCatalogName("", in.name); s = s.outer {
		if columns, ok := s.ctes[in.name]; ok {
			if in.name != v.Relname { // Only DuckDB folds quoted names.
				w.refuse(reason.NotCatalog)
			}
			w.add(fromItem{name: in.name, columns: columns}, v.Alias, at)
			return
		}
	}
	if name := cmp.Or(in.schema, "pg_catalog") + "." + in.name; relations[name] != nil && (v.Catalogname == "" || in.schema == "information_schema") {
		in.relation = name
	} else {
		in.unmapped = v.Catalogname != ""
	}
	w.addInstance(in, v.Alias, at)
}

func (w walker) addInstance(in instance, alias *pg.Alias, at site) {
	defer w.blame(w.findings, func() string { return "the relation " + in.name })
	in.alias, in.stmt, in.unmapped = aliasOf(in.name, alias), at.stmt, in.unmapped || at.unmapped
	in.hasAlias, in.inOverlookedClause = alias != nil, at.unmapped
	in.whole = len(alias.GetColnames()) > 0 // Any column may go by another name.
	switch {
	case in.relation == "":
		w.refuse(reason.NotCatalog)
	case strings.HasSuffix(in.name, "_user_tables"): // On PostgreSQL, even their rows come and go with statistics.
		w.refuse(reason.DataColumn)
	case in.whole:
		w.refuse(reason.Unsupported) // The servers order their columns differently.
	}
	w.add(fromItem{name: in.name, columns: relations[in.relation], instance: len(w.instances), isInstance: true}, alias, at)
	w.instances = append(w.instances, in)
}

func (w walker) join(j *pg.JoinExpr, at site) {
	hidesColumns := j.IsNatural || j.Alias != nil
	if hidesColumns || j.JoinUsingAlias != nil {
		w.refuse(reason.Unsupported)
	}
	firstItem, left := len(at.items), len(w.instances)
	w.from(j.Larg, at)
	middleItem, right := len(at.items), len(w.instances)
	w.from(j.Rarg, at)
	for i := left; hidesColumns && i < len(w.instances); i++ {
		w.instances[i].whole = true
	}

	on := condition{stmt: at.stmt}
	switch j.Jointype {
	case pg.JoinType_JOIN_INNER:
		on.discards = span{left, len(w.instances)}
	case pg.JoinType_JOIN_LEFT:
		on.discards = span{right, len(w.instances)}
	}
	w.filter(j.Quals, on, at)
	for _, n := range j.UsingClause {
		x, y := at, at
		x.scope, y.scope = &scope{items: at.items[firstItem:middleItem]}, &scope{items: at.items[middleItem:]}
		ref := &pg.ColumnRef{Fields: []*pg.Node{n}}
		w.match(w.unify(w.columnRef(ref, x), w.columnRef(ref, y), at))
	}
}

var (
	// listingFunctions are DuckDB's lists of its catalog.
	listingFunctions = wordSet(`duckdb_columns duckdb_constraints duckdb_databases duckdb_dependencies duckdb_describe
		duckdb_extensions duckdb_functions duckdb_indexes duckdb_keywords duckdb_schemas duckdb_sequences duckdb_settings
		duckdb_tables duckdb_types duckdb_views`)
	// pureTableFunctions are the others that a read-only statement may have in FROM.
	pureTableFunctions = wordSet(`unnest generate_series generate_subscripts range aclexplode pg_options_to_table
		pg_get_keywords pg_identify_object _pg_expandarray json_each json_array_elements jsonb_array_elements`)
)

func (w walker) tableFunction(f *pg.RangeFunction, at site) {
	if len(f.Functions) != 1 || len(f.Coldeflist) > 0 {
		w.refuse(reason.Unsupported)
	}
	for _, function := range f.Functions {
		node := function.GetList().GetItems()[0]
		call, name := node.GetFuncCall(), calledName(node)
		if listingFunctions[name] {
			in := instance{name: name, location: call.Location}
			if len(call.Funcname) > 1 || len(call.Args) > 0 || relations[name+"()"] == nil {
				w.value(node, at.whereUnmapped())
			} else {
				in.relation = name + "()"
			}
			w.addInstance(in, f.Alias, at)
			continue
		}
		w.value(node, at.whereUnmapped())
		w.mayWrite = w.mayWrite || call != nil && !pureTableFunctions[name]
		// It has one column that is named after the function, and one for WITH ORDINALITY.
		columns := []column{{aliasOf(name, f.Alias), kindOther}}
		if f.Ordinality {
			columns = append(columns, column{"ordinality", kindOther})
		}
		w.add(fromItem{name: name, columns: columns}, f.Alias, at)
	}
}

// find looks for a column in s alone. qualifier may be empty.
func (w walker) find(s *scope, qualifier, name string) (fromItem, column, bool) {
	w.budget.spend(len(s.items))
	for _, item := range s.items {
		if qualifier != "" && qualifier != item.name {
			continue
		}
		w.budget.spend(len(item.columns))
		if i := slices.IndexFunc(item.columns, func(c column) bool { return c.name == name }); i >= 0 {
			return item, item.columns[i], true
		}
	}
	return fromItem{}, column{}, false
}

func (w walker) read(item fromItem, name string) {
	if item.isInstance {
		w.instances[item.instance].reads = append(w.instances[item.instance].reads, name)
	}
}

// columnRef notes that the statement reads a column.
func (w walker) columnRef(ref *pg.ColumnRef, at site) kind {
	item, c := w.resolve(ref, at)
	if w.read(item, c.name); item.isInstance {
		w.columns[ref] = columnOf{item.instance, c.name}
	}
	return c.kind
}

// resolve returns the column that a reference names, and its FROM item if that is known.
func (w walker) resolve(ref *pg.ColumnRef, at site) (fromItem, column) {
	qualifier, name := qualifierOf(ref.Fields), lastName(ref.Fields)
	w.names[name] = true
	startsWithItem := false
	for s := at.scope; s != nil; s = s.outer {
		if item, c, ok := w.find(s, qualifier, name); ok && !isStar(ref) {
			return item, c
		}
		startsWithItem = startsWithItem || slices.ContainsFunc(s.items, func(item fromItem) bool { return item.name == nameIn(ref.Fields[0]) })
	}
	// DuckDB lets the fields of a struct follow a column's name, and an item's name stand for its whole row.
	for i, part := range ref.Fields {
		if i > 0 || !startsWithItem || isStar(ref) {
			w.names[nameIn(part)] = true
		}
	}
	w.refuse(reason.UnknownColumn)
	w.mayFail(at) // Its type is not known.
	return fromItem{}, column{kind: kindOther}
}

// star expands * or alias.* in a select list. isRead is false if the columns' values do not matter.
func (w walker) star(ref *pg.ColumnRef, isRead bool, at site) (out []column) {
	qualifier := qualifierOf(ref.Fields)
	for _, item := range at.items {
		if qualifier != "" && qualifier != item.name {
			continue
		}
		w.budget.spend(len(item.columns))
		if out = append(out, item.columns...); isRead && item.isInstance {
			w.instances[item.instance].whole = true
		}
	}
	if out == nil {
		w.refuse(reason.UnknownColumn)
		w.names[qualifier] = true // It may be an outer query's item, or a struct.
	}
	return out
}
