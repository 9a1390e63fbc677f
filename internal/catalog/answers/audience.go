package answers

import (
	"encoding/binary"

	"github.com/catproxy/catproxy/internal/catalog/facts"
	"github.com/catproxy/catproxy/internal/session"
)

// An Audience says who may be given an answer. Connections share it only if every field is equal, so
// a missing field is a leak. route.Route.Place fills it in for duckgres, and postgres.go in package
// catalog for PostgreSQL.
//
// Startup parameters and settings are in Options and Settings already. To separate answers by anything else,
// add a field here, and append it in appendTo. Set it in ContextOf if the client's login decides it, and
// otherwise in those two places.
type Audience struct {
	// Context is also the audience of the statement's description.
	Context
	// Rows is zero unless the answer's rows may be true for one connection alone.
	Rows Private
}

// A Context is all that decides how the upstream understands a statement.
type Context struct {
	// Tenant stands for the TLS server name and the database.
	Tenant string
	// Lake is equal for the logins that have proved to see one lake, and may read all of its metadata.
	// Any other login of duckgres has a number of its own.
	Lake uint64
	// User is empty if the answer does not depend on who asks.
	User string
	// Options are the other startup parameters that may change answers.
	Options string
	// Settings is equal for connections that have the same settings.
	Settings string
	// InlinesArguments is set if the upstream writes a statement's arguments into its text.
	InlinesArguments bool
	// Worker is equal for DuckDB instances that hold the same objects beside the lake.
	Worker string
	// UnknownWorker is zero unless nothing is known of what the connection's worker holds, or of its access rules.
	UnknownWorker Private
}

// ContextOf returns the part of a Context that follows from who asks, which is the same on either upstream.
// The caller adds the rest.
func ContextOf(asker *facts.Asker) Context {
	return Context{Tenant: asker.Tenant, Options: asker.Options}
}

// Private ties something to one connection. Each field after the first is either zero, or ends the
// answer when it changes.
type Private struct {
	// Connection differs from one connection to the next.
	Connection uint64
	// Instance changes when the connection may have moved to another DuckDB instance.
	Instance session.Worker
	// Changes count the possible DDL that clients of this proxy have sent.
	Changes session.Changes
	// LoadedCatalog changes when the instance loads another version of the lake, which gives all tables new OIDs.
	LoadedCatalog int64
	// Transaction differs from one transaction of the connection to the next.
	Transaction uint64
	// Statements changes when the connection runs anything but a catalog read.
	Statements uint64
}

// fixesCatalog reports whether p by itself ends an answer as soon as the catalog that it was read from changes.
func (p *Private) fixesCatalog() bool { return p.LoadedCatalog != 0 || p.Transaction != 0 }

func (a *Audience) appendTo(key []byte) []byte {
	key = a.Context.appendTo(key)
	return a.Rows.appendTo(key)
}

func (c *Context) appendTo(key []byte) []byte {
	key = appendTexts(key, c.Tenant, c.User, c.Options, c.Settings, c.Worker)
	key = binary.AppendUvarint(key, c.Lake)
	key = appendFlag(key, c.InlinesArguments)
	return c.UnknownWorker.appendTo(key)
}

func (p *Private) appendTo(key []byte) []byte {
	if *p == (Private{}) {
		return appendFlag(key, false)
	}
	key = appendFlag(key, true)
	return appendNumbers(key, []uint64{
		p.Connection,
		uint64(p.Instance),
		p.Changes.Ended,
		p.Changes.InWorkers,
		uint64(p.LoadedCatalog),
		p.Transaction,
		p.Statements,
	})
}
