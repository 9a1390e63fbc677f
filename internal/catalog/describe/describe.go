// Package describe gets the names and types of a statement's columns from the upstream, without its rows.
//
// An answer that catproxy has put together still needs the description that the client's own statement
// would have had. A description also shows that the statement binds, which a probe in a transaction relies on.
//
// Statements that differ only in the table that they name share one description, so the upstream is asked once.
package describe

import (
	"bytes"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Describer serves one connection.
type Describer struct {
	Run   *runner.Runner
	Store *answers.Store
	// MayRunToDescribe is set if the upstream may run a query in order to describe it.
	MayRunToDescribe bool
}

// Describe returns the description of a read, in the result formats that the client has asked for.
// It returns nil if that cannot be had.
func (d *Describer) Describe(r *request.Read, p *answers.Place) *wire.Result {
	if !r.Plan.Describable {
		return nil
	}
	shape := shapeOf(r, p.Audience.InlinesArguments)
	if r.WhyUncached != "" {
		// The statement may read a user's table, whose columns can change.
		return inResultFormats(r, d.Ask(r, shape.call), shape.values)
	}
	// The columns of the catalog's own relations never change, but a user's table or macro can come to hide one.
	at := d.Store.Constant(d.Store.DescriptionKey(r, p, shape.call))
	if r.UsesHideableNames() {
		at.Generation = at.Generation.Within(p.Lifetime)
	}
	described := answers.Load(d.Store, r, at, func() *wire.Result { return d.Ask(r, shape.call) })
	return inResultFormats(r, described, shape.values)
}

// Ask has the upstream describe a call that stands for a read. It returns nil on an error.
func (d *Describer) Ask(r *request.Read, call wire.Call) *wire.Result {
	if len(call.Params) > 0 && r.InTransaction() && !r.Plan.CannotFail {
		// The arguments could make it fail, which would abort the transaction.
		return nil
	}
	if r.Plan.DuckDBOnly && r.Plan.Outline != nil {
		// SHOW TABLES in a subquery would move the session to a larger worker. The outline has a
		// SELECT with the same columns.
		call.SQL = r.Plan.Outline.SQL()
	}
	if d.MayRunToDescribe {
		call.SQL = withoutRows(call.SQL)
	}
	return d.Run.Run(runner.ForDescribe, 0, Call(call)).Result
}

// CountColumns returns how many a query has, or 0 if duckgres cannot plan it. duckgres answers a Describe of such a
// query without an error. So this aborts no transaction, unless [ducklake.Survey.AnyErrorAborts] says so.
func (d *Describer) CountColumns(r *request.Read) int {
	reply := d.Run.Run(runner.ForDescribe, 0, Call(r.WithSQL(withoutRows(r.Plan.SQL))))
	if reply.Err != nil {
		return 0
	}
	return len(reply.Result.Columns())
}

// FindAccepted reports whether duckgres can plan a query, as by CountColumns.
func (d *Describer) FindAccepted(r *request.Read) bool { return d.CountColumns(r) > 0 }

// FindShapeAccepted is like FindAccepted, but asks only until duckgres has accepted the same statement about any table.
func (d *Describer) FindShapeAccepted(r *request.Read, p *answers.Place) bool {
	shape := wire.Call{SQL: r.Plan.SQL}
	if r.Plan.Batchable != nil {
		shape.SQL = r.Plan.Batchable.Shape
	}
	at := d.Store.Constant(answers.Key(answers.KindAccepted, d.Store.DescriptionKey(r, p, shape)))
	if d.Store.IsMarked(at) {
		return true
	}
	if !d.FindAccepted(r) {
		return false
	}
	d.Store.Mark(at)
	return true
}

func withoutRows(query string) string { return "SELECT * FROM (" + query + ") AS q LIMIT 0" }

// Call returns the call that asks only for another's description.
func Call(call wire.Call) wire.Call {
	call.Manner = wire.Described
	call.ResultFormats = nil
	return call
}

// InResultFormats returns a description as the client would get it for its read. It returns nil if
// described is nil, or the client's formats do not fit its columns.
func InResultFormats(r *request.Read, described *wire.Result) *wire.Result {
	return inResultFormats(r, described, nil)
}

// inResultFormats also puts a shape's values back into the names of the columns.
func inResultFormats(r *request.Read, described *wire.Result, values []string) *wire.Result {
	if described == nil {
		return nil
	}
	columns := described.Columns()
	if columns == nil || !request.AreFormatsValid(r.ResultFormats, len(columns)) {
		return nil
	}
	for i := range columns {
		column := &columns[i]
		column.Format = wire.Format(r.ResultFormats, i)
		if bytes.IndexByte(column.Name, '\'') >= 0 {
			column.Name = []byte(strings.NewReplacer(values...).Replace(string(column.Name)))
		}
	}
	return &wire.Result{
		Parameters:  described.Parameters,
		Description: wire.Encode(&pgproto3.RowDescription{Fields: columns}),
	}
}

// SameTypes reports whether the rows of one result can be sent under the description of another.
func SameTypes(a, b *wire.Result) bool {
	sameType := func(x, y pgproto3.FieldDescription) bool {
		return x.DataTypeOID == y.DataTypeOID && x.Format == y.Format
	}
	columns := a.Columns()
	return columns != nil && slices.EqualFunc(columns, b.Columns(), sameType)
}
