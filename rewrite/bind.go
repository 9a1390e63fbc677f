package rewrite

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// A binder walks a query, resolves its names and notes what it finds. It is an
// allow-list: a node that it has no case for is a refusal.
type binder struct {
	refusal      Refusal
	readsCatalog bool
	duckDBOnly   bool
	usesOIDs     bool
	fallible     bool // some row or parameter may make the statement fail
	beyondNames  bool // it reads more than the names that a Source holds
	beyondKeys   bool // it reads more of a Source than its keyColumns
	// needsRealRelations is set if the statement could answer otherwise over stand-ins.
	needsRealRelations bool
	unusualOutput      bool // its description cannot be learnt through a subquery

	sources    []foundSource
	params     []*pg.ParamRef
	aggregated map[*pg.SelectStmt]bool // has an aggregate or a window function
	inExists   map[*pg.SelectStmt]bool // so its columns are not read
	roles      map[*pg.ColumnRef]Role  // of the catalog columns that hold names

	// unmapped counts enclosing nodes in which duckgres does not map catalog
	// relations to its own views, so that a name there means something else.
	unmapped      int
	readsUnmapped bool
	// skipped is set if some part of the tree was not looked into.
	skipped bool
	// unresolved is set if it has met a relation or a column that it does not know.
	unresolved bool
	reach      Reach
	budget     *budget

	// These are for steady.go.
	unsteady     bool
	onResultRows bool                    // the expression meets the rows of the result, and no others
	outermost    map[*pg.SelectStmt]bool // its rows are those of the result
	numbers      []int
	unique       []string
	namesAreKeys bool

	// These are for subject.go.
	instances     []instance
	columns       map[*pg.ColumnRef]columnOf
	filters       []filter
	foundByName   []Subject
	findsAnything bool
}

type foundSource struct {
	source Source
	node   *pg.RangeVar
}

// A scope holds the names that one SELECT can see.
type scope struct {
	outer  *scope
	stmt   *pg.SelectStmt
	ctes   map[string][]column
	ranges []rangeItem
}

// A rangeItem is one entry of a FROM clause.
type rangeItem struct {
	name     string
	relation string // its name in the allow-list; empty for a subquery
	instance int    // its index among the binder's, if it has a relation
	columns  []column
}

func (b *binder) refuse(why Refusal) {
	b.skipped = b.skipped || why == Unsupported
	b.unresolved = b.unresolved || why == NotCatalog || why == UnknownColumn
	if b.refusal == "" {
		b.refusal = why
	}
}

func (b *binder) paramCount() int {
	n := 0
	for _, p := range b.params {
		n = max(n, int(p.Number))
	}
	return n
}

// statement binds the outermost query, whose columns reach the client.
func (b *binder) statement(stmt *pg.SelectStmt) {
	b.aggregated, b.roles = map[*pg.SelectStmt]bool{}, map[*pg.ColumnRef]Role{}
	b.inExists, b.outermost = map[*pg.SelectStmt]bool{}, map[*pg.SelectStmt]bool{stmt: true}
	b.columns = map[*pg.ColumnRef]columnOf{}
	seen := map[string]bool{}
	for _, c := range b.query(stmt, nil) {
		b.reveal(c.kind)
		b.unusualOutput = b.unusualOutput || seen[c.name]
		seen[c.name] = true
	}
	if !b.readsCatalog {
		b.refuse(NotCatalog)
	}
}

// reveal notes that the value of an expression matters, not only what it equals.
func (b *binder) reveal(k kind) kind {
	switch k {
	case kindOID:
		b.usesOIDs = true
		return kindOther
	case kindData:
		b.refuse(DataColumn)
	}
	return k
}

