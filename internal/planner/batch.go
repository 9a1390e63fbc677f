package planner

import (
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
//	SELECT q.*, k.i FROM (VALUES (0, 'app', 'orders'), ...) AS k (i, v0, v1), LATERAL (<the query>) AS q ORDER BY ...
//
// The query's ORDER BY moves to the outside. Its LIMIT and OFFSET are left to whoever cuts the rows
// into answers, who also has to see that their order is not left to chance.
type Batch struct {
	// Params are the statement's parameters that it keeps: its parameter i+1 is their Params[i].
	Params []int
	Layout

	plan     Plan
	varying  []Key
	afterKey string
}

// A Layout says how to cut the rows of a [Batch] into answers.
type Layout struct {
	// Extra is how many columns follow the statement's own. The last is the index of the row of keys, as
	// text. The one before it is NULL unless a value in the row depends on how DuckDB has broken a tie.
	Extra int
	// SortKeys are the columns by which the rows are sorted. A negative one counts from the end of the row.
	SortKeys []int
	// AnyOrder is set if the statement's rows come in another order each time that it runs directly.
	AnyOrder bool
	// An answer leaves out the first Offset of its rows, and then has at most Limit.
	Offset, Limit int
}

// ErrNoBatch reports a statement whose answers cannot be had from a batch.
var ErrNoBatch = errors.New("the statement cannot be run for many tables at once")

// Batch returns the one in which the Variables with the given indexes vary. The others keep their values.
func (p *Plan) Batch(varying []int) (*Batch, error) {
	plan, t := analyze(p.SQL) // The tree is too large to keep in every Plan.
	// As a subquery, none of its expressions meets only the rows that the client has asked for.
	inner := Parse("SELECT * FROM (" + p.SQL + ") AS q")
	if plan.Batchable == nil || inner.WhyUncached != "" {
		return nil, ErrNoBatch
	}
	b := &Batch{plan: Plan{Label: p.Label, Reach: inner.Reach, UsesOIDs: p.UsesOIDs}}
	for column, i := range varying {
		key := plan.Batchable.Keys[i]
		b.varying = append(b.varying, key)
		for _, node := range t.variables[i] {
			node.Node = keyColumn(column, key.Role).Node
		}
	}
	var orderBy string
	b.Layout, orderBy = moveOrderOutside(t.stmt, t.facts, plan.SortColumns)
	query, err := deparse(t.stmt)
	if err != nil {
		return nil, err
	}
	query, b.Params = renumber(query)
	b.afterKey = ") AS catproxy_keys, LATERAL (" + query + ") AS catproxy_answers" + orderBy

	b.plan.Outline = Parse(withoutKeys + b.afterKey).Outline

	reach := &b.plan.Reach
	b.plan.Params = len(b.Params)
	reach.Numbers = b.renumbered(reach.Numbers)
	reach.Regexps = b.renumbered(reach.Regexps)
	reach.UniqueParams = b.renumbered(reach.UniqueParams)
	return b, nil
}

// withoutKeys stands for a batch's beginning while the rest is planned. The keys are too many to parse.
const withoutKeys = "SELECT 1 FROM (SELECT 1"

// renumbered returns the numbers that some of the statement's parameters have in the batch, if it keeps them.
func (b *Batch) renumbered(params []int) (kept []int) {
	for i, old := range b.Params {
		if slices.Contains(params, old) {
			kept = append(kept, i+1)
		}
	}
	return kept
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
	beginning := "SELECT catproxy_answers.*, catproxy_index FROM (SELECT " + columns +
		" FROM (VALUES (" + strings.Join(rows, "), (") + ")) AS v (" + names + ")"
	plan.SQL, plan.Outline = beginning+b.afterKey, b.plan.Outline.after(beginning, len(withoutKeys))
	return &plan
}

func deparse(stmt *pg.SelectStmt) (string, error) {
	sql, err := pg.Deparse(&pg.ParseResult{Stmts: []*pg.RawStmt{{Stmt: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: stmt}}}}})
	if err != nil {
		return "", fmt.Errorf("write a statement: %w", err)
	}
	return sql, nil
}
