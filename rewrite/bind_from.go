package rewrite

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"
)

// from binds one item of a FROM clause and adds its names to s.
func (b *binder) from(n *pg.Node, s *scope) {
	switch n := n.Node.(type) {
	case *pg.Node_RangeVar:
		b.relation(n.RangeVar, s)
	case *pg.Node_JoinExpr:
		b.join(n.JoinExpr, s)
	case *pg.Node_RangeSubselect:
		sees := &scope{outer: s.outer, stmt: s.stmt, ctes: s.ctes}
		if n.RangeSubselect.Lateral {
			sees = s
		}
		columns := b.query(n.RangeSubselect.Subquery.GetSelectStmt(), sees)
		b.add(s, rangeItem{columns: columns}, n.RangeSubselect.Alias)
	case *pg.Node_RangeFunction:
		b.tableFunction(n.RangeFunction, s)
	default:
		b.refuse(Unsupported)
	}
}

func (b *binder) add(s *scope, item rangeItem, alias *pg.Alias) {
	if alias != nil {
		item.name = strings.ToLower(alias.Aliasname)
		item.columns = b.rename(item.columns, alias.Colnames)
	}
	s.ranges = append(s.ranges, item)
}

func (b *binder) rename(columns []column, names []*pg.Node) []column {
	b.budget.spend(len(columns))
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(names)) {
		columns[i].name = lastName(names[i : i+1])
	}
	return columns
}

func (b *binder) relation(v *pg.RangeVar, s *scope) {
	if v.Schemaname == "" {
		for in := s; in != nil; in = in.outer {
			if columns, ok := in.ctes[v.Relname]; ok {
				b.add(s, rangeItem{name: v.Relname, columns: columns}, v.Alias)
				return
			}
		}
	}
	spelled := v.Schemaname + "." + v.Relname
	if v.Schemaname == "" {
		spelled = "pg_catalog" + spelled
	}
	name := strings.ToLower(spelled)
	if relations[name] == nil || v.Catalogname != "" && !strings.HasPrefix(name, "information_schema.") {
		b.refuse(NotCatalog)
		b.readsUnmapped = b.readsUnmapped || b.unmapped > 0 || v.Catalogname != ""
		return
	}
	b.duckDBOnly = b.duckDBOnly || name != spelled // only DuckDB folds quoted names
	b.catalogRelation(name, strings.ToLower(v.Relname), v.Alias, s)

	if _, ok := sourceColumns[Source(name)]; ok && v.Inh && b.unmapped == 0 {
		b.sources = append(b.sources, foundSource{Source(name), v})
		b.beyondKeys = b.beyondKeys || keyColumns[Source(name)] == nil
		return
	}
	b.beyondNames = true
	b.needsRealRelations = b.needsRealRelations || !companions[name]
}

func (b *binder) catalogRelation(relation, name string, alias *pg.Alias, s *scope) {
	if len(alias.GetColnames()) > 0 {
		b.refuse(Unsupported) // the servers order their columns differently
	}
	b.readsCatalog = true
	b.readsUnmapped = b.readsUnmapped || b.unmapped > 0
	b.add(s, rangeItem{name: name, relation: relation, instance: len(b.instances), columns: relations[relation]}, alias)
	b.instances = append(b.instances, instance{relation, s.stmt})
}

func (b *binder) join(j *pg.JoinExpr, s *scope) {
	if j.IsNatural || j.Alias != nil || j.JoinUsingAlias != nil {
		b.refuse(Unsupported)
	}
	first, left := len(s.ranges), len(b.instances)
	b.from(j.Larg, s)
	middle, right := len(s.ranges), len(b.instances)
	b.from(j.Rarg, s)
	switch j.Jointype {
	case pg.JoinType_JOIN_INNER:
		b.filters = append(b.filters, filter{j.Quals, s.stmt, left, len(b.instances), false})
	case pg.JoinType_JOIN_LEFT:
		b.filters = append(b.filters, filter{j.Quals, s.stmt, right, len(b.instances), false})
	}
	b.condition(j.Quals, s)
	for i := range j.UsingClause {
		name := lastName(j.UsingClause[i : i+1])
		x, _ := b.column("", name, &scope{ranges: s.ranges[first:middle]})
		y, _ := b.column("", name, &scope{ranges: s.ranges[middle:]})
		b.match(b.unify(x, y))
	}
}

