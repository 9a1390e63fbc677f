package catalog

import (
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// Leave is called when the client has ended an idle connection, before the upstream is told.
//
// Standalone duckgres then reads duckdb_tables() to see whether the lake can still be reached,
// and after that rolls back. On a large lake the read is a scan that outlasts several logins,
// and slows every other connection. So Leave opens a transaction with the light source in it,
// which serves that read and goes with the rollback. A control plane rolls back first.
func (c *Conn) Leave(status session.Status) {
	can := c.login.loadAbilities()
	if !c.asked || !can.light || can.workers || c.opts.Shadow || status.Transaction == session.Unclear || status.HasCursor {
		return
	}
	// An error skips the rest, so the macro is made only in a transaction that has surely begun.
	calls := []wire.Call{rollback, begin, {SQL: ducklake.Light{}.Create()}}
	if status.Transaction == session.NoTransaction {
		calls = calls[1:]
	}
	c.link.Run(ForClosing, 0, calls...)
}
