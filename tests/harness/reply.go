package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgproto3/v2"
)

// Null stands for SQL NULL among values given as strings.
const Null = "<NULL>"

// Reply is one message from a server. Two are == if their bytes are equal.
type Reply struct{ frame string }

// Type returns the message's type byte.
func (r Reply) Type() byte { return r.frame[0] }

// Message decodes the reply; nil if it is malformed.
func (r Reply) Message() pgproto3.BackendMessage {
	m, err := pgproto3.NewFrontend(pgproto3.NewChunkReader(strings.NewReader(r.frame)), nil).Receive()
	if err != nil {
		return nil
	}
	return m
}

// String returns one line, such as `DataRow "1" NULL` or `ReadyForQuery I`. A
// column reads name:type OID, then size, modifier, format, table OID and number.
func (r Reply) String() string {
	message := r.Message()
	if message == nil {
		return fmt.Sprintf("Malformed %q", r.frame)
	}
	text := strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
	switch m := message.(type) {
	case *pgproto3.RowDescription:
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %q:%d(%d,%d,%d,%d,%d)",
				f.Name, f.DataTypeOID, f.DataTypeSize, f.TypeModifier, f.Format, f.TableOID, f.TableAttributeNumber)
		}
	case *pgproto3.DataRow:
		for _, v := range m.Values {
			if v == nil {
				text += " NULL"
			} else {
				text += fmt.Sprintf(" %q", v)
			}
		}
	case *pgproto3.CommandComplete:
		text += " " + string(m.CommandTag)
	case *pgproto3.ReadyForQuery:
		text += " " + string(m.TxStatus)
	case *pgproto3.ErrorResponse:
		text += fmt.Sprintf(" %s %s %q", m.Severity, m.Code, m.Message)
	case *pgproto3.NoticeResponse:
		text += fmt.Sprintf(" %s %s %q", m.Severity, m.Code, m.Message)
	case *pgproto3.ParameterDescription:
		text += fmt.Sprint(" ", m.ParameterOIDs)
	case *pgproto3.ParameterStatus:
		text += fmt.Sprintf(" %s=%q", m.Name, m.Value)
	default:
		if body := r.frame[frameHeader:]; body != "" {
			text += fmt.Sprintf(" %q", body)
		}
	}
	return text
}

// Replies is a run of messages from a server.
type Replies []Reply

// Equal reports whether both hold the same bytes.
func (rs Replies) Equal(other Replies) bool { return slices.Equal(rs, other) }

// String returns one line for each reply.
func (rs Replies) String() string {
	lines := make([]string, len(rs))
	for i, r := range rs {
		lines[i] = r.String()
	}
	return strings.Join(lines, "\n")
}

// Types returns the type bytes, such as "12TDCZ".
func (rs Replies) Types() string {
	types := make([]byte, len(rs))
	for i, r := range rs {
		types[i] = r.Type()
	}
	return string(types)
}

// Sorted returns a copy with each run of rows in byte order, for comparing
// results that have no ORDER BY.
func (rs Replies) Sorted() Replies {
	sorted := slices.Clone(rs)
	start := 0
	for end := range len(sorted) + 1 {
		if end == len(sorted) || sorted[end].Type() != 'D' {
			slices.SortFunc(sorted[start:end], func(a, b Reply) int { return strings.Compare(a.frame, b.frame) })
			start = end + 1
		}
	}
	return sorted
}

// Rows returns the values of all rows, with Null for NULL.
func (rs Replies) Rows() [][]string {
	var rows [][]string
	for _, r := range rs {
		if m, ok := r.Message().(*pgproto3.DataRow); ok {
			rows = append(rows, valueStrings(m.Values))
		}
	}
	return rows
}

func valueStrings(values [][]byte) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		if texts[i] = string(v); v == nil {
			texts[i] = Null
		}
	}
	return texts
}

// Tags returns the command tags.
func (rs Replies) Tags() []string {
	var tags []string
	for _, r := range rs {
		if m, ok := r.Message().(*pgproto3.CommandComplete); ok {
			tags = append(tags, string(m.CommandTag))
		}
	}
	return tags
}

// Status returns the transaction status of the last ReadyForQuery, or 0.
func (rs Replies) Status() byte {
	for _, r := range slices.Backward(rs) {
		if m, ok := r.Message().(*pgproto3.ReadyForQuery); ok {
			return m.TxStatus
		}
	}
	return 0
}

// ServerError is an ErrorResponse.
type ServerError struct{ Severity, Code, Message string }

func (e *ServerError) Error() string {
	return fmt.Sprintf("%s: %s (SQLSTATE %s)", e.Severity, e.Message, e.Code)
}

// Err returns the first ErrorResponse as a *ServerError, or nil.
func (rs Replies) Err() error {
	if e := rs.firstError(); e != nil {
		return e
	}
	return nil
}

// Code returns the SQLSTATE of the first ErrorResponse, or "".
func (rs Replies) Code() string {
	if e := rs.firstError(); e != nil {
		return e.Code
	}
	return ""
}

func (rs Replies) firstError() *ServerError {
	for _, r := range rs {
		if m, ok := r.Message().(*pgproto3.ErrorResponse); ok {
			return &ServerError{Severity: m.Severity, Code: m.Code, Message: m.Message}
		}
	}
	return nil
}
