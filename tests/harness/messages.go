package harness

import (
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgproto3/v2"
)

// Query returns a simple query.
func Query(sql string) Message { return &pgproto3.Query{String: sql} }

// Extended returns what libpq sends for one statement with text parameters:
// Parse, Bind, Describe of the portal, Execute and Sync, all unnamed.
func Extended(sql string, params ...string) []Message {
	return []Message{
		&pgproto3.Parse{Query: sql},
		&pgproto3.Bind{Parameters: Values(params...)},
		&pgproto3.Describe{ObjectType: 'P'},
		&pgproto3.Execute{},
		&pgproto3.Sync{},
	}
}

// Values turns strings into the parameters of a Bind; Null becomes NULL.
func Values(texts ...string) [][]byte {
	values := make([][]byte, len(texts))
	for i, text := range texts {
		if text != Null {
			values[i] = append([]byte{}, text...)
		}
	}
	return values
}

// Encode returns the bytes of messages.
func Encode(messages ...Message) ([]byte, error) {
	var data []byte
	for _, m := range messages {
		var err error
		if data, err = m.Encode(data); err != nil {
			return nil, fmt.Errorf("encode %T: %w", m, err)
		}
	}
	return data, nil
}

func startupPacket(code uint32, body string) []byte {
	packet := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	return append(binary.BigEndian.AppendUint32(packet, code), body...)
}
