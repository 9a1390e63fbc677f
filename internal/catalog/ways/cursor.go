package ways

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// MaxCursor bounds the bytes of the rows that are written back into a cursor.
const MaxCursor = 8 << 20

// FillCursor declares the read's cursor again, over a query that spells out the given rows. It reports
// whether it could. If not, the cursor is still as the client has declared it.
func (c *Conn) FillCursor(r *request.Read, rows *wire.Result) bool {
	if len(rows.Rows) > MaxCursor {
		return false
	}
	// duckgres reports some columns' types by their names. Under plain names it reports DuckDB's own types.
	plain := c.Describer.Ask(r, wire.Call{SQL: ducklake.WithPlainNames(r.Plan.SQL, len(rows.Columns()))})
	if plain == nil {
		return false
	}
	query, ok := ducklake.SpellOut(rows, plain.Columns())
	if !ok {
		return false
	}

	// Whether duckgres sends just the same bytes for that query is found by trying.
	again := c.Run.Run(runner.ForCursor, MaxCursor, wire.Call{Manner: wire.Simple, SQL: query})
	if again.Err != nil {
		return false
	}
	if !bytes.Equal(again.Result.Description, rows.Description) || !bytes.Equal(again.Result.Rows, rows.Rows) {
		return false
	}
	declared := c.Run.Run(runner.ForCursor, 0, wire.Call{Manner: wire.Simple, SQL: r.Declaration + query})
	return declared.Err == nil
}
