package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/catproxy/catproxy/internal/reason"
)

// This file begins the visit of a parse tree, and has the clauses of a SELECT. The other visit_*.go files
// have the FROM clause, names, expressions, operators, calls, possible failures and keys.

// A visitor goes through a parse tree once, and adds what it finds to the statement's facts. A method that
// is named after a piece of SQL visits that piece. One that begins with "note" records a fact.
type visitor struct {
	*facts
	budget *budget
}

// A site says where in the statement a node stands. It is passed down by value, so a change to it affects
// only the nodes below.
type site struct {
	// level has the names that can be used here.
	level *level
	// untranslated is set in the clauses and expressions that duckgres overlooks when it replaces catalog
	// relations by its own views. There pg_class, for example, means DuckDB's view of that name.
	untranslated bool
	// onResultRows is set where an expression is computed for the rows of the result and for no others.
	onResultRows bool
	// inExists is set anywhere inside an EXISTS, from where no column reaches the client.
	inExists bool
}

// overlooked returns the site for a clause or expression in which duckgres does not translate names.
func (at site) overlooked() site {
	at.untranslated = true
	return at
}

// A rowUse says what becomes of a query's rows.
type rowUse uint8

const (
	// asInput is for rows that are processed further, so that not all of them need reach the client.
	asInput rowUse = iota
	// asResult is for rows that all go to the client.
	asResult
	// asProof is for the rows of an EXISTS, where it matters only whether there are any.
	asProof
)

// collectFacts visits a whole statement, and returns its facts.
func collectFacts(budget *budget, root *pg.Node) *facts {
	f := &facts{
		aggregated:  map[*pg.SelectStmt]bool{},
		spans:       map[*pg.Node]span{},
		columns:     map[*pg.ColumnRef]columnOf{},
		columnNames: map[string]bool{},
	}
	v := visitor{facts: f, budget: budget}
	result := v.statement(root, asResult, site{level: &level{}})

	seen := map[string]bool{}
	for _, c := range result {
		v.noteValueUsed(c.kind)
		if seen[c.name] { // DuckDB renames the second of two columns with one name in a subquery.
			f.differsAsSubquery = true
		}
		seen[c.name] = true
	}
	return f
}

// statement visits a statement or a subquery, and returns its columns. Anything but a SELECT counts as a write.
func (v visitor) statement(n *pg.Node, use rowUse, at site) []column {
	query := n.GetSelectStmt()
	if query != nil {
		return v.query(query, use, at)
	}
	v.noteUncached(reason.NotCatalog)
	v.mayWrite = true
	at.level = &level{outer: at.level}
	v.children(n, at)
	return nil
}

// unknown handles a part of the tree that the visit has no case for. The statement is not cached, but the
// relations and calls inside that part still count for its Reach.
func (v visitor) unknown(part proto.Message, at site) {
	v.noteUncached(reason.Unsupported)
	v.children(part, at)
}

// children visits everything below a part of the tree. It finds the children by reflection, so it works
// for any kind of node.
func (v visitor) children(part proto.Message, at site) {
	part.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
			// The field holds a number or a string, and no node.
		case field.IsList():
			for i := range value.List().Len() {
				v.child(value.List().Get(i).Message(), at)
			}
		default:
			v.child(value.Message(), at)
		}
		return true
	})
}

// child visits a node that was found by reflection.
func (v visitor) child(message protoreflect.Message, at site) {
	v.budget.spend(reflectionCost)
	switch n := message.Interface().(type) {
	case *pg.Node:
		v.expr(n, at)
	case *pg.SelectStmt:
		v.query(n, asInput, at)
	case *pg.RangeVar:
		v.relation(n, at)
	case *pg.RangeFunction:
		v.tableFunction(n, at)
	default:
		v.children(n, at)
	}
}

