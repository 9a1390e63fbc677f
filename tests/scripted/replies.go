package scripted

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/catproxy/catproxy/internal/wire"
)

// A control plane puts one of these before an error's message.
const (
	AtPrepare = "flight execute: rpc error: code = InvalidArgument desc = failed to prepare query: "
	InResult  = "rpc error: code = Unknown desc = "
)

// Errors that many tests use.
var (
	Outage = ServerError("42000", InResult+"IO Error: Unable to connect to Postgres")
	Denied = ServerError("42501", "permission denied")
)

// ServerError returns an error as the upstream sends it.
func ServerError(code, message string) error { return wire.ParseError(wire.Error(code, message)) }

// null stands for NULL in the arguments of Rows.
const null = "<NULL>"

// Rows returns a result. Whatever its rows have, its description has one column.
func Rows(rows ...[]string) *wire.Result {
	result := &wire.Result{Count: len(rows), Complete: wire.SelectComplete(len(rows))}
	result.Description = describing("column")
	for _, row := range rows {
		values := make([][]byte, len(row))
		for i, value := range row {
			if value != null {
				values[i] = []byte(value)
			}
		}
		result.Rows = wire.Append(result.Rows, &pgproto3.DataRow{Values: values})
	}
	return result
}

// describing returns the description of one column.
func describing(name string) []byte {
	return wire.Encode(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte(name)}}})
}