func (b *binder) tableFunction(f *pg.RangeFunction, s *scope) {
	if len(f.Functions) != 1 || len(f.Coldeflist) > 0 {
		b.refuse(Unsupported)
		return
	}
	node := f.Functions[0].GetList().GetItems()[0]
	call := node.GetFuncCall()
	name := lastName(call.GetFuncname())
	if relations[name+"()"] != nil && len(call.Funcname) == 1 && len(call.Args) == 0 {
		b.duckDBOnly, b.beyondNames, b.needsRealRelations = true, true, true
		b.catalogRelation(name+"()", name, f.Alias, s)
		return
	}
	b.whereUnmapped(func() { b.value(node, s) })
	if f.Alias != nil {
		name = strings.ToLower(f.Alias.Aliasname)
	}
	// One column named after the function, and one for WITH ORDINALITY.
	columns := []column{{name, kindOther}}
	if f.Ordinality {
		columns = append(columns, column{"ordinality", kindOther})
	}
	b.add(s, rangeItem{name: name, columns: columns}, f.Alias)
}

// find looks for a column in s alone. qualifier may be empty.
func (b *binder) find(s *scope, qualifier, name string) (*rangeItem, column, bool) {
	b.budget.spend(len(s.ranges))
	for i := range s.ranges {
		item := &s.ranges[i]
		if qualifier != "" && qualifier != item.name {
			continue
		}
		b.budget.spend(len(item.columns))
		for _, c := range item.columns {
			if c.name == name {
				return item, c, true
			}
		}
	}
	return nil, column{}, false
}

// column resolves a name, and returns its FROM item if that is a catalog relation.
func (b *binder) column(qualifier, name string, s *scope) (kind, *rangeItem) {
	for ; s != nil; s = s.outer {
		item, c, ok := b.find(s, qualifier, name)
		if !ok {
			continue
		}
		if b.use(item, c); item.relation == "" {
			return c.kind, nil
		}
		return c.kind, item
	}
	b.refuse(UnknownColumn)
	b.mayFail() // its type is not known
	return kindOther, nil
}

// use notes a read of one column of a FROM item.
func (b *binder) use(item *rangeItem, c column) {
	if supplied := sourceColumns[Source(item.relation)]; supplied != nil && !supplied[c.name] {
		b.needsRealRelations, b.beyondNames = true, true
	}
	if keys := keyColumns[Source(item.relation)]; keys != nil && !keys[c.name] {
		b.beyondKeys = true
	}
}

func (b *binder) columnRef(ref *pg.ColumnRef, s *scope) kind {
	name := lastName(ref.Fields)
	k, item := b.column(lastName(ref.Fields[:len(ref.Fields)-1]), name, s)
	if item != nil {
		b.columns[ref] = columnOf{item.instance, name}
	}
	if item != nil && k == kindText {
		b.roles[ref] = roles[name]
	}
	return k
}

// star expands * or alias.*.
func (b *binder) star(ref *pg.ColumnRef, s *scope) []column {
	qualifier := lastName(ref.Fields[:len(ref.Fields)-1])
	var out []column
	for i := range s.ranges {
		if item := &s.ranges[i]; qualifier == "" || qualifier == item.name {
			b.budget.spend(len(item.columns))
			for _, c := range item.columns {
				if !b.ignoresColumns(s.stmt) {
					b.use(item, c)
				}
			}
			out = append(out, item.columns...)
		}
	}
	if out == nil {
		b.refuse(UnknownColumn)
	}
	return out
}