// query visits a SELECT, a VALUES list or a set operation such as UNION, and returns its columns.
func (v visitor) query(query *pg.SelectStmt, use rowUse, at site) []column {
	if query.IntoClause != nil || len(query.LockingClause) > 0 {
		v.noteUncached(reason.NotCatalog)
		v.mayWrite = true
	}
	v.queries = append(v.queries, query)
	use = actualUse(query, use)

	at.level = &level{outer: at.level, query: query}
	at.onResultRows = false
	// The select list, ORDER BY and LIMIT come after all filters, so they have a site of their own.
	afterFilters := at
	afterFilters.onResultRows = use == asResult

	v.withClause(query.WithClause, at)
	var outputs []column
	switch {
	case isSetOperation(query):
		left := v.query(query.Larg, use, at)
		right := v.query(query.Rarg, use, at)
		outputs = v.unifyColumns(left, right, at)
	case len(query.ValuesLists) > 0:
		outputs = v.valuesLists(query.ValuesLists, at.overlooked())
	default:
		v.fromClause(query.FromClause, at)
		// The subqueries of the select list add occurrences too, but WHERE does not filter those.
		where := condition{query: query, discards: span{0, len(v.occurrences)}, inWhere: true}
		outputs = v.selectList(query.TargetList, use, afterFilters)
		v.filter(query.WhereClause, where, at)
		v.boolean(query.HavingClause, at)
		for _, n := range query.WindowClause {
			v.window(n.GetWindowDef(), at)
		}
	}
	v.budget.spend(len(outputs))

	v.grouping(query, outputs, at)
	v.orderBy(query.SortClause, outputs, afterFilters.overlooked())
	v.limitOrOffset(query.LimitCount, afterFilters.overlooked())
	v.limitOrOffset(query.LimitOffset, afterFilters.overlooked())
	return outputs
}

// actualUse returns what becomes of the rows that a query's select list computes. The query's own clauses
// can make that differ from the use of the query as a whole.
func actualUse(query *pg.SelectStmt, use rowUse) rowUse {
	// With a LIMIT, the server may compute rows that never reach the client.
	if use == asResult && query.LimitCount != nil {
		return asInput
	}
	// In "EXISTS (SELECT DISTINCT * FROM t OFFSET 1)", the values of the columns matter after all.
	readsValues := comparesRows(query) || len(query.GroupClause) > 0 || len(query.SortClause) > 0
	if use == asProof && readsValues {
		return asInput
	}
	return use
}

// comparesRows reports whether a query may compare whole rows with each other, as DISTINCT and UNION do.
func comparesRows(query *pg.SelectStmt) bool {
	return len(query.DistinctClause) > 0 || isSetOperation(query)
}

// withClause visits a query's WITH clause, which may be nil, and adds its names to the site's level.
func (v visitor) withClause(with *pg.WithClause, at site) {
	at.level.withQueries = map[string][]column{}
	for _, n := range with.GetCtes() {
		cte := n.GetCommonTableExpr()
		name := strings.ToLower(cte.Ctename)
		if isCatalogName("", name) {
			v.withQueryHidesCatalog = true
		}
		// PostgreSQL and duckgres resolve a name differently if it has capitals or is like a catalog relation's.
		isAmbiguous := name != cte.Ctename || isCatalogName("", name)
		if with.Recursive || isAmbiguous {
			v.noteUncached(reason.Unsupported)
		}

		if with.Recursive { // The query can use its own name, before its columns are known.
			at.level.withQueries[name] = nil
		}
		columns := v.statement(cte.Ctequery, asInput, at)
		at.level.withQueries[name] = v.renamed(columns, cte.Aliascolnames)
	}
}

// unifyColumns returns the columns of a result that has rows from two sides, as a UNION has. It reuses left.
func (v visitor) unifyColumns(left, right []column, at site) []column {
	if len(left) != len(right) {
		v.noteUncached(reason.Unsupported)
		return left
	}
	for i := range left {
		left[i].kind = v.unify(left[i].kind, right[i].kind, at)
	}
	return left
}

// valuesLists visits the rows of a VALUES query, and returns its columns.
func (v visitor) valuesLists(rows []*pg.Node, at site) []column {
	var outputs []column
	for i, row := range rows {
		var columns []column
		for _, item := range row.GetList().GetItems() {
			columns = append(columns, column{kind: v.expr(item, at)})
		}
		if i == 0 {
			outputs = columns
		} else {
			outputs = v.unifyColumns(outputs, columns, at)
		}
	}
	return outputs
}

// selectList visits the items after SELECT, and returns the query's columns.
func (v visitor) selectList(items []*pg.Node, use rowUse, at site) []column {
	var outputs []column
	for _, item := range items {
		target := item.GetResTarget()
		ref := target.Val.GetColumnRef()
		if isStar(ref) {
			outputs = append(outputs, v.star(ref, use, at)...)
		} else {
			outputs = append(outputs, v.selectItem(target, at))
		}
	}
	return outputs
}