// query binds a SELECT of any form and returns its columns.
func (b *binder) query(stmt *pg.SelectStmt, outer *scope) []column {
	if stmt == nil || stmt.IntoClause != nil || len(stmt.LockingClause) > 0 {
		b.refuse(NotCatalog)
		return nil
	}
	defer func(before bool) { b.onResultRows = before }(b.onResultRows)
	b.onResultRows = false
	outermost := b.outermost[stmt] && stmt.LimitCount == nil // a limit lets the server stop early
	s := &scope{outer: outer, stmt: stmt}
	b.with(stmt.WithClause, s)

	var out []column
	switch {
	case stmt.Op != pg.SetOperation_SETOP_NONE:
		b.outermost[stmt.Larg], b.outermost[stmt.Rarg] = outermost, outermost
		out = b.union(b.query(stmt.Larg, s), b.query(stmt.Rarg, s))
	case len(stmt.ValuesLists) > 0:
		out = b.values(stmt.ValuesLists, s)
	default:
		for _, item := range stmt.FromClause {
			b.from(item, s)
		}
		b.filters = append(b.filters, filter{stmt.WhereClause, stmt, 0, len(b.instances), true})
		b.onRows(outermost, func() { out = b.targets(stmt.TargetList, s) })
		b.condition(stmt.WhereClause, s)
		b.condition(stmt.HavingClause, s)
		for _, w := range stmt.WindowClause {
			b.window(w.GetWindowDef(), s)
		}
	}

	b.budget.spend(len(out))
	for _, n := range stmt.GroupClause {
		b.match(b.outputOrExpr(n, out, s))
	}
	b.whereUnmapped(func() {
		for _, n := range stmt.DistinctClause {
			if n.Node != nil { // plain DISTINCT is one empty node
				b.match(b.outputOrExpr(n, out, s))
			}
		}
	})
	if len(stmt.DistinctClause) > 0 || stmt.Op != pg.SetOperation_SETOP_NONE { // rows are compared whole
		for _, c := range out {
			b.match(c.kind)
		}
	}
	b.onResultRows = outermost
	b.whereUnmapped(func() {
		for _, n := range stmt.SortClause {
			b.reveal(b.outputOrExpr(b.sortKey(n), out, s))
		}
	})
	for _, n := range []*pg.Node{stmt.LimitCount, stmt.LimitOffset} {
		if count, ok := integer(n); n != nil && (!ok || count < 0) {
			b.whereUnmapped(func() { b.value(n, s) })
			b.mayBeRejected()
			b.takenAsNumber(n)
		}
	}
	return out
}

// match notes that a value is only tested for equality with others of its kind.
func (b *binder) match(k kind) {
	if k == kindData {
		b.refuse(DataColumn)
	}
}

func (b *binder) whereUnmapped(walk func()) {
	b.unmapped++
	walk()
	b.unmapped--
}

func (b *binder) with(with *pg.WithClause, s *scope) {
	if with.GetRecursive() {
		b.refuse(Unsupported)
		return
	}
	for _, n := range with.GetCtes() {
		cte := n.GetCommonTableExpr()
		if strings.HasPrefix(cte.Ctename, "pg_") || cte.Ctename != strings.ToLower(cte.Ctename) {
			b.refuse(Unsupported) // the two servers would resolve the name differently
		}
		columns := b.rename(b.query(cte.Ctequery.GetSelectStmt(), s), cte.Aliascolnames)
		if s.ctes == nil {
			s.ctes = map[string][]column{}
		}
		s.ctes[cte.Ctename] = columns
	}
}

func (b *binder) union(left, right []column) []column {
	if len(left) != len(right) {
		b.refuse(Unsupported)
		return left
	}
	for i := range left {
		left[i].kind = b.unify(left[i].kind, right[i].kind)
	}
	return left
}

func (b *binder) values(rows []*pg.Node, s *scope) []column {
	var out []column
	b.whereUnmapped(func() {
		for i, row := range rows {
			var columns []column
			for _, item := range row.GetList().GetItems() {
				columns = append(columns, column{kind: b.expr(item, s)})
			}
			if i == 0 {
				out = columns
			} else {
				out = b.union(out, columns)
			}
		}
	})
	return out
}

func (b *binder) targets(list []*pg.Node, s *scope) []column {
	var out []column
	for _, n := range list {
		target := n.GetResTarget()
		if ref := target.Val.GetColumnRef(); ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil {
			out = append(out, b.star(ref, s)...)
			continue
		}
		before := len(b.params)
		c := column{name: strings.ToLower(target.Name), kind: b.target(target, s)}
		if len(b.params) > before && !yieldsFixedType(target.Val) {
			b.unusualOutput = true // duckgres takes the column's type from the parameter's value
		}
		if c.name == "" {
			c.name = outputName(target.Val)
		}
		out = append(out, c)
	}
	return out
}

