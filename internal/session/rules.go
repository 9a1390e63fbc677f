package session

import (
	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/wire"
)

// rules say how one kind of upstream speaks the protocol.
type rules struct {
	// atomicBatches is set if the messages up to a Sync run in one transaction,
	// and an error skips even a Query among them.
	atomicBatches bool
	// reportsTransactions is set if ReadyForQuery tells whether a transaction is
	// open. Otherwise only the statements do.
	reportsTransactions bool
	// reportsSettings is set if the upstream can cheaply be asked for its settings.
	// Otherwise they are followed by the statements.
	reportsSettings bool
	// followsTargets is set if DDL changes nothing but what it names. Otherwise triggers
	// and dependencies can carry it anywhere.
	followsTargets bool
	// runsTextsWhole is set if several statements may give one tag, or run while
	// they are checked or described, so that an error does not tell which of them ran.
	runsTextsWhole bool
	// swallowsErrors is set if a query can abort its transaction without an error being
	// sent: while it is described, or as one of several statements.
	swallowsErrors bool

	// queryDropsUnnamed is set if a Query drops the unnamed statement and portal,
	// and a Parse that fails drops the unnamed statement.
	queryDropsUnnamed bool
	// sqlSeesNames is set if SQL can reach what Parse and Bind have named, as by
	// DEALLOCATE and FETCH. A named portal then has to exist upstream.
	sqlSeesNames bool
	// nameLength, if set, is how many bytes of a name count.
	nameLength int

	// describeRuns is set if Describe may run the statement.
	describeRuns bool
	// volunteersDescription is set if Execute sends a RowDescription for a
	// statement that was never described.
	volunteersDescription bool
	// portalsRerun is set if a finished portal outlives its transaction and runs
	// again on Execute, a resumed one's tag counts all its rows, and a suspended
	// one makes every other statement hang.
	portalsRerun bool
	// lazyCursors is set if a cursor's query runs only when the cursor is first used, and the
	// cursor is then in the way of other statements as a suspended portal is.
	lazyCursors bool
}

var (
	duckgresRules = rules{
		followsTargets: true, runsTextsWhole: true, swallowsErrors: true, describeRuns: true, volunteersDescription: true, portalsRerun: true,
		lazyCursors: true,
	}
	postgresRules = rules{
		atomicBatches: true, reportsTransactions: true, reportsSettings: true,
		queryDropsUnnamed: true, sqlSeesNames: true, nameLength: 63,
	}
)

func rulesOf(traits *dialect.Traits) *rules {
	if traits.Lake {
		return &duckgresRules
	}
	return &postgresRules
}

// endsSkipping reports whether the upstream acts on a message of that type after
// an error in the extended protocol.
func (r *rules) endsSkipping(kind byte) bool {
	return kind == wire.Sync || kind == wire.Query && !r.atomicBatches
}
