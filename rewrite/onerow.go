package rewrite

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v5"
	"google.golang.org/protobuf/proto"
)

// This file tells when a scalar subquery cannot fail for having several rows.

// nameKeys has, for the relations whose key is their OID, the other columns that identify a row.
var nameKeys = map[string][]string{classRelation: {"relname", "relnamespace"}, namespaceRelation: {"nspname"}}

var setReturning = wordSet(`unnest generate_series generate_subscripts _pg_expandarray`)

// findsOneRow reports whether stmt, which has been bound, has at most one row: because of its
// limit, or because it asks each of its relations for a row by a key.
func (b *binder) findsOneRow(stmt *pg.SelectStmt) bool {
	if limit, ok := integer(stmt.GetLimitCount()); ok && limit <= 1 {
		return true
	}
	var open []int // the instances that may yet have several rows
	for i, in := range b.instances {
		if in.stmt == stmt && nameKeys[in.relation] != nil {
			open = append(open, i)
		}
	}
	multiplies := func(m proto.Message) bool {
		call, _ := m.(*pg.FuncCall)
		_, totals := m.(*pg.GroupingSet)
		return totals || setReturning[lastName(call.GetFuncname())]
	}
	aliases, plain := innerJoined(stmt.GetFromClause())
	if !plain || len(open) == 0 || len(open) != len(aliases) || b.contains(stmt, multiplies) {
		return false
	}

	byName := false
	for len(open) > 0 {
		fixed := b.fixedColumns(stmt, open, aliases)
		byOID := func(i int) bool { return fixed[columnOf{i, "oid"}] }
		next := slices.IndexFunc(open, byOID)
		if next < 0 && b.unmapped == 0 { // in DuckDB's own pg_class an index can have a table's name
			byName, next = true, slices.IndexFunc(open, func(i int) bool {
				return !slices.ContainsFunc(nameKeys[b.instances[i].relation], func(name string) bool { return !fixed[columnOf{i, name}] })
			})
		}
		if next < 0 {
			return false
		}
		open = slices.Delete(open, next, next+1)
	}
	b.namesAreKeys = b.namesAreKeys || byName && !b.onResultRows
	return true
}

// innerJoined returns the names of a FROM clause's relations, and whether it has nothing but
// relations and inner joins.
func innerJoined(items []*pg.Node) (aliases []string, plain bool) {
	for _, item := range items {
		switch relation, join := item.GetRangeVar(), item.GetJoinExpr(); {
		case relation != nil:
			aliases = append(aliases, aliasOf(relation.Relname, relation.Alias))
		case join.GetJointype() == pg.JoinType_JOIN_INNER:
			joined, plain := innerJoined([]*pg.Node{join.Larg, join.Rarg})
			if !plain {
				return nil, false
			}
			aliases = append(aliases, joined...)
		default:
			return nil, false
		}
	}
	return aliases, true
}

// fixedColumns returns those that stmt's conditions make equal to a value that is the same for
// all rows of the open instances.
func (b *binder) fixedColumns(stmt *pg.SelectStmt, open []int, aliases []string) map[columnOf]bool {
	varies := func(m proto.Message) bool {
		switch n := m.(type) {
		case *pg.ColumnRef:
			if c, known := b.columns[n]; known {
				return slices.Contains(open, c.instance)
			}
			return len(n.Fields) != 2 || slices.Contains(aliases, lastName(n.Fields[:1]))
		case *pg.FuncCall:
			_, stable := functions[lastName(n.Funcname)]
			return !stable
		case *pg.CollateClause: // under which several names can be equal
			return true
		}
		return false
	}
	fixed := map[columnOf]bool{}
	for _, f := range b.filters {
		for _, term := range conjuncts(f.condition) {
			b.budget.spend(1)
			e := term.GetAExpr()
			if f.stmt != stmt || e.GetKind() != pg.A_Expr_Kind_AEXPR_OP || lastName(e.Name) != "=" {
				continue
			}
			for _, sides := range [][2]*pg.Node{{e.Lexpr, e.Rexpr}, {e.Rexpr, e.Lexpr}} {
				if c, known := b.columns[sides[0].GetColumnRef()]; known && !b.contains(sides[1], varies) {
					fixed[c] = true
				}
			}
		}
	}
	return fixed
}
