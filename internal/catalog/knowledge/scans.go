package knowledge

import (
	"sync/atomic"

	"github.com/catproxy/catproxy/internal/catalog/answers"
	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/outcome"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/snapshotcache"
)

// This file works out what the connection's DuckDB instance would have had to do for a direct read: to fetch the
// tables' statistics anew, or to load the catalog. It runs no statement, and no answer depends on it.

type scansState struct {
	// generation, instance and dataVersion are from the latest observation.
	generation  snapshotcache.Generation
	instance    session.Worker
	dataVersion int64
	// newSince is the runner's turn in which that generation or instance was first seen. It is 0 once a wait has
	// been put down to the load of that generation.
	newSince uint64

	// last says how things stood at the connection's last read that scans.
	last scanMark
	// hasSeenWrite is set once rows are known to have changed between two reads that scan.
	hasSeenWrite bool
	// hasScanned is set once the upstream has really scanned for the client. Any goroutine may set it.
	hasScanned atomic.Bool
}

// A scanMark says how far the lake's rows had got at a read that would have scanned if it had been sent directly.
type scanMark struct {
	isSet       bool
	dataVersion int64
	writes      uint64
	transaction runner.TransactionID
}

// noteSeen takes note of an observation, which was made in some turn of the runner.
func (s *scansState) noteSeen(seen *facts.Observation, turn uint64) {
	if !seen.Generation.Valid() && seen.Pin.Snapshot == 0 {
		return
	}
	if !seen.Generation.Same(s.generation) || seen.Instance != s.instance {
		s.newSince = turn
	}
	s.generation = seen.Generation
	s.instance = seen.Instance
	s.dataVersion = max(s.dataVersion, dataVersionOf(seen))
}

// dataVersionOf returns a number that grows with each commit that changes rows and nothing else. Every commit
// makes a snapshot, and those with DDL also make a schema version. It is 0 if that cannot be told.
func dataVersionOf(seen *facts.Observation) int64 {
	if seen.Pin.Snapshot == 0 || !answers.IsVersioned(seen.Generation) {
		return 0
	}
	return seen.Pin.Snapshot - seen.Generation.SchemaVersion() + 1
}

// NoteWouldScan counts a read that scans if it is sent directly. It returns what kind of scan that
// would be, had all earlier reads been direct too.
func (c *Conn) NoteWouldScan(r *request.Read) outcome.ScanKind {
	s := &c.scans
	last := s.last
	if r.InTransaction() && last.transaction == c.run.Transaction() {
		// A transaction sees one snapshot, and has scanned that already.
		return outcome.RepeatedScan
	}
	if !last.isSet {
		// A worker keeps what it has fetched for earlier connections.
		last.dataVersion = c.lake.scannedVersion.Load()
	}
	dataVersion := max(s.dataVersion, last.dataVersion)
	hasWritten := r.Writes != last.writes
	if hasWritten {
		// The connection's own commit may be too recent to have been observed. If it has changed no rows after
		// all, the next commit of another's is taken for it, and the count of cold scans comes out the same.
		dataVersion = max(dataVersion, last.dataVersion+1)
	}
	s.last = scanMark{isSet: true, dataVersion: dataVersion, writes: r.Writes, transaction: c.run.Transaction()}
	if s.dataVersion > c.lake.scannedVersion.Load() {
		c.lake.scannedVersion.Store(s.dataVersion)
	}

	switch {
	case hasWritten:
		s.hasSeenWrite = true
		return outcome.WritersScan
	case last.dataVersion != 0 && dataVersion > last.dataVersion:
		s.hasSeenWrite = true
		return outcome.ColdScan
	case last.isSet:
		return outcome.RepeatedScan
	case !c.Abilities().Value.HasWorkers:
		// Standalone duckgres gives each connection a new instance.
		return outcome.ColdScan
	case last.dataVersion == 0:
		return outcome.UnknownScan
	}
	return outcome.RepeatedScan
}

// HasListedTables reports whether the client has sent any read that scans if it is sent directly.
func (c *Conn) HasListedTables() bool { return c.scans.last.isSet }

// ScanWouldBeCold reports whether the connection's instance is known to lack the tables' present statistics.
func (c *Conn) ScanWouldBeCold(status *session.Status) bool {
	hasNewInstance := !c.Abilities().Value.HasWorkers
	return !c.scans.hasScanned.Load() && (hasNewInstance || status.Writes > 0 || c.scans.hasSeenWrite)
}

// DataVersion returns a number that grows when rows of the lake change, as of the last observation.
func (c *Conn) DataVersion() int64 { return c.scans.dataVersion }

// TakeReload reports whether a slow statement can be put down to a load of the catalog. That is so once, in the
// turn in which the connection has come to a new generation or instance, or in the next.
func (c *Conn) TakeReload() bool {
	newSince := c.scans.newSince
	c.scans.newSince = 0
	return newSince != 0 && c.run.Turns() <= newSince+1
}