// ignoresColumns reports whether stmt is the query of an EXISTS whose answer
// does not depend on the values in its select list.
func (b *binder) ignoresColumns(stmt *pg.SelectStmt) bool {
	return b.inExists[stmt] && len(stmt.DistinctClause)+len(stmt.GroupClause) == 0
}

// target binds one expression of a select list. Where its value is ignored, what
// it reads counts against KeysOnly only if it can fail, as every function that
// returns a set can, or if it has an alias, which DuckDB lets WHERE use.
func (b *binder) target(target *pg.ResTarget, s *scope) kind {
	beyondKeys, fallible := b.beyondKeys, b.fallible
	sources := len(b.sources)
	b.fallible = false
	k := b.expr(target.Val, s)
	if b.ignoresColumns(s.stmt) && !b.fallible && target.Name == "" && len(b.sources) == sources {
		b.beyondKeys = beyondKeys
	}
	b.fallible = b.fallible || fallible
	return k
}

// yieldsFixedType reports whether n has one type whatever its parameters are.
func yieldsFixedType(n *pg.Node) bool {
	switch {
	case n.GetSubLink() != nil, n.GetBoolExpr() != nil, n.GetTypeCast() != nil:
		return true // a subquery's own targets have been checked
	case n.GetAExpr() != nil:
		return comparisons[lastName(n.GetAExpr().Name)]
	case n.GetCaseExpr() != nil:
		for _, when := range n.GetCaseExpr().Args {
			if when.GetCaseWhen().Result.GetAConst() == nil {
				return false
			}
		}
		return n.GetCaseExpr().Defresult.GetAConst() != nil
	}
	return false
}

// outputName names a column that has no alias. Two columns that a server would
// name alike get the same name.
func outputName(n *pg.Node) string {
	switch {
	case n.GetColumnRef() != nil:
		return lastName(n.GetColumnRef().Fields)
	case n.GetTypeCast() != nil:
		return outputName(n.GetTypeCast().Arg)
	case n.GetFuncCall() != nil:
		return lastName(n.GetFuncCall().Funcname)
	}
	return "?column?"
}

// outputOrExpr binds an item of ORDER BY, GROUP BY or DISTINCT ON, which may
// name an output column or give its position.
func (b *binder) outputOrExpr(n *pg.Node, out []column, s *scope) kind {
	if position, ok := integer(n); ok && 1 <= position && position <= len(out) {
		return out[position-1].kind
	}
	if ref := n.GetColumnRef(); len(ref.GetFields()) == 1 {
		name := lastName(ref.Fields)
		b.budget.spend(len(out))
		for _, c := range out {
			if c.name != name {
				continue
			}
			if item, input, ok := b.find(s, "", name); ok { // GROUP BY prefers this one
				b.use(item, input)
				b.match(input.kind)
			}
			return c.kind
		}
	}
	return b.expr(n, s)
}

func (b *binder) sortKey(n *pg.Node) *pg.Node {
	if len(n.GetSortBy().GetUseOp()) > 0 {
		b.refuse(Unsupported)
	}
	return n.GetSortBy().GetNode()
}

func (b *binder) window(w *pg.WindowDef, s *scope) {
	b.whereUnmapped(func() {
		for _, n := range w.GetPartitionClause() {
			b.match(b.expr(n, s))
		}
		for _, n := range w.GetOrderClause() {
			b.value(b.sortKey(n), s)
		}
	})
	if w.GetStartOffset() != nil || w.GetEndOffset() != nil {
		b.refuse(Unsupported)
	}
}

// integer returns the value of an integer constant.
func integer(n *pg.Node) (int, bool) {
	i := n.GetAConst().GetIval()
	return int(i.GetIval()), i != nil
}

// lastName returns the last part of a qualified name, in lower case.
func lastName(parts []*pg.Node) string {
	if len(parts) == 0 {
		return ""
	}
	return strings.ToLower(parts[len(parts)-1].GetString_().GetSval())
}
