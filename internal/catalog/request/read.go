// Package request describes a catalog read that catproxy has to answer: its plan, its arguments and
// the state of its connection. It does no I/O.
//
// A [Read] is never changed once it is made. A step that needs a different one makes a new one.
package request

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/ducklake"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/wire"
)

// A Kind says who has written a statement, and what for.
type Kind uint8

const (
	// Clients is a statement that the client has sent.
	Clients Kind = iota
	// Own is a statement that catproxy has written to find something out, such as the names of all tables.
	Own
	// Ahead is a statement that catproxy has written to get the answers about many tables at once.
	Ahead
)

// A Read is a statement to be answered. Its Topic says whether its rows are wanted, or only its description.
// Before a BEGIN there is a Read without a Plan, which carries just the connection's state.
type Read struct {
	session.Question
	Kind Kind
	// Scans is set if the upstream would fetch every table's statistics for the statement.
	Scans bool
	// Limit is the most bytes that catproxy holds of the statement's rows.
	Limit int

	traits *dialect.Traits
}

// MaxAnswer is the most bytes that are held back from a client in order to cache them.
const MaxAnswer = 16 << 20

// Of returns the Read for a client's question.
func Of(q session.Question, traits *dialect.Traits) Read {
	return Read{Question: q, Scans: Scans(q.Plan, traits), Limit: MaxAnswer, traits: traits}
}

// Scans reports whether an upstream fetches every table's statistics for a statement. plan may be nil.
func Scans(plan *planner.Plan, traits *dialect.Traits) bool {
	return traits.Lake && plan != nil && plan.Reach.Scans
}

// OfOwn returns the Read for a statement that catproxy sends to duckgres of its own accord.
func OfOwn(plan *planner.Plan, status session.Status) *Read {
	clients := Of(session.Question{Status: status}, dialect.Duckgres)
	return clients.Derive(Own, plan, nil, runner.SmallResult)
}

// Derive returns a statement of catproxy's own that runs in r's transaction and protocol.
// The new statement's parameter i+1 gets the argument of r's parameter params[i].
func (r *Read) Derive(kind Kind, plan *planner.Plan, params []int, limit int) *Read {
	own := &Read{
		Question: session.Question{Topic: session.Read, Status: r.Status, Plan: plan, Simple: r.Simple},
		Kind:     kind,
		Scans:    Scans(plan, r.traits),
		Limit:    limit,
		traits:   r.traits,
	}
	for _, n := range params {
		own.Types = append(own.Types, r.Type(n-1))
		own.Params = append(own.Params, r.Params[n-1])
		own.ParamFormats = append(own.ParamFormats, wire.Format(r.ParamFormats, n-1))
	}
	return own
}

// Part returns the Read for one of the statements in r's text.
func (r *Read) Part(plan *planner.Plan, limit int) *Read {
	part := *r
	part.Plan = plan
	part.Limit = limit
	return &part
}

// IsClients reports whether the client has sent the statement. Only then do its rows need a description.
func (r *Read) IsClients() bool { return r.Kind == Clients }

// WantsRows is false for a Describe, which asks only for the statement's columns.
func (r *Read) WantsRows() bool { return r.Topic == session.Read || r.Topic == session.Opening }

// InTransaction reports whether the client has a transaction open. An error can then abort the client's
// other work. It stays false during a transaction of catproxy's own, where [runner.Runner.InTransaction] is true.
func (r *Read) InTransaction() bool { return r.Transaction != session.NoTransaction }

// FollowsOwnDDL reports whether the client's open transaction may have changed the catalog.
func (r *Read) FollowsOwnDDL() bool { return r.Transaction == session.Changed }

// SeesOwnObjects reports whether a name may mean one thing to this connection and another to the rest.
func (r *Read) SeesOwnObjects() bool { return r.FollowsOwnDDL() || r.HasObjects || r.Private }

// IsExistenceCheck reports whether the statement asks information_schema.tables or pg_tables about one table.
func (r *Read) IsExistenceCheck() bool {
	source, _ := r.Plan.OnlySource()
	return r.Plan.Listable != nil && ducklake.HasStandIn(source)
}

// UsesHideableNames reports whether a user's table or macro could change what the statement means.
func (r *Read) UsesHideableNames() bool {
	return len(r.Plan.Reach.Hideable) > 0 || len(r.Plan.Reach.Calls) > 0
}

// UsesOIDs reports whether the rows that the read asks for hold an OID, or depend on the value of one.
func (r *Read) UsesOIDs() bool { return r.WantsRows() && r.Plan.UsesOIDs }

var plainQuery = regexp.MustCompile(`(?i)^(select|with)\b`)

// RunsToBeDescribed reports whether duckgres runs the whole statement in order to describe it.
// duckgres avoids that by adding LIMIT 0, but only to a plain query that has the word "limit" nowhere.
func (r *Read) RunsToBeDescribed() bool {
	sql := r.Plan.SQL
	return r.Plan.Reach.Bracketed || !plainQuery.MatchString(sql) || strings.Contains(strings.ToLower(sql), "limit")
}

// Purpose returns the label for a statement that catproxy runs on the way to r's answer.
// That is the usual label, unless r is a Describe.
func (r *Read) Purpose(usual runner.Purpose) runner.Purpose {
	if r.Topic == session.Description {
		return runner.ForDescribe
	}
	return usual
}

// MainPurpose returns the label for the one statement that gives r's rows.
func (r *Read) MainPurpose(usual runner.Purpose) runner.Purpose {
	if r.Kind == Ahead {
		return runner.ForListing
	}
	return r.Purpose(usual)
}

// WithSQL returns a call that runs another text with r's arguments.
func (r *Read) WithSQL(sql string) wire.Call {
	call := r.Call
	call.SQL = sql
	return call
}

// AsWritten returns the call that runs r's own text.
func (r *Read) AsWritten() wire.Call {
	call := r.WithSQL(r.Plan.SQL)
	call.Verbatim = r.IsClients()
	if r.Simple {
		// Only in the simple protocol does duckgres heed a cancel, and give a result for each statement.
		call.Manner = wire.Simple
	}
	return call
}

// ShortLabel returns enough of the statement, without its constants, to find it on the status page.
func (r *Read) ShortLabel() string { return fmt.Sprintf("%.1000s", r.Plan.Label) }
