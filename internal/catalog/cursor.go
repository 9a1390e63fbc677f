package catalog

import (
	"bytes"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// maxCursor bounds the bytes of the rows that are written back into a cursor.
const maxCursor = 8 << 20

// fillCursor decides the first FETCH from a cursor over the catalog. The light source cannot stand
// around that, since duckgres runs nothing else while a cursor has rows left. So the query is answered
// like any read, and the cursor is declared again over a query that spells those rows out.
// The FETCH is always forwarded, and all that follows is the upstream's own.
func (c *Conn) fillCursor(r *read) Decision {
	if c.opts.Shadow {
		return Decision{Action: Forward, Report: untried(r)}
	}
	unfilled := Decision{Action: Forward, Report: Report{Reason: reason.InCursor, Scans: r.scans, BuiltIn: reason.InCursor}}
	d := c.resolve(r)
	defer d.Release()
	rows := d.Result
	if d.Action == Forward {
		if d.pending == nil || d.pending.own == nil {
			unfilled.Scans, unfilled.BuiltIn = d.Scans, d.BuiltIn
			return unfilled
		}
		rows = d.pending.own.result // It was to be verified.
	}
	query, ok := ducklake.SpellOut(rows)
	if !ok || len(rows.Rows) > maxCursor {
		return unfilled
	}
	// Whether duckgres sends just those bytes for it is found by trying.
	again := c.run.Run(runner.ForCursor, maxCursor, wire.Call{Manner: wire.Simple, SQL: query})
	if again.Err != nil || !bytes.Equal(again.Result.Description, rows.Description) || !bytes.Equal(again.Result.Rows, rows.Rows) {
		return unfilled
	}
	if c.run.Run(runner.ForCursor, 0, wire.Call{Manner: wire.Simple, SQL: r.Declaration + query}).Err != nil {
		return unfilled
	}
	return Decision{Action: Forward, Report: d.Report}
}
