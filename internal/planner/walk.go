package planner

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/catproxy/catproxy/internal/reason"
)

// A walker goes through a statement once, and adds to its facts.
type walker struct {
	*facts
	budget *budget
}

// A site says where in the statement a node stands. It is passed down by value.
type site struct {
	*scope
	// unmapped is set in the clauses and expressions in which duckgres does not map catalog
	// relations to its own views, so that a name there means something else.
	unmapped bool
	// onResultRows is set where an expression meets the rows of the result, and no others.
	onResultRows bool
	// inExists is set anywhere inside an EXISTS, from where no column reaches the client.
	inExists bool
}

func (at site) whereUnmapped() site {
	at.unmapped = true
	return at
}

// A use says what becomes of a query's rows.
type use uint8

const (
	asInput  use = iota // An enclosing query reads them.
	asResult            // They all go to the client.
	asProof             // An EXISTS asks whether there are any.
)

// walk returns the facts of a statement.
func walk(budget *budget, stmt *pg.Node) *facts {
	w := walker{budget: budget, facts: &facts{
		spans: map[*pg.Node]span{}, columns: map[*pg.ColumnRef]columnOf{}, names: map[string]bool{}, aggregated: map[*pg.SelectStmt]bool{},
	}}
	seen := map[string]bool{}
	for _, c := range w.statement(stmt, asResult, site{scope: &scope{}}) {
		w.reveal(c.kind)
		w.unusualOutput = w.unusualOutput || seen[c.name]
		seen[c.name] = true
	}
	return w.facts
}

// statement walks what should be a query, and returns its columns.
func (w walker) statement(n *pg.Node, u use, at site) []column {
	if query := n.GetSelectStmt(); query != nil {
		return w.query(query, u, at)
	}
	w.refuse(reason.NotCatalog)
	w.mayWrite, at.scope = true, &scope{outer: at.scope}
	w.lookInto(n, at)
	return nil
}

// unknown refuses a part of the tree that the walk has no case for.
func (w walker) unknown(part proto.Message, at site) {
	w.refuse(reason.Unsupported)
	w.lookInto(part, at)
}

// lookInto walks the queries, relations and expressions below a part of the tree.
func (w walker) lookInto(part proto.Message, at site) {
	visit := func(child protoreflect.Message) {
		w.budget.spend(visitCost)
		switch n := child.Interface().(type) {
		case *pg.Node:
			w.expr(n, at)
		case *pg.SelectStmt:
			w.query(n, asInput, at)
		case *pg.RangeVar:
			w.relation(n, at)
		case *pg.RangeFunction:
			w.tableFunction(n, at)
		default:
			w.lookInto(n, at)
		}
	}
	part.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				visit(value.List().Get(i).Message())
			}
		default:
			visit(value.Message())
		}
		return true
	})
}

// query walks a SELECT of any form, and returns its columns.
func (w walker) query(stmt *pg.SelectStmt, u use, at site) []column {
	if stmt.IntoClause != nil || len(stmt.LockingClause) > 0 {
		w.refuse(reason.NotCatalog)
		w.mayWrite = true
	}
	comparesRows := len(stmt.DistinctClause) > 0 || stmt.Op != pg.SetOperation_SETOP_NONE
	if u == asResult && stmt.LimitCount != nil || // A limit lets the server stop early.
		u == asProof && (comparesRows || len(stmt.GroupClause)+len(stmt.SortClause) > 0) {
		u = asInput
	}
	w.queries = append(w.queries, stmt)
	at.scope, at.onResultRows = &scope{outer: at.scope, stmt: stmt}, false
	onRows := at
	onRows.onResultRows = u == asResult
	w.with(stmt.WithClause, at)

	var out []column
	switch {
	case stmt.Op != pg.SetOperation_SETOP_NONE:
		out = w.union(w.query(stmt.Larg, u, at), w.query(stmt.Rarg, u, at), at)
	case len(stmt.ValuesLists) > 0:
		out = w.values(stmt.ValuesLists, at.whereUnmapped())
	default:
		for _, item := range stmt.FromClause {
			w.from(item, at)
		}
		where := condition{stmt: stmt, discards: span{0, len(w.instances)}, inWhere: true}
		out = w.targets(stmt.TargetList, u, onRows)
		w.filter(stmt.WhereClause, where, at)
		w.boolean(stmt.HavingClause, at)
		for _, n := range stmt.WindowClause {
			w.window(n.GetWindowDef(), at)
		}
	}

	w.budget.spend(len(out))
	for _, n := range stmt.GroupClause {
		w.match(w.outputOrExpr(n, out, at))
	}
	for _, n := range stmt.DistinctClause {
		if n.Node != nil { // A plain DISTINCT is one empty node.
			w.match(w.outputOrExpr(n, out, at.whereUnmapped()))
		}
	}
	if comparesRows {
		for _, c := range out {
			w.match(c.kind)
		}
	}
	for _, n := range stmt.SortClause {
		w.reveal(w.outputOrExpr(w.sortKey(n), out, onRows.whereUnmapped()))
	}
	for _, n := range []*pg.Node{stmt.LimitCount, stmt.LimitOffset} {
		if count, ok := integer(n); n != nil && (!ok || count < 0) {
			w.value(n, onRows.whereUnmapped())
			w.mayBeRejected()
			w.takeAsNumber(n)
		}
	}
	return out
}

