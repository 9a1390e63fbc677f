package catalog

import (
	"bytes"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file decides the message that opens a cursor over the catalog. The light source cannot stand
// around that, since duckgres runs nothing else while a cursor has rows left. So the query is answered
// like any read, and the cursor is declared again over a query that spells those rows out.
// The message is always forwarded, and all that follows is the upstream's own.

// maxCursor bounds the bytes of the rows that are written back into a cursor.
const maxCursor = 8 << 20

// openCursor fills a cursor if it can, and otherwise leaves it as the client has declared it.
//
// A query that may fail is left to the upstream. In a cursor, its error has another code, may come
// at a later message, and may leave the transaction in another state.
func (c *Conn) openCursor(r *read) Decision {
	switch {
	case c.opts.Shadow:
		return Decision{Action: Forward, Report: untried(r)}
	case r.Plan.FailsOnRows:
		return unfilled(r.scans, reason.InCursor)
	case r.inTransaction() && !c.describer.findAccepted(r):
		return Decision{Action: Forward, Report: Report{WhyUncached: reason.NotAResult}}
	}
	return c.fillCursor(r)
}

func unfilled(scans bool, whyScanned reason.Reason) Decision {
	return Decision{Action: Forward, Report: Report{WhyUncached: reason.InCursor, Scans: scans, WhyScanned: whyScanned}}
}

func (c *Conn) fillCursor(r *read) Decision {
	found := c.resolve(r)
	defer found.Release()
	d := Decision{Action: Forward, Report: found.Report}
	rows := found.Result
	switch {
	case found.Action == Serve:
	case found.pending == nil || found.pending.own == nil:
		return unfilled(found.Scans, found.WhyScanned)
	default: // The answer is to be verified, and the client gets the upstream's.
		began := time.Now()
		direct := c.run.Run(runner.ForCursor, maxCursor, r.asWritten())
		d.Direct = time.Since(began)
		d.Report = found.Forwarded(direct)
		rows = direct.Result
	}
	if rows == nil || !c.declareOver(r, rows) {
		passed := unfilled(r.scans, reason.InCursor)
		passed.Verdict = d.Verdict
		return passed
	}
	return d
}

// declareOver declares the read's cursor again over the rows, and reports whether it could.
func (c *Conn) declareOver(r *read, rows *wire.Result) bool {
	if len(rows.Rows) > maxCursor {
		return false
	}
	plain := c.describer.learn(r, wire.Call{SQL: ducklake.WithPlainNames(r.Plan.SQL, len(rows.Columns()))})
	if plain == nil {
		return false
	}
	query, ok := ducklake.SpellOut(rows, plain.Columns())
	if !ok {
		return false
	}
	// Whether duckgres sends just those bytes for it is found by trying.
	again := c.run.Run(runner.ForCursor, maxCursor, wire.Call{Manner: wire.Simple, SQL: query})
	if again.Err != nil || !bytes.Equal(again.Result.Description, rows.Description) {
		return false
	}
	if !bytes.Equal(again.Result.Rows, rows.Rows) {
		return false
	}
	return c.run.Run(runner.ForCursor, 0, wire.Call{Manner: wire.Simple, SQL: r.Declaration + query}).Err == nil
}
