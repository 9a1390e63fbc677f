package wire

import (
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Append encodes messages after dst. It is for catproxy's own messages, whose
// sizes and counts are far below the protocol's limits.
func Append(dst []byte, messages ...pgproto3.Message) []byte {
	for _, m := range messages {
		var err error
		if dst, err = m.Encode(dst); err != nil {
			panic(fmt.Sprintf("encode %T: %v", m, err))
		}
	}
	return dst
}

// Encode returns the bytes of one or more messages, like [Append].
func Encode(messages ...pgproto3.Message) []byte { return Append(nil, messages...) }

// SelectComplete returns the CommandComplete of a query with the given number of rows.
func SelectComplete(rows int) []byte {
	return Encode(&pgproto3.CommandComplete{CommandTag: strconv.AppendInt([]byte("SELECT "), int64(rows), 10)})
}

// Error returns an ErrorResponse that ends a statement.
func Error(code, message string) []byte { return errorResponse("ERROR", code, message) }

// Fatal returns an ErrorResponse that ends the connection.
func Fatal(code, message string) []byte { return errorResponse("FATAL", code, message) }

func errorResponse(severity, code, message string) []byte {
	return Encode(&pgproto3.ErrorResponse{
		Severity:            severity,
		SeverityUnlocalized: severity,
		Code:                code,
		Message:             message,
	})
}

var readies = func() (all [256][HeaderSize + 1]byte) {
	for status := range all {
		all[status] = [...]byte{ReadyForQuery, 0, 0, 0, 5, byte(status)}
	}
	return all
}()

// Ready returns a ReadyForQuery, which must not be changed.
func Ready(status byte) []byte { return readies[status][:] }
