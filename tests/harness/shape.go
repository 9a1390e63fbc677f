package harness

import (
	"slices"

	"github.com/catproxy/catproxy/tests/testdata"
)

// ShapeMessages returns what a client sends for a shape. A statement without parameters is a simple
// query, and one that belongs in a transaction stands between BEGIN and ROLLBACK.
func ShapeMessages(shape testdata.Shape) []Message {
	messages := []Message{Query(shape.SQL)}
	if len(shape.Params) > 0 {
		messages = Extended(shape.SQL, shape.Params...)
	}
	if shape.InTx {
		return slices.Concat([]Message{Query("BEGIN")}, messages, []Message{Query("ROLLBACK")})
	}
	return messages
}
