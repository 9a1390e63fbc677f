package session

import (
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/rewrite"
)

// Config describes a connection that has just logged in.
type Config struct {
	// Traits say which kind of upstream the connection has.
	Traits *dialect.Traits
	// Status is the transaction status in the ReadyForQuery that ended the login.
	Status byte
	// Options are the client's startup parameters. They are only searched for a search path, so any format will do.
	Options string
	// Catalog answers the connection's catalog reads.
	Catalog Catalog
	// Passed is told of each statement that mentions the catalog but went upstream without a [Question], so that it
	// can be counted. It is called at the statement's last reply, under the Machine's mutex.
	Passed func(Passed)
	// StatsQuery returns the SQL that the upstream prepares in place of SHOW catproxy.stats, which it does not know.
	StatsQuery func() string
	// MaxStatements is how many named prepared statements the connection may have. A Parse of one more fails.
	MaxStatements int
	// PassOverLimit lets a Parse beyond MaxStatements go upstream instead of failing. The Machine then does not know
	// what that statement's name stands for.
	PassOverLimit bool
	// Now returns the current time.
	Now func() time.Time
}

// A Catalog is what a Machine needs from the part of catproxy that answers catalog reads.
// Its methods are called under the Machine's mutex, so they may compute but must not wait for I/O.
type Catalog interface {
	// PlanOf plans a text that mentions the catalog. whyUncached is empty if the text's answer may be cached.
	// asks is set if the catalog wants a [Question] before the text runs.
	PlanOf(sql []byte, effect rewrite.Effect) (plan *planner.Plan, whyUncached reason.Reason, asks bool)
	// WantsPreparation reports whether the catalog has statements to run before the client's next transaction begins.
	WantsPreparation() bool
	// WantsPreparationForDDL is the same for DDL outside a transaction. It is asked only once the session is on
	// a standard worker, so that the catalog's statements cannot move it.
	WantsPreparationForDDL() bool
	// WantsParts reports whether a Query that mixes catalog reads with other statements should be split into one
	// Query for each statement. It is asked only if the Query's plan is Separable.
	WantsParts() bool
	// BeginChange announces a request that may commit DDL. The footprint says which tables the DDL may touch.
	BeginChange(*footprint.Change)
	// EndChange announces that a request given to BeginChange is over, whether or not it has succeeded.
	EndChange(*footprint.Change)
	// WorkerChanged announces that the connection may have changed something outside the lake which the other
	// sessions of its DuckDB instance can see.
	WorkerChanged()
	// Changes returns how many changes have been announced that may concern this connection, by any connection.
	Changes() Changes
}

// Changes count what connections have announced to the catalog.
type Changes struct {
	// Ended counts the calls of [Catalog.EndChange].
	Ended uint64
	// InWorkers counts the calls of [Catalog.WorkerChanged].
	InWorkers uint64
}

// A Moment is a time, together with the changes that had been announced by then.
type Moment struct {
	Time time.Time
	Changes
}
