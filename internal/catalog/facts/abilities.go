package facts

import (
	"github.com/catproxy/catproxy/internal/catalog/request"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/session"
)

// Abilities say what a duckgres login may run, and how its duckgres behaves. Each of the first
// four implies those before it. An unrestricted login has all four, and a scoped login the first two.
type Abilities struct {
	// SeesLake is set if the login sees a lake through duckgres's catalog views. A passthrough user
	// does not, and catproxy only relays its connections.
	SeesLake bool
	// CanAskSnapshot is set if the login may ask for the ID of the snapshot that it sees.
	CanAskSnapshot bool
	// CanUseDuckDB is set if the login may use DuckDB's own functions and syntax. It then has no access policy.
	CanUseDuckDB bool
	// CanReadMetadata is set if the login may read DuckLake's metadata tables.
	CanReadMetadata bool

	// Metadata says where those tables are.
	Metadata ducklake.Metadata
	// HasWorkers is set if duckgres runs in control-plane mode, where one DuckDB instance serves many sessions.
	HasWorkers bool
	// InlinesArguments is set if duckgres writes a statement's arguments into its text.
	InlinesArguments bool
	// ShowsMetadata is set if DuckLake lists its metadata database among the others, so that a scan reads that too.
	ShowsMetadata bool
	// HasUsualTables is set if the constant columns of information_schema.tables have the values that
	// catproxy's stand-in gives them. It is checked only for a login that cannot read the view's definition.
	HasUsualTables bool
}

// Unrestricted are the abilities of a login that may run everything.
var Unrestricted = Abilities{SeesLake: true, CanAskSnapshot: true, CanUseDuckDB: true, CanReadMetadata: true}

// WorkerFor returns the worker on which duckgres would run the client's own statement.
func (can *Abilities) WorkerFor(r *request.Read) session.Worker {
	movesSession := r.InTransaction() || r.Plan != nil && r.Plan.Reach.Moves
	if !can.HasWorkers || movesSession {
		return session.LastWorker
	}
	return r.Worker
}