// selectItem visits an item of a select list that is not a star, and returns its column.
func (v visitor) selectItem(target *pg.ResTarget, at site) column {
	readsBefore := len(v.occurrences) + len(v.lookups)
	output := column{name: strings.ToLower(target.Name), kind: v.expr(target.Val, at)}
	readsRelation := len(v.occurrences)+len(v.lookups) > readsBefore

	if target.Name == "" {
		output.name = defaultColumnName(target.Val)
		if readsRelation {
			v.namesColumnAfterRead = true
		}
	}
	// For "SELECT $1", duckgres takes the column's type from the parameter's value.
	if !at.inExists && !hasFixedType(target.Val) && slices.ContainsFunc(v.inside(target.Val), isParam) {
		v.differsAsSubquery = true
	}
	return output
}

// filter visits a WHERE or ON clause, which may be nil. It records each term that AND joins as a condition,
// whose other fields it copies from clause.
func (v visitor) filter(n *pg.Node, clause condition, at site) {
	if n == nil {
		return
	}
	if isAnd(n) {
		for _, term := range n.GetBoolExpr().Args {
			v.filter(term, clause, at)
		}
		return
	}
	clause.node = n
	v.conditions = append(v.conditions, clause)
	v.boolean(n, at)
}

// grouping visits the clauses that look for equal values: GROUP BY, DISTINCT and the set operations.
func (v visitor) grouping(query *pg.SelectStmt, outputs []column, at site) {
	for _, n := range query.GroupClause {
		v.noteEqualityTest(v.outputOrExpr(n, outputs, at))
	}
	for _, n := range query.DistinctClause {
		if n.Node != nil { // The parser writes a DISTINCT without ON as one empty node.
			v.noteEqualityTest(v.outputOrExpr(n, outputs, at.overlooked()))
		}
	}
	if comparesRows(query) {
		for _, c := range outputs {
			v.noteEqualityTest(c.kind)
		}
	}
}

// orderBy visits the items of a query's ORDER BY.
func (v visitor) orderBy(items []*pg.Node, outputs []column, at site) {
	for _, item := range items {
		key := v.sortKey(item)
		v.noteValueUsed(v.outputOrExpr(key, outputs, at))
	}
}

// limitOrOffset visits the expression after LIMIT or OFFSET, which may be nil.
func (v visitor) limitOrOffset(n *pg.Node, at site) {
	count, isInteger := integer(n)
	if n == nil || isInteger && count >= 0 {
		return
	}
	v.value(n, at)
	v.noteMayBeRejected()
	v.assumeNumber(n)
}

// outputOrExpr visits an item of ORDER BY, GROUP BY or DISTINCT ON, and returns its kind. Besides an
// expression, such an item can be the position or the name of one of the query's own columns.
func (v visitor) outputOrExpr(n *pg.Node, outputs []column, at site) kind {
	if position, ok := integer(n); ok && 1 <= position && position <= len(outputs) {
		return outputs[position-1].kind
	}
	fields := n.GetColumnRef().GetFields()
	if len(fields) != 1 {
		return v.expr(n, at)
	}
	name := lastName(fields)
	output, isOutput := v.columnCalled(name, outputs)
	if !isOutput {
		return v.expr(n, at)
	}

	v.columnNames[name] = true
	// If a relation has a column of that name too, GROUP BY takes that one. So both count as read.
	if item, input, ok := v.findColumn(at.level, "", name); ok {
		v.noteRead(item, name)
		v.noteEqualityTest(input.kind)
	}
	return output.kind
}

// sortKey returns the expression of an item of ORDER BY. An item with USING makes the statement uncached,
// since its operator could be a user's.
func (v visitor) sortKey(item *pg.Node) *pg.Node {
	if len(item.GetSortBy().GetUseOp()) > 0 {
		v.noteUncached(reason.Unsupported)
	}
	return item.GetSortBy().GetNode()
}

// window visits the definition of a window, which may be nil.
func (v visitor) window(def *pg.WindowDef, at site) {
	for _, n := range def.GetPartitionClause() {
		v.noteEqualityTest(v.expr(n, at.overlooked()))
	}
	for _, item := range def.GetOrderClause() {
		v.value(v.sortKey(item), at.overlooked())
	}
	// A frame such as "ROWS 2 PRECEDING" has an offset.
	for _, offset := range []*pg.Node{def.GetStartOffset(), def.GetEndOffset()} {
		if offset != nil {
			v.noteUncached(reason.Unsupported)
			v.expr(offset, at)
		}
	}
}
