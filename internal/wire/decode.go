package wire

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Body returns a message without its header.
func Body(msg []byte) []byte { return msg[HeaderSize:] }

// Status returns the transaction status of a ReadyForQuery, or 0 if it has none.
func Status(ready []byte) byte {
	if len(ready) <= HeaderSize {
		return 0
	}
	return ready[HeaderSize]
}

// CString splits b after its first NUL-terminated string. Without a NUL, all of
// b is the string and rest is nil.
func CString(b []byte) (s, rest []byte) {
	i := bytes.IndexByte(b, 0)
	if i < 0 {
		return b, nil
	}
	return b[:i], b[i+1:]
}

// Target returns what the body of a Describe or Close refers to.
func Target(body []byte) (kind byte, name []byte) {
	if len(body) < 2 {
		return 0, nil
	}
	name, _ = CString(body[1:])
	return body[0], name
}

// Messages yields the messages in b, which holds only whole ones.
func Messages(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(b) > 0 {
			size := int(binary.BigEndian.Uint32(b[1:])) + 1
			if !yield(b[:size]) {
				return
			}
			b = b[size:]
		}
	}
}

// Values appends a DataRow's values to dst, with nil for NULL.
func Values(dst [][]byte, row []byte) (values [][]byte, ok bool) {
	body := Body(row)
	if len(body) < 2 {
		return nil, false
	}
	count := binary.BigEndian.Uint16(body)
	body = body[2:]
	for range count {
		if len(body) < 4 {
			return nil, false
		}
		n := int(int32(binary.BigEndian.Uint32(body)))
		body = body[4:]
		switch {
		case n == -1:
			dst = append(dst, nil)
		case n < 0 || n > len(body):
			return nil, false
		default:
			dst = append(dst, body[:n:n])
			body = body[n:]
		}
	}
	return dst, len(body) == 0
}

// SameValue reports whether two values of a row are equal. NULL equals only NULL.
func SameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// IsFatal reports whether msg, or its start, is an error that ends the connection.
func IsFatal(msg []byte) bool {
	if msg[0] != ErrorResponse {
		return false
	}
	for rest := Body(msg); len(rest) > 1; {
		var field []byte
		field, rest = CString(rest)
		switch string(field) {
		case "SFATAL", "VFATAL", "SPANIC", "VPANIC":
			return true
		}
	}
	return false
}
