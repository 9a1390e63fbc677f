package catalog

import (
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/footprint"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
)

// An Identity says whose connection it is. The upstream has authenticated it.
type Identity struct {
	Tenant, Database, User string
	// Options are the other startup parameters that may change answers.
	Options string
}

// Login returns a text that is equal for connections of one tenant, database and user.
func (id Identity) Login() string { return string(appendTexts(nil, id.Tenant, id.Database, id.User)) }

// An upstream is what differs between duckgres and PostgreSQL, for one connection. Each method
// but wantsPreparation, mayRunAnything, moveFor, limits and foresee may run statements.
type upstream interface {
	// wantsPreparation reports whether prepare has anything to do before the client's transaction begins.
	wantsPreparation() bool
	// prepare returns how much of its time mode on would not have spent.
	prepare(*read) (onlyInShadow time.Duration)
	// mayRunAnything reports whether the login is known to have no access policy, which judges a text as a whole.
	mayRunAnything() bool
	// moveFor says how the client's statement may move the session to a standard worker.
	moveFor(*read) runner.Move
	// locate returns the place of a read. It runs no more than a hit needs.
	locate(*read) place
	// examine completes the place of a read that the cache has missed.
	examine(*read, place) place
	// try tries each way to an answer that is cheaper than forwarding the read.
	try(*read, *place) attempt
	// limits says which listings the upstream allows, and runAsIs runs a read of catproxy's own as it is written.
	limits() listingLimits
	runAsIs(*read) wire.Reply
	// recheck returns the state that the connection is in now, after a read in that place.
	recheck(*read, *place) state
	// holds reports whether an answer that was read in a state belongs to the place.
	holds(*place, state) bool
	// leave is called when the client has ended an idle connection, before the upstream is told.
	leave(session.Status) (ran bool)
	// foresee says what mode on would do with a read that shadow mode cannot try, if it is one.
	foresee(*read) (Decision, bool)
}

// A Conn decides the catalog reads of one connection. Only the methods of its
// Service, and Unasked, are safe for concurrent use.
type Conn struct {
	*Service
	traits    *dialect.Traits
	log       *slog.Logger
	run       *runner.Runner
	store     *store
	describer describer
	upstream  upstream
	changes   *footprint.Log // of its login

	// questions and walks follow the tables that it asks about, towards a listing and towards batches.
	questions walk.Walks[window]
	lastHit   slot
	walks     walk.Walks[changedTables]

	// These spare each statement an allocation.
	normalized []byte
	read       read
}

// NewConn returns the Conn for a client that has just logged in. It runs nothing yet.
func (s *Service) NewConn(id Identity, traits *dialect.Traits, link runner.Link, log *slog.Logger) *Conn {
	login, run := s.loginOf(id.Login()), runner.New(link, log)
	store := &store{service: s, run: run, conn: s.conns.Add(1), prefix: string(appendTexts(nil, id.Login(), id.Options))}
	c := &Conn{Service: s, traits: traits, log: log, run: run, store: store, changes: &login.changes}
	c.describer = describer{run: run, store: store, mayRunToDescribe: traits.Lake}
	if traits.Lake {
		c.upstream = newLakeConn(c, login, id.Tenant) // Several names of databases lead to a tenant's one lake.
	} else {
		c.upstream = &postgresConn{service: s, run: run, store: store}
	}
	return c
}

// WantsPreparation reports whether there is anything to find out before a transaction begins.
func (c *Conn) WantsPreparation() bool { return c.upstream.wantsPreparation() }

// WantsParts reports whether a text's reads can be served once it is taken apart.
func (c *Conn) WantsParts() bool { return !c.opts.Shadow && c.upstream.mayRunAnything() }

// Leave is called when the client has ended an idle connection, before the upstream is told. It
// reports whether it has run anything.
func (c *Conn) Leave(status session.Status) bool {
	c.run.Start(runner.Turn{Transaction: transactionOf(&status)})
	return c.upstream.leave(status)
}