func takesOneRow(stmt *pg.SelectStmt) bool {
	limit, ok := integer(stmt.LimitCount)
	return ok && limit <= 1
}

func (w walker) with(with *pg.WithClause, at site) {
	at.ctes = map[string][]column{}
	for _, n := range with.GetCtes() {
		cte := n.GetCommonTableExpr()
		name := strings.ToLower(cte.Ctename)
		if with.Recursive || name != cte.Ctename || isCatalogName("", name) { // The two servers would resolve such a name differently.
			w.refuse(reason.Unsupported)
		}
		w.namesWithQueryLikeCatalog = w.namesWithQueryLikeCatalog || isCatalogName("", name)
		if with.Recursive {
			at.ctes[name] = nil
		}
		at.ctes[name] = w.rename(w.statement(cte.Ctequery, asInput, at), cte.Aliascolnames)
	}
}

func (w walker) union(left, right []column, at site) []column {
	if len(left) != len(right) {
		w.refuse(reason.Unsupported)
		return left
	}
	for i := range left {
		left[i].kind = w.unify(left[i].kind, right[i].kind, at)
	}
	return left
}

func (w walker) values(rows []*pg.Node, at site) (out []column) {
	for i, row := range rows {
		var columns []column
		for _, item := range row.GetList().GetItems() {
			columns = append(columns, column{kind: w.expr(item, at)})
		}
		if i > 0 {
			columns = w.union(out, columns, at)
		}
		out = columns
	}
	return out
}

func (w walker) targets(list []*pg.Node, u use, at site) (out []column) {
	isParam := func(n *pg.Node) bool { return n.GetParamRef() != nil }
	for _, n := range list {
		target := n.GetResTarget()
		if ref := target.Val.GetColumnRef(); isStar(ref) {
			out = append(out, w.star(ref, u != asProof, at)...)
			continue
		}
		readsBefore := len(w.instances) + len(w.lookups)
		name := cmp.Or(strings.ToLower(target.Name), outputName(target.Val))
		out = append(out, column{name: name, kind: w.expr(target.Val, at)})
		if target.Name == "" && at.outer != nil && len(w.instances)+len(w.lookups) > readsBefore {
			w.namesColumnAfterRead = true
		}
		if !at.inExists && !yieldsFixedType(target.Val) && slices.ContainsFunc(w.inside(target.Val), isParam) {
			w.unusualOutput = true // duckgres takes the column's type from the parameter's value.
		}
	}
	return out
}

// filter walks a WHERE or ON clause, which may be nil, and notes each of its terms like the given one.
func (w walker) filter(n *pg.Node, like condition, at site) {
	if and := n.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		for _, term := range and.Args {
			w.filter(term, like, at)
		}
	} else if n != nil {
		like.node = n
		w.conditions = append(w.conditions, like)
		w.boolean(n, at)
	}
}

// outputOrExpr walks an item of ORDER BY, GROUP BY or DISTINCT ON, which may name an output
// column or give its position.
func (w walker) outputOrExpr(n *pg.Node, out []column, at site) kind {
	if position, ok := integer(n); ok && 1 <= position && position <= len(out) {
		return out[position-1].kind
	}
	if ref := n.GetColumnRef(); len(ref.GetFields()) == 1 {
		name := lastName(ref.Fields)
		w.budget.spend(len(out))
		if i := slices.IndexFunc(out, func(c column) bool { return c.name == name }); i >= 0 {
			w.names[name] = true
			if item, input, ok := w.find(at.scope, "", name); ok { // GROUP BY prefers this one.
				w.read(item, name)
				w.match(input.kind)
			}
			return out[i].kind
		}
	}
	return w.expr(n, at)
}

func (w walker) sortKey(n *pg.Node) *pg.Node {
	if len(n.GetSortBy().GetUseOp()) > 0 {
		w.refuse(reason.Unsupported)
	}
	return n.GetSortBy().GetNode()
}

func (w walker) window(def *pg.WindowDef, at site) {
	for _, n := range def.GetPartitionClause() {
		w.match(w.expr(n, at.whereUnmapped()))
	}
	for _, n := range def.GetOrderClause() {
		w.value(w.sortKey(n), at.whereUnmapped())
	}
	for _, offset := range []*pg.Node{def.GetStartOffset(), def.GetEndOffset()} {
		if offset != nil {
			w.refuse(reason.Unsupported)
			w.expr(offset, at)
		}
	}
}
