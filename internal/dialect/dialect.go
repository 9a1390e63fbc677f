// Package dialect holds what differs between duckgres and PostgreSQL: how each
// speaks the protocol, and how to tell what state a connection to it is in.
//
// A [Session] is told the outcome of every statement, in order, and only once
// the upstream has reported it. When it cannot tell the state, it says so.
package dialect

import (
	"strings"
	"time"

	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
)

// Traits are the fixed facts about one kind of upstream.
type Traits struct {
	// Name is "duckgres" or "PostgreSQL".
	Name string
	// Lake is set if catalog reads come from DuckDB over DuckLake.
	Lake bool
	// Changes are the effects that may change the catalog.
	Changes rewrite.Effect
	// ListingSetup is set if a listing can wait for a lock on a table that the
	// client did not ask about, or outlast the client's timeout. It is a statement
	// that sets other timeouts for one transaction, which must not be the client's.
	ListingSetup string

	// AtomicBatches is set if the messages up to a Sync run in one transaction,
	// and an error skips even a Query among them.
	AtomicBatches bool
	// QueryDropsUnnamed is set if a Query, or a Parse or Bind that fails, drops
	// the unnamed statement or portal.
	QueryDropsUnnamed bool
	// SharedStatementNames is set if PREPARE and DEALLOCATE reach the statements
	// that Parse makes.
	SharedStatementNames bool
	// DescribeRuns is set if Describe may run the statement.
	DescribeRuns bool
	// VolunteersDescription is set if Execute sends a RowDescription for a
	// statement that was never described.
	VolunteersDescription bool
	// PortalsRerun is set if a finished portal outlives its transaction and runs
	// again on Execute, and a resumed one's tag counts all its rows.
	PortalsRerun bool
}

// The two kinds of upstream.
var (
	Duckgres = &Traits{
		Name: "duckgres", Lake: true, Changes: rewrite.DDL,
		DescribeRuns: true, VolunteersDescription: true, PortalsRerun: true,
	}
	Postgres = &Traits{
		Name: "PostgreSQL", Changes: rewrite.DDL | rewrite.Opaque,
		ListingSetup: "SELECT WHERE pg_catalog.set_config('lock_timeout', '20ms', true) IS NULL " +
			"OR pg_catalog.set_config('statement_timeout', '0', true) IS NULL",
		AtomicBatches: true, QueryDropsUnnamed: true, SharedStatementNames: true,
	}
)

// Detect returns the kind of upstream that reports the given server_version.
func Detect(serverVersion string) *Traits {
	if strings.Contains(strings.ToLower(serverVersion), "duckgres") {
		return Duckgres
	}
	return Postgres
}

// NewSession returns the state of a new connection. What it has to ask the
// upstream it asks again after recheck, if statements have run in between.
func (t *Traits) NewSession(recheck time.Duration, now func() time.Time) Session {
	if t.Lake {
		return &duckgres{status: wire.Idle}
	}
	return &postgres{recheck: recheck, now: now, stale: true}
}

// A Session follows one connection. It is not safe for concurrent use.
type Session interface {
	// Ran reports the end of a statement, or an error outside of one.
	Ran(Outcome)
	// Ready reports a ReadyForQuery.
	Ready(status byte)
	// Transaction returns the state after all that has been reported.
	Transaction() Transaction
	// View returns what the connection's catalog reads depend on. It may run a
	// statement that cannot fail, and must not be called in a Doubtful transaction.
	View(run Runner) (View, error)
}

// A Runner runs one of catproxy's own statements on the connection.
type Runner func(sql string) (*wire.Result, error)

// An Outcome is how a statement ended.
type Outcome struct {
	Effect rewrite.Effect
	// Text is the SQL if Effect has Sets and it was short enough to keep.
	Text string
	// Tag is the command tag of an Execute, valid during the call.
	Tag []byte
	// Failed is set after an error. Earlier statements of the same text may have run.
	Failed bool
	// Noticed is set if a notice came with the reply.
	Noticed bool
}

// Transaction is a connection's transaction state.
type Transaction uint8

// The transaction states.
const (
	None     Transaction = iota
	Open                 // and without an error so far
	Doubtful             // failed, or not known
)

// A View is how one connection sees the catalog.
type View struct {
	// Key is equal for connections of one login that get equal answers.
	Key string
	// Private is set if the connection's answers may be like no other's.
	Private bool
	// HasObjects is set if it has temporary objects or attached databases, which
	// leave only the names of the lake's tables as others see them.
	HasObjects bool
	// Collates is set if names that differ may compare as equal.
	Collates bool
	// Isolated is set if its transactions read a snapshot.
	Isolated bool
}
