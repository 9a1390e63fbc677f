package wire

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A Result is a server's whole answer to one statement, as the messages that it
// sent. It is never changed, so connections can share it.
type Result struct {
	Parameters  []byte // ParameterDescription, if the statement was described
	Description []byte // RowDescription, if one was sent, or CopyOutResponse
	Rows        []byte // the DataRows, or the CopyData and CopyDone
	Count       int    // the number of messages in Rows
	Complete    []byte // CommandComplete, if the statement ran to its end
	// Next is the answer to the next statement of a Query that has several.
	Next *Result
}

// NewResult returns the Result of a query with the given columns and rows.
func NewResult(columns []pgproto3.FieldDescription, rows [][][]byte) *Result {
	r := &Result{
		Description: Encode(&pgproto3.RowDescription{Fields: columns}),
		Count:       len(rows),
		Complete:    SelectComplete(len(rows)),
	}
	for _, row := range rows {
		r.Rows = Append(r.Rows, &pgproto3.DataRow{Values: row})
	}
	return r
}

// Columns returns the columns of the result's RowDescription, or nil if there is none.
func (r *Result) Columns() []pgproto3.FieldDescription {
	var decoded pgproto3.RowDescription
	if len(r.Description) == 0 || decoded.Decode(Body(r.Description)) != nil {
		return nil
	}
	return decoded.Fields
}

// Size returns the number of bytes that r keeps alive.
func (r *Result) Size() int {
	const header = 128
	if r == nil {
		return 0
	}
	return r.Next.Size() + header + cap(r.Parameters) + cap(r.Description) + cap(r.Rows) + cap(r.Complete)
}

// Text returns the rows as strings, with "" for NULL.
func (r *Result) Text() [][]string {
	var rows [][]string
	for msg := range Messages(r.Rows) {
		values, _ := Values(nil, msg)
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = string(v)
		}
		rows = append(rows, row)
	}
	return rows
}

// A ServerError is an ErrorResponse.
type ServerError struct {
	Code, Message string
	Raw           []byte // the message as it was sent
}

func (e *ServerError) Error() string { return e.Message + " (SQLSTATE " + e.Code + ")" }

// SQLState returns the code of a ServerError in err, or "".
func SQLState(err error) string {
	if server, ok := errors.AsType[*ServerError](err); ok {
		return server.Code
	}
	return ""
}

// ErrTooLarge reports a result that was not kept.
var ErrTooLarge = errors.New("the result is too large to keep")

// ParseError decodes an ErrorResponse.
func ParseError(msg []byte) *ServerError {
	var fields pgproto3.ErrorResponse
	_ = fields.Decode(Body(msg)) // what it could not read stays empty
	return &ServerError{Code: fields.Code, Message: fields.Message, Raw: append([]byte(nil), msg...)}
}

// ErrIrregular reports replies that hold more than a Result can, such as a notice.
var ErrIrregular = errors.New("the reply is not a plain result")

// ErrSkipped reports a statement that did not run, because one before it has failed.
var ErrSkipped = errors.New("the statement was skipped")

// ParseResult copies a Result out of the replies to one statement, or to one Query.
// With a [ServerError] it also returns what came before that.
func ParseResult(replies []byte) (*Result, error) {
	first := &Result{}
	var err error
	r := first
	offset := 0
	rowsEnd := 0
	rowsSize := 0
	// In a regular reply no other message comes between the rows, so they can be copied in one piece.
	takeRows := func() { r.Rows = append(r.Rows, replies[rowsEnd-rowsSize:rowsEnd]...) }
	for msg := range Messages(replies) {
		if r.Complete != nil && (msg[0] == RowDescription || msg[0] == DataRow || msg[0] == CommandComplete) {
			takeRows()
			r.Next = &Result{}
			r = r.Next
			rowsSize = 0
		}
		offset += len(msg)
		switch msg[0] {
		case ParameterDescription:
			r.Parameters = append(r.Parameters, msg...)
		case RowDescription, CopyOutResponse:
			r.Description = append(r.Description, msg...)
		case DataRow, CopyData, CopyDone:
			r.Count++
			rowsEnd = offset
			rowsSize += len(msg)
		case CommandComplete:
			r.Complete = append(r.Complete, msg...)
		case ErrorResponse:
			takeRows()
			return first, ParseError(msg)
		case ParseComplete, BindComplete, CloseComplete, ReadyForQuery:
		default:
			err = ErrIrregular
		}
	}
	if err != nil {
		return nil, err
	}
	takeRows()
	return first, nil
}

// A Reply is how one Call has ended. Result is nil if Err is not.
type Reply struct {
	Result *Result
	Err    error
	// Partial is what came before a [ServerError].
	Partial *Result
}

// A Manner is a way to send a Call.
type Manner uint8

// The manners.
const (
	// Extended runs it by the extended protocol.
	Extended Manner = iota
	// Described only describes it. If it has arguments, it is bound to them first.
	Described
	// Simple sends it as a Query, which must not share a batch with other calls.
	Simple
)

// A Call is a statement with its arguments.
type Call struct {
	Manner        Manner
	SQL           string
	Types         []uint32
	Params        [][]byte // nil for NULL
	ParamFormats  []int16
	ResultFormats []int16
	// Verbatim is set if nothing may be put before the SQL. That is so for a client's statement, since the
	// upstream's errors may quote it.
	Verbatim bool
}

// Format returns the format of value i under a list of format codes, which may
// be empty or have one code for all.
func Format(codes []int16, i int) int16 {
	switch {
	case len(codes) == 1:
		return codes[0]
	case i < len(codes):
		return codes[i]
	}
	return pgproto3.TextFormat
}

// Type returns the declared type of parameter i, or 0.
func (c *Call) Type(i int) uint32 {
	if i < len(c.Types) {
		return c.Types[i]
	}
	return 0
}
