package catalog

import (
	"errors"
	"time"

	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/wire"
)

const (
	// pinnedPatience bounds a duckgres transaction's wait for another connection. The transaction
	// holds a connection to the metadata database, which may be just what the other is waiting for.
	pinnedPatience = 2 * time.Second
	// unpinnedPatience bounds the wait for the gate outside a transaction, where it holds up nobody else.
	unpinnedPatience = 5 * time.Second
)

// errMetadataBusy reports a statement that was not run, because the lake's gate has stayed shut.
var errMetadataBusy = errors.New("another connection is waiting for the metadata database")

// A metadataReader runs all of one connection's statements that read the metadata tables. Those take
// a second connection to the metadata database, for which only the connection in the lake's gate may wait.
type metadataReader struct {
	*connection
	// lake names the gate.
	lake string

	// heldIn is the last transaction that has got its second connection. It keeps that until it ends.
	heldIn runner.TransactionID
	// gaveUpIn is the last turn in which the gate has stayed shut, or 0.
	gaveUpIn uint64
}

// read calls statement, which runs one statement that reads the metadata tables and perhaps the lake.
// It must wait for no other connection. Any open transaction must have been pinned.
//
// If the reply's error is errMetadataBusy, nothing was run, and the caller has to do without it.
func (m *metadataReader) read(can abilities, statement func() wire.Reply) wire.Reply {
	switch {
	case !can.metadata.InPostgres, m.holdsConnection():
		return statement()
	case !m.run.InClientsTransaction():
		return m.inGate(statement)
	}
	if lifted := m.inGate(m.liftIdleTimeout); lifted.Err != nil {
		return lifted
	}
	return statement()
}

// readAlone is like read, for a statement that has DuckDB look up nothing in the lake. Outside a
// transaction such a statement takes only one connection, and so needs no gate.
func (m *metadataReader) readAlone(can abilities, statement func() wire.Reply) wire.Reply {
	if !m.run.InTransaction() {
		return statement()
	}
	return m.read(can, statement)
}

// query is readAlone for a statement without arguments.
func (m *metadataReader) query(can abilities, purpose runner.Purpose, sql string) (*wire.Result, error) {
	const limit = 16 << 20 // Some results have a row for every view.
	reply := m.readAlone(can, func() wire.Reply { return m.run.Run(purpose, limit, wire.Call{SQL: sql}) })
	return reply.Result, reply.Err
}

// gaveUp reports whether the current turn has to do without the metadata tables. The next tries again.
func (m *metadataReader) gaveUp() bool { return m.gaveUpIn != 0 && m.gaveUpIn == m.run.Turns() }

// forgetTransaction is for a transaction that may have been ended in silence, and its connections with it.
func (m *metadataReader) forgetTransaction() { m.heldIn = runner.TransactionID{} }

func (m *metadataReader) holdsConnection() bool {
	return m.run.InTransaction() && m.heldIn == m.run.Transaction()
}

func (m *metadataReader) liftIdleTimeout() wire.Reply {
	result, err := m.run.Query(runner.ForGeneration, ducklake.LiftIdleTimeout)
	return wire.Reply{Result: result, Err: err}
}

// inGate calls statement while no other connection of the lake asks for its second connection.
func (m *metadataReader) inGate(statement func() wire.Reply) wire.Reply {
	if m.gaveUp() {
		return wire.Reply{Err: errMetadataBusy}
	}
	if err := m.getReady(); err != nil {
		return wire.Reply{Err: err}
	}
	patience := unpinnedPatience
	if m.run.InTransaction() {
		patience = pinnedPatience
	}
	leave, entered := m.service.gates.Enter(m.lake, patience, m.run.Wait)
	if !entered {
		m.gaveUpIn = m.run.Turns()
		return wire.Reply{Err: errMetadataBusy}
	}
	defer leave()
	reply := statement()
	if reply.Err == nil {
		m.heldIn = m.run.Transaction()
	}
	return reply
}

// getReady does beforehand what could keep the connection in the gate for long. A statement can hang
// behind a cursor. After DDL the first statement also loads the catalog, which takes a second on a
// large lake, and so a queue must not do that one by one. A transaction has loaded it with its pin.
func (m *metadataReader) getReady() error {
	m.run.Deliver()
	wouldLoadInQueue := !m.run.InTransaction() && m.service.gates.Busy(m.lake)
	if !wouldLoadInQueue && !m.run.MayHang() {
		return nil
	}
	_, err := m.run.Query(runner.ForGeneration, ducklake.PinQuery)
	return err
}
