package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Batch is a statement that gives the answers to a [Template] for many values at once. It has
// DuckDB run the client's own query for each row of keys:
//
//	SELECT q.*, k.i FROM (VALUES (0, 'app', 'orders'), ...) AS k (i, v0, v1), LATERAL (<the query>) AS q
type Batch struct {
	// Params are the statement's parameters that it keeps: its parameter i+1 is their Params[i].
	Params []int
	// Extra is how many columns follow the statement's own. The last is the index of the row of keys, as text.
	Extra int

	plan     Plan
	varying  []Key
	afterKey string
}

// ErrNoBatch reports a statement whose answers cannot be had from a batch.
var ErrNoBatch = errors.New("the statement cannot be run for many tables at once")

// Batch returns the one in which the Variables with the given indexes vary. The others keep their values.
func (p *Plan) Batch(varying []int) (*Batch, error) {
	plan, t := analyze(p.SQL) // The tree is too large to keep in every Plan.
	// As a subquery, none of its expressions meets only the rows that the client has asked for.
	inner := Parse("SELECT * FROM (" + p.SQL + ") AS q")
	if plan.Template == nil || inner.Refusal != "" {
		return nil, ErrNoBatch
	}
	visible := len(t.stmt.TargetList)
	order, ok := orderOutside(t.stmt)
	if !ok {
		return nil, ErrNoBatch
	}
	b := &Batch{Extra: len(t.stmt.TargetList) - visible + 1, plan: Plan{Label: p.Label, Reach: inner.Reach, UsesOIDs: p.UsesOIDs}}
	for column, i := range varying {
		key := plan.Template.Variables[i]
		b.varying = append(b.varying, key)
		for _, node := range t.variables[i] {
			node.Node = keyColumn(column, key.Role).Node
		}
	}
	query, err := deparse(t.stmt)
	if err != nil {
		return nil, err
	}
	query, b.Params = renumber(query)
	b.afterKey = ") AS catproxy_keys, LATERAL (" + query + ") AS catproxy_answers" + order
	renumbered := func(params []int) (kept []int) {
		for i, old := range b.Params {
			if slices.Contains(params, old) {
				kept = append(kept, i+1)
			}
		}
		return kept
	}
	reach := &b.plan.Reach
	b.plan.Params = len(b.Params)
	reach.Numbers, reach.Regexps, reach.UniqueParams = renumbered(reach.Numbers), renumbered(reach.Regexps), renumbered(reach.UniqueParams)
	return b, nil
}

func keyColumn(column int, role Role) *pg.Node {
	ref := pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode("catproxy_keys"), pg.MakeStrNode(fmt.Sprint("catproxy_key", column))}, 0)
	if role != RelationKey {
		return ref
	}
	// duckgres looks up only a constant or a cast to text that is cast to regclass.
	text := &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode("text")}, Typemod: -1}
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: ref, TypeName: text}}}
}

// For returns the plan of the batch for some rows of keys, each with a value for every variable that varies.
func (b *Batch) For(keys [][]string) *Plan {
	columns, names := "i::text AS catproxy_index", "i"
	for i, key := range b.varying {
		value := sqltext.FromHex(fmt.Sprint("v", i))
		if key.Role == OIDKey {
			value += "::bigint"
		}
		columns, names = fmt.Sprintf("%s, %s AS catproxy_key%d", columns, value, i), fmt.Sprint(names, ", v", i)
	}
	rows := make([]string, len(keys))
	for i, values := range keys {
		rows[i] = fmt.Sprint(i)
		for _, value := range values {
			rows[i] += ", " + sqltext.Hex(value)
		}
	}
	plan := b.plan
	plan.SQL = "SELECT catproxy_answers.*, catproxy_index FROM (SELECT " + columns +
		" FROM (VALUES (" + strings.Join(rows, "), (") + ")) AS v (" + names + ")" + b.afterKey
	return &plan
}

// orderOutside returns the ORDER BY clause that restores the query's order outside it, where a
// subquery's own counts for nothing. It adds a column to the query for each key that is not one.
func orderOutside(stmt *pg.SelectStmt) (clause string, ok bool) {
	var keys []string
	for _, item := range stmt.SortClause {
		sort := item.GetSortBy()
		key, isOutput := outputFor(stmt, sort.Node)
		if !isOutput {
			if uncase(sort.Node).GetColumnRef() == nil || len(stmt.TargetList) == 0 || len(stmt.DistinctClause) > 0 {
				return "", false
			}
			key = fmt.Sprint("catproxy_order", len(keys))
			stmt.TargetList = append(stmt.TargetList, pg.MakeResTargetNodeWithNameAndVal(key, sort.Node, 0))
		}
		if key == "" {
			return "", false
		}
		keys = append(keys, key+directions[sort.SortbyDir]+nullOrders[sort.SortbyNulls])
	}
	if keys == nil {
		return "", true
	}
	return " ORDER BY " + strings.Join(keys, ", "), true
}

var (
	directions = map[pg.SortByDir]string{pg.SortByDir_SORTBY_ASC: " ASC", pg.SortByDir_SORTBY_DESC: " DESC"}
	nullOrders = map[pg.SortByNulls]string{pg.SortByNulls_SORTBY_NULLS_FIRST: " NULLS FIRST", pg.SortByNulls_SORTBY_NULLS_LAST: " NULLS LAST"}
)

// outputFor reports whether a sort key is one of the query's columns, and returns its position. That
// is empty if it is in doubt: a star stands for other columns on each server.
func outputFor(stmt *pg.SelectStmt, key *pg.Node) (position string, isOutput bool) {
	if n, isNumber := integer(key); isNumber {
		return fmt.Sprint(n), true
	}
	for stmt.Larg != nil {
		stmt = stmt.Larg
	}
	fields, afterStar := key.GetColumnRef().GetFields(), false
	for i, item := range stmt.TargetList {
		target := item.GetResTarget()
		ref := target.Val.GetColumnRef()
		afterStar = afterStar || isStar(ref)
		isNamed := len(fields) == 1 && nameIn(fields[0]) == cmp.Or(strings.ToLower(target.Name), lastName(ref.GetFields()))
		isSame := len(fields) > 1 && slices.EqualFunc(fields, ref.GetFields(), func(a, b *pg.Node) bool { return nameIn(a) == nameIn(b) })
		switch {
		case isNamed && (afterStar || isOutput):
			return "", true
		case isNamed, isSame && !afterStar:
			position, isOutput = fmt.Sprint(i+1), true
		}
	}
	return position, isOutput
}

func deparse(stmt *pg.SelectStmt) (string, error) {
	sql, err := pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: stmt}}}}})
	if err != nil {
		return "", fmt.Errorf("write a statement: %w", err)
	}
	return sql, nil
}
