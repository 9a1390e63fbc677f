package planner

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v5"

	"github.com/catproxy/catproxy/internal/sqltext"
)

// A Batch is a statement that gives the answers to a [Batchable] for many tables at once. It has DuckDB run
// the client's own query for each row of keys, in essence like this:
//
//	SELECT q.*, k.i
//	FROM (VALUES (0, 'app', 'orders'), (1, 'app', 'users')) AS k (i, v0, v1),
//	     LATERAL (<the query, with k.v0 and k.v1 in the place of its keys>) AS q
//	ORDER BY <what the query was sorted by>
//
// The query's LIMIT and OFFSET are taken out. The caller applies them when it cuts the rows into answers,
// and has to discard an answer in which the order of the rows is left to chance.
type Batch struct {
	// Params says which of the statement's parameters the batch keeps. Its parameter i+1 is the statement's
	// parameter Params[i].
	Params []int
	Layout

	// varying are the keys that have a value of their own in each row of keys.
	varying []Key
	// tail is the batch's text after the rows of keys.
	tail string
	// plan is the plan that For completes. It has no SQL yet, and its Outline is that of dummyHead and the tail.
	plan Plan
}

// A Layout says how to cut the rows of a [Batch] into answers.
type Layout struct {
	// Extra is the number of columns that follow the statement's own. The last has the index of the row of keys,
	// as text. The one before it is NULL, unless a value in the row depends on how DuckDB has broken a tie.
	Extra int
	// SortKeys are the indexes of the columns by which the rows are sorted, not necessarily in that order.
	// A negative index counts from the end of the row.
	SortKeys []int
	// AnyOrder is set if the statement by itself gives its rows in another order each time that it runs.
	AnyOrder bool
	// Offset is the number of rows to drop from the start of each answer.
	Offset int
	// Limit is the most rows that an answer has after that. It is math.MaxInt if there is no limit.
	Limit int
}

// ErrNoBatch reports a statement whose answers cannot be had from a batch.
var ErrNoBatch = errors.New("the statement cannot be run for many tables at once")

// dummyHead takes the place of a batch's rows of keys while its tail is planned. The real rows may be too many
// for the parser.
const dummyHead = "SELECT 1 FROM (SELECT 1"

// Batch returns a batch for the plan's Batchable. varying has the indexes of the keys that differ from table
// to table. The other keys keep the values that the statement gives them.
func (p *Plan) Batch(varying []int) (*Batch, error) {
	plan, s := analyze(p.SQL) // This gives a tree of our own, which may be changed.
	// In a batch the query is a subquery. Its select list may then be computed for rows that the client has
	// not asked for, so the batch's Reach is that of the query as a subquery.
	asSubquery := Parse("SELECT * FROM (" + p.SQL + ") AS q")
	if plan.Batchable == nil || asSubquery.WhyUncached != "" {
		return nil, ErrNoBatch
	}

	b := &Batch{}
	for column, i := range varying {
		key := s.batchKeys[i]
		b.varying = append(b.varying, key.Key)
		for _, n := range key.nodes {
			n.Node = makeKeyColumnRef(column, key.Role).Node
		}
	}
	layout, orderBy := moveOrderOutside(s.query, s.facts, plan.SortColumns)
	b.Layout = layout

	query, err := deparse(s.query)
	if err != nil {
		return nil, err
	}
	query, b.Params = renumberParams(query)
	b.tail = ") AS catproxy_keys, LATERAL (" + query + ") AS catproxy_answers" + orderBy

	reach := asSubquery.Reach
	reach.Numbers = b.newNumbersOf(reach.Numbers)
	reach.Regexps = b.newNumbersOf(reach.Regexps)
	reach.UniqueParams = b.newNumbersOf(reach.UniqueParams)
	b.plan = Plan{
		Label:     p.Label,
		Reach:     reach,
		Outline:   Parse(dummyHead + b.tail).Outline,
		Params:    len(b.Params),
		UsesOIDs:  p.UsesOIDs,
		ShowsUser: p.ShowsUser,
	}
	return b, nil
}

// newNumbersOf returns the numbers that some of the statement's parameters have in the batch. It leaves out
// the parameters that the batch does not keep.
func (b *Batch) newNumbersOf(params []int) []int {
	var numbers []int
	for i, oldNumber := range b.Params {
		if slices.Contains(params, oldNumber) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// makeKeyColumnRef returns the expression that takes a key's place in the query: a column of the rows of keys.
func makeKeyColumnRef(column int, role Role) *pg.Node {
	ref := makeColumnRef("catproxy_keys", keyColumnName(column))
	if role != RelationKey {
		return ref
	}
	// duckgres looks up the name in column::text::regclass, but not in column::regclass.
	text := &pg.TypeName{Names: makeName("text"), Typemod: -1}
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: ref, TypeName: text}}}
}

// For returns the plan of the batch for some rows of keys. Each row has a value for every key that varies.
func (b *Batch) For(keys [][]string) *Plan {
	head := b.head(keys)
	plan := b.plan
	plan.SQL = head + b.tail
	plan.Outline = b.plan.Outline.withHead(head, len(dummyHead))
	return &plan
}

// head returns the batch's text up to and including the rows of keys. The values are written in hexadecimal,
// so that duckgres does not react to words inside them.
func (b *Batch) head(keys [][]string) string {
	rawColumns := []string{"i"}
	decodedColumns := []string{"i::text AS catproxy_index"}
	for i, key := range b.varying {
		raw := fmt.Sprint("v", i)
		decoded := sqltext.FromHex(raw)
		if key.Role == OIDKey {
			decoded += "::bigint"
		}
		rawColumns = append(rawColumns, raw)
		decodedColumns = append(decodedColumns, decoded+" AS "+keyColumnName(i))
	}

	rows := make([]string, len(keys))
	for i, values := range keys {
		rows[i] = strconv.Itoa(i)
		for _, value := range values {
			rows[i] += ", " + sqltext.Hex(value)
		}
	}

	return "SELECT catproxy_answers.*, catproxy_index" +
		" FROM (SELECT " + strings.Join(decodedColumns, ", ") +
		" FROM (VALUES (" + strings.Join(rows, "), (") + "))" +
		" AS v (" + strings.Join(rawColumns, ", ") + ")"
}
