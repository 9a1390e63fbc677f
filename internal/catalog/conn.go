package catalog

import (
	"bytes"
	"cmp"
	"log/slog"
	"time"

	"github.com/catproxy/catproxy/internal/dialect"
	"github.com/catproxy/catproxy/internal/listing"
	"github.com/catproxy/catproxy/internal/planner"
	"github.com/catproxy/catproxy/internal/reason"
	"github.com/catproxy/catproxy/internal/runner"
	"github.com/catproxy/catproxy/internal/scope"
	"github.com/catproxy/catproxy/internal/session"
	"github.com/catproxy/catproxy/internal/walk"
	"github.com/catproxy/catproxy/internal/wire"
	"github.com/catproxy/catproxy/rewrite"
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
// but wantsPreparation, mayRunAnything, limits and foresee may run statements.
type upstream interface {
	// wantsPreparation reports whether prepare has anything to do before the client's transaction begins.
	wantsPreparation() bool
	// prepare returns how much of its time mode on would not have spent.
	prepare(*read) (onlyInShadow time.Duration)
	// mayRunAnything reports whether the login is known to have no access policy, which judges a text as a whole.
	mayRunAnything() bool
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
	changes   *scope.Log // of its login

	// questions and walks follow the tables that it asks about, towards a listing and towards batches.
	questions listing.Walks
	lastHit   slot
	walks     walk.Walks[control]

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
		c.upstream = newLakeConn(c, login)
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

// PlanOf returns the plan of SQL that mentions the catalog, why its answer is never kept if
// it is not, and whether there is anything to decide about it.
func (c *Conn) PlanOf(sql []byte, effect rewrite.Effect) (plan *planner.Plan, why reason.Reason, asks bool) {
	var bypass bool
	c.normalized, bypass = rewrite.Normalize(c.normalized[:0], sql)
	plan = c.plan(string(c.normalized))
	why = refusal(plan, effect, bypass, c.traits)
	// duckgres finds the options of a COPY by patterns, which see its comments too.
	if effect.Has(rewrite.Copies) && (bytes.Contains(sql, []byte("/*")) || bytes.Contains(sql, []byte("--"))) {
		return plan, cmp.Or(why, reason.Reason(planner.Unsupported)), false
	}
	return plan, why, why == "" || c.opts.wantsRefused(plan, effect, why, c.traits)
}

func refusal(plan *planner.Plan, effect rewrite.Effect, bypass bool, traits *dialect.Traits) reason.Reason {
	switch {
	case bypass:
		return reason.Bypassed
	case plan.Refusal != "":
		return reason.Reason(plan.Refusal)
	case effect.Has(traits.Changes): // the server may read the text otherwise than the parser did
		return reason.Reason(planner.Unsupported)
	case plan.DuckDBOnly && !traits.Lake:
		return reason.Reason(planner.NotCatalog)
	}
	return ""
}

// wantsRefused reports whether a statement whose answer is never kept may still take the light source.
func (o *Options) wantsRefused(plan *planner.Plan, effect rewrite.Effect, why reason.Reason, traits *dialect.Traits) bool {
	const harmless = rewrite.MentionsCatalog | rewrite.Opaque | rewrite.Several | rewrite.Copies
	copiesAmongOthers := effect.Has(rewrite.Copies) && effect.Has(rewrite.Several)
	return scans(plan, traits) && !copiesAmongOthers && why != reason.Bypassed && effect&^harmless == 0 && o.refusesLight(&plan.Reach) == ""
}

// scans reports whether the upstream fetches every table's statistics for a statement. plan may be nil.
func scans(plan *planner.Plan, traits *dialect.Traits) bool {
	return traits.Lake && plan != nil && plan.Reach.Scans
}

// Unasked returns the report of a statement that has gone upstream without being decided.
func (c *Conn) Unasked(passed session.Passed) Report {
	tooComplex := passed.Reason == reason.Reason(planner.TooComplex)
	report := Report{Reason: passed.Reason, Scans: scans(passed.Plan, c.traits) || c.traits.Lake && tooComplex && passed.ListsTables}
	if report.Scans {
		report.BuiltIn = c.opts.whyScanned(passed.Plan, passed.Reason)
	}
	if c.opts.Shadow && report.Scans && passed.Plan != nil && passed.Plan.Separable {
		report.Reason, report.BuiltIn = reason.ShadowTransaction, reason.ShadowTransaction
	}
	return report
}

// whyScanned says what has kept a statement from the light source that was passed on for a reason.
func (o *Options) whyScanned(plan *planner.Plan, passed reason.Reason) reason.Reason {
	if passed == reason.Reason(planner.TooComplex) || passed == reason.Bypassed || passed == reason.Prepared {
		return passed
	}
	return cmp.Or(o.refusesLight(&plan.Reach), passed)
}
