package knowledge

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

// This file runs every statement that reads DuckLake's metadata tables. A session that uses the lake holds
// one connection to the metadata database, and such a statement takes a second. If all sessions waited
// for their second at once, the pool would be stuck. So only the session in the lake's gate may wait.

// unpinnedPatience bounds the wait for the gate outside a transaction, where it holds up nobody else.
const unpinnedPatience = 5 * time.Second

// ErrMetadataBusy reports a statement that was not run, because the lake's gate has stayed shut.
var ErrMetadataBusy = errors.New("another connection is waiting for the metadata database")

type metadataState struct {
	// heldIn is the last transaction that has got its second connection. It keeps that until it ends.
	heldIn runner.TransactionID
	// gaveUpIn is the last of the runner's turns in which the gate has stayed shut, or 0.
	gaveUpIn uint64
}

// ReadMetadata calls statement, which runs one statement that reads the metadata tables and perhaps
// the lake. statement must not wait for another connection. Any open transaction must have been pinned.
//
// If the reply's error is ErrMetadataBusy, nothing was run, and the caller has to do without it.
func (c *Conn) ReadMetadata(can *facts.Abilities, statement func() wire.Reply) wire.Reply {
	holdsConnection := c.run.InTransaction() && c.metadata.heldIn == c.run.Transaction()
	if !can.Metadata.InPostgres || holdsConnection {
		return statement()
	}
	if !c.run.InClientsTransaction() {
		return c.inGate(statement)
	}
	// The second connection idles until the client's transaction ends. If PostgreSQL timed it out, the
	// client's COMMIT would fail. So the first statement on that connection turns the timeout off.
	lifted := c.inGate(func() wire.Reply {
		result, err := c.run.Query(runner.ForGeneration, ducklake.LiftIdleTimeout)
		return wire.Reply{Result: result, Err: err}
	})
	if lifted.Err != nil {
		return lifted
	}
	return statement()
}

// readOnlyMetadata is like ReadMetadata, for a statement that makes DuckDB look up nothing in the lake.
// Outside a transaction such a statement takes a single connection, and so needs no gate.
func (c *Conn) readOnlyMetadata(can *facts.Abilities, statement func() wire.Reply) wire.Reply {
	if !c.run.InTransaction() {
		return statement()
	}
	return c.ReadMetadata(can, statement)
}

// QueryMetadata runs a query without arguments that reads the metadata tables and nothing of the lake.
func (c *Conn) QueryMetadata(can *facts.Abilities, purpose runner.Purpose, sql string) (*wire.Result, error) {
	const limit = 16 << 20 // Some results have a row for every view.
	reply := c.readOnlyMetadata(can, func() wire.Reply { return c.run.Run(purpose, limit, wire.Call{SQL: sql}) })
	return reply.Result, reply.Err
}

// MetadataIsBusy reports whether the present read has given up waiting for the gate, and so has to do
// without the metadata tables. The client's next read tries again.
func (c *Conn) MetadataIsBusy() bool {
	return c.metadata.gaveUpIn != 0 && c.metadata.gaveUpIn == c.run.Turns()
}

// forgetMetadataConnection is for a transaction that the worker may have ended in silence, along with its connections.
func (c *Conn) forgetMetadataConnection() { c.metadata.heldIn = runner.TransactionID{} }

// inGate calls statement while no other connection of the lake asks for its second connection.
// Several names of databases lead to a tenant's one lake, so the gate goes by the server name alone.
func (c *Conn) inGate(statement func() wire.Reply) wire.Reply {
	if c.MetadataIsBusy() {
		return wire.Reply{Err: ErrMetadataBusy}
	}
	if err := c.getReadyForGate(); err != nil {
		return wire.Reply{Err: err}
	}
	patience := unpinnedPatience
	if c.run.InTransaction() {
		patience = answers.PinnedPatience
	}
	leave, entered := c.registry.gates.Enter(c.tenant.name.Server, patience, c.run.Wait)
	if !entered {
		c.metadata.gaveUpIn = c.run.Turns()
		return wire.Reply{Err: ErrMetadataBusy}
	}
	defer leave()
	reply := statement()
	if reply.Err == nil {
		c.metadata.heldIn = c.run.Transaction()
	}
	return reply
}

// getReadyForGate does beforehand whatever could keep the connection in the gate for long:
//
//   - A client can be slow to take its earlier replies.
//   - Any statement can hang behind a cursor.
//   - After DDL, an instance's first statement loads the catalog, which takes a second on a large lake.
//     The connections in a queue must not do that one after another. A transaction has done it with its pin.
func (c *Conn) getReadyForGate() error {
	c.run.Deliver()
	wouldLoadInQueue := !c.run.InTransaction() && c.registry.gates.Busy(c.tenant.name.Server)
	if !wouldLoadInQueue && !c.run.MayHang() {
		return nil
	}
	_, err := c.run.Query(runner.ForGeneration, ducklake.PinQuery)
	return err
}
