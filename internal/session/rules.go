package session

import (
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// rules say how one kind of upstream speaks the protocol.
type rules struct {
	// atomicBatches is set if the upstream runs all messages up to a Sync in one transaction. After an error it then
	// skips every message up to the Sync, even a Query.
	atomicBatches bool
	// reportsTransactions is set if the status in ReadyForQuery can be trusted to tell whether a transaction is open.
	// Otherwise that has to be worked out from the client's statements.
	reportsTransactions bool
	// reportsSettings is set if it is cheap to ask the upstream for a connection's settings.
	// Otherwise they have to be worked out from the client's statements.
	reportsSettings bool
	// ddlHasFootprint is set if DDL changes nothing but the objects that it names.
	// Otherwise triggers and dependencies can carry a change to any table.
	ddlHasFootprint bool
	// runsTextsWhole is set if the upstream may treat a text of several statements as one. It may send a single tag
	// for them all, or run them already at Parse or Describe. An error then does not tell which of them have run.
	runsTextsWhole bool
	// swallowsErrors is set if a query can abort its transaction without the client being sent an error. That happens
	// while the query is being described, or if it is one of several statements in a text.
	swallowsErrors bool

	// queryDropsUnnamed is set if a Query drops the unnamed statement and the unnamed portal. A Parse of the unnamed
	// statement then also drops the old one if it fails.
	queryDropsUnnamed bool
	// sqlSeesNames is set if SQL such as DEALLOCATE and FETCH can reach the statements and portals that Parse and Bind
	// have made. A named portal then has to exist upstream, and cannot be local.
	sqlSeesNames bool
	// nameLength is how many bytes of a statement's or portal's name the upstream looks at. 0 means all of them.
	nameLength int

	// describeRuns is set if the upstream may run a statement in order to describe it.
	describeRuns bool
	// volunteersDescription is set if the upstream begins its reply to Execute with a RowDescription when the
	// statement has never been described.
	volunteersDescription bool
	// portalsRerun is set if portals behave in duckgres's way, which differs from PostgreSQL's in three things:
	//   - A portal that has finished outlives its transaction, and another Execute runs it again.
	//   - The tag of a portal that was suspended counts all its rows, not only those of the last Execute.
	//   - While a portal is suspended, every other statement hangs.
	portalsRerun bool
	// lazyCursors is set if a cursor's query runs when the cursor is first used, and not at DECLARE.
	// From then until its rows run out, other statements can hang.
	lazyCursors bool
}

var duckgresRules = rules{
	ddlHasFootprint:       true,
	runsTextsWhole:        true,
	swallowsErrors:        true,
	describeRuns:          true,
	volunteersDescription: true,
	portalsRerun:          true,
	lazyCursors:           true,
}

var postgresRules = rules{
	atomicBatches:       true,
	reportsTransactions: true,
	reportsSettings:     true,
	queryDropsUnnamed:   true,
	sqlSeesNames:        true,
	nameLength:          63,
}

func rulesOf(traits *dialect.Traits) *rules {
	if traits.Lake {
		return &duckgresRules
	}
	return &postgresRules
}

// endsSkipping reports whether the upstream acts on a message of the given type although it has been skipping
// messages since an error in the extended protocol.
func (r *rules) endsSkipping(kind byte) bool {
	if kind == wire.Query {
		return !r.atomicBatches
	}
	return kind == wire.Sync
}
