package catalog

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/sqltext"
	"github.com/catproxy/catproxy/internal/wire"
)

// describe decides a Describe of a prepared statement, for an upstream that might run
// the statement to answer it.
func (c *Conn) describe(r *read) Decision {
	if c.opts.Shadow || r.Plan.Reach.Cheap() {
		return Decision{Action: Forward}
	}
	var result *wire.Result
	switch p := c.upstream.examine(r, c.upstream.locate(r)); {
	case c.run.Halted() != "":
	case p.unshared == "" && r.Plan.Describable:
		result = c.describer.describe(r, &p)
	case runsToBeDescribed(r.Plan):
		result = inResultFormats(r, c.upstream.try(r, &p).result, nil)
	}
	if result == nil {
		return Decision{Action: Forward}
	}
	return Decision{Action: Serve, Result: result}
}

var plainQuery = regexp.MustCompile(`(?i)^(select|with)\b`)

// runsToBeDescribed reports whether duckgres does. It adds LIMIT 0 only to a plain query that
// has that word nowhere.
func runsToBeDescribed(plan *planner.Plan) bool {
	return plan.Reach.Bracketed || !plainQuery.MatchString(plan.SQL) || strings.Contains(strings.ToLower(plan.SQL), "limit")
}

func describing(call wire.Call) wire.Call {
	call.Manner, call.ResultFormats = wire.Described, nil
	return call
}

// A describer learns statements' descriptions from the upstream, once for each shape.
type describer struct {
	run   *runner.Runner
	store *store
	// mayRunToDescribe is set if the upstream runs a query in order to describe it.
	mayRunToDescribe bool
}

// describe returns the statement's descriptions, in the read's result formats, or nil. It also shows
// that the statement binds, which a probe in a transaction relies on.
func (d describer) describe(r *read, p *place) *wire.Result {
	if !r.Plan.Describable {
		return nil
	}
	call, values := shapeOf(r, p.can.inlinesArguments)
	if r.WhyUncached != "" { // It may read a user's table.
		return inResultFormats(r, d.learn(r, call), values)
	}
	// The columns of the catalog's relations never change.
	at := slot{d.store.service.cache.Constant(), d.store.descriptionKey(r, p, call)}
	if r.usesHideableNames() { // A user's table or macro can come to stand for one.
		at.gen = at.gen.Within(p.lifetime)
	}
	return inResultFormats(r, shared(d.store, r, at, func() *wire.Result { return d.learn(r, call) }), values)
}

func (d describer) learn(r *read, call wire.Call) *wire.Result {
	if len(call.Params) > 0 && r.inTransaction() && !r.Plan.CannotFail { // The values could make it fail.
		return nil
	}
	// SHOW TABLES in a subquery would move the session. Its outline has a SELECT with the same columns.
	if r.Plan.DuckDBOnly && r.Plan.Outline != nil {
		call.SQL = r.Plan.Outline.SQL()
	}
	if d.mayRunToDescribe {
		call.SQL = "SELECT * FROM (" + call.SQL + ") AS q LIMIT 0"
	}
	return d.run.Run(runner.ForDescribe, 0, describing(call)).Result
}

// findAccepted reports whether duckgres can plan a query. It answers a Describe of one that it cannot
// without an error, so this fails no transaction, unless [ducklake.Survey.AnyErrorAborts] says so.
func (d describer) findAccepted(r *read) bool {
	withoutRows := r.withSQL("SELECT * FROM (" + r.Plan.SQL + ") AS q LIMIT 0")
	reply := d.run.Run(runner.ForDescribe, 0, describing(withoutRows))
	return reply.Err == nil && len(reply.Result.Description) > 0
}

// findAcceptedBefore is findAccepted, but asks only until duckgres has accepted a statement of the same shape.
func (d describer) findAcceptedBefore(r *read, p *place) bool {
	shape := r.Plan.SQL
	if r.Plan.Batchable != nil {
		shape = r.Plan.Batchable.Shape
	}
	at := slot{d.store.service.cache.Constant(), d.store.descriptionKey(r, p, wire.Call{SQL: shape}) + acceptedSuffix}
	if d.store.get(at) != nil {
		return true
	}
	if !d.findAccepted(r) {
		return false
	}
	d.store.put(at, mark{})
	return true
}

const acceptedSuffix = "\x00accepted"

// inResultFormats completes a description, which may be nil. values is as shapeOf returns it.
func inResultFormats(r *read, learnt *wire.Result, values []string) *wire.Result {
	if learnt == nil {
		return nil
	}
	columns := learnt.Columns()
	if columns == nil || !validFormats(r.ResultFormats, len(columns)) {
		return nil
	}
	for i := range columns {
		columns[i].Format = wire.Format(r.ResultFormats, i)
		if bytes.IndexByte(columns[i].Name, '\'') >= 0 {
			columns[i].Name = []byte(strings.NewReplacer(values...).Replace(string(columns[i].Name)))
		}
	}
	return &wire.Result{Parameters: learnt.Parameters, Description: wire.Encode(&pgproto3.RowDescription{Fields: columns})}
}

// parameterPrefix begins the text that stands for an argument in a shape.
const parameterPrefix = "catproxy:parameter"

// shapeOf returns the read with placeholders for what differs from table to table, and
// each placeholder followed by the constant that it stands for. duckgres names a column
// after its SQL, into which a control plane has written the arguments.
func shapeOf(r *read, inlinesArguments bool) (call wire.Call, values []string) {
	call = wire.Call{SQL: r.Plan.SQL, Types: r.Types}
	if q := r.Plan.Listable; q != nil {
		call.SQL = q.Shape
		for i, key := range q.Keys {
			values = append(values, planner.Placeholder(i), sqltext.Quote(key.Literal))
		}
	}
	if !r.Bound || !inlinesArguments {
		return call, values
	}
	isNull := func(value []byte) bool { return value == nil }
	if !r.isPlain() || slices.ContainsFunc(r.Params, isNull) || strings.Contains(r.Plan.SQL, parameterPrefix) {
		// How the upstream writes and types other values is left to it.
		return wire.Call{SQL: r.Plan.SQL, Types: r.Types, Params: r.Params, ParamFormats: r.ParamFormats}, nil
	}
	for i, value := range r.Params {
		placeholder := fmt.Sprint(parameterPrefix, i)
		call.Params, values = append(call.Params, []byte(placeholder)), append(values, sqltext.Quote(placeholder), sqltext.Quote(string(value)))
	}
	return call, values
}

// sameTypes reports whether the rows of one result can be sent under the description of another.
func sameTypes(a, b *wire.Result) bool {
	columns := a.Columns()
	return columns != nil && slices.EqualFunc(columns, b.Columns(), func(x, y pgproto3.FieldDescription) bool {
		return x.DataTypeOID == y.DataTypeOID && x.Format == y.Format
	})
}
