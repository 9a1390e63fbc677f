package catalog

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// describe decides a Describe of a prepared statement, for an upstream that might run
// the statement to answer it.
func (t *task) describe() Decision {
	if t.opts.Shadow || t.Plan.Reach.Cheap {
		return Decision{}
	}
	var result *wire.Result
	if why := t.admit(); why != "" || !t.Plan.Describable {
		result = t.describeOverLight()
	} else if !t.inSnapshot() || t.keepsTransaction() {
		result = t.description()
	}
	if result == nil {
		return Decision{}
	}
	return Decision{Action: Serve, Result: result}
}

// keepsTransaction does what the client's own Describe would: it keeps the transaction
// alive, and reports false if that is aborted.
func (t *task) keepsTransaction() bool {
	t.pinned()
	return t.halted == ""
}

var plainQuery = regexp.MustCompile(`(?i)^(select|with)\b`)

// runsToBeDescribed reports whether duckgres does. It adds LIMIT 0 only to a plain query that
// has that word nowhere.
func runsToBeDescribed(plan *rewrite.Plan) bool {
	return plan.Reach.Bracketed || !plainQuery.MatchString(plan.SQL) || strings.Contains(strings.ToLower(plan.SQL), "limit")
}

func describing(call wire.Call) wire.Call {
	call.Manner, call.ResultFormats = wire.Described, nil
	return call
}

func (t *task) describeOverLight() *wire.Result {
	if !t.scans() || !t.can.lake || t.view.unknown || !runsToBeDescribed(t.Plan) {
		return nil
	}
	call := describing(t.Call)
	call.SQL = t.Plan.SQL
	result, _ := t.overLight(ForDescribe, t.Plan.Reach, call, smallResult)
	return t.inResultFormats(result, nil)
}

// description returns the statement's descriptions, in the read's result
// formats. They come from the upstream, once for each shape. It also shows that
// the statement binds, which a probe in a transaction relies on.
func (t *task) description() *wire.Result {
	if !t.Plan.Describable {
		return nil
	}
	call, values := t.shape()
	// The columns of the catalog's relations never change.
	learnt := shared(t, t.cache.Constant(), t.descriptionKey(call), func() *wire.Result { return t.learnDescription(call) })
	return t.inResultFormats(learnt, values)
}

// inResultFormats completes a description, which may be nil. values is as shape returns it.
func (t *task) inResultFormats(learnt *wire.Result, values []string) *wire.Result {
	if learnt == nil {
		return nil
	}
	columns := columnsIn(learnt.Description)
	if columns == nil || !validFormats(t.ResultFormats, len(columns)) {
		return nil
	}
	for i := range columns {
		columns[i].Format = wire.Format(t.ResultFormats, i)
		if bytes.IndexByte(columns[i].Name, '\'') >= 0 {
			columns[i].Name = []byte(strings.NewReplacer(values...).Replace(string(columns[i].Name)))
		}
	}
	return &wire.Result{Parameters: learnt.Parameters, Description: wire.Encode(&pgproto3.RowDescription{Fields: columns})}
}

// parameterPrefix begins the text that stands for an argument in a shape.
const parameterPrefix = "catproxy:parameter"

// shape returns the read with placeholders for what differs from table to table, and
// each placeholder followed by the constant that it stands for. duckgres names a column
// after its SQL, into which a control plane has written the arguments.
func (t *task) shape() (call wire.Call, values []string) {
	call = wire.Call{SQL: t.Plan.SQL, Types: t.Types}
	if q := t.Plan.Question; q != nil {
		call.SQL = q.Shape
		for i, key := range q.Keys {
			values = append(values, rewrite.Placeholder(i), quote(key.Literal))
		}
	}
	if !t.Bound || !t.can.workers {
		return call, values
	}
	isNull := func(value []byte) bool { return value == nil }
	if !t.isPlain() || slices.ContainsFunc(t.Params, isNull) || strings.Contains(t.Plan.SQL, parameterPrefix) {
		// How the upstream writes and types other values is left to it.
		return wire.Call{SQL: t.Plan.SQL, Types: t.Types, Params: t.Params, ParamFormats: t.ParamFormats}, nil
	}
	for i, value := range t.Params {
		placeholder := fmt.Sprint(parameterPrefix, i)
		call.Params, values = append(call.Params, []byte(placeholder)), append(values, quote(placeholder), quote(string(value)))
	}
	return call, values
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (t *task) learnDescription(call wire.Call) *wire.Result {
	if len(call.Params) > 0 && t.inTransaction() && !t.Plan.Total { // the values could make it fail
		return nil
	}
	if t.traits.Lake { // which runs a query to describe it
		call.SQL = "SELECT * FROM (" + call.SQL + ") AS q LIMIT 0"
	}
	call.Manner = wire.Described
	result, err := t.run(ForDescribe, call, 0)
	if err != nil {
		return nil
	}
	return result
}

// columnsIn returns the columns of a RowDescription, or nil if it is none.
func columnsIn(description []byte) []pgproto3.FieldDescription {
	var decoded pgproto3.RowDescription
	if len(description) == 0 || decoded.Decode(wire.Body(description)) != nil {
		return nil
	}
	return decoded.Fields
}

// sameTypes reports whether the rows that one RowDescription describes can be
// sent under another.
func sameTypes(a, b []byte) bool {
	columns := columnsIn(a)
	return columns != nil && slices.EqualFunc(columns, columnsIn(b), func(x, y pgproto3.FieldDescription) bool {
		return x.DataTypeOID == y.DataTypeOID && x.Format == y.Format
	})
}
